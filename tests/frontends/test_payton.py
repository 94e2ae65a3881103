import numpy as np
import pytest
from scipy.signal import find_peaks, lfilter, resample_poly

import sidlab
from sidlab import Audio, Features
from sidlab.auditory.cochleas.payton.basilar_membrane import RATE_HZ, compute_cfs_hz
from sidlab.frontends.lpcc import LPCC
from sidlab.frontends.payton import Payton
from sidlab.sounds import demo_utterance
from sidlab.speech.voicing import voicing


def build_noise(n_samples, rate_hz=8000):
    return Audio(np.random.default_rng(0).standard_normal(n_samples), rate_hz)


def build_tone(frequency_hz):
    return Audio(np.sin(2 * np.pi * frequency_hz * np.arange(4000) / 8000), 8000)


def compute_range_fraction(rates):
    spontaneous_hz, saturated_hz = Payton().synapse.measure_tone_rates(np.array([0, 1e6]))
    return (rates - spontaneous_hz) / (saturated_hz - spontaneous_hz)


def test_tone_at_0_db_drives_1_khz_fibre_to_threshold():
    channel = abs(compute_cfs_hz(200) - 1000).argmin()
    rates = Payton(level_db=0).firing_rates(build_tone(1000), n_places=200)
    assert compute_range_fraction(rates[round(0.3 * RATE_HZ) :, channel].mean()) == pytest.approx(
        0.1, abs=0.01
    )


def test_sharpening_narrows_excitation_pattern():
    displacement_rms, drive_rms = (
        stage(build_tone(1000), 100).std(axis=0) for stage in (Payton().displacement, Payton().drive)
    )
    assert compute_cfs_hz(100)[[displacement_rms.argmax(), drive_rms.argmax()]] == pytest.approx(
        [1000, 1000], rel=0.1
    )
    assert (drive_rms > drive_rms.max() / 3).sum() < 0.75 * (
        displacement_rms > displacement_rms.max() / 3
    ).sum()


@pytest.mark.parametrize(
    ("formants_hz", "peaks_hz"),
    [((730, 1090, 2440), [767, 1055, 2443]), ((270, 2290, 3010), [440, 2443, 3158])],
)
def test_rates_peak_at_vowel_formants(formants_hz, peaks_hz):
    samples = (np.arange(4000) % 80 == 0).astype(float)
    for formant_hz in formants_hz:
        pole = np.exp((2j * formant_hz - 80) * np.pi / 8000)
        samples = lfilter([1], np.poly([pole, pole.conj()]).real, samples)
    rates = Features.from_blocks(Payton().blocks(Audio(samples, 8000))).values[10:, 0].mean(axis=0)
    peak_indices = find_peaks(np.pad(rates, 1, constant_values=-1000))[0] - 1
    assert Payton().cfs_hz[peak_indices] == pytest.approx(peaks_hz, rel=0.15)


def test_features_equal_zero_mean_window_averages():
    rates = Payton().firing_rates(build_noise(4000))[:, :15]
    means = np.array([rates[start : start + 1024].mean(axis=0) for start in range(0, 16000 - 1023, 340)])
    values = Features.from_blocks(Payton().blocks(build_noise(4000))).values
    assert values.dtype == np.float32
    np.testing.assert_allclose(values[:, 0], means - means.mean(axis=1, keepdims=True), atol=0.01)


@pytest.mark.parametrize("n_fft", [2300, 65536])
def test_features_are_independent_of_fft_size(n_fft):
    expected, actual = (Features.from_blocks(Payton().blocks(build_noise(16000), n)) for n in (8192, n_fft))
    np.testing.assert_allclose(actual.values, expected.values, atol=0.01)
    np.testing.assert_array_equal(actual.times_s, expected.times_s)


@pytest.mark.parametrize(("n_samples", "rate_hz"), [(256, 8000), (340, 8000), (341, 8000), (300_001, 44100)])
def test_payton_lpcc_and_voicing_have_equal_frame_times(n_samples, rate_hz):
    audio = build_noise(n_samples, rate_hz)
    for front_end in (Payton(), LPCC()):
        np.testing.assert_array_equal(
            Features.from_blocks(front_end.blocks(audio)).times_s, voicing(audio).times_s
        )


def test_audio_shorter_than_window_gives_no_frames():
    assert list(Payton().blocks(build_noise(255))) == list(LPCC().blocks(build_noise(255))) == []


def test_speech_at_47_db_rarely_saturates(shared_directory):
    audio = sidlab.read(min((shared_directory / "data/librispeech/1088").rglob("*.*")))
    rates = Features.from_blocks(Payton(zero_mean=False).blocks(audio)).values[:, 0]
    fractions = compute_range_fraction(rates[voicing(audio).probability > 0.9])
    assert (fractions > 0.9).mean() < 0.25
    assert (fractions < 0.1).mean() < 0.25


def test_synapse_rates_converge_at_160_khz(monkeypatch):
    drive = Payton().drive(demo_utterance(0, 0, 0, 0, 2).crop(0, 1.92))[:, :15]
    expected = Payton().synapse.compute_rates(drive).reshape(-1, 1024, 15).mean(axis=1)
    monkeypatch.setattr("sidlab.auditory.cochleas.payton.synapse.RATE_HZ", 5 * RATE_HZ)
    actual = Payton().synapse.compute_rates(resample_poly(drive, 5, 1)).reshape(-1, 5 * 1024, 15).mean(axis=1)
    assert 0 < np.sqrt(np.mean((expected - actual) ** 2)) < 1
