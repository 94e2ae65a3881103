"""Detection and limiting of a recording's frequency band."""

import numpy as np
import pytest

from sidlab import Audio
from sidlab.speech.bandwidth import Band, detect_band, limit_band
from tests.processes import synthesise_speech


@pytest.mark.parametrize("file_rate_hz", [None, 16_000, 48_000])
@pytest.mark.parametrize(
    ("rate_hz", "expected"),
    [(4000, Band.NARROW), (8000, Band.NARROW), (11_025, Band.MEDIUM), (16_000, Band.WIDE)],
)
def test_band_follows_the_content_and_not_the_sample_rate(rate_hz, file_rate_hz, expected):
    audio = synthesise_speech(0, 0, 2).resample(rate_hz).resample(file_rate_hz or rate_hz)
    assert detect_band(audio) == expected


@pytest.mark.parametrize(("band", "passed_hz"), [(Band.MEDIUM, [100, 1000, 4500]), (Band.NARROW, [1000])])
def test_limit_band_passes_only_its_frequencies(band, passed_hz):
    frequencies_hz = np.array([100, 1000, 4500, 7000])
    tones = np.sin(2 * np.pi * np.outer(frequencies_hz, np.arange(16_000) / 16_000)).sum(axis=0)
    amplitudes = np.abs(np.fft.rfft(limit_band(Audio(tones, 16_000), band).samples))[frequencies_hz]
    assert frequencies_hz[amplitudes > 0.1 * amplitudes.max()].tolist() == passed_hz
