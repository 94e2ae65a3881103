import numpy as np
import pytest

from sidlab import Audio
from sidlab.auditory.spectrogram import NARROW_BAND_S, WIDE_BAND_S, spectrogram
from tests.auditory.helpers import (
    RATE_HZ,
    build_sine,
)


def test_spectrogram_peaks_at_tone_frequency_and_level():
    stft = spectrogram(build_sine(1250))
    assert stft.frequencies_hz[stft.levels_db[50].argmax()] == 1250
    assert stft.levels_db[50].max() == pytest.approx(-6.02, abs=0.05)


def test_window_length_selects_harmonic_or_pulse_resolution():
    clicks = Audio(np.arange(RATE_HZ) % 200 == 0, RATE_HZ)
    narrow_band_db = spectrogram(clicks, NARROW_BAND_S).levels_db[20:80, 10:100]
    wide_band_db = spectrogram(clicks, WIDE_BAND_S).levels_db[20:80, 10:100]
    assert np.ptp(narrow_band_db, axis=1).min() > 10 > np.ptp(wide_band_db, axis=1).max()
    assert np.ptp(wide_band_db, axis=0).min() > 20
