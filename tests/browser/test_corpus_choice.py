"""Persistence of the corpus selection across reloads and restarts, and actions on stale lists."""

import json
import re
import shlex
import shutil
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from sidlab import Corpus, Experiment, Gallery, run
from sidlab.sounds import demo_utterance
from tests import processes
from tests.browser.conftest import run_server
from tests.browser.helpers import (
    ACCURACY_CHART,
    ZIP_UPLOAD_PATH,
    build_sweep_path,
    download_file,
    get_centre,
    upload_file,
    upload_gallery,
)
from tests.io.test_channels import create_speech, encode_channels
from tests.io.test_decoding import encode_with_pyav

SWEEP_PATH = build_sweep_path({"protocol.n_groups": 1, "protocol.n_speakers": 3, "systems": "mfcc"})


@pytest.fixture(scope="module")
def corpora_directory(tmp_path_factory):
    """`lab` has one directory per speaker and metadata; `days` has an ambiguous layout."""
    root = tmp_path_factory.mktemp("corpora")
    for index, name in enumerate(["ana", "ben", "cy", "dee", "eve"]):
        for session_index in range(2):
            processes.write_recording(root / f"lab/{name}/{session_index}.wav", index, session_index, 3)
            processes.write_recording(
                root / f"days/Day {session_index + 1}/{name}/a.wav", index, session_index, 3
            )
    (root / "lab/speakers.csv").write_text(
        "speaker,sex,age\nana,F,20\nben,M,30\ncy,M,40\ndee,F,50\neve,F,60\n"
    )
    for name in "lab", "days":
        shutil.make_archive(root / name, "zip", root, name)
    return root


def open_directory(page, path):
    page.get_by_text("Folder on this computer").first.click()
    page.get_by_role("textbox", name="Path of a folder").fill(str(path))
    page.get_by_role("button", name="Open", exact=False).filter(has_text=re.compile("Open$")).click()


def filter_female_speakers(page):
    expect(page.get_by_text("Experiments run on lab")).to_be_visible()
    page.get_by_role("combobox", name="Sex").click()
    page.get_by_role("option", name="F", exact=True).click()
    page.keyboard.press("Escape")
    expect(page.get_by_text("3 of 5")).to_be_visible()


def test_corpus_filter_survives_reload_and_navigation(page_factory, corpora_directory, server_url):
    open_directory(page := page_factory("corpus?corpus.n_speakers=4"), corpora_directory / "lab")
    filter_female_speakers(page)
    page.reload()
    expect(page.get_by_text("3 of 5")).to_be_visible()
    expect(page.get_by_test_id("stMultiSelect")).to_contain_text("F")
    page.goto(f"{server_url}/corpus")
    expect(page.get_by_text("3 of 5")).to_be_visible()
    page.get_by_role("link", name="Live").click()
    expect(page.get_by_role("heading", name="Live")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("3 of 5")).to_be_visible()
    page.get_by_text("Synthetic demo").click()
    expect(page.get_by_text("Experiments run on synthetic voices")).to_be_visible()


@pytest.mark.parametrize("source", [pytest.param("directory", marks=pytest.mark.soak), "upload"])
def test_restart_never_replaces_corpus_with_demo(page_factory, corpora_directory, tmp_path, source):
    with run_server(tmp_path) as url:
        page = page_factory(f"{url}/{ZIP_UPLOAD_PATH}", allow_console_errors=True)
        if source == "upload":
            page.locator("input[type=file]").set_input_files(corpora_directory / "lab.zip")
        else:
            open_directory(page, corpora_directory / "lab")
        filter_female_speakers(page)
        page.close()
        page = page_factory(f"{url}/{SWEEP_PATH}", allow_console_errors=True)
        expect(page.locator(f"{ACCURACY_CHART} .point")).to_have_count(2)
        expect(page).to_have_url(re.compile("speech="))
        page.evaluate("document.body.dataset.stale = true")
        if source == "directory":  # the next tab's URL has no corpus ID, so the cookie must supply it
            page.close()
    with run_server(tmp_path, port=urlsplit(url).port):
        if source == "upload":
            expect(page.locator("body[data-stale]")).to_have_count(0)  # the tab reloads automatically
            expect(page.get_by_text("lab was an upload")).to_be_visible()
            expect(page.locator(ACCURACY_CHART)).to_have_count(0)
            page.get_by_role("button", name="Use synthetic voices").click()
        else:
            page = page_factory(f"{url}/{SWEEP_PATH}", allow_console_errors=True)
        link_name = "Synthetic voices, 60 speakers" if source == "upload" else "lab, 3 speakers"
        expect(page.get_by_role("link", name=link_name)).to_be_visible()
        expect(page.locator(f"{ACCURACY_CHART} .point")).to_have_count(2)
        page.close()


def test_ambiguous_layout_is_previewed_and_exported_command_reproduces_run(
    page_factory, corpora_directory, server_url
):
    page = page_factory(ZIP_UPLOAD_PATH)
    page.locator("input[type=file]").set_input_files(corpora_directory / "days.zip")
    expect(page.get_by_text("2 speakers: Day 1, Day 2")).to_be_visible()
    expect(page.get_by_text("Experiments run on synthetic voices")).to_be_visible()
    page.get_by_text("5 speakers: ana, ben").click()
    expect(page.get_by_role("textbox", name="Path pattern")).to_have_value("{session}/{speaker}")
    page.get_by_role("button", name="Use these speakers").click()
    expect(page.get_by_text("Experiments run on days")).to_be_visible()

    page.goto(f"{server_url}/{SWEEP_PATH}")
    expect(page.locator(f"{ACCURACY_CHART} .point")).to_have_count(2)
    page.get_by_role("tab", name="Export").click()
    record = json.loads(download_file(page, "JSON").read_text())
    processes.run_cli(*shlex.split(record["command"])[1:], "--out=again.json", cwd=corpora_directory)
    assert json.loads((corpora_directory / "again.json").read_text())["rows"] == record["rows"]


def test_loaded_experiment_requires_its_original_corpus(page_factory, corpora_directory):
    design = Experiment().replace({"name": "Mine", "systems": ["mfcc"], "n_groups": 1, "n_speakers": 3})
    content = run(design, Corpus.from_folder(corpora_directory / "lab").filter(sex="F")).to_json().encode()
    page = page_factory(SWEEP_PATH)
    page.get_by_role("combobox", name="Start from").click()
    page.get_by_role("option", name="An experiment file").click()
    upload_file(page, "mine.json", content)
    expect(page.get_by_text("This file was run on lab (3 speakers)")).to_be_visible()
    expect(page.get_by_role("button", name="Run")).to_be_disabled()
    page.get_by_role("button", name="Open the speech that it used").click()
    expect(page.get_by_text("Mine · lab")).to_be_visible()
    page.get_by_role("link", name="lab, 3 speakers").click()
    expect(page.get_by_text("Experiments run on lab")).to_be_visible()


def test_repeated_delete_click_deletes_only_one_run(page_factory, server_factory, tmp_path):
    (runs_directory := tmp_path / "runs").mkdir()
    for seed in range(3):
        design = Experiment().replace({"systems": ["mfcc"], "n_groups": 1, "n_speakers": 2, "seed": seed})
        results = run(design, Corpus.demo(2, 1, n_utterances=2, utterance_s=2))
        results.save(runs_directory / f"sweep-{seed}.npz")
    page = page_factory(f"{server_factory()}/{SWEEP_PATH}&sweep-tab=Kept+runs")
    delete_buttons = page.get_by_role("button", name="Delete")
    expect(delete_buttons).to_have_count(4)
    delete_buttons.nth(1).click()
    confirm_button = page.get_by_role("button", name="Delete this run for good")
    confirm_button.hover()
    button_centre = get_centre(confirm_button)
    confirm_button.click()
    expect(page.locator("[class*=st-key-sweep-row]")).to_have_count(3)
    expect(confirm_button).to_have_count(0)
    page.mouse.click(*button_centre)
    page.get_by_role("tab", name="Export").click()
    expect(page.get_by_text("This command repeats the run")).to_be_visible()
    assert len(list(runs_directory.iterdir())) == 3


def test_stale_rename_does_not_affect_another_speaker(page_factory):
    speech = {name: demo_utterance(0, index, 0, 0, 4) for index, name in enumerate("abc")}
    upload_gallery(first_tab := page_factory("who?who-view=Gallery"), Gallery("mfcc").enroll(speech))
    expect(first_tab.locator(".st-key-who-notices")).to_contain_text("a, b, c")
    second_tab = page_factory("who?who-view=Gallery")

    first_tab.get_by_role("textbox", name="New name").fill("meant for a")
    second_tab.get_by_role("textbox", name="New name").fill("z")
    second_tab.get_by_role("button", name="Rename").click()
    expect(second_tab.locator(".st-key-who-notices")).to_contain_text("b, c, z")
    expect(second_tab.get_by_role("combobox", name="Speaker")).to_have_value("z")
    expect(first_tab.locator(".st-key-who-notices")).to_contain_text("b, c, z")
    expect(first_tab.get_by_role("textbox", name="New name")).to_have_value("")
    first_tab.get_by_role("button", name="Rename").click()
    assert Gallery.load(download_file(first_tab, "Save")).speakers == ("b", "c", "z")


def test_enrolment_previews_layout_and_appends_speech_to_existing_speaker(page_factory, corpora_directory):
    page = page_factory("who?enrol.from=Files&enrol.upload=Zip&who-view=Gallery")
    enrol_button = page.get_by_role("button", name="Enrol", exact=True)
    page.locator("input[type=file]").first.set_input_files(corpora_directory / "days.zip")
    expect(page.get_by_text("2 speakers: Day 1, Day 2")).to_be_visible()
    expect(enrol_button).to_be_disabled()
    page.get_by_text("5 speakers: ana, ben").click()
    enrol_button.click()
    expect(page.locator(".st-key-who-notices")).to_contain_text("5 enrolled ana, ben")

    page.get_by_role("radio", name="One person").click()
    page.get_by_role("textbox", name="Name", exact=True).fill("ana")
    upload_file(page, "more.wav", demo_utterance(0, 0, 0, 7, 4).to_wav())
    enrol_button.click()
    page.get_by_role("button", name="Add to their speech").click()
    expect(page.get_by_text("Already enrolled")).to_have_count(0)
    # The first enrolment was 6 s before silence removal.
    page.wait_for_function("document.querySelector('audio')?.duration > 6")


def test_m4a_upload_renders_and_stereo_channel_is_selectable(page_factory):
    page = page_factory("?sound.from=File")
    m4a_content = encode_with_pyav("ipod", "aac", 16000, samples=np.ascontiguousarray(create_speech(0)))
    upload_file(page, "memo.m4a", m4a_content)
    expect(page.locator(".st-key-heading")).to_contain_text("memo.m4a")
    expect(page.locator("[data-loaded] canvas").first).to_be_visible()
    upload_file(page, "call.wav", encode_channels(create_speech(0), create_speech(1)))
    expect(page.locator(".st-key-heading")).to_contain_text("call.wav, channel 1")
    page.get_by_role("radio", name="Channel 2").click()
    expect(page.locator(".st-key-heading")).to_contain_text("call.wav, channel 2")
