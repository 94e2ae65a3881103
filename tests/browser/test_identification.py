"""The "Who is speaking?" page."""

import json
import re
import subprocess
import sys

import numpy as np
from playwright.sync_api import expect

from sidlab import Audio, Corpus, Gallery, preset
from tests.browser.helpers import download_file, upload_file, upload_gallery

DEMO_CORPUS = Corpus.demo()
NAMES = ["*a* :red[b] $c$", "<b>d</b> &amp; %{x}", "[e](www.f) :tada:"]


def load_speech(speaker_index, start_index, n_utterances=1):
    utterances = DEMO_CORPUS.get_utterances(DEMO_CORPUS.speakers[speaker_index])[
        start_index : start_index + n_utterances
    ]
    recordings = [utterance.load() for utterance in utterances]
    return Audio(np.concatenate([audio.samples for audio in recordings]), recordings[0].rate_hz)


def test_demo_identifies_immediately_and_gallery_names_are_escaped(page_factory):
    page = page_factory("who?who.system=lpcc")  # a system that the uploaded gallery lacks
    result = page.locator(".st-key-who-verdict")
    expect(page.get_by_text("3 synthetic voices are enrolled")).to_be_visible()
    expect(result).to_contain_text("speaker-01")

    recordings = {name: load_speech(index, 0, 2) for index, name in enumerate(NAMES)}
    upload_gallery(page, Gallery(preset("mfcc")).enroll(recordings))
    expect(page.locator(".st-key-who-notices")).to_contain_text("3 enrolled")
    for index, name in enumerate(NAMES):
        upload_file(page.get_by_test_id("stSidebar"), f"{index}.wav", load_speech(index, 2).to_wav())
        # The app inserts U+2060 (word joiner) so that Streamlit creates no links or emoji.
        name_pattern = re.compile("\u2060?".join(map(re.escape, name)))
        expect(result.get_by_role("heading")).to_contain_text(name_pattern)
        expect(page.locator(".st-key-who-notices")).to_contain_text(name_pattern)
        expect(page.locator(".ytick").first).to_have_text(name)
        expect(page.locator(".legendtext").first).to_have_text(name)

    page.get_by_role("tab", name="Who speaks when").click()
    expect(page.get_by_text("Bars are the turns")).to_be_visible()
    expect(page.locator(".ytick").first).to_have_text(NAMES[-1])
    expect(page.locator("[data-stale=true]")).to_have_count(0)
    page.locator(".st-key-who-timeline [data-drawn] .nsewdrag").first.click(force=True)
    expect(page.locator(".sidlab-playhead")).to_be_visible()
    assert page.get_by_test_id("stAudio").evaluate("audio => audio.currentTime") > 2
    assert download_file(page, "Audacity labels").read_text("utf-8").endswith(f"\t{NAMES[-1]}\n")


def test_recorded_speaker_survives_reload_and_cli_reads_saved_gallery(page_factory, microphone_path):
    microphone_path.write_bytes(load_speech(4, 0, 2).resample(48_000).to_wav())
    page = page_factory("who?who-view=Gallery")
    page.get_by_role("textbox", name="Name", exact=True).fill("speaker-z")
    page.get_by_role("button", name="Record", exact=True).click()
    expect(page.get_by_test_id("stAudioInputWaveformTimeCode")).to_have_text(re.compile("00:0[3-9]"))
    page.get_by_role("button", name="Stop recording").click()
    notices = page.locator(".st-key-who-notices")
    expect(notices).to_contain_text("1 enrolled")
    page.reload()
    expect(notices).to_contain_text("speaker-z. The gallery holds their audio")
    expect(notices).not_to_contain_text("synthetic")

    command = [sys.executable, "-m", "sidlab", "identify", download_file(page, "Save"), microphone_path]
    identification = json.loads(subprocess.run([*command, "--json"], capture_output=True, check=True).stdout)
    assert [match["speaker"] for match in identification["ranking"]] == ["speaker-z"]
