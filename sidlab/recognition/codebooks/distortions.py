"""Distortion measures (Colombi et al., section 2.3), as linear transforms before the Euclidean distance.

Conventions: a transform W of shape (n_streams, n_dims, n_dims) defines the distortion |(x - m) W|^2, so one
nearest-neighbour kernel serves every measure.
"""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Floats
from sidlab.spec import Spec

FloatArray = NDArray[np.floating]


class Distortion(Spec):
    """Base class of distortion measures between a feature vector and a codeword."""

    def compute_dispersion(self, streams: Floats) -> Floats:
        """Compute the second-order statistics of one speaker's `streams` (n_streams, n_frames, n_dims).

        Statistics are pooled across speakers by averaging. The default is ones, of shape (n_streams, n_dims).
        """
        return np.ones_like(streams[:, 0])

    @abstractmethod
    def compute_transform(self, dispersion: Floats) -> FloatArray | None:
        """Compute the invertible transform W from `dispersion`, or return None for the identity."""


class Euclidean(Distortion):
    """Unweighted Euclidean distance."""

    def compute_transform(self, dispersion: Floats) -> None:  # noqa: ARG002
        return None


class Weighted(Distortion):
    """Euclidean distance with each squared difference divided by that dimension's variance."""

    def compute_dispersion(self, streams: Floats) -> Floats:
        return streams.var(axis=1)

    def compute_transform(self, dispersion: Floats) -> FloatArray:
        return np.eye(dispersion.shape[1]) / np.sqrt(_floor_variances(dispersion))[:, None]


class Mahalanobis(Distortion):
    """Mahalanobis distance, using the full covariance matrix of the features."""

    def compute_dispersion(self, streams: Floats) -> Floats:
        deviations = streams - streams.mean(axis=1, keepdims=True)
        return deviations.mT @ deviations / streams.shape[1]

    def compute_transform(self, dispersion: Floats) -> FloatArray:
        # Zero-mean firing rates have a singular covariance; a ridge of 0.1% makes it invertible.
        variances = _floor_variances(dispersion.diagonal(axis1=1, axis2=2))
        ridge = 1e-3 * variances[:, None] * np.eye(dispersion.shape[1])
        return np.linalg.inv(np.linalg.cholesky(dispersion + ridge)).mT


class RootPowerSum(Distortion):
    """Distance with squared difference k weighted by k^2, which compares the spectral slopes of cepstra."""

    def compute_transform(self, dispersion: Floats) -> FloatArray:
        return np.tile(np.diag(np.arange(1.0, dispersion.shape[1] + 1)), (len(dispersion), 1, 1))


def _floor_variances(variances: Floats) -> FloatArray:
    """Add a floor to `variances` (n_streams, n_dims), so that a constant dimension has a finite weight."""
    return variances + 1e-6 * variances.mean(axis=1, keepdims=True, dtype=np.float64) + 1e-20


def apply_transform(transform: FloatArray | None, vectors: Floats) -> Floats:
    """Multiply `vectors` (..., n_streams, n_vectors, n_dims) by `transform`; None is the identity."""
    return vectors if transform is None else vectors @ transform.astype(np.float32)


def invert_transform(transform: FloatArray | None, vectors: Floats) -> Floats:
    """Multiply `vectors` by the inverse of `transform`; None is the identity."""
    return vectors if transform is None else apply_transform(np.linalg.inv(transform), vectors)
