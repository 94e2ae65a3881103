"""Every page renders its figures on first load, and its "Show the code" program produces figures."""

import gc
import json
import time
import weakref

import plotly.graph_objects as go
import pytest
from streamlit.testing.v1 import AppTest

import app
from sidlab import Corpus
from sidlab.sounds import Syllables
from sidlab.ui.corpus_state import CorpusSelection, CorpusState
from sidlab.ui.server.state import TOKEN_KEY, get_server
from sidlab.ui.widgets.audio_input import AudioSelection

# By page: the scripts of the components that render its figures, and the number of figures from its code.
EXPECTED_FIGURES = {
    "explorer": (["player"], 1),
    "voice_lab": (["player"], 1),
    "compare": (["player"], 1),
    "live": (["live"], 0),  # its code prints the pitch of each block instead
    "who": (["chart", "chart"], 2),
    "lessons": (["chart"], 1),
    "corpus": (["chart"], 1),
    "boxes": (["chart", "chart"], 1),
    "sweeps": (["chart", "chart"], 1),
    "verification": (["threshold"], 2),
    "codebooks": (["chart", "chart"], 1),
}
SMALL_DESIGNS = {
    "who": {"who.system": "mfcc"},
    "boxes": {"boxes.n_groups": 1, "boxes.n_speakers": 2, "boxes.train_s": 2, "boxes.n_trials": 1},
    "sweeps": {
        "sweep.fig-8.systems": "mfcc",
        "sweep.fig-8.test.snr_db.values": "0, 10",
        "sweep.fig-8.protocol.n_groups": 1,
        "sweep.fig-8.protocol.n_speakers": 2,
        "sweep.fig-8.train.duration_s": 2,
        "sweep.fig-8.test.duration_s": 1,
    },
    "verification": {"verify.n_speakers": 2, "verify.n_impostors": 1, "verify.duration_s": 2},
}


def open_page(name):
    """Run the page `name` on a small corpus, and rerun it until it has its figures or no active job."""
    page = AppTest.from_string("import app; app.main()", default_timeout=120).run()
    client = get_server().clients.find_client(page.session_state[TOKEN_KEY])
    client.state[CorpusState].selections["corpus"] = CorpusSelection(Corpus.demo(4, n_utterances=3))
    page.switch_page(str(app.PAGES_DIRECTORY / f"{name}.py"))
    page.query_params.update({key: str(value) for key, value in SMALL_DESIGNS.get(name, {}).items()})
    deadline = time.monotonic() + 120
    while page.run().get("progress") and len(get_figure_data(page)) < len(EXPECTED_FIGURES[name][0]):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert not page.exception
    assert not page.error
    return page


def get_figure_data(page):
    """Return the data of each component on `page` that renders figures."""
    components = [json.loads(component.proto.json) for component in page.get("bidi_component")]
    return [data for data in components if data["script"] != "playhead"]


@pytest.mark.parametrize("name", [name for pages in app.PAGES.values() for name, _, _ in pages])
def test_page_and_its_code_produce_figures(name, tmp_path, monkeypatch, capsys):
    page = open_page(name)
    expected_scripts, n_code_figures = EXPECTED_FIGURES[name]
    components = get_figure_data(page)
    assert page.title
    assert [data["script"] for data in components] == expected_scripts
    assert all(json.loads(data["figure"])["data"] for data in components if data["script"] == "chart")

    monkeypatch.chdir(tmp_path)
    (tmp_path / "speech.wav").write_bytes(Syllables(duration_s=2).render(16_000).to_wav())
    code_figures = []
    monkeypatch.setattr(go.Figure, "show", lambda figure: code_figures.append(figure))
    (program,) = (block.value for block in page.code if block.language == "python")
    exec(program, {})
    assert len(code_figures) == n_code_figures
    assert all(figure.data for figure in code_figures)
    assert code_figures or capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "key", "tabs_key", "first_tab", "second_tab"),
    [
        ("explorer", "sound", "view", "Auditory image", "Filters"),
        ("explorer", "sound", "view", "Membrane and nerve", "Filters"),
        ("voice_lab", "voice", "lab-view", "Auditory image", "Average and profiles"),
    ],
)
def test_replaced_recording_is_freed(name, key, tabs_key, first_tab, second_tab):
    page = open_page(name)

    def load_recording(seed, tab):
        audio = Syllables(duration_s=1, seed=seed).render(16_000)
        page.session_state[f"{key}-File"] = AudioSelection(audio, "speech.wav")
        page.session_state[f"{key}.from"], page.session_state[tabs_key] = "File", tab
        page.query_params[tabs_key] = tab
        assert not page.run().exception
        assert page.session_state[tabs_key] == tab
        return weakref.ref(audio)

    first_reference = load_recording(1, first_tab)
    assert page.session_state["component_states"]  # rendered components retain their state
    second_reference = load_recording(2, second_tab)
    gc.collect()
    assert second_reference() is not None
    assert first_reference() is None
