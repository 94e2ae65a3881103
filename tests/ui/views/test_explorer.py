"""The explorer's code reproduces the figure of its open tab, and its controls have stable keys."""

import io
import json

import numpy as np
import plotly.graph_objects as go
import pytest
from streamlit.testing.v1 import AppTest

from sidlab import read
from sidlab.sounds import Syllables
from sidlab.ui.server.state import get_server
from sidlab.ui.views.explorer import pitch
from sidlab.ui.widgets.audio_input import AudioSelection

VIEWS = [
    *(
        {"view": "Membrane and nerve", "stages.style": style}
        for style in ("image", "traces", "one-channel", "beside-Payton")
    ),
    {"view": "Pitch"},
    {"view": "Size and shape"},
    {"view": "Filters", "filters.channels": "All channels"},
    {"view": "Other front ends", "front-ends.band": "Wide-band"},
]


def open_explorer(state):
    """Run the page with the session `state`, and return it with the data of its first component."""
    page = AppTest.from_string("import app; app.main()", default_timeout=120)
    for key, value in (state | {"model.hair_cell.compression": "sqrt", "noise.noise": "pink"}).items():
        page.session_state[key] = value
    assert not page.run().exception
    assert not page.error
    return page, json.loads(page.get("bidi_component")[0].proto.json)


def run_code(page, monkeypatch):
    """Execute the "Show the code" program of `page`, and return its only figure as JSON data."""
    figures = []
    monkeypatch.setattr(go.Figure, "show", lambda figure: figures.append(json.loads(figure.to_json())))
    exec(page.code[0].value, {})
    (figure,) = figures
    return figure


@pytest.fixture(params=["built-in", "windowed recording"])
def source_state(request, tmp_path, monkeypatch):
    if request.param == "built-in":
        return {}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "speech.wav").write_bytes(Syllables(duration_s=6).render(16_000).to_wav())

    def render_when_finished(job, _, render_result):
        assert job.finished_event.wait(60)
        render_result(job.result)

    monkeypatch.setattr(pitch, "render_restartable_job", render_when_finished)
    selection = AudioSelection(read("speech.wav").normalise(), "speech.wav")
    return {"sound.from": "File", "sound-File": selection, "window.start_s": 1.0}


@pytest.mark.parametrize("view", VIEWS, ids=lambda view: " ".join(view.values()))
def test_code_reproduces_chart(view, source_state, monkeypatch):
    page, data = open_explorer(view | source_state)
    is_equal = json.loads(data["figure"])["data"] == run_code(page, monkeypatch)["data"]
    assert is_equal  # pytest's diff of data this large is too slow


@pytest.mark.parametrize(("overlay", "n_boxes"), [("64 × 32", 22), ("All 154", 154), ("Single box", 1)])
def test_code_reproduces_player_frame(overlay, n_boxes, monkeypatch):
    page, data = open_explorer({"image.boxes": overlay, "image.lags": "log"})
    figure = run_code(page, monkeypatch)
    assert len(data["overlay"]["boxes"]) == n_boxes
    assert len(figure["data"][-1]["x"]["bdata"]) == n_boxes * 64  # six doubles per box, in Base64
    assert figure["layout"]["xaxis"]["type"] == "log"
    assert figure["layout"]["annotations"][0]["text"].startswith("pitch 110 Hz")


def test_stages_export_contains_arrays():
    _page, data = open_explorer({"view": "Membrane and nerve"})
    arrays = np.load(io.BytesIO(get_server().downloads[data["npz"].rpartition("/")[2]].create_content()))
    assert arrays["bmm"].shape == arrays["nap"].shape


def test_model_keys_match_released_urls():
    page, _ = open_explorer({"model.filterbank.n_channels": 40})
    assert "n_channels=40" in page.code[0].value
    assert page.slider("model.filterbank.n_channels").value == 40
    assert page.slider("model.integration.n_lags")
