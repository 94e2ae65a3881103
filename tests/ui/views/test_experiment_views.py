"""Renders every tab of the Boxes, Verification and Codebooks pages, and executes its code snippet."""

import time

import plotly.graph_objects as go
import pytest
from streamlit.testing.v1 import AppTest

import app
from sidlab import Corpus
from sidlab.ui.corpus_state import CorpusSelection, CorpusState
from sidlab.ui.server.state import TOKEN_KEY, get_server

QUERY_PARAMS = {
    "boxes": {"boxes.n_groups": "2", "boxes.n_speakers": "2", "boxes.train_s": "2.0", "boxes.test_s": "1.0"},
    "verification": {"verify.n_speakers": "2", "verify.n_impostors": "1", "verify.duration_s": "2.0"},
    "codebooks": {"codebook.front_end": "LPCC"},
}


@pytest.mark.parametrize("name", QUERY_PARAMS)
def test_every_tab_renders_and_its_snippet_shows_a_figure(name, monkeypatch):
    figures = []
    monkeypatch.setattr(go.Figure, "show", lambda figure: figures.append(figure))
    page = AppTest.from_string("import app; app.main()", default_timeout=120).run()
    if name == "verification":  # simulated sessions read all of a speaker's speech
        client = get_server().clients.find_client(page.session_state[TOKEN_KEY])
        corpus = Corpus.demo(4, n_sessions=2, n_utterances=3, utterance_s=3)
        client.state[CorpusState].selections["corpus"] = CorpusSelection(corpus)
    page.switch_page(str(app.PAGES_DIRECTORY / f"{name}.py")).query_params.update(QUERY_PARAMS[name])
    programs = set()
    for title in [tab.label for tab in page.run().tabs]:
        while True:
            page.session_state[f"{name}-view"] = page.query_params[f"{name}-view"] = title
            if not page.run().get("progress"):
                break
            time.sleep(0.1)
        assert not [*page.exception, *page.error, *page.info], title
        programs.add(program := page.code[0].value)
        figures.clear()
        exec(program, {})
        assert figures, title
    assert len(programs) == len(page.tabs) > 1
