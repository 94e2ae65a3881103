"""The size-shape and Mellin images, which separate the shape of a vocal tract from its size."""

from dataclasses import dataclass

import numpy as np

from sidlab.audio import Doubles, Floats
from sidlab.auditory.aim.image import Image
from sidlab.auditory.pitch import find_pitch

CYCLES = np.linspace(0, 10, 201)
CYCLES_PER_OCTAVE = np.linspace(0, 3, 121)
ROWS_PER_OCTAVE = 16


@dataclass(frozen=True, eq=False)
class SizeShape:
    """A size-shape image.

    Attributes
    ----------
    values : ndarray, shape (n_rows, len(CYCLES))
        Activity by frequency, and by lag in cycles of that frequency.
    frequencies_hz : ndarray, shape (n_rows,)
        Log-spaced frequency of each row.
    """

    values: Floats
    frequencies_hz: Doubles

    @property
    def mellin(self) -> Floats:
        """The Mellin image, shape (len(CYCLES_PER_OCTAVE), len(CYCLES)).

        It is the Fourier magnitude of each column over log frequency, so it is invariant to the vertical
        shift that a change of size causes.
        """
        basis = np.exp(-2j * np.pi * np.outer(CYCLES_PER_OCTAVE, np.log2(self.frequencies_hz)))
        return (np.abs(basis @ self.values) / len(self.values)).astype(np.float32)


def size_shape(frame: Image) -> SizeShape:
    """Resample each channel of a frame from lag t to cycles h = f t of its centre frequency f.

    A change of vocal-tract size then becomes a vertical shift. Three choices are ours: rows are spaced in
    octaves and not in ERBs, as a shift requires; each row is weighted by its frequency in kHz, to emphasise
    the upper formants; and only the first period of a clear pitch is used.

    Parameters
    ----------
    frame : Image
        One frame, shape (n_channels, n_lags).

    Returns
    -------
    SizeShape

    References
    ----------
    Irino and Patterson (2002).
    """
    centres_hz, pitch = frame.centres_hz, find_pitch(frame.temporal_profile, frame.rate_hz)
    lags_s = CYCLES / centres_hz[:, None]
    rows = zip(lags_s, frame.values, strict=True)
    channel_values = np.array([np.interp(row_lags_s, frame.lags_s, row, right=0) for row_lags_s, row in rows])
    if pitch.is_clear:
        channel_values *= lags_s < 1 / pitch.hz
    channel_values *= centres_hz[:, None] / 1000
    n_rows = max(round(ROWS_PER_OCTAVE * np.log2(centres_hz[-1] / centres_hz[0])), 1) + 1
    frequencies_hz = np.geomspace(centres_hz[0], centres_hz[-1], n_rows)
    values = np.column_stack([np.interp(frequencies_hz, centres_hz, column) for column in channel_values.T])
    return SizeShape(values.astype(np.float32), frequencies_hz)
