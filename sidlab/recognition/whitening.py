"""Whitening: a linear transform, fitted to all enrolled speech, that decorrelates the features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from sidlab.audio import Floats
from sidlab.spec import Spec

_SAMPLE_FRAMES = 20_000


@dataclass(frozen=True, eq=False)
class WhiteningTransform:
    """`centre` is (n_streams, 1, n_dims) and `matrix` is (n_streams, n_dims, n_dims)."""

    centre: Floats
    matrix: Floats

    def __call__(self, values: Floats) -> Floats:
        """Transform frames of shape (n_frames, n_streams, n_dims)."""
        return ((values.swapaxes(0, 1) - self.centre) @ self.matrix).swapaxes(0, 1)


class Whitening(Spec):
    """Standardises each stream, rotates it to its principal axes and equalises their variances."""

    requires_enrolment_audio: ClassVar[bool] = True

    ridge: float = Field(
        0.3, ge=0.001, le=100, title="Ridge", description="Axes with less variance than this stay small."
    )

    def fit(self, values: Floats) -> WhiteningTransform:
        """Fit to frames (n_frames, n_streams, n_dims). The transformed frames have a mean square of 1."""
        streams = values[:: 1 + len(values) // _SAMPLE_FRAMES].swapaxes(0, 1).astype(np.float64)
        centre, std = streams.mean(axis=1, keepdims=True), streams.std(axis=1, keepdims=True)
        std += 1e-3 * std.mean() + 1e-20
        z_scores = (streams - centre) / std
        variances, axes = np.linalg.eigh(z_scores.mT @ z_scores / z_scores.shape[1])
        gains = (variances + self.ridge) ** -0.5
        gains /= np.sqrt(np.mean(variances * gains**2)) + 1e-20
        matrix = axes * gains[:, None] / std.mT
        return WhiteningTransform(centre.astype(np.float32), matrix.astype(np.float32))
