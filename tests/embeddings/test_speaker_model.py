"""The pretrained embedder, the validation of its file, and the checksum in galleries and runs."""

import hashlib
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sidlab
from sidlab import Gallery, SpeakerModel, preset
from sidlab.embeddings import model_file, model_validation
from sidlab.errors import ModelError, SettingError
from sidlab.recognition.presets import get_system_name, parse_system
from tests.processes import invoke_cli, synthesise_speech
from tests.tiny_model import METADATA, N_BANDS, build_model

IDENTITY = np.zeros(N_BANDS), np.eye(N_BANDS)


@pytest.fixture(scope="module")
def other_model_path(tmp_path_factory):
    (path := tmp_path_factory.mktemp("other") / "other.onnx").write_bytes(build_model(*IDENTITY))
    return path


def test_neural_identifies_speakers_and_stores_no_audio(speaker_model):
    speech = {str(index): synthesise_speech(index) for index in range(4)}
    content = Gallery(preset("neural").replace({"open_set": None})).enroll(speech).to_bytes()
    gallery = Gallery.load(content)
    assert [gallery.identify(synthesise_speech(index, 1, 2)).speaker for index in range(4)] == list(speech)
    assert not gallery.holds_audio
    assert len(content) < len(speech["0"])


def test_embedding_is_invariant_to_level_rate_and_thread(speaker_model):
    model, speech = SpeakerModel(), synthesise_speech(0).resample(16_000)
    expected = model.embed_audio(speech)
    np.testing.assert_allclose(model.embed_audio(speech.normalise(1e-4)), expected, atol=1e-2)
    resampled = model.embed_audio(speech.resample(44_100))
    assert np.linalg.norm(resampled - expected) < 0.2 * np.linalg.norm(expected)
    clips = [synthesise_speech(index) for index in range(4)] * 3
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal([*pool.map(model.embed_audio, clips)], [*map(model.embed_audio, clips)])


def test_speech_shorter_than_one_frame_has_an_embedding(speaker_model):
    speech = preset().remove_pauses(synthesise_speech(0)).crop(0.1, 0.004)
    assert SpeakerModel().embed_audio(speech).any()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"not a model", "not in the ONNX format"),
        (build_model(*IDENTITY)[:3000], "truncated"),
        (build_model(*IDENTITY, {}), "lacks the metadata"),
        (build_model(*IDENTITY, {"framework": "3d-speaker"}), "sample_rate"),  # sherpa-onnx exits on it
        (build_model(*IDENTITY, n_frames=50), "any duration"),
        (build_model(*IDENTITY, METADATA | {"output_dim": "7"}), "output_dim is 7"),
    ],
    ids=["garbage", "truncated", "no metadata", "partial metadata", "fixed duration", "wrong size"],
)
def test_invalid_model_raises_with_reason_and_remedy(tmp_path, monkeypatch, content, reason):
    (path := tmp_path / "bad.onnx").write_bytes(content)
    monkeypatch.setenv("SIDLAB_MODEL", str(path))
    with pytest.raises(ModelError, match=rf"bad\.onnx is not a usable .*{reason}.*; set SIDLAB_MODEL"):
        Gallery().enroll({"a": synthesise_speech(0)})


@pytest.mark.parametrize(("name", "reason"), [("absent.onnx", "does not exist"), ("", "is not a file")])
def test_invalid_path_affects_only_systems_that_need_the_model(tmp_path, monkeypatch, name, reason):
    monkeypatch.setenv("SIDLAB_MODEL", str(tmp_path / name))
    with pytest.raises(ModelError, match=reason):
        Gallery().enroll({"a": synthesise_speech(0)})
    assert Gallery("mfcc").enroll({"a": synthesise_speech(0)}).speakers == ("a",)


def test_validation_is_cached_on_disk_by_checksum(speaker_model, tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(
        subprocess, "run", lambda command, **_: commands.append(command) or subprocess.CompletedProcess([], 0)
    )
    for name, suffix in ("first", b""), ("copy", b""), ("changed", b"\0"):
        (path := tmp_path / name).write_bytes(speaker_model.read_bytes() + suffix)
        monkeypatch.setenv("SIDLAB_MODEL", str(path))
        model_validation.find_valid_model()
    assert [command[-1].name for command in commands] == ["first", "changed"]


def test_default_system_and_list_depend_on_the_model(speaker_model, monkeypatch):
    assert get_system_name(Gallery().system) == "fused"
    assert {"neural", "fused"} <= set(sidlab.list_systems())
    assert get_system_name(preset()) == "robust"
    monkeypatch.delenv("SIDLAB_MODEL")
    assert get_system_name(Gallery().system) == "robust"
    assert not {"neural", "fused"} & set(sidlab.list_systems())
    with pytest.raises(ModelError, match="sidlab model download"):
        preset("neural").features(synthesise_speech(0))


def test_missing_runtime_names_the_extra(speaker_model, monkeypatch):
    monkeypatch.setattr(model_file, "find_spec", lambda _: None)
    with pytest.raises(ModelError, match=r"pip install '\.\[neural\]'"):
        preset("neural").features(synthesise_speech(0))


@pytest.mark.parametrize("name", ["neural", "fused"])
def test_settings_keep_the_checksum_and_no_path(speaker_model, monkeypatch, name):
    system = preset(name)
    settings, checksum = system.to_dict(), hashlib.sha256(speaker_model.read_bytes()).hexdigest()
    assert settings["embedder"] == {"kind": "speaker-model", "sha256": checksum, "file_name": "tiny.onnx"}
    monkeypatch.delenv("SIDLAB_MODEL")
    assert parse_system(settings) == pickle.loads(pickle.dumps(system)) == system != preset(name)
    with pytest.raises(SettingError, match="path"):
        SpeakerModel(path=str(speaker_model))
    with pytest.raises(ModelError, match="there is none"):
        SpeakerModel(sha256=checksum, file_name=str(speaker_model)).embed_audio(synthesise_speech(0))


def test_gallery_requires_its_model_under_any_name(speaker_model, other_model_path, tmp_path, monkeypatch):
    Gallery("neural").enroll({"a": synthesise_speech(0)}).save(path := tmp_path / "lab.sidlab")
    content = path.read_bytes()
    for model_path, reason in (other_model_path, r"other\.onnx"), ("", "there is none"):
        monkeypatch.setenv("SIDLAB_MODEL", str(model_path))
        for arguments in ("speakers", path), ("rename", path, "a", "b"), ("remove", path, "a"):
            with pytest.raises(ModelError, match=rf"tiny\.onnx .* is required, .*{reason}"):
                invoke_cli(*arguments)
    assert path.read_bytes() == content
    monkeypatch.setenv("SIDLAB_MODEL", str(speaker_model.copy(tmp_path / "renamed.onnx")))
    assert get_system_name(Gallery.load(path).system) == "neural"


def test_runs_are_cached_by_checksum_and_open_without_the_model(
    speaker_model, other_model_path, tmp_path, monkeypatch
):
    def run_neural():
        changes = {"n_groups": 1, "n_speakers": 2, "train.duration_s": 2, "test.duration_s": 1}
        return sidlab.run(sidlab.Experiment(systems=["neural"]).replace(changes), sidlab.Corpus.demo(4))

    (results := run_neural()).save(path := tmp_path / "run.npz")
    assert "--system neural " in results.command()
    monkeypatch.setenv("SIDLAB_MODEL", str(other_model_path))
    assert not np.allclose(run_neural().get_groups(0)[0].scores, results.get_groups(0)[0].scores)
    monkeypatch.delenv("SIDLAB_MODEL")
    loaded = sidlab.Results.load(path)
    np.testing.assert_array_equal(loaded.get_groups(0)[0].scores, results.get_groups(0)[0].scores)
    assert results.experiment.systems["neural"].embedder.sha256 in loaded.command()
    with pytest.raises(ModelError, match=r"tiny\.onnx"):
        sidlab.run(loaded.experiment, sidlab.Corpus.demo(4))
