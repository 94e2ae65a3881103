"""Classroom mode, and a guest's limits on every page that decodes or unpacks a file."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from sidlab import Experiment, preset
from sidlab.errors import AudioError, SettingError
from sidlab.limits import DEFAULT_LIMITS, Limits
from sidlab.sounds import demo_utterance
from sidlab.ui.corpus_state import CorpusState
from sidlab.ui.server.quotas import GUEST_LIMITS, Quotas, read_quotas
from sidlab.ui.server.state import get_server
from sidlab.ui.views.identification import enrolment_jobs
from sidlab.ui.views.identification.gallery_state import GalleryState

SMALL_LIMITS = Limits(max_duration_s=1, max_unpacked_bytes=500_000, max_archive_entries=4)
DURATION_ERROR = "limit"


@pytest.fixture(scope="module")
def wav():
    """Two seconds of speech, which exceeds `SMALL_LIMITS`."""
    return demo_utterance(0, 0, 0, 0, 2).to_wav()


@pytest.fixture
def page_factory(classroom):
    """A function that runs a view for a new guest with `SMALL_LIMITS`."""
    classroom.clients.quotas = replace(classroom.quotas, limits=SMALL_LIMITS)

    def open_view(module, expression, query_params=()):
        script = (
            f"from sidlab.ui.{module} import *\n"
            "from sidlab.ui.page_layout import report_errors\n"
            "from sidlab.ui.server.state import get_client\n"
            f"get_client()\nwith report_errors(): {expression}"
        )
        page = AppTest.from_string(script, default_timeout=60)
        page.query_params.update(query_params)
        return run_until_idle(page)

    return open_view


def get_guest():
    (guest,) = get_server().clients.list_clients()
    return guest


def run_until_idle(page):
    page.run()
    assert all(job.finished_event.wait(60) for job in get_guest().jobs.values())
    assert not page.run().exception
    return page


def build_zip(content, n_speakers):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(n_speakers):
            archive.writestr(f"speaker-{index}/speech.wav", content)
    return buffer.getvalue()


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "localhost", "0.0.0.0", "::", "192.0.2.1", "", None])
def test_non_loopback_address_implies_classroom(address, monkeypatch):
    monkeypatch.setattr(st, "get_option", {"server.address": address}.get)
    assert (read_quotas() is None) == (address in ("127.0.0.1", "::1", "localhost"))


def test_sweep_points_and_duration_are_limited():
    Quotas().validate_sweep(Experiment().sweep({"seed": range(30)}))
    for axes in {"seed": range(31)}, {"train.duration_s": [5, 61]}:
        with pytest.raises(SettingError, match="at most 60"):
            Quotas().validate_sweep(Experiment().sweep(axes))


def test_local_user_has_default_limits():
    clients = get_server().clients
    assert clients.register_session(clients.issue_token(), "session").limits is DEFAULT_LIMITS


def test_guest_has_guest_limits(guest_factory):
    assert guest_factory().limits is GUEST_LIMITS


@pytest.mark.parametrize(
    ("module", "expression"),
    [
        ("widgets.audio_input", "render_recording_input('sound', 'File')"),
        ("views.sweeps.audio_uploads", "render_recording_uploader('Noise or room', 'noise')"),
    ],
)
def test_limits_apply_to_uploaded_recording(page_factory, wav, module, expression):
    page = page_factory(module, expression)
    page.file_uploader[0].upload("speech.wav", wav)
    assert DURATION_ERROR in run_until_idle(page).error[0].value
    assert not get_guest().has_uploads


def test_limits_apply_to_uploaded_corpus(page_factory, wav):
    query_params = {"corpus.from": "Upload", "corpus.upload": "Zip"}
    page = page_factory("views.corpus.source_selection", "render_corpus_selector('corpus')", query_params)
    page.file_uploader[0].upload("large.zip", build_zip(wav, 5), "application/zip")
    assert "more than the limit of 4 files" in run_until_idle(page).error[0].value
    page.file_uploader[0].upload("small.zip", build_zip(wav, 2), "application/zip")
    run_until_idle(page)
    with pytest.raises(AudioError, match=DURATION_ERROR):
        get_guest().state[CorpusState].selections["corpus"].corpus.utterances[0].load()


def test_limits_apply_to_hosted_corpus(page_factory, classroom, wav, tmp_path):
    zipfile.ZipFile(io.BytesIO(build_zip(wav, 2))).extractall(tmp_path / "voices")
    classroom.hosted_corpora["voices"] = tmp_path / "voices"
    page_factory(
        "views.corpus.source_selection",
        "render_corpus_selector('corpus')",
        {"corpus.from": "Offered by the host"},
    )
    with pytest.raises(AudioError, match=DURATION_ERROR):
        get_guest().state[CorpusState].selections["corpus"].corpus.utterances[0].load()


def test_limits_apply_to_enrolment_uploads(page_factory, wav):
    page = page_factory(
        "views.identification.enrolment_views",
        "render_enrolment_controls(get_gallery_set())",
        {"enrol.from": "Files"},
    )
    page.file_uploader[0].upload("large.zip", build_zip(wav, 5), "application/zip")
    assert "more than the limit of 4 files" in run_until_idle(page).error[0].value
    for upload in ("speech.wav", wav, "audio/wav"), ("small.zip", build_zip(wav, 2), "application/zip"):
        page.file_uploader[0].set_value([upload])
        run_until_idle(page).button[-1].click()
        run_until_idle(page)
        result = get_guest().jobs.pop("who-intake").result
        assert not result.gallery_set.speakers
        assert DURATION_ERROR in " ".join(result.notes)
        page.run()


def test_limits_apply_to_enrolment_from_microphone(page_factory, wav):
    page = page_factory(
        "views.identification.enrolment_views", "render_enrolment_controls(get_gallery_set())"
    )
    page.audio_input[0].set_value(("speech.wav", wav, "audio/wav"))
    run_until_idle(page)
    assert DURATION_ERROR in get_guest().jobs["who-intake"].result.notes[0]


def test_limits_apply_to_uploaded_gallery(page_factory):
    np.savez_compressed(buffer := io.BytesIO(), manifest=np.zeros(10**5))
    page = page_factory(
        "views.identification.gallery_actions",
        "merge_pending_speakers(); render_file_buttons(get_gallery_set())",
    )
    page.file_uploader[0].upload("gallery.sidlab", buffer.getvalue())
    run_until_idle(page)
    assert "unpacks to more" in get_guest().state[GalleryState].notes[0]


def test_duration_limit_applies_to_total_of_speakers_files():
    files = {f"{index}.wav": demo_utterance(0, 0, 0, index, 4).to_wav() for index in range(3)}
    notes = enrolment_jobs.enrol_files(
        "speaker-a", files, "Upload", preset("mfcc"), lambda *_: None, limits=Limits(max_duration_s=6)
    ).notes
    assert [note.split()[0] for note in notes if "past the limit" in note] == ["2.wav"]
