import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.signal import freqz, lfilter

from sidlab import Audio, Features
from sidlab.frontends.lpcc import LPCC

POLES = np.array([0.9, 0.85]) * np.exp(2j * np.pi * np.array([700, 2200]) / 8000)
POLYNOMIAL = np.poly([*POLES, *POLES.conj()]).real
PROCESS = Audio(lfilter([1], POLYNOMIAL, np.random.default_rng(0).standard_normal(80_000)), 8000)


def test_cepstrum_matches_known_autoregressive_process():
    n = np.arange(1, 11)
    expected = 2 * (POLES[:, None] ** n).real.sum(axis=0) / n
    values = Features.from_blocks(LPCC().blocks(PROCESS)).values
    assert values.shape == (939, 1, 10)
    np.testing.assert_allclose(values[:, 0].mean(axis=0), expected, atol=0.02)


@pytest.mark.parametrize("pre_emphasis", [0, 0.95])
def test_single_frame_matches_scipy(pre_emphasis):
    samples = lfilter([1, -pre_emphasis], [1], PROCESS.normalise().samples)
    frame = samples[600 * 85 :][:256] * np.hamming(256)
    autocorrelation = np.correlate(frame, frame, "full")[255:266]
    spectrum = np.fft.rfft([1, *-solve_toeplitz(autocorrelation[:-1], autocorrelation[1:])], 4096)
    features = Features.from_blocks(LPCC(pre_emphasis=pre_emphasis).blocks(PROCESS))
    np.testing.assert_allclose(
        features.values[600, 0], np.fft.irfft(-2 * np.log(abs(spectrum)))[1:11], atol=1e-5
    )
    assert features.times_s[600] == pytest.approx((600 * 85 + 128) / 8000)


def test_envelope_matches_process_spectrum():
    _, frequencies_hz, levels_db = LPCC().envelope(PROCESS)
    gain = (0.05 / PROCESS.rms) ** 2 * (np.hamming(256) ** 2).sum()
    expected_db = 10 * np.log10(gain * abs(freqz(1, POLYNOMIAL, frequencies_hz, fs=8000)[1]) ** 2)
    np.testing.assert_allclose(levels_db.mean(axis=0), expected_db, atol=1)


def test_silence_and_pure_tone_give_finite_values():
    samples = np.append(np.zeros(2000), np.tile([0, 1, 0, -1], 500))
    assert np.isfinite(Features.from_blocks(LPCC(order=32).blocks(Audio(samples, 8000))).values).all()
    assert np.isfinite(LPCC(order=32).envelope(Audio(samples, 8000))[2]).all()
