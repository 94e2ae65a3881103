import tracemalloc

import librosa
import numpy as np
import pytest

from sidlab import MFCC, Audio, Features, Gallery, preset, read
from sidlab.errors import AudioError
from sidlab.sounds import Syllables

SPEECH = Syllables(duration_s=2).render(16_000)
FEATURE_SHAPES = {"sai-boxes": (154, 48), "sai": (1, 48), "mfcc": (1, 40)}


@pytest.mark.parametrize("preset_name", FEATURE_SHAPES)
def test_features_have_published_shape_at_100_hz(preset_name):
    features = preset(preset_name).replace({"pauses": None}).features(SPEECH)
    assert features.values.dtype == np.float32
    assert features.values.shape[1:] == FEATURE_SHAPES[preset_name]
    assert 198 <= len(features) <= 200
    np.testing.assert_allclose(np.diff(features.times_s), 0.01)


@pytest.mark.parametrize("preset_name", FEATURE_SHAPES)
def test_features_are_invariant_to_gain_and_padding(preset_name):
    padded_signals = [
        Audio(gain * np.pad(SPEECH.samples, n_padding), 16_000)
        for gain, n_padding in ((1, 1600), (1 / 1024, 160_000))
    ]
    expected, actual = (preset(preset_name).features(audio) for audio in padded_signals)
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-4 * np.abs(expected.values).max())
    np.testing.assert_allclose(actual.times_s, expected.times_s + 9.9)


def test_mfcc_matches_librosa():
    actual = Features.from_blocks(MFCC().blocks(SPEECH)).values[:, 0]
    # librosa centres the 400-sample window in its 512-sample frame.
    samples = np.pad(SPEECH.normalise().samples, 56)
    spectra = np.abs(librosa.stft(samples, n_fft=512, hop_length=160, win_length=400, center=False)) ** 2
    bands = librosa.filters.mel(sr=16_000, n_fft=512, n_mels=41) @ spectra
    np.testing.assert_allclose(
        actual, librosa.feature.mfcc(S=10 * np.log10(bands + 1e-8), n_mfcc=41).T[:, 1:], atol=0.02
    )


def test_features_reject_audio_below_minimum_duration():
    with pytest.raises(AudioError, match=r"only 0\.04 s"):
        preset("sai").features(SPEECH.crop(0.3, 0.04))


def test_peak_memory_grows_with_audio_size_not_feature_size():
    system = preset("sai-boxes").replace({"max_frames": 200, "n_codewords": 4})

    def measure_peak_bytes(n_repeats):
        audio = Audio(np.tile(SPEECH.samples, n_repeats), 16_000)
        tracemalloc.start()
        Gallery(system).enroll({"a": audio}).identify(audio)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(1)
    assert (measure_peak_bytes(25) - measure_peak_bytes(10)) / 30 < 5 * SPEECH.samples.nbytes / 2


@pytest.mark.parametrize("preset_name", FEATURE_SHAPES)
def test_real_speakers_are_identified_from_held_out_files(shared_directory, preset_name):
    directories = sorted(path for path in (shared_directory / "data/librispeech").iterdir() if path.is_dir())[
        :6
    ]
    files = {directory.name: sorted(directory.rglob("*.flac")) for directory in directories}
    gallery = Gallery(preset(preset_name).replace({"open_set": None, "shared_band": False})).enroll(
        {speaker: list(map(read, paths[::2])) for speaker, paths in files.items()}
    )
    is_correct = [
        gallery.identify(read(paths[1])).ranking[0].speaker == speaker for speaker, paths in files.items()
    ]
    assert sum(is_correct) >= 5
