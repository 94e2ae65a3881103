"""A corpus as a labelled feature table, in Python, on the command line and in scikit-learn."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import sidlab
from sidlab.cli import cli
from sidlab.errors import AudioError, CorpusError
from sidlab.sounds import demo_utterance

SPEAKERS, SESSIONS = ("speaker-a", "speaker-b", "speaker-c", "speaker-d"), ("session1", "session2")


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("speech")
    for speaker_index, speaker in enumerate(SPEAKERS):
        for session_index, session in enumerate(SESSIONS):
            (directory / speaker / session).mkdir(parents=True)
            for index in range(2):
                audio = demo_utterance(0, speaker_index, session_index, index, 3)
                (directory / speaker / session / f"{index}.wav").write_bytes(audio.to_wav())
    (directory / "speaker-a/session1/silent.wav").write_bytes(sidlab.Audio(np.zeros(8000), 8000).to_wav())
    return directory


def test_rows_equal_each_files_features_and_carry_its_labels(corpus_directory):
    table = sidlab.extract_features(corpus_directory, "mfcc")
    assert table.skipped == (("speaker-a/session1/silent.wav", "contains only silence"),)
    assert len(set(table.file)) == 16
    for file in set(table.file.tolist()):
        expected, is_selected = sidlab.preset("mfcc").features(corpus_directory / file), table.file == file
        np.testing.assert_array_equal(table.values[is_selected], expected.values)
        np.testing.assert_array_equal(table.times_s[is_selected], expected.times_s)
        assert [*set(table.speaker[is_selected]), *set(table.session[is_selected])] == file.split("/")[:2]


def test_pooling_gives_the_mean_and_standard_deviation_of_each_file(corpus_directory):
    table = sidlab.extract_features(corpus_directory, "sai", "mean-std")
    frames = sidlab.preset("sai").features(corpus_directory / table.file[5]).values
    assert table.values.shape == (16, 1, 96)
    np.testing.assert_allclose(
        table.values[5], np.hstack([frames.mean(axis=0), frames.std(axis=0)]), rtol=1e-3
    )
    means = sidlab.extract_features(corpus_directory, "sai", "mean").values
    np.testing.assert_array_equal(means, table.values[..., :48])


def test_oversized_table_is_rejected(corpus_directory, monkeypatch):
    monkeypatch.setattr("sidlab.corpus_features.MAX_FEATURE_BYTES", 10**5)
    with pytest.raises(CorpusError, match="pool them"):
        sidlab.extract_features(corpus_directory, "mfcc")


def test_command_saves_the_table_and_reports_skipped_files(corpus_directory, tmp_path):
    arguments = ["features", str(corpus_directory), "--system=mfcc", f"--out={tmp_path / 'table.npz'}"]
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == 1
    assert "silent.wav contains only silence" in result.stderr
    expected = sidlab.extract_features(corpus_directory, "mfcc")
    with np.load(tmp_path / "table.npz") as arrays:
        for name in ("values", "times_s", "speaker", "session", "file"):
            np.testing.assert_array_equal(arrays[name], getattr(expected, name))


def test_transformer_cross_validates_across_sessions(corpus_directory):
    paths = sorted(corpus_directory.glob("*/*/[01].wav"))
    speakers, sessions = zip(*(path.parts[-3:-1] for path in paths), strict=True)
    transformer = sidlab.FeatureTransformer(sidlab.preset("mfcc"))
    pipeline = make_pipeline(transformer, StandardScaler(), LogisticRegression())
    accuracies = cross_val_score(
        pipeline, paths, speakers, groups=sessions, cv=GroupKFold(2), error_score="raise"
    )
    assert accuracies.mean() >= 0.8  # chance is 0.25


def test_transformer_accepts_every_form_of_recording(corpus_directory):
    audio = sidlab.read(path := corpus_directory / "speaker-b/session1/0.wav")
    transformer = clone(sidlab.FeatureTransformer("mfcc", "mean", rate_hz=audio.rate_hz))
    rows = transformer.transform([path, str(path), audio, audio.samples, sidlab.Utterance("b", "", path)])
    np.testing.assert_allclose(
        rows, [sidlab.preset("mfcc").features(audio).values.mean(axis=0)[0]] * 5, atol=1e-3
    )
    with pytest.raises(AudioError, match="recording 1 contains only silence"):
        transformer.transform([audio, np.zeros(8000)])
