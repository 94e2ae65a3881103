"""The Explorer page: the player, the stage charts and the audio sources."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from sidlab.sounds import Syllables
from tests.browser.helpers import download_file, drag_horizontally, upload_file

PLAYER, CHART = ".sidlab-player", ".sidlab-chart"
GET_PIXELS_JS = "canvas => canvas.toDataURL()"
GET_X_RANGE_JS = "chart => chart.firstChild.layout.xaxis.range"


@contextmanager
def expect_redraw(page, selector):
    attribute = "data-loaded" if selector == PLAYER else "data-drawn"
    initial_count = page.locator(f"{selector}[{attribute}]").get_attribute(attribute)
    yield
    expect(page.locator(selector)).not_to_have_attribute(attribute, initial_count)


def get_frame_index(page):
    return int(page.locator(PLAYER).get_attribute("data-frame"))


def select_compression(page, name):
    page.get_by_text("Neural activity", exact=True).click()
    page.get_by_test_id("stSidebar").get_by_role("radio", name=name).click()


@pytest.fixture
def page(page_factory):
    page = page_factory()
    page.wait_for_selector("[data-loaded]")
    return page


@pytest.mark.parametrize(
    ("theme", "text_colour"), [("light", "rgb(29, 35, 48)"), ("dark", "rgb(231, 233, 238)")]
)
def test_default_page_shows_vowel_image_and_pitch(page_factory, theme, text_colour):
    page = page_factory(setup=lambda page: page.emulate_media(color_scheme=theme))
    expect(page.locator(PLAYER)).to_have_css("color", text_colour)
    expect(page.get_by_text(re.compile(r"Vowel /ae/.*synthetic"))).to_be_visible()
    expect(page.locator("canvas")).to_have_attribute("aria-label", re.compile(r"pitch 110 Hz · 9\.1 ms"))
    expect(page.get_by_role("button", name="Play or pause")).to_be_in_viewport()


def test_playback_stays_in_sync_offline(page_factory):
    page = page_factory(allow_console_errors=True)  # the periodic client status request fails offline
    page.wait_for_selector("[data-loaded]")
    request_urls = []
    page.on("request", lambda request: request.url.startswith("http") and request_urls.append(request.url))
    page.context.set_offline(True)
    page.get_by_label("Speed").select_option("0.25")
    page.get_by_role("button", name="Play or pause").click()
    page.wait_for_function(
        "() => { const { currentTime } = document.querySelector('audio');"
        "return currentTime > 0.2 && currentTime < 0.4 }"
    )
    audio_time_s, frame_time_s = page.locator(PLAYER).evaluate(
        "player => [player.querySelector('audio').currentTime, (+player.dataset.frame + 1) / 100]"
    )
    assert frame_time_s == pytest.approx(audio_time_s, abs=0.08)
    assert not [url for url in request_urls if "/sidlab/visits/" not in url]


def test_slider_button_and_key_step_single_frames(page):
    page.get_by_label("Frame", exact=True).fill("2")
    initial_pixels = page.locator("canvas").evaluate(GET_PIXELS_JS)
    page.get_by_role("button", name="Next frame").click()
    page.locator(".sidlab-canvases").press("ArrowRight")
    assert get_frame_index(page) == 4
    assert page.locator("canvas").evaluate(GET_PIXELS_JS) != initial_pixels


def test_box_click_shows_reduced_box_and_features(page):
    page.locator("canvas").click(position={"x": 70, "y": 40})
    expect(page.get_by_text("0–0.8 ms, 1236–6000 Hz")).to_be_visible()
    sizes = page.locator("[data-drawn]").evaluate(
        "chart => { const [box, rows, columns] = chart.firstChild._fullData;"
        "return [box.z.length, box.z[0].length, rows.x.length + columns.y.length] }"
    )
    assert sizes == [32, 16, 48]


def test_model_change_preserves_zoom_and_position(page):
    page.get_by_label("Frame", exact=True).fill("30")
    drag_horizontally(page.locator("canvas"), 100, 300, y=200)
    initial_pixels = page.locator("canvas").evaluate(GET_PIXELS_JS)
    with expect_redraw(page, PLAYER):
        select_compression(page, "Log")
    assert page.locator("canvas").evaluate(GET_PIXELS_JS) != initial_pixels
    assert get_frame_index(page) == 30
    expect(page.get_by_role("button", name="Show all lags")).to_be_visible()


def test_new_recording_resets_position_and_noise_preserves_it(page):
    def wait_for_position_event():
        # Streamlit sends widget changes in batches. A batch that includes the player's debounced "rest"
        # event reruns only the player's fragment, so a change outside that fragment would not be drawn.
        page.wait_for_timeout(400)

    def upload_recording(seed):
        wav = Syllables(duration_s=2, seed=seed).render(16_000).to_wav()
        wait_for_position_event()
        with expect_redraw(page, PLAYER):
            upload_file(page, "same.wav", wav)

    page.get_by_role("radio", name="File").click()
    upload_recording(1)
    page.get_by_label("Frame", exact=True).fill("0")
    wait_for_position_event()
    with expect_redraw(page, PLAYER):
        page.get_by_role("combobox", name="Noise").click()
        page.get_by_role("option", name="White").click()
    assert get_frame_index(page) == 0
    upload_recording(2)
    assert get_frame_index(page) > 0


def test_stage_zoom_persists_across_model_and_style_changes(page):
    page.get_by_role("tab", name="Membrane and nerve").click()
    page.wait_for_selector("[data-drawn]")
    with expect_redraw(page, CHART):
        drag_horizontally(page.locator(CHART), 300, 380, y=200)
    low_ms, high_ms = page.locator(CHART).evaluate(GET_X_RANGE_JS)
    assert high_ms - low_ms < 5
    with expect_redraw(page, CHART):
        select_compression(page, "Square root")
    for view in ("Traces", "One channel"):
        with expect_redraw(page, CHART):
            page.get_by_role("radio", name=view).click()
        assert page.locator(CHART).evaluate(GET_X_RANGE_JS) == [low_ms, high_ms]
    expect(page.locator(CHART).get_by_text("Strobe threshold")).to_be_visible()


def test_chart_exports_png_svg_and_csv(page_factory):
    page = page_factory("?view=Membrane+and+nerve")
    page.locator("[data-drawn]").hover()
    for file_format, signature in {"PNG": b"\x89PNG", "SVG": b"<svg", "CSV": b"\xef\xbb\xbfseries"}.items():
        content = download_file(page, file_format).read_bytes()
        assert content.startswith(signature)
        assert len(content) > 20_000, file_format


def test_long_upload_is_windowed_and_file_name_is_escaped(page):
    name, wav = "**a** _b_ :smile: [c](d) www.e.f.wav", Syllables(duration_s=30).render(44_100).to_wav()
    page.get_by_role("radio", name="File").click()
    with expect_redraw(page, PLAYER):
        upload_file(page, name, wav)
    assert name in page.locator(".st-key-heading").inner_text().replace("\u2060", "")
    expect(page.get_by_label("Frame", exact=True)).to_have_attribute("max", "499")
    with expect_redraw(page, PLAYER):
        page.get_by_role("slider", name="Window of 5 s").press("End")
    assert 25 <= float(page.locator("output").inner_text().split()[0]) <= 30


def test_microphone_recording_is_rendered(page, microphone_path):
    microphone_path.write_bytes(Syllables(duration_s=2).render(48_000).to_wav())
    page.get_by_role("radio", name="Microphone").click()
    page.get_by_role("button", name="Record", exact=True).click()
    page.wait_for_timeout(2000)  # the duration of the recording
    with expect_redraw(page, PLAYER):
        page.get_by_role("button", name="Stop recording").click()
    expect(page.get_by_text("Your recording")).to_be_visible()


def test_url_restores_settings_and_reset_clears_them(page_factory):
    page = page_factory("?sound.vowel.voice.pitch_hz=200&noise.noise=Pink&noise.snr_db=20")
    expect(page.get_by_text("pink noise at +20 dB SNR")).to_be_visible()
    expect(page.locator("canvas")).to_have_attribute("aria-label", re.compile(r"pitch (199|200|201) Hz"))
    page.get_by_role("button", name="Reset").click()
    expect(page.locator("canvas")).to_have_attribute("aria-label", re.compile("pitch 110 Hz"))


def test_invalid_setting_and_file_show_errors(page_factory):
    page = page_factory("?model.filterbank.high_hz=15000")
    expect(page.get_by_role("alert")).to_contain_text("must lie below half the model's rate")
    page.get_by_role("button", name="Reset").click()
    expect(page.locator(f"{PLAYER}[data-loaded]")).to_be_visible()
    page.get_by_role("radio", name="File").click()
    expect(page.locator("input[type=file]")).to_be_attached()
    page.wait_for_timeout(1000)  # an upload that Streamlit batches with a player event reruns only the player
    upload_file(page, "x.wav", b"text")
    expect(page.get_by_role("alert")).to_contain_text("x.wav is not")


@pytest.mark.soak
def test_first_start_shows_compilation_progress(page_factory, server_factory, tmp_path):
    page = page_factory(server_factory(env={"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}))
    expect(page.get_by_text("The first start compiles the model")).to_be_visible()
    expect(page.locator(f"{PLAYER}[data-loaded]")).to_be_visible()
    expect(page.get_by_text("The first start compiles the model")).to_be_hidden()
