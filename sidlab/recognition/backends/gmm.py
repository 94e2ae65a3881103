"""Gaussian mixtures adapted from a universal background model (Reynolds, Quatieri and Dunn 2000)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from sidlab._runtime.parallel import Progress
from sidlab.audio import Floats
from sidlab.recognition.backends.base import BackEnd, DistortionFunction, TrainingSet

_N_ITERATIONS = 12
_BACKGROUND_FRAMES = 30_000
_N_TOP_COMPONENTS = 5  # scored for each frame, as in the paper
_VARIANCE_FLOOR = 0.01  # of the variance of all speech


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """Diagonal Gaussians: `weights` (n_components,), `means` and `variances` (n_components, n_dims)."""

    weights: NDArray
    means: NDArray
    variances: NDArray

    def compute_posteriors(self, frames: Floats) -> NDArray:
        """Compute each component's posterior probability, (n_frames, n_components). None is zero."""
        means, precisions = self.means, 1 / self.variances
        constants = np.log(self.weights) + (np.log(precisions) - means**2 * precisions).sum(axis=1) / 2
        log_densities = frames @ (means * precisions).T - frames**2 @ precisions.T / 2 + constants
        odds = np.exp(np.maximum(log_densities - log_densities.max(axis=1, keepdims=True), -30))
        return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class AdaptedMixtures(GaussianMixture):
    """The background model, and each speaker's `shifts` of its means, (n_speakers, n_components, n_dims)."""

    shifts: Floats


class GMM(BackEnd[AdaptedMixtures]):
    """The classical reference. The background model is fitted to the enrolled speakers themselves."""

    model_type: ClassVar[type] = AdaptedMixtures
    kind: ClassVar[str] = "gmm-ubm"

    n_components: int = Field(
        128, ge=1, le=2048, title="Components", description="Gaussians, each with a diagonal covariance."
    )
    relevance: float = Field(
        16, ge=0.1, le=1000, title="Relevance", description="Frames that move a mean halfway to a speaker's."
    )

    def fit(self, training_set: TrainingSet, rng: Generator, progress: Progress) -> AdaptedMixtures:
        """Fit the background model by expectation maximisation, then adapt its means to each speaker."""
        indices = rng.permutation(len(training_set.values))[:_BACKGROUND_FRAMES]
        frames = training_set.values[indices].reshape(len(indices), -1)
        variance = frames.var(axis=0) + 1e-6 * frames.var(axis=0).mean() + np.float32(1e-20)
        means = np.resize(frames, (self.n_components, frames.shape[1]))
        background = GaussianMixture(np.ones(len(means), np.float32), means, variance + 0 * means)
        for iteration in range(_N_ITERATIONS):
            posteriors = background.compute_posteriors(frames)
            counts = posteriors.sum(axis=0)[:, None]
            means = posteriors.T @ frames / counts
            variances = np.maximum(posteriors.T @ frames**2 / counts - means**2, _VARIANCE_FLOOR * variance)
            background = GaussianMixture(counts[:, 0] / len(frames), means, variances)
            progress(iteration + 1, _N_ITERATIONS)
        shifts = []
        for label in range(training_set.n_speakers):
            speaker_frames = training_set.select_frames(label).reshape(-1, frames.shape[1])
            posteriors = background.compute_posteriors(speaker_frames)
            counts = posteriors.sum(axis=0)[:, None]
            shifts.append((posteriors.T @ speaker_frames - counts * means) / (counts + self.relevance))
        return AdaptedMixtures(background.weights, means, background.variances, np.stack(shifts))

    def create_distortion_function(self, model: AdaptedMixtures) -> DistortionFunction:
        # A shifted mean changes a component's log density by a linear function of the frame.
        slopes = np.ascontiguousarray((model.shifts / model.variances).transpose(1, 2, 0))
        offsets = np.einsum("cds,scd->cs", slopes, model.means + model.shifts / 2)

        def compute_distortions(values: Floats) -> Floats:
            frames = values.reshape(len(values), -1)
            posteriors = model.compute_posteriors(frames)
            top_components = np.argsort(-posteriors, axis=1)[:, :_N_TOP_COMPONENTS]
            log_ratios = np.empty((*top_components.shape, slopes.shape[2]), np.float32)
            for component in np.unique(top_components):
                rows, ranks = np.nonzero(top_components == component)
                gains = frames[rows] @ slopes[component] - offsets[component]
                log_ratios[rows, ranks] = gains + np.log(posteriors[rows, component, None])
            return -np.logaddexp.reduce(log_ratios, axis=1).T[:, None]

        return compute_distortions
