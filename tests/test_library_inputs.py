"""Argument types that the public API converts, and its errors for all other types."""

import tomllib
from importlib.metadata import version
from io import BytesIO, StringIO
from pathlib import Path

import numpy as np
import pytest

import sidlab
from sidlab import AIM, Audio, Gallery, SidlabError, preset, read
from sidlab.timeline import timeline
from tests.processes import invoke_cli, synthesise_speech, write_corpus, write_recording

SPEECH = read(synthesise_speech(0, 0, 2).to_wav())


@pytest.mark.parametrize(
    "samples",
    [
        (SPEECH.samples * 2**15).astype(np.int16),
        (SPEECH.samples * 2**15).astype(">i2"),
        (SPEECH.samples * 2**31).astype(np.int32),
        SPEECH.samples[:, None],
        SPEECH.samples[None].astype(np.float64),
        SPEECH.samples.tolist(),
    ],
)
def test_audio_converts_pcm_and_column_arrays(samples):
    audio = Audio(samples, float(SPEECH.rate_hz))
    assert audio.compute_digest() == SPEECH.compute_digest()


def test_audio_centres_unsigned_pcm():
    assert Audio(np.array([0, 128, 192], np.uint8), 8000).samples.tolist() == [-1, 0, 0.5]


@pytest.mark.parametrize(
    ("invalid_call", "remedy"),
    [
        (lambda: Audio(np.ones((99, 2)), 8000), r"samples\[:, 0\]"),
        (lambda: Audio([0, 12000, -300], 8000), "int16"),
        (lambda: Audio(np.ones(9, complex), 8000), "floats"),
        (lambda: Audio("speech.wav", 8000), "sidlab.read"),
        (lambda: Audio([[0.1], [0.1, 0.2]], 8000), "NumPy array"),
        (lambda: Audio(8000, SPEECH.samples), r"Audio\(samples, 16000\)"),
        (lambda: Audio(SPEECH.samples, 22050.5), "whole number"),
        (lambda: read(StringIO("text")), "'rb'"),
        (lambda: read(None), "pass a path"),
        (lambda: preset("mfcc").features(SPEECH.samples), r"Audio\(samples, rate_hz\)"),
        (lambda: AIM().bmm((SPEECH.samples, 16000)), r"Audio\(samples, rate_hz\)"),
        (lambda: Gallery("mfcc").enroll({"a": SPEECH.samples}), r"Audio\(samples, rate_hz\)"),
        (lambda: Gallery("mfcc").enroll([SPEECH]), "dict of name"),
        (lambda: Gallery("mfcc").enroll({7: SPEECH}), "non-empty string"),
        (lambda: Gallery(sidlab.MFCC()), "sidlab.System"),
        (lambda: Gallery().save(BytesIO()), "pass a path"),
        (lambda: Gallery.load(7), "pass a path"),
        (lambda: sidlab.run("iliadi-fig-8", sidlab.Corpus.demo()), "sidlab.Experiment"),
        (lambda: sidlab.run(sidlab.Experiment(), {"a": SPEECH}), "sidlab.Corpus"),
    ],
)
def test_invalid_argument_error_states_remedy(invalid_call, remedy):
    with pytest.raises(SidlabError, match=remedy):
        invalid_call()


def test_paths_and_file_objects_are_accepted_as_audio(tmp_path):
    gallery = Gallery("mfcc").enroll(write_corpus(tmp_path / "speech"))
    path = write_recording(tmp_path / "probe.wav", 1, 1)
    (buffer := BytesIO()).write(path.read_bytes())
    with path.open("rb") as file:
        sources = [path, str(path), file, buffer, bytearray(path.read_bytes())]
        assert {gallery.identify(source) for source in sources} == {gallery.identify(read(path))}
    assert timeline(gallery, path) == timeline(gallery, read(path))
    np.testing.assert_array_equal(AIM().nap(path), AIM().nap(read(path)))
    extended_gallery = Gallery.load(BytesIO(gallery.to_bytes())).enroll(
        {"x": path, "y": [str(write_recording(tmp_path / "y.wav", 5))]}
    )
    assert [extended_gallery.enrolled[name].audio_s for name in "xy"] == [6, 6]


def test_asarray_returns_values_without_copying():
    features, image = preset("mfcc").features(SPEECH), AIM().sai(SPEECH.crop(0, 0.1))
    for container, values in [(features, features.values), (image, image.values), (SPEECH, SPEECH.samples)]:
        assert np.asarray(container) is values
    assert np.array(features, float).dtype == float


@pytest.mark.parametrize("preset_name", ["robust", "sai", "mfcc", "lpcc", "payton"])
@pytest.mark.parametrize("scale", [1e-41, 1e-25, 1e30])
def test_features_are_invariant_to_extreme_gain(preset_name, scale):
    expected = preset(preset_name).features(SPEECH).values.mean(axis=0)
    actual = (
        preset(preset_name)
        .features(Audio(SPEECH.samples.astype(float) * scale, SPEECH.rate_hz))
        .values.mean(axis=0)
    )
    assert np.linalg.norm(actual - expected) < 0.1 * np.linalg.norm(expected)


def test_version_matches_cli_changelog_and_metadata():
    assert invoke_cli("--version").stdout == f"sidlab {sidlab.__version__}\n"
    root_directory = Path(__file__).resolve().parents[1]
    assert f"## {sidlab.__version__}" in (root_directory / "CHANGELOG.md").read_text()
    assert version("sidlab") == sidlab.__version__
    requirement = tomllib.loads((root_directory / "pyproject.toml").read_text())["project"]["requires-python"]
    assert requirement == f">={(root_directory / '.python-version').read_text().strip()}"
