"""The Explorer page: the analysis tabs and the file exports."""

import csv
import re
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from sidlab import AIM, Hearing
from sidlab.sounds import Syllables, Vowel
from sidlab.ui.widgets.audio_input import BUILT_IN_RATE_HZ
from tests.browser.helpers import download_file, drag_horizontally, upload_file

CHART = ".sidlab-chart[data-drawn]"


@pytest.fixture(scope="module")
def hearing():
    return Hearing(Vowel().render(BUILT_IN_RATE_HZ), AIM())


def test_player_marks_formants_and_exports_all_formats(page_factory, hearing):
    page = page_factory()
    label_pattern = r"formant 6\d\d Hz, formant 17\d\d Hz, formant 24\d\d Hz"
    expect(page.locator("canvas")).to_have_attribute("aria-label", re.compile(label_pattern))
    page.get_by_label("Frame", exact=True).fill("29")
    paths = {}
    for file_format in ("PNG", "SVG", "CSV", "NPZ", "MP4"):
        page.get_by_label("Save", exact=True).press("Enter")
        paths[file_format] = download_file(page, file_format)
    assert paths["PNG"].read_bytes().startswith(b"\x89PNG")
    assert {"Time interval (ms)", "pitch 110 Hz · 9.1 ms"} < set(
        ElementTree.parse(paths["SVG"]).getroot().itertext()
    )
    expected = hearing.image_at(0.3).values
    assert np.array_equal(np.load(paths["NPZ"])["values"], expected)
    assert np.allclose(np.loadtxt(paths["CSV"], delimiter=",", skiprows=1)[:, 3], expected.ravel())
    with av.open(paths["MP4"]) as file:
        assert [stream.type for stream in file.streams] == ["video", "audio"]

    page.get_by_role("radio", name="Log").click()
    page.get_by_role("button", name="Show the code").click()
    expect(page.get_by_test_id("stCode")).to_contain_text(
        re.compile(r"image_at\(0\.3\).*log_lags=True", re.S)
    )


@pytest.mark.parametrize("style", ["Image", "Traces"])
def test_stage_exports_use_physical_units(page_factory, hearing, style):
    page = page_factory(f"?view=Membrane+and+nerve&stages.style={style}")
    page.locator(CHART).hover()
    stages = np.load(download_file(page, "NPZ"))
    start_index = round(stages["start_s"] * 20_000)
    assert np.array_equal(stages["nap"], hearing.aim.nap(hearing.audio)[start_index:][: len(stages["nap"])])
    with download_file(page, "CSV").open(encoding="utf-8-sig") as file:
        _, frequencies_hz, values = np.array(
            [row[1:] for row in csv.reader(file) if row[0] == "NAP"], float
        ).T
    assert np.unique(frequencies_hz) == pytest.approx(hearing.aim.centres_hz)
    assert values.max() == pytest.approx(stages["nap"].max(), rel=1e-3)
    assert frequencies_hz[values.argmax()] == pytest.approx(660, rel=0.05)


def test_all_tabs_fit_viewport_and_show_their_code(page_factory):
    page = page_factory("?view=Membrane+and+nerve&stages.style=Beside+Payton")
    for tab, text, code in (
        ("Membrane and nerve", "Payton-structured reconstruction: firing rate", "stage_maps("),
        ("Pitch", "Median pitch 110 Hz", "pitchogram("),
        ("Size and shape", "Mellin image", "size_shape("),
        ("Filters", "Outer and middle ear (off)", "responses("),
        ("Other front ends", "LPC envelope", "feature_maps("),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel", name=tab)).to_contain_text(text)
        expect(page.locator(CHART)).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name="Show the code").click()
        expect(page.get_by_test_id("stCode")).to_contain_text(code)
        page.keyboard.press("Escape")


def test_drag_on_payton_panel_zooms_both_models(page_factory):
    page = page_factory("?view=Membrane+and+nerve&stages.style=Beside+Payton")
    drag_horizontally(page.locator(CHART), 650, 750, y=80)
    page.wait_for_function("() => document.querySelector('.js-plotly-plot')._fullData[0].z[0].length < 300")


def test_pitchogram_spans_entire_long_recording(page_factory):
    page = page_factory("?view=Pitch")
    page.get_by_role("radio", name="File").click()
    wav = Syllables(duration_s=30).render(16_000).to_wav()
    upload_file(page, "long.wav", wav)
    page.wait_for_function("() => document.querySelector('.js-plotly-plot')?.layout.xaxis.range[1] > 29.9")


def test_fragment_rerun_does_not_restore_hidden_query_parameter(page_factory):
    page = page_factory("?sound.vowel.voice.pitch_hz=200")
    page.get_by_role("radio", name="File").click()
    expect(page).to_have_url(re.compile(r"\?sound.from=File$"))
    page.get_by_role("radio", name="Log").click()
    expect(page).to_have_url(re.compile("image.lags=Log"))
    page.wait_for_timeout(1000)  # the server updates the URL after the browser does
    assert "pitch_hz" not in page.url
