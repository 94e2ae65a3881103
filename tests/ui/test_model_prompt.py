"""The pages that offer `neural` and `fused`, without a valid speaker model."""

import pytest
from streamlit.testing.v1 import AppTest

import app
from sidlab import Corpus
from sidlab.ui.corpus_state import CorpusSelection, CorpusState
from sidlab.ui.server.state import TOKEN_KEY, get_server
from sidlab.ui.views.identification import gallery_actions
from tests.processes import wait_until
from tests.ui.test_pages import SMALL_DESIGNS

QUERIES = {
    "who": {"who.system": "neural"},
    "sweeps": SMALL_DESIGNS["sweeps"] | {"sweep.fig-8.systems": "neural"},
    "verification": SMALL_DESIGNS["verification"] | {"verify.system": "neural"},
}


@pytest.fixture(autouse=True)
def no_demo_training(monkeypatch):
    monkeypatch.setattr(gallery_actions, "ensure_training_job", lambda _: None)


def open_page(name):
    page = AppTest.from_string("import app; app.main()", default_timeout=60).run()
    client = get_server().clients.find_client(page.session_state[TOKEN_KEY])
    client.state[CorpusState].selections["corpus"] = CorpusSelection(Corpus.demo(4, n_utterances=3))
    page.switch_page(str(app.PAGES_DIRECTORY / f"{name}.py"))
    page.query_params.update({key: str(value) for key, value in QUERIES[name].items()})
    assert not page.run().exception
    assert not page.error
    return page, client


def find_download_buttons(page):
    return [button for button in page.button if button.key == "model-download"]


@pytest.mark.parametrize(("name", "job_name"), [("sweeps", "sweep"), ("verification", "verification")])
def test_button_downloads_the_model_and_starts_the_experiment(model_server, name, job_name):
    page, client = open_page(name)
    assert (model_server.n_requests, client.jobs) == (0, {})
    find_download_buttons(page)[0].click().run()
    wait_until(lambda: not client.jobs["model-download"].is_active)
    assert not find_download_buttons(page.run())
    wait_until(lambda: not client.jobs[job_name].is_active)
    assert list(client.jobs[job_name].result.experiment.systems) == ["neural"]
    assert not page.run().exception


def test_failed_download_is_reported_and_download_changes_the_demo_system(model_server):
    page, client = open_page("who")
    for status, n_errors, system in (403, 1, "robust"), (200, 0, "fused"):
        model_server.status = status
        find_download_buttons(page)[0].click().run()
        wait_until(lambda: not client.jobs["model-download"].is_active)
        assert len(page.run().error) == n_errors
        assert gallery_actions.get_demo_set().primary_system == system


def test_guest_cannot_download(model_server, classroom):
    page, _ = open_page("who")
    assert not find_download_buttons(page)
    assert "only the host" in page.info[0].value


def test_invalid_model_is_reported_and_demo_uses_robust(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDLAB_MODEL", str(tmp_path))
    page, _ = open_page("who")
    assert "is not a file" in page.warning[0].value
    assert gallery_actions.get_demo_set().primary_system == "robust"
