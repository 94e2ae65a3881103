"""The frequency band of a recording, so that two recordings can be compared over the band that they share."""

from enum import IntEnum

import numpy as np
lazy from scipy import signal

from sidlab.audio import Audio
from sidlab.spec import generator

_RATE_HZ, _FRAME_SAMPLES, _MAX_FRAMES = 16_000, 256, 400
_REFERENCE_HZ = (2000, 3400)
_EMPTY_DB = -40  # relative to the reference band; wide-band speech stays above about -35 dB
_MASKER_DB = -45


class Band(IntEnum):
    """Nested bands, so that the maximum of two is the band that they share."""

    WIDE = 0
    MEDIUM = 1  # low-bit-rate MP3, or a sample rate near 11 kHz
    NARROW = 2  # a telephone, or a sample rate of 8 kHz

    @property
    def edges_hz(self) -> tuple[int, int]:
        return ((0, 8000), (0, 5200), (300, 3400))[self]


def detect_band(audio: Audio) -> Band:
    """Classify `audio` by the highest band in which its long-term spectrum has power."""
    size = round(_FRAME_SAMPLES * audio.rate_hz / _RATE_HZ)
    frames = np.pad(audio.samples, (0, size - len(audio))) if len(audio) < size else audio.samples
    frames = frames[: len(frames) // size * size].reshape(-1, size)
    spectra = np.fft.rfft(frames[:: 1 + len(frames) // _MAX_FRAMES] * np.blackman(size))
    density = (np.abs(spectra) ** 2).mean(axis=0)

    def compute_power(low_hz: float, high_hz: float) -> float:
        first, stop = (round(edge_hz * size / audio.rate_hz) for edge_hz in (low_hz, high_hz))
        return density[first:stop].sum() / (stop - first)

    threshold = compute_power(*_REFERENCE_HZ) * 10 ** (_EMPTY_DB / 10)
    if compute_power(4500, 5200) <= threshold:
        return Band.NARROW
    return Band.MEDIUM if compute_power(6600, 7400) <= threshold else Band.WIDE


def limit_band(audio: Audio, band: Band) -> Audio:
    """Filter `audio` to `band`. Faint noise masks what is left outside it, which differs between channels."""
    if band == Band.WIDE:
        return audio
    low_hz, high_hz = band.edges_hz
    sections = signal.butter(8, (max(low_hz, 40), high_hz), "bandpass", fs=_RATE_HZ, output="sos")
    samples = signal.sosfilt(sections, audio.resample(_RATE_HZ).normalise().samples).astype(np.float32)
    masker = generator(0, "masker").standard_normal(len(samples), np.float32)
    masker *= samples.std() * 10 ** (_MASKER_DB / 20)
    return Audio(samples + masker, _RATE_HZ)
