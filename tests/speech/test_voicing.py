import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfilt, sosfiltfilt
lazy import librosa

import sidlab
from sidlab import Audio, Features
from sidlab.speech.frame_selection import VoicedFrames
from sidlab.speech.voicing import most_voiced_stretch, voicing


def synthesise_vowel(duration_s, pitch_hz=120):
    """Synthesise harmonics of `pitch_hz` with vibrato and three formants, at 8 kHz and unit RMS."""
    times_s = np.arange(round(8000 * duration_s)) / 8000
    phase = 2 * np.pi * np.cumsum(pitch_hz * (1 + 0.02 * np.sin(2 * np.pi * 4 * times_s))) / 8000
    samples = sum(np.cos(harmonic * phase) / harmonic for harmonic in range(1, 3800 // pitch_hz))
    for formant_hz in (600, 1200, 2500):
        pole = np.exp((2j * formant_hz - 100) * np.pi / 8000)
        samples = lfilter([1], np.poly([pole, pole.conj()]).real, samples)
    return samples / samples.std()


def generate_noise(duration_s):
    return np.random.default_rng(0).standard_normal(round(8000 * duration_s))


def compute_probability(samples):
    return voicing(Audio(samples, 8000)).probability


@pytest.mark.parametrize("pitch_hz", [65, 120, 220, 450])
def test_vowels_are_voiced_in_full_and_telephone_bands(pitch_hz):
    telephone_filter = butter(4, [300, 3400], "bandpass", fs=8000, output="sos")
    for samples in (synthesise_vowel(1, pitch_hz), sosfilt(telephone_filter, synthesise_vowel(1, pitch_hz))):
        assert (compute_probability(samples) > 0.9).mean() > 0.95


@pytest.mark.parametrize("pole", [-0.9, 0, 0.9, 0.999])
def test_coloured_noise_is_unvoiced(pole):
    probabilities = compute_probability(lfilter([1], [1, -pole], generate_noise(5)))
    assert probabilities.max() < 0.9
    assert np.median(probabilities) < 0.1


@pytest.mark.parametrize(("level", "hum_hz"), [(0, 50), (0.5, 50), (0.5, 60), (0.05, 120), (0.003, 240)])
def test_silence_and_mains_hum_are_unvoiced(level, hum_hz):
    hum = level * np.sin(2 * np.pi * hum_hz * np.arange(8000) / 8000)
    assert compute_probability(np.append(synthesise_vowel(1), hum))[100:-2].max() < 0.1


def test_probability_increases_with_snr():
    means = [
        compute_probability(synthesise_vowel(2) + generate_noise(2) * 10 ** (-snr_db / 20)).mean()
        for snr_db in (-15, -6, -3, 10)
    ]
    assert means[0] < 0.1 < means[1] < means[2] < 0.9 < means[3]


def test_voicing_agrees_with_pyin_on_real_speech(shared_directory):
    probabilities, pyin_flags = [], []
    for speaker in ("1088", "118", "163", "1688"):
        audio = (
            sidlab.read(min((shared_directory / "data/librispeech" / speaker).rglob("*.*")))
            .crop(0, 4)
            .resample(8000)
        )
        settings = {"fmin": 60, "fmax": 500, "frame_length": 384, "hop_length": 85}
        high_passed_samples = sosfiltfilt(
            butter(6, 90, "highpass", fs=8000, output="sos"), audio.samples
        )  # pYIN labels hum as voiced
        flags = librosa.pyin(high_passed_samples, sr=8000, **settings)[1]
        probabilities += list(voicing(audio).interpolate_probability(np.arange(len(flags)) * 85 / 8000))
        pyin_flags += list(flags)
    probabilities, pyin_flags = np.array(probabilities), np.array(pyin_flags)
    assert ((probabilities > 0.5) == pyin_flags).mean() > 0.8
    assert pyin_flags[probabilities >= 0.9].mean() > 0.9


def test_most_voiced_stretch_selects_the_longest_vowel():
    audio = Audio(
        np.concatenate([synthesise_vowel(1), generate_noise(3), synthesise_vowel(2), generate_noise(2)]), 8000
    )
    segment = most_voiced_stretch(audio, 2)
    assert segment.duration_s == 2
    assert (voicing(segment).probability > 0.9).mean() > 0.95
    assert most_voiced_stretch(audio) is audio


def select_frame_times(selection, samples, block_frames, n_required=0):
    """Return the frame times that `selection` retains from features on a 20 ms grid."""
    times_s = np.arange(0.01, len(samples) / 8000, 0.02)
    parts = np.split(times_s, range(block_frames, len(times_s), block_frames))
    blocks = [Features(part.astype(np.float32)[:, None, None], part) for part in parts]
    selected_blocks = list(selection(blocks, Audio(samples, 8000), n_required))
    assert all(len(block) for block in selected_blocks)
    features = Features.from_blocks(selected_blocks)
    np.testing.assert_allclose(features.values.ravel(), features.times_s, rtol=1e-6)
    assert (np.diff(features.times_s) > 0).all()
    return features.times_s


@pytest.mark.parametrize("block_frames", [1, 7, 1000])
def test_selection_retains_only_voiced_frames(block_frames):
    times_s = select_frame_times(
        VoicedFrames(min_frames=20),
        np.concatenate([generate_noise(1), synthesise_vowel(1), generate_noise(1)]),
        block_frames,
    )
    assert 47 <= len(times_s) <= 50
    assert 1 < times_s.min() < times_s.max() < 2


@pytest.mark.parametrize("block_frames", [1, 7, 1000])
def test_selection_falls_back_to_the_highest_probabilities(block_frames):
    samples = generate_noise(6) + np.concatenate(
        [np.zeros(16000), 0.6 * synthesise_vowel(2), np.zeros(16000)]
    )
    times_s = select_frame_times(VoicedFrames(min_frames=20), samples, block_frames, n_required=64)
    assert len(times_s) == 64
    assert 2 < times_s.min() < times_s.max() < 4


def test_selection_retains_frames_of_audio_shorter_than_a_window():
    assert len(select_frame_times(VoicedFrames(), generate_noise(0.02), 1)) == 1
