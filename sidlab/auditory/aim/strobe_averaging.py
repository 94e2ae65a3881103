"""A simplified demonstration of strobing: averages of NAP segments, with and without strobe alignment.

Unlike `Integration`, it applies neither weighting nor decay.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Doubles, Floats, seconds_to_samples
from sidlab.auditory.aim.analysis import Stages
from sidlab.errors import AudioError


@dataclass(frozen=True, eq=False)
class SegmentStack:
    """NAP `segments` of shape (n_segments, n_channels, n_lags), with their axes."""

    segments: Floats
    centres_hz: Doubles
    rate_hz: int

    @property
    def average(self) -> Floats:
        """Mean over segments, shape (n_channels, n_lags)."""
        return self.segments.mean(axis=0)

    @property
    def strongest_channel(self) -> int:
        """Index of the channel with the highest mean activity."""
        return int(self.average.mean(axis=1).argmax())

    def compute_modulation_ratio(self, channel: int) -> float:
        """Return the standard deviation over lags of the average in `channel`, relative to a segment's."""
        return float(self.average[channel].std() / self.segments[:, channel].std(axis=1).mean())


def stack_segments(
    stages: Stages, n_segments: int, rng: np.random.Generator, span_s: float = 0.025
) -> tuple[SegmentStack, SegmentStack]:
    """Cut `n_segments` NAP segments of `span_s` seconds from `stages`, at times drawn from `rng`.

    Returns the unaligned stack, and the stack in which each channel starts at its next strobe.
    Raises `AudioError` if a channel has no usable strobe.
    """
    n_lags, channels = seconds_to_samples(span_s, stages.rate_hz), np.arange(len(stages.centres_hz))
    strobes = [np.flatnonzero(column[:-n_lags]) for column in stages.strobes.T]
    if not all(map(len, strobes)):
        raise AudioError(f"is too short or too quiet: a channel has no strobe before its last {span_s:g} s")
    random_starts = (rng.random(n_segments) * min(indices[-1] for indices in strobes)).astype(int)
    strobe_starts = np.stack([indices[indices.searchsorted(random_starts)] for indices in strobes], axis=1)

    def cut_segments(starts: NDArray) -> SegmentStack:
        segments = stages.nap[starts[..., None] + np.arange(n_lags), channels[:, None]]
        return SegmentStack(segments, stages.centres_hz, stages.rate_hz)

    return cut_segments(random_starts[:, None]), cut_segments(strobe_starts)
