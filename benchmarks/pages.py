"""Wall-time latency of the app in Chromium. The server, the browser and this script share the cores."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright

import app
from benchmarks.timing import LATENCY_COLUMNS, BenchmarkContext, print_table
from tests.browser.conftest import run_server

PLOT_SELECTOR = "[data-loaded], [data-drawn]"
_RENDER_COUNTS_JS = f"""() => [...document.querySelectorAll('{PLOT_SELECTOR}')]
  .map(element => element.dataset.loaded ?? element.dataset.drawn).join()"""
_CLIP_QUERY = "?sound.kind=Syllables&sound.syllables.duration_s=3"
_TABS = ("Auditory image", "Membrane and nerve", "Pitch", "Size and shape", "Filters", "Other front ends")
# (row label, URL path, slider label, duration in seconds of the uploaded recording or 0)
REDRAW_CASES = [
    *((f"Explorer, 3 s: {tab}", f"{_CLIP_QUERY}&view={tab}", "Lowest centre", 0) for tab in _TABS),
    ("Explorer, 3 s, 200 channels", f"{_CLIP_QUERY}&model.filterbank.n_channels=200", "Lowest centre", 0),
    ("Explorer, 0.5 s recording", "?sound.from=File", "Lowest centre", 0.5),
    ("Explorer, 5 s recording", "?sound.from=File", "Lowest centre", 5),
    ("Voice lab", "voice_lab", "Pitch", 0),
    ("Voice lab, 5 s recording", "voice_lab?voice.from=File", "Pitch", 5),
    ("A against B", "compare", "Pitch", 0),
    ("Boxes", "boxes", "Best boxes", 0),
]
_HOUR_CASE = "Explorer, 1 h recording", "?sound.from=File", "Lowest centre", 3600
_FRAME_RATE_JS = """async () => {
  const player = document.querySelector(".sidlab-player"), frames = new Set();
  player.querySelector(".sidlab-play").click();
  for (const end = performance.now() + 2000; performance.now() < end; frames.add(player.dataset.frame))
    await new Promise(requestAnimationFrame);
  return frames.size / 2;
}"""


@contextmanager
def open_browser(env: Mapping[str, str] | None = None) -> Iterator[tuple[Page, str]]:
    """Yield a page and the URL of a new server with an empty cache. Sets `page.server_started_at`."""
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(30_000)
        page.server_started_at = time.perf_counter()
        with run_server(directory, env=env or {}) as url:
            yield page, url


def build_row(context: BenchmarkContext, name: str, time_s: float) -> tuple:
    (server,) = (child for child in psutil.Process().children() if "sidlab" in child.cmdline())
    return name, *context.compute_latencies(time_s), server.memory_info().rss / 1e6


def wait_until_idle(page: Page) -> None:
    page.wait_for_timeout(500)
    page.wait_for_function("!document.querySelector('[data-testid=stProgress]')")
    page.wait_for_timeout(500)


def time_start_up(context: BenchmarkContext) -> Iterator[tuple]:
    with tempfile.TemporaryDirectory() as kernel_cache:
        for name in ("`sidlab app` to the first picture, compiling", "The same, compiled"):
            with open_browser({"NUMBA_CACHE_DIR": kernel_cache}) as (page, url):
                page.goto(url)
                page.wait_for_selector(PLOT_SELECTOR)
                yield build_row(context, name, time.perf_counter() - page.server_started_at)


def time_page_loads(context: BenchmarkContext) -> Iterator[tuple]:
    with open_browser() as (page, url):
        page.goto(url + _CLIP_QUERY)
        page.wait_for_selector(PLOT_SELECTOR)
        frames_per_s = page.evaluate(_FRAME_RATE_JS)
        yield build_row(context, f"One frame of the movie ({frames_per_s:.0f} a second)", 1 / frames_per_s)
        for name, title, _ in [*pages for pages in app.PAGES.values()][1:]:
            start = time.perf_counter()
            page.goto(f"{url}/{name}")
            page.wait_for_selector(PLOT_SELECTOR)
            yield build_row(context, f"Link to {title}, first picture", time.perf_counter() - start)
            wait_until_idle(page)


def time_redraws(context: BenchmarkContext) -> Iterator[tuple]:
    with open_browser() as (page, url), tempfile.TemporaryDirectory() as directory:
        for name, path, slider, recording_s in [*REDRAW_CASES, *[_HOUR_CASE] * context.is_large]:
            page.goto(f"{url}/{path}")
            page.wait_for_selector(PLOT_SELECTOR)
            if recording_s:
                (file := Path(directory, "speech.wav")).write_bytes(
                    context.create_speech(recording_s, 48_000).to_wav()
                )
                upload_file = partial(page.locator("input[type=file]").set_input_files, file)
                yield build_row(context, f"{name}: upload to picture", measure_redraw_s(page, upload_file))
            if slider == "Lowest centre":
                page.get_by_text("Basilar membrane", exact=True).click()
            page.get_by_role("slider", name=slider).first.focus()
            press_key = partial(page.keyboard.press, "ArrowRight")
            yield build_row(
                context, name, statistics.median(measure_redraw_s(page, press_key) for _ in range(3))
            )


def measure_redraw_s(page: Page, action: Callable[[], object]) -> float:
    wait_until_idle(page)
    previous_counts, start = page.evaluate(_RENDER_COUNTS_JS), time.perf_counter()
    action()
    page.wait_for_function(f"before => ![before, ''].includes(({_RENDER_COUNTS_JS})())", arg=previous_counts)
    return time.perf_counter() - start


def main(context: BenchmarkContext) -> None:
    print_table("Start", [*LATENCY_COLUMNS, "Server MB"], time_start_up(context))
    print_table("Page", [*LATENCY_COLUMNS, "Server MB"], time_page_loads(context))
    print_table("Redraw", [*LATENCY_COLUMNS, "Server MB"], time_redraws(context))
