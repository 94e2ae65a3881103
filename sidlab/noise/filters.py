"""FIR filter design and single-precision block FFT convolution, linear in time and memory."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from sidlab.audio import Audio, Doubles, Floats, seconds_to_samples


def convolve(samples: Floats, taps: Floats, origin: int = 0) -> Floats:
    """Convolve `samples` with `taps` by overlap-add, preserving length. `taps[origin]` has zero delay."""
    taps = taps[: len(samples) + origin + 1]
    block_size = max(1, min(len(samples), max(4 * len(taps), 16384)))
    n_fft = fft.next_fast_len(block_size + len(taps), real=True)
    response = fft.rfft(taps, n_fft)
    output = np.zeros(len(samples) + n_fft, np.float32)
    for start in range(0, len(samples), block_size):
        spectrum = fft.rfft(samples[start : start + block_size], n_fft)
        output[start : start + n_fft] += fft.irfft(spectrum * response, n_fft)
    return output[origin : origin + len(samples)]


def design_filter(gain: Callable[[Doubles], Doubles], rate_hz: int, span_s: float) -> tuple[Floats, int]:
    """Return the taps and origin of a zero-phase FIR filter with the response `gain(frequencies_hz)`.

    The filter is `span_s` long, so its frequency resolution is about 2 / `span_s` Hz.
    """
    half_length = fft.next_fast_len(seconds_to_samples(span_s / 2, rate_hz), real=True)
    taps = np.roll(fft.irfft(gain(fft.rfftfreq(2 * half_length, 1 / rate_hz))), half_length)
    return (taps * np.hanning(2 * half_length + 1)[:-1]).astype(np.float32), half_length


def resample_to_length(audio: Audio, rate_hz: int, n_samples: int) -> Floats:
    """Resample `audio` to `rate_hz`, then truncate or zero-pad the result to `n_samples`."""
    samples = audio.resample(rate_hz).samples
    return np.pad(samples, (0, n_samples - len(samples))) if len(samples) < n_samples else samples[:n_samples]
