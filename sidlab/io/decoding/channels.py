"""Grouping of a recording's channels by source, and selection of the best channel in each group.

Channels are not averaged by default: that would comb-filter speech from spaced microphones, and merge the
two sides of a call. The thresholds are our choice.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sidlab.audio import Doubles, Floats

_FRAME_S = 0.128  # longer than the delay between microphones in a room
_BAND_HZ = (100, 3000)
_INACTIVE_THRESHOLD_DB = 40  # relative to the strongest channel
_LEVEL_TOLERANCE_DB = 1
_DYNAMIC_RANGE_MARGIN_DB = 3
_MIN_CORRELATION = 0.35  # of magnitude spectrograms; unrelated voices give about 0
_EXCESS_DB = 10
_MAX_EXCESS_FRACTION = 0.2
_REVERBERATION_FRAMES = 4


class ChannelStatistics:
    """Frame powers and spectrogram products, summed over blocks of shape (n_samples, n_channels)."""

    def __init__(self, rate_hz: int, n_channels: int) -> None:
        self._frame_size = 2 ** round(np.log2(_FRAME_S * rate_hz))
        # Decimate by summing adjacent samples. Aliasing is harmless, since it affects every channel equally.
        decimation = 2 ** max(0, int(np.log2(rate_hz / (1.8 * _BAND_HZ[1]))))
        self._decimator = np.tile(np.eye(n_channels, dtype=np.float32), (decimation, 1))
        self._window = np.hanning(self._frame_size // decimation).astype(np.float32)
        frequencies_hz = np.fft.rfftfreq(len(self._window), decimation / rate_hz)
        self._bins = slice(*np.searchsorted(frequencies_hz, _BAND_HZ))
        n_bins = len(frequencies_hz[self._bins])
        self._pending_samples = np.empty((0, n_channels), np.float32)
        self._powers = [np.zeros((0, n_channels))]
        self._sums = np.zeros((n_bins, n_channels))
        self._products = np.zeros((n_bins, n_channels, n_channels))

    def add_block(self, block: Floats) -> None:
        samples = np.concatenate([self._pending_samples, block])
        n_framed_samples = len(samples) // self._frame_size * self._frame_size
        self._pending_samples = samples[n_framed_samples:]
        decimated_samples = self._decimator.T @ samples[:n_framed_samples].reshape(-1, len(self._decimator)).T
        frames = decimated_samples.reshape(len(decimated_samples), -1, len(self._window))
        frames = frames - frames.mean(axis=-1, keepdims=True)  # a DC offset would leak into the lowest bins
        spectra = np.fft.rfft(frames * self._window)[..., self._bins]
        magnitudes = np.abs(spectra).T.astype(np.float64, order="C")
        self._powers.append((magnitudes**2).sum(axis=0))
        self._sums += magnitudes.sum(axis=1)
        self._products += magnitudes.mT @ magnitudes

    def find_distinct_channels(self) -> list[int]:
        """Return the best channel index per source, strongest first. Call it after the last `add_block`."""
        if self._pending_samples.size:
            self.add_block(np.tile(self._pending_samples[-1], (self._frame_size - 1, 1)))
        powers = np.concatenate(self._powers)
        # Speech fluctuates, unlike hum and hiss, which may be louder.
        noise_floors = np.percentile(powers, 10, axis=0) if len(powers) > 2 else 0
        strengths = np.maximum(powers - noise_floors, 0).sum(axis=0) + 1e-3 * powers.sum(axis=0)
        if not strengths.max() > 0:
            return [0]
        deficits_db = -10 * np.log10(strengths / strengths.max() + 1e-30)
        correlations = self._compute_correlations(len(powers))
        # Among channels with the same source, a wider dynamic range means less noise or reverberation.
        low_powers, high_powers = np.percentile(powers, [10, 90], axis=0) + 1e-6 * powers.max(axis=0) + 1e-300
        ranges_db = 10 * np.log10(high_powers / low_powers)
        best_by_leader: dict[int, int] = {}
        for channel in np.argsort(deficits_db // _LEVEL_TOLERANCE_DB, kind="stable").tolist():
            if deficits_db[channel] >= _INACTIVE_THRESHOLD_DB:
                break
            matches = (
                other_index
                for other_index in best_by_leader
                if correlations[channel, other_index] > _MIN_CORRELATION
                and _compute_excess_fraction(powers[:, channel], powers[:, other_index])
                < _MAX_EXCESS_FRACTION
            )
            leader = next(matches, channel)
            best_channel = best_by_leader.setdefault(leader, channel)
            if ranges_db[channel] > ranges_db[best_channel] + _DYNAMIC_RANGE_MARGIN_DB:
                best_by_leader[leader] = channel
        return list(best_by_leader.values())

    def _compute_correlations(self, n_frames: int) -> Doubles:
        """Compute the (n_channels, n_channels) temporal correlations, averaged over frequency bins."""
        covariances = self._products - self._sums[:, :, None] * self._sums[:, None] / n_frames
        deviations = np.sqrt(np.maximum(covariances.diagonal(axis1=1, axis2=2), 0))
        scales = deviations[:, :, None] * deviations[:, None]
        correlations = np.divide(covariances, scales, out=np.ones_like(scales), where=scales > 0)
        # Weight by magnitude, since uncorrelated microphone noise dominates the weak bins.
        return np.average(correlations, axis=0, weights=np.sqrt(scales) + 1e-300)


def _compute_excess_fraction(powers: NDArray, reference_powers: NDArray) -> float:
    """Compute the fraction of `powers` that exceeds its typical ratio to `reference_powers` by `_EXCESS_DB`.

    The fraction is large when speakers alternate on separate microphones, even with crosstalk.
    """
    is_loud = reference_powers >= reference_powers.mean()
    typical_ratio = np.percentile(powers[is_loud] / reference_powers[is_loud], 25)
    padded_powers = np.pad(reference_powers, (_REVERBERATION_FRAMES, 1))
    recent_peaks = sliding_window_view(padded_powers, _REVERBERATION_FRAMES + 2).max(axis=1)
    signal_powers = np.maximum(powers - 2 * np.percentile(powers, 20), 0)
    is_excess = signal_powers > recent_peaks * typical_ratio * 10 ** (_EXCESS_DB / 10)
    return float(signal_powers[is_excess].sum() / powers.sum())
