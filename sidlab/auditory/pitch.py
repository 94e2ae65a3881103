"""Pitch estimation from the temporal profile of the auditory image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Doubles, Floats, seconds_to_samples

MIN_RIDGE_LAG_S = 0.002
MAX_PITCH_HZ = 2000
CLEAR_STRENGTH = 0.25
PAUSE_FRACTION = 0.04  # of the 99th percentile of frame activity
# Tuned against pYIN on read speech with and without its fundamental.
FULL_WEIGHT_LAG_S = 0.005
LAG_EXPONENT = 0.5
REPEAT_FRACTION = 0.8  # of the profile's maximum; the ridges of a shorter period must reach it


class Pitch(NamedTuple):
    """Pitch estimates, one per frame.

    Attributes
    ----------
    hz : ndarray
        Frequency of the pitch ridge.
    strength : ndarray
        Prominence of the ridge, from 0 to 1.
    """

    hz: Doubles
    strength: Doubles

    @property
    def is_clear(self) -> NDArray[np.bool_]:
        """Whether `strength` is at least `CLEAR_STRENGTH`, for each frame."""
        return self.strength >= CLEAR_STRENGTH

    @property
    def percentiles_hz(self) -> tuple[float, ...]:
        """The 10th, 50th and 90th percentiles of the clear pitches; empty if none is clear."""
        return tuple(np.percentile(self.hz[self.is_clear], [10, 50, 90])) if self.is_clear.any() else ()

    def mask_pauses(self, activity: NDArray) -> Pitch:
        """Zero `strength` where `activity` (n_frames,) marks a pause: hum and echoes are periodic too."""
        is_pause = activity < PAUSE_FRACTION * np.percentile(activity, 99)
        return Pitch(self.hz, np.where(is_pause, 0, self.strength))


def compute_lag_weights(lags_s: NDArray) -> Doubles:
    """Compute ridge weights of at most 1 that discount the short `lags_s` where the first formant rings."""
    return np.minimum(lags_s / FULL_WEIGHT_LAG_S, 1) ** LAG_EXPONENT


def find_pitch(temporal_profiles: Floats, rate_hz: int) -> Pitch:
    """Estimate the pitch of each temporal profile, without tracking across frames.

    The pitch ridge is the highest peak at 2 ms or more, as in AIM-C. Our additions are to discount short
    lags, and to prefer a shorter period of which the ridge is a multiple. The strength is 1 - m / h, where h
    is the height of the ridge and m is the mean over one period centred on it.

    Parameters
    ----------
    temporal_profiles : ndarray, shape (..., n_lags)
        Values of `Image.temporal_profile`.
    rate_hz : int
        Sample rate of the model.

    Returns
    -------
    Pitch
        Arrays of shape (...).
    """
    *shape, n_lags = np.shape(temporal_profiles)
    profiles, lags = np.asarray(temporal_profiles).reshape(-1, n_lags), np.arange(n_lags)
    is_peak = (profiles > np.roll(profiles, 1, -1)) & (profiles >= np.roll(profiles, -1, -1))
    peaks = np.where(is_peak & (lags < lags[-1]), profiles, 0)
    weights = compute_lag_weights(lags / rate_hz) * (lags >= seconds_to_samples(MIN_RIDGE_LAG_S, rate_hz))
    ridge_lags = (peaks * weights).argmax(axis=-1)
    height = np.where(ridge_lags > 0, peaks[np.arange(len(ridge_lags)), ridge_lags], 0).astype(float)
    is_in_period = np.abs(lags - ridge_lags[:, None]) <= ridge_lags[:, None] / 2
    period_mean = profiles.mean(axis=-1, where=is_in_period)
    strength = np.where(height > 0, 1 - period_mean / np.maximum(height, 1e-30), 0)
    # Weights change on the strobe itself, which truncates the ridge by half a sample on average.
    n_periods = _count_periods(peaks, ridge_lags, REPEAT_FRACTION * profiles.max(axis=-1), rate_hz)
    hz = rate_hz / (ridge_lags.astype(float) + 0.5) * n_periods
    return Pitch(hz.reshape(shape), strength.clip(0, 1).reshape(shape))


def _count_periods(peaks: NDArray, ridge_lags: NDArray, min_heights: NDArray, rate_hz: int) -> NDArray:
    """Find the largest n for which every multiple of `ridge_lags` / n has a peak of `min_heights`.

    Formant ringing decays, so it does not meet this condition.
    """
    dilated_peaks = np.max([np.roll(peaks, shift, -1) for shift in range(-2, 3)], axis=0)
    counts, frames = np.ones(len(ridge_lags), int), np.arange(len(ridge_lags))[:, None]
    min_period = max(rate_hz / MAX_PITCH_HZ - 0.5, 7)
    max_lag = min(ridge_lags.max(initial=0), 2 * FULL_WEIGHT_LAG_S * rate_hz)
    for count in range(2, int(max_lag / min_period) + 1):
        steps = (ridge_lags[:, None] * np.arange(1, count) / count).round().astype(int)
        has_peaks = dilated_peaks[frames, steps].min(axis=-1) >= min_heights
        counts[has_peaks & (ridge_lags >= count * min_period)] = count
    return counts
