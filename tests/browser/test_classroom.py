"""Classroom mode: client isolation, erasure, escaping, upload limits and HTTPS."""

import csv
import io
import shutil
import subprocess
import zipfile
from urllib.parse import unquote_plus, urlsplit

import pytest
from playwright.sync_api import expect

from sidlab.sounds import Vowel, demo_utterance
from tests.browser.conftest import run_server
from tests.browser.helpers import (
    LOOPBACK_ALIAS,
    ZIP_UPLOAD_PATH,
    build_sweep_path,
    download_file,
    upload_file,
)

NAMES = ['=1+1 <b class="injected">zq', "**zq** :red[x] %{y} $a$", "[zq](x) `y` www.zq.example", "zq & é, 声"]
SWEEP_PATH = build_sweep_path({"systems": "mfcc", "protocol.n_groups": 1, "train.duration_s": 2})


@pytest.fixture(scope="module")
def temp_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("guest-files")


@pytest.fixture(scope="module")
def classroom_url(tmp_path_factory, temp_directory):
    with run_server(
        tmp_path_factory.mktemp("home"), "--classroom", env={"TMPDIR": str(temp_directory)}
    ) as url:
        yield url


def upload_speakers(page):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for speaker_index, name in enumerate(NAMES):
            for index in range(3):
                wav = demo_utterance(0, speaker_index, 0, index, 4).to_wav()
                archive.writestr(f"{name}/_{index}_ <i>zq.wav", wav)
    upload_file(page, "**zq**.zip", content.getvalue())
    expect(page.get_by_text("Experiments run on **zq**")).to_be_visible()
    page.wait_for_selector(".sidlab-chart")
    page.wait_for_function("document.querySelector('audio')?.readyState === 4")


def get_validated_text(page):
    """Return the text of `page`, after asserting that no speaker name became markup or part of the URL."""
    assert not page.locator(".injected, a[href*=zq], a[href=x], .katex").count()
    assert "zq" not in unquote_plus(page.url)
    return page.locator("body").inner_text().replace("\u2060", "")


def test_guest_corpus_is_private_survives_reload_and_is_erased(classroom_url, page_factory, temp_directory):
    upload_speakers(owner_page := page_factory(f"{classroom_url}/{ZIP_UPLOAD_PATH}"))
    owner_page.reload()
    expect(owner_page.get_by_text("Experiments run on **zq**")).to_be_visible()
    other_page = page_factory(owner_page.url, is_new_client=True)
    expect(other_page.get_by_text("Experiments run on synthetic voices")).to_be_visible()
    expect(other_page.get_by_text("a corpus that is not open here")).to_be_visible()
    expect(other_page.get_by_text("Folder on this computer")).to_have_count(0)
    assert "zq" not in get_validated_text(other_page)

    assert list(temp_directory.rglob("*.wav"))
    expect(owner_page.locator("audio")).to_be_attached()
    audio_url = owner_page.locator("audio").evaluate("audio => audio.src")
    cookies = owner_page.context.cookies()
    assert owner_page.request.get(audio_url).ok
    owner_page.get_by_role("button", name="Erase my visit").click()
    owner_page.get_by_role("button", name="Erase my recordings").click()
    expect(owner_page.get_by_text("Experiments run on synthetic voices")).to_be_visible()
    assert owner_page.request.get(audio_url).status == 404
    cookies += owner_page.context.cookies()
    assert len({cookie["value"] for cookie in cookies if "sidlab-visitor" in cookie["name"]}) == 2
    assert not list(temp_directory.rglob("*.wav"))


@pytest.mark.parametrize("trigger", ["button", pytest.param("server", marks=pytest.mark.soak)])
def test_erasing_client_reloads_all_its_tabs(classroom_url, page_factory, trigger):
    first_tab = page_factory(f"{classroom_url}/{ZIP_UPLOAD_PATH}", allow_console_errors=True)
    upload_speakers(first_tab)
    second_tab = page_factory(f"{classroom_url}/corpus", allow_console_errors=True)
    expect(second_tab.get_by_text("Experiments run on **zq**")).to_be_visible()
    if trigger == "button":
        first_tab.get_by_role("button", name="Erase my visit").click()
        first_tab.get_by_role("button", name="Erase my recordings").click()
    else:
        first_tab.request.post(f"{classroom_url}/sidlab/erase")
    for page in first_tab, second_tab:
        expect(page.get_by_text("Experiments run on synthetic voices")).to_be_visible()
        assert "zq" not in get_validated_text(page)
    second_tab.get_by_role("link", name="Live").click()
    expect(second_tab.get_by_role("heading", name="Live")).to_be_visible()


def test_speaker_names_are_escaped_and_absent_from_urls(classroom_url, page_factory, temp_directory):
    page = page_factory(f"{classroom_url}/{ZIP_UPLOAD_PATH}")
    upload_speakers(page)
    expect(page.get_by_role("combobox", name="Listen to")).to_have_value(min(NAMES))
    assert "Experiments run on **zq**" in get_validated_text(page)

    page.goto(f"{classroom_url}/codebooks?codebook.learner=k-means&codebook.n_codewords=4")
    page.get_by_role("combobox", name="Speaker", exact=True).click()
    page.get_by_role("option", name="=1+1").click()
    for name in NAMES[:2]:
        expect(page.locator(".sidlab-chart").get_by_text(name).first).to_be_attached()
    get_validated_text(page)
    series = {row[0] for row in csv.reader(download_file(page, "CSV").read_text("utf-8-sig").splitlines())}
    assert any(f"'{NAMES[0]}" in cell for cell in series)
    assert not any(cell.startswith("=") for cell in series)

    page.goto(f"{classroom_url}/{SWEEP_PATH}")
    for name in NAMES:
        expect(page.locator(".st-key-sweep-confusions .ytick", has_text=name[:10]).first).to_be_attached()
    page.get_by_role("tab", name="Export").click()
    expect(page.get_by_text("This command repeats the run")).to_be_visible()
    assert temp_directory.name not in get_validated_text(page)

    page.goto(f"{classroom_url}/who?enrol.from=Corpus&who.system=mfcc")
    page.get_by_role("button", name="Enrol", exact=True).click()
    expect(page.get_by_text("4 enrolled")).to_be_visible()
    page.get_by_role("combobox", name="Voice").click()
    page.get_by_role("option", name="=1+1").click()
    expect(page.get_by_role("combobox", name="Voice")).to_have_value(f"{NAMES[0]} (enrolled)")
    text = get_validated_text(page)
    assert all(name in text for name in NAMES)


def test_upload_over_limit_shows_error(classroom_url, page_factory, tmp_path):
    url = f"{classroom_url}/who?enrol.from=Files&who.test=File&who.system=mfcc"
    page = page_factory(url, allow_console_errors=True)  # Chromium logs the 413 response
    for name in "ab":
        with (tmp_path / f"{name}.wav").open("wb") as file:
            file.truncate(60 * 10**6)
    expect(page.get_by_text("Their sound or video files")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()  # stops the progress updates, which also rerun the page
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    page.locator("input[type=file]").first.set_input_files(tmp_path / "a.wav")
    expect(page.get_by_role("button", name="Enrol", exact=True)).to_be_enabled()
    page.locator("input[type=file]").first.set_input_files(tmp_path / "b.wav")
    expect(page.get_by_text("Your uploads may come to 100 MB")).to_be_visible()
    expect(page.get_by_role("heading", name="Who is speaking?")).to_be_visible()


@pytest.mark.soak
def test_microphone_requires_https_on_remote_host(
    classroom_url, server_factory, page_factory, microphone_path, tmp_path
):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl, to make a certificate")
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={LOOPBACK_ALIAS} -keyout key -out cert"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    microphone_path.write_bytes(Vowel().render(48_000).to_wav())
    http_url = classroom_url.replace("127.0.0.1", LOOPBACK_ALIAS)
    page = page_factory(f"{http_url}/?sound.from=Microphone", allow_console_errors=True)
    expect(page.get_by_text("only over HTTPS")).to_be_visible()
    for path in "live", "who":
        page.goto(f"{http_url}/{path}")
        expect(page.get_by_text("only over HTTPS")).to_be_visible()
    # Cancel this client's jobs here: the teardown requests only 127.0.0.1.
    page.evaluate("fetch('/sidlab/erase', { method: 'POST' })")
    page.close()

    https_port = urlsplit(server_factory("--classroom", "--cert", "cert", "--key", "key")).port
    https_url = f"https://{LOOPBACK_ALIAS}:{https_port}"
    page = page_factory(f"{https_url}/?sound.from=Microphone", allow_console_errors=True)
    expect(page.get_by_text("Say something")).to_be_visible()
    expect(page.get_by_text("only over HTTPS")).to_have_count(0)
    cookies = {cookie["name"]: cookie for cookie in page.context.cookies()}
    assert cookies[f"sidlab-visitor-{https_port}"]["secure"]
    page.get_by_role("link", name="Live").click()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("Listening.")).to_be_visible()
