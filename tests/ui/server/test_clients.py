"""Creation, isolation and deletion of clients and their files."""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace

import pytest

from sidlab import Corpus, Experiment
from sidlab._runtime import temp_directory
from sidlab.errors import SettingError, SidlabError
from sidlab.noise import file_cache
from sidlab.sounds import Vowel
from sidlab.ui import corpus_state
from sidlab.ui.corpus_state import CorpusSelection, CorpusState
from sidlab.ui.server.clients import IDLE_TIMEOUT_S
from sidlab.ui.views.sweeps import audio_uploads


def test_idle_guest_is_deleted_and_active_guest_is_retained(classroom, guest_factory):
    idle_guest, active_guest, clients = guest_factory(), guest_factory(), classroom.clients
    (path := idle_guest.get_directory("uploads") / "noise.wav").write_bytes(Vowel().render(16_000).to_wav())
    file_cache.load_audio(str(path), 16_000)
    idle_guest.state[CorpusState].selections["corpus"] = CorpusSelection(Corpus.demo(2))
    idle_guest.last_active_at -= IDLE_TIMEOUT_S + 1
    clients.run_clean_up()
    assert not idle_guest.state[CorpusState].selections
    assert not path.parent.parent.exists()
    assert file_cache._decode_file.cache_info().currsize == 0
    assert not clients.is_valid_token(idle_guest.token)
    with pytest.raises(SidlabError, match="has ended"):
        clients.register_session(idle_guest.token, "session")
    assert clients.list_clients() == [active_guest]


def test_full_classroom_evicts_only_disconnected_guest(classroom, guest_factory):
    classroom.clients.quotas = replace(classroom.quotas, max_clients=1)
    guest = guest_factory()
    with pytest.raises(SidlabError, match="room is full"):
        guest_factory()
    guest.sessions.clear()
    guest_factory()
    assert guest.is_deleted


def test_session_quota_rejects_only_new_session(classroom, guest_factory):
    guest = guest_factory(max_sessions=1)
    assert classroom.clients.register_session(guest.token, "session") is guest
    with pytest.raises(SidlabError, match="other tabs open"):
        classroom.clients.register_session(guest.token, "other-session")


def test_shared_cache_is_used_only_for_public_corpora(classroom, guest_factory, monkeypatch):
    def get_cache(guest):
        monkeypatch.setattr(corpus_state, "get_client", lambda: guest)
        return corpus_state.get_corpus_cache()

    noise_guest, corpus_guest = guest_factory(), guest_factory()
    (noise_guest.get_directory("uploads") / "upload").mkdir()
    (noise_guest.get_directory("uploads") / "upload/noise.wav").touch()
    corpus = Corpus("upload", Corpus.demo(2).utterances)
    corpus_guest.state[CorpusState].selections["corpus"] = CorpusSelection(corpus, "upload")
    assert get_cache(guest_factory()) is classroom.shared_cache
    for guest in noise_guest, corpus_guest:
        assert get_cache(guest).directory == guest.get_directory("cache")


def test_experiment_cannot_reference_another_guests_upload(guest_factory, monkeypatch):
    owner = guest_factory()
    (path := owner.get_directory("uploads") / "sidlab-recording-0/noise.wav").parent.mkdir()
    path.touch()
    experiment = Experiment().replace({"test.noise": {"kind": "recording", "path": str(path)}})
    monkeypatch.setattr(audio_uploads, "get_client", lambda: owner)
    audio_uploads.validate_audio_paths(experiment)
    monkeypatch.setattr(audio_uploads, "get_client", guest_factory)
    for variant in experiment, experiment.sweep({"path": [str(path)]}):
        with pytest.raises(SettingError, match="upload one"):
            audio_uploads.validate_audio_paths(variant)


def test_server_paths_are_redacted_for_guests(classroom, guest_factory, tmp_path):
    classroom.hosted_corpora["voices"] = tmp_path / "voices"
    path = guest_factory().get_directory("uploads") / "sidlab-recording-0/street noise.wav"
    text = f"{path} and {tmp_path / 'voices'} cannot be opened"
    assert classroom.redact_paths(text) == "street noise.wav and voices cannot be opened"


def test_temp_directory_is_removed_only_after_its_process_dies(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    program = (
        "from sidlab._runtime import temp_directory\n"
        "(temp_directory.create_root() / 'voice.wav').touch(); print(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-uc", program], env=environment, **pipes) as process:
        process.stdout.readline()
        temp_directory.remove_abandoned_roots()
        assert list(tmp_path.glob("*/voice.wav"))
        process.kill()
    temp_directory.remove_abandoned_roots()
    assert not list(tmp_path.glob("sidlab-temp-*"))


def test_deletion_after_shutdown_creates_no_directory(classroom, guest_factory, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(temp_directory, "_locks", {})
    guest = guest_factory()
    assert guest.get_directory("runs").is_relative_to(tmp_path)
    temp_directory.remove_root()
    classroom.clients.delete_client(guest)
    assert not list(tmp_path.iterdir())
