"""The short-time Fourier spectrogram, as a baseline for the auditory representations."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sidlab.audio import Audio, Doubles, Floats, seconds_to_samples

WIDE_BAND_S, NARROW_BAND_S = 0.006, 0.032  # window lengths that resolve glottal pulses and harmonics


class Spectrogram(NamedTuple):
    """Short-time Fourier magnitudes.

    Attributes
    ----------
    times_s : ndarray, shape (n_frames,)
        Centre of each window.
    frequencies_hz : ndarray, shape (n_frequencies,)
        From 0 to the Nyquist frequency.
    levels_db : ndarray, shape (n_frames, n_frequencies)
        Levels relative to a full-scale sine.
    """

    times_s: Doubles
    frequencies_hz: Doubles
    levels_db: Floats


def spectrogram(audio: Audio, window_s: float = NARROW_BAND_S, hop_s: float = 0.005) -> Spectrogram:
    """Compute a Hann-windowed spectrogram.

    Parameters
    ----------
    audio : Audio
        The sound. It is zero-padded so that the first window is centred on the first sample.
    window_s, hop_s : float
        Window length and step, in seconds.

    Returns
    -------
    Spectrogram
    """
    window_length = max(seconds_to_samples(window_s, audio.rate_hz), 2)
    hop = max(seconds_to_samples(hop_s, audio.rate_hz), 2)
    window = np.hanning(window_length + 1)[:-1].astype(np.float32)
    n_fft = max(1 << (window_length - 1).bit_length(), 256)
    frames = sliding_window_view(np.pad(audio.samples, window_length // 2), window_length)[::hop]
    amplitudes = np.abs(np.fft.rfft(frames * window, n_fft)) * (2 / window.sum())
    times_s = np.arange(len(frames)) * hop / audio.rate_hz
    frequencies_hz = np.linspace(0, audio.rate_hz / 2, n_fft // 2 + 1)
    return Spectrogram(times_s, frequencies_hz, 20 * np.log10(np.maximum(amplitudes, 1e-8)))
