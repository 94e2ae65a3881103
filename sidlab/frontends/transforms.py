"""Feature transforms for any front end (Colombi et al., sections 2.3 and 3.1).

A transform preserves the number and the times of frames, and runs before frame selection.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from sidlab.features import Features
from sidlab.spec import Spec

type FeatureSource = Callable[[], Iterator[Features]]
"""A callable that returns a new iterator over a recording's non-empty feature blocks."""


class Transform(Spec):
    """Base class of streaming feature transforms."""

    @abstractmethod
    def __call__(self, source: FeatureSource) -> Iterator[Features]:
        """Transform `source` into non-empty blocks, whose values do not depend on its block boundaries."""


class Lifter(Transform):
    """Band-pass lifter: multiplies coefficient k of L by 1 + (L / 2) sin(pi k / L)."""

    def __call__(self, source: FeatureSource) -> Iterator[Features]:
        for block in source():
            n_dims = block.values.shape[2]
            weights = 1 + n_dims / 2 * np.sin(np.pi * np.arange(1, n_dims + 1) / n_dims)
            yield Features(block.values * weights.astype(np.float32), block.times_s)


class RemoveMean(Transform):
    """Mean subtraction over the recording, which removes a fixed channel response from cepstra."""

    def __call__(self, source: FeatureSource) -> Iterator[Features]:
        total, n_frames = np.zeros(()), 0
        for block in source():
            total, n_frames = total + block.values.sum(axis=0, dtype=np.float64), n_frames + len(block)
        for block in source():
            yield Features(block.values - (total / n_frames).astype(np.float32), block.times_s)


class Rasta(Transform):
    """RASTA filter: a band-pass over time that removes modulations slower or faster than speech.

    H(z) = 0.1 (2 + z^-1 - z^-3 - 2 z^-4) / (1 - pole z^-1). The first four frames initialise the filter, and
    their output is zero.

    References
    ----------
    `rasta.m` in Slaney's Auditory Toolbox.
    """

    pole: float = Field(
        0.94, ge=0.5, le=0.999, title="RASTA pole", description="Nearer 1, slower changes are kept."
    )

    def __call__(self, source: FeatureSource) -> Iterator[Features]:
        history, output = None, np.zeros((), np.float32)
        for block in source():
            inputs = block.values if history is None else np.concatenate([history, block.values])
            slopes = 0.2 * (inputs[4:] - inputs[:-4]) + 0.1 * (inputs[3:-1] - inputs[1:-3])
            values = np.zeros_like(block.values)
            for frame, slope in enumerate(slopes, len(block) - len(slopes)):
                values[frame] = output = slope + self.pole * output
            history = inputs[-4:]
            yield Features(values, block.times_s)


class Delta(Transform):
    """Delta features: replaces frame t by c(t + n_frames) - c(t - n_frames), repeating the edge frames.

    References
    ----------
    Colombi et al. (1993), equation 1.
    """

    n_frames: int = Field(
        2, ge=1, le=6, title="Delta span", description="Frames on either side between which to subtract."
    )

    def __call__(self, source: FeatureSource) -> Iterator[Features]:
        span, values, times_s = 2 * self.n_frames, None, np.empty(0)
        for block in source():
            if values is None:
                values = block.values[[0] * self.n_frames]
            values, times_s = np.concatenate([values, block.values]), np.append(times_s, block.times_s)
            if (n_outputs := len(values) - span) > 0:
                yield Features(values[span:] - values[:-span], times_s[:n_outputs])
                values, times_s = values[n_outputs:], times_s[n_outputs:]
        if values is not None:
            values = np.concatenate([values, values[[-1] * self.n_frames]])
            yield Features(values[span:] - values[:-span], times_s)


class AppendedDelta(Delta):
    """Appends the delta features to each frame, which doubles the number of dimensions."""

    def __call__(self, source: FeatureSource) -> Iterator[Features]:
        pending_blocks: list[Features] = []

        def record_blocks() -> Iterator[Features]:
            for block in source():
                pending_blocks.append(block)
                yield block

        for deltas in super().__call__(record_blocks):
            frames = Features.from_blocks(pending_blocks)
            yield Features(np.concatenate([frames.values[: len(deltas)], deltas.values], 2), deltas.times_s)
            pending_blocks[:] = [frames[len(deltas) :]]


class Transforms(Transform):
    """A chain of optional transforms, applied in the order of the parameters. All default to None.

    Parameters
    ----------
    lifter : Lifter or None
        Band-pass liftering.
    remove_mean : RemoveMean or None
        Mean subtraction over the recording.
    rasta : Rasta or None
        Band-pass filtering over time.
    delta : Delta or None
        Delta features.

    References
    ----------
    Colombi et al. (1993), sections 2.3 and 3.1.
    """

    lifter: Lifter | None = Field(None, title="Lifter", description="Plays down the outermost coefficients.")
    remove_mean: RemoveMean | None = Field(
        None, title="Mean removal", description="Subtracts the recording's time average."
    )
    rasta: Rasta | None = Field(
        None, title="RASTA", description="Filters out very slow and very fast changes."
    )
    delta: Delta | None = Field(
        None, title="Deltas", description="Uses the features' change over time instead."
    )

    def __call__(self, source: FeatureSource) -> Iterator[Features]:
        for _, transform in self:
            if transform:
                source = partial(transform, source)
        return source()
