"""The outer and middle ear, as a linear-phase filter."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

import numpy as np

from sidlab.audio import Doubles, Floats, seconds_to_samples

EarCurve = Literal["none", "gm2002", "elc", "maf", "map"]

_UPPER_FREQUENCIES_HZ = (800, 1000, 1500, 2000, 2500, 3000, 4000, 5000, 6000, 8000, 9000, 10_000)
_FREQUENCIES_HZ = (0, 50, 100, 125, 200, 250, 400, 500, *_UPPER_FREQUENCIES_HZ)
_FREE_FIELD_UPPER_DB = (-3.9, -3.9, -2.7, -0.9, 1.3, 3.2, 4.1, 0.5, -5, -15, -17, -15.5)
_GM2002_UPPER_DB = (0, 0, 1.5, 3.5, 6, 8, 8.5, 5, -0.5, -9.5, -11.5, -11.5)
# Published gains in dB, as aim-mat uses them. All four curves use gm2002's -55 dB at 0 Hz.
_CURVES = {
    "gm2002": (_FREQUENCIES_HZ, (-55, -19, -12.5, -11, -7.9, -6.3, -3.1, -2, *_GM2002_UPPER_DB)),
    "elc": (_FREQUENCIES_HZ, (-55, -14, -7.7, -6.7, -3.9, -2.9, -2.2, -2.5, *_FREE_FIELD_UPPER_DB)),
    "maf": (_FREQUENCIES_HZ, (-55, -41.9, -25, -22, -14, -11.4, -6.9, -5.7, *_FREE_FIELD_UPPER_DB)),
    "map": (
        (0, 125, 250, 500, 1e3, 1.5e3, 2e3, 3e3, 4e3, 6e3, 8e3, 1e4),
        (-55, -30, -19, -12, -9, -11, -16, -16, -14, -14, -9.9, -24.7),
    ),
}
_HALF_LENGTH_S = 0.042


def design_ear_filter(curve: EarCurve, rate_hz: int) -> Doubles:
    """Design the symmetric impulse response of `curve` at `rate_hz` by frequency sampling."""
    half_length = seconds_to_samples(_HALF_LENGTH_S, rate_hz)
    gain_db = np.interp(np.fft.rfftfreq(8 * half_length, 1 / rate_hz), *_CURVES[curve])
    window = np.hanning(2 * half_length + 1)
    return np.roll(np.fft.irfft(10 ** (gain_db / 20)), half_length)[: len(window)] * window


def apply_ear_filter(blocks: Iterable[Floats], curve: EarCurve, rate_hz: int) -> Iterator[Floats]:
    """Filter `blocks` of sound by `curve`, compensating for the delay of the filter."""
    if curve == "none":
        yield from blocks
        return
    taps = design_ear_filter(curve, rate_hz)
    buffer = silence = np.zeros(len(taps) // 2)
    for block in chain(blocks, [silence]):
        buffer = np.concatenate([buffer, block])
        if len(buffer) >= len(taps):
            n_fft = 1 << len(buffer).bit_length()
            output = np.fft.irfft(np.fft.rfft(buffer, n_fft) * np.fft.rfft(taps, n_fft))
            output = output[len(taps) - 1 : len(buffer)]
            # Rounding in the FFT would turn digital silence into spurious strobes.
            yield np.where(np.abs(output) > 1e-12, output, 0).astype(np.float32)
            buffer = buffer[1 - len(taps) :]
