"""The pitchogram: the temporal profile of the auditory image over time, on a logarithmic lag axis."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab.audio import Doubles, Floats
from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.pitch import Pitch, compute_lag_weights, find_pitch

MIN_LAG_S = 0.001
LAGS_PER_OCTAVE = 36  # as in CARFAC's pitchogram
MAX_COLUMNS = 2000
_BLOCK_FRAMES = 256


@dataclass(frozen=True, eq=False)
class Pitchogram:
    """Ridge heights by time and lag.

    Attributes
    ----------
    values : ndarray, shape (n_columns, n_rows)
        Heights from `compute_ridge_heights`.
    times_s : ndarray, shape (n_columns,)
        Time of each column.
    lags_s : ndarray, shape (n_rows,)
        Lag of each row.
    pitch : Pitch
        One estimate per column.
    """

    values: Floats
    times_s: Doubles
    lags_s: Doubles
    pitch: Pitch


def compute_row_lags_s(n_lags: int, rate_hz: int) -> Doubles:
    """Compute the lag of each pitchogram row, from 1 ms to the last of `n_lags` lags at `rate_hz`."""
    max_lag_s = (n_lags - 1) / rate_hz
    min_lag_s = min(MIN_LAG_S, max_lag_s / 4)
    return np.geomspace(min_lag_s, max_lag_s, round(LAGS_PER_OCTAVE * np.log2(max_lag_s / min_lag_s)) + 1)


def compute_ridge_heights(temporal_profiles: Floats, rate_hz: int) -> Floats:
    """Convert `temporal_profiles` (..., n_lags) to pitchogram columns (..., n_rows).

    A value is the height of the profile above its mean over one period centred on that lag, times
    `compute_lag_weights`. Frames are independent, so the function also suits a live stream.
    """
    return np.maximum(temporal_profiles @ _compute_row_weights(temporal_profiles.shape[-1], rate_hz), 0)


@lru_cache(maxsize=4)
def _compute_row_weights(n_lags: int, rate_hz: int) -> Floats:
    row_lags = compute_row_lags_s(n_lags, rate_hz) * rate_hz

    def build_averaging_matrix(widths: NDArray) -> NDArray:
        weights = (widths / 2 + 0.5 - np.abs(np.arange(n_lags)[:, None] - row_lags)).clip(0, 1)
        return weights / weights.sum(axis=0)

    # Rows at long lags span many samples: average over the span, so that no ridge falls between rows.
    heights = build_averaging_matrix(np.maximum(np.gradient(row_lags), 1)) - build_averaging_matrix(row_lags)
    return (heights * compute_lag_weights(row_lags / rate_hz)).astype(np.float32)


def pitchogram(
    hearing: Hearing, max_columns: int = MAX_COLUMNS, progress: Progress = ignore_progress
) -> Pitchogram:
    """Compute the pitchogram of a sound of any length, without storing its auditory image.

    Parameters
    ----------
    hearing : Hearing
        The sound and the model.
    max_columns : int
        With more frames than this, a column is the mean of several frames, with the strongest of their
        pitch estimates.
    progress : callable
        Called with the number of frames processed and the total.

    Returns
    -------
    Pitchogram
    """
    rate_hz, stride = hearing.aim.rate_hz, -(-hearing.n_frames // max_columns)
    lags_s = compute_row_lags_s(hearing.aim.integration.n_lags, rate_hz)
    n_columns = -(-hearing.n_frames // stride)
    sums, counts = np.zeros((n_columns, len(lags_s)), np.float32), np.zeros(n_columns)
    frame_sums, pitch = np.zeros(n_columns), Pitch(np.zeros(n_columns), np.full(n_columns, -1.0))
    activity, frame_offset = np.zeros(n_columns), 0
    frame_profiles = (profile for block in hearing.iterate_images() for profile in block.temporal_profile)
    for profiles in map(np.array, batched(frame_profiles, _BLOCK_FRAMES, strict=False)):
        frames = frame_offset + np.arange(len(profiles))
        columns = frames // stride
        np.add.at(sums, columns, compute_ridge_heights(profiles, rate_hz))
        np.add.at(counts, columns, 1)
        np.add.at(frame_sums, columns, frames)
        np.maximum.at(activity, columns, profiles.mean(axis=-1))
        for column, hz, strength in zip(columns, *find_pitch(profiles, rate_hz), strict=True):
            if strength > pitch.strength[column]:
                pitch.hz[column], pitch.strength[column] = hz, strength
        frame_offset += len(profiles)
        progress(frame_offset, hearing.n_frames)
    times_s = (frame_sums / counts + 1) * hearing.aim.hop_s
    sums /= counts[:, None]
    return Pitchogram(sums, times_s, lags_s, pitch.mask_pauses(activity))
