"""The Corpus and Sweeps pages."""

import json
import re

from playwright.sync_api import expect

from sidlab import Corpus
from tests.browser.helpers import ACCURACY_CHART, build_sweep_path, download_file, get_centre


def test_sweep_survives_reload_and_can_be_cancelled_and_resumed(page_factory):
    long_design = {"test.snr_db.values": ",".join(map(str, range(-30, 60))), "test.duration_s": 15}
    page = page_factory(build_sweep_path(long_design))
    points, cancel_button = (
        page.locator(f"{ACCURACY_CHART} .point"),
        page.get_by_role("button", name="Cancel"),
    )
    expect(points.first).to_be_attached()
    n_initial_points = points.count()
    page.reload()
    expect(cancel_button).to_be_visible()
    expect(points.nth(n_initial_points)).to_be_attached()
    page.get_by_role("link", name="Synthetic voices").click()
    expect(page.get_by_role("heading", name="Corpus")).to_be_visible()
    page.go_back()
    expect(page.get_by_text(re.compile("Sweeping"))).to_be_visible()
    expect(page).to_have_url(re.compile("train.duration_s=3"))

    cancel_button.click()
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    expect(points.nth(n_initial_points)).to_be_attached()
    page.get_by_role("button", name="Resume").click()
    cancel_button.click()
    expect(page.get_by_text("Cancelled.")).to_be_visible()


def test_point_click_plays_misidentified_trial_and_run_is_exported_and_saved(page_factory):
    page = page_factory(build_sweep_path())
    points = page.locator(f"{ACCURACY_CHART} .point")
    expect(points).to_have_count(4)
    expect(page.get_by_role("button", name="Cancel")).to_be_hidden()
    page.mouse.click(*get_centre(points.nth(1)))
    expect(page.get_by_role("combobox", name="Point")).to_have_value(re.compile(r" 20$"))
    page.wait_for_timeout(400)  # Plotly treats any two clicks within 0.3 s as a double click
    page.mouse.click(*get_centre(points.nth(0)))
    expect(page.get_by_role("combobox", name="Point")).to_have_value(re.compile(r" -30$"))
    expect(page.get_by_role("combobox", name="Mistake")).to_have_value(re.compile("taken for"))
    page.wait_for_function("document.querySelector('audio')?.played.length > 0")

    page.get_by_role("tab", name="Export").click()
    record = json.loads(download_file(page, "JSON").read_text())
    assert len(record["rows"]) == 4
    assert "test.noise=white" in record["command"]
    page.get_by_role("tab", name="Kept runs").click()
    expect(page.get_by_text(re.compile("2 groups of 4 speakers"))).to_be_visible()


def test_uploaded_directory_is_summarised_and_opens_in_explorer(page_factory, tmp_path):
    for utterance in Corpus.demo(3, 1, n_utterances=2, utterance_s=2).utterances:
        (path := tmp_path / "voices" / f"{utterance.name}.wav").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(utterance.load().to_wav())
    (path.parent / "broken.wav").write_bytes(b"")
    page = page_factory("corpus?corpus.n_speakers=6")
    page.get_by_text("Upload", exact=True).first.click()
    page.locator("input[type=file]").set_input_files(tmp_path / "voices")
    expect(page.get_by_text("Experiments run on voices")).to_be_visible()
    expect(page.get_by_role("tab", name="Skipped (1)")).to_be_visible()
    page.reload()
    expect(page.get_by_role("tab", name="Skipped (1)")).to_be_visible()
    page.get_by_role("button", name="Open in the explorer").click()
    expect(page.get_by_text("speaker-01/session-01/utterance-01.wav")).to_be_visible()
