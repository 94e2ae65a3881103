"""Speaker clustering of the time steps of a recording, before any voice is named.

A set of steps is modelled by one full-covariance Gaussian of its cepstra, as in the Bayesian information
criterion for speaker changes and clusters. Its cost is that model's negative log likelihood, less its summed
support for its best-supported speaker. Three stages lower the total cost: partitioning into segments,
agglomerative clustering of the segments, and Viterbi resegmentation. Costs are in nats, and all constants are
our choice, for steps of 0.1 s and frames of 10 ms.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Doubles, Floats

type Indices = NDArray[np.intp]

_GRID_STEPS = 2  # the spacing of candidate boundaries in partitioning
_MIN_SEGMENT_CELLS, _MAX_SEGMENT_CELLS = 3, 25  # in intervals of that grid
# Each Gaussian is smoothed towards the whole recording's, or it would model phones instead of voices.
_SEGMENT_PRIOR_FRAMES, _CLUSTER_PRIOR_FRAMES = 200, 700
_SEGMENT_PENALTY, _CLUSTER_PENALTY, _CHANGE_PENALTY = 40, 100, 60
_N_RESEGMENTATIONS = 2
_MIN_RUN_STEPS = 7
_VARIANCE_FLOOR = 1e-3  # in dB squared


@dataclass(frozen=True, eq=False)
class StepStatistics:
    """Additive statistics of time steps, or of sets of steps.

    Attributes
    ----------
    moments : (..., 1 + n_dims, 1 + n_dims)
        The sum of z z' over frames, where z is 1 followed by the whitened features.
    support : (..., n_candidates)
        The log likelihood ratio of each candidate speaker.
    """

    moments: Doubles
    support: Doubles

    @classmethod
    def from_frames(cls, features: Floats, first_frames: Indices, support: Doubles) -> StepStatistics:
        """Whiten `features` (n_frames, n_dims), and sum them over steps that start at `first_frames`."""
        centred = features - features.mean(axis=0, dtype=np.float64)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        whitened = centred @ (axes / np.sqrt(variances + _VARIANCE_FLOOR))
        steps = np.split(np.insert(whitened, 0, 1, axis=1), first_frames[1:])
        return cls(np.stack([frames.T @ frames for frames in steps]), support)

    def __len__(self) -> int:
        return len(self.support)

    def __getitem__(self, index: int | slice | Indices) -> StepStatistics:
        return StepStatistics(self.moments[index], self.support[index])

    def __add__(self, other: StepStatistics) -> StepStatistics:
        return StepStatistics(self.moments + other.moments, self.support + other.support)

    def sum_by_label(self, labels: Indices) -> StepStatistics:
        """Sum the rows that have each of `labels`, which are 0 to n_labels - 1."""
        sums = [np.zeros((labels.max() + 1, *array.shape[1:])) for array in (self.moments, self.support)]
        np.add.at(sums[0], labels, self.moments)
        np.add.at(sums[1], labels, self.support)
        return StepStatistics(*sums)

    def estimate_gaussians(self, prior_frames: float) -> tuple[Doubles, Doubles]:
        """Return the mean of z z', with `prior_frames` of N(0, I) added, and its log determinant."""
        smoothed = self.moments + prior_frames * np.eye(self.moments.shape[-1])
        smoothed /= smoothed[..., :1, :1].copy()
        return smoothed, 2 * np.log(np.linalg.diagonal(np.linalg.cholesky(smoothed))).sum(axis=-1)

    def compute_costs(self, prior_frames: float) -> Doubles:
        """Compute each row's cost, without the terms that are the same for every partition."""
        n_frames = self.moments[..., 0, 0] + prior_frames
        return n_frames / 2 * self.estimate_gaussians(prior_frames)[1] - self.support.max(axis=-1)


def cluster_steps(steps: StepStatistics, pause_indices: Sequence[int] = ()) -> Indices:
    """Label each of `steps` with a cluster number, from 0. One voice may have several clusters.

    `pause_indices` are the steps that follow a long pause, where a change of cluster has no penalty.
    """
    segment_labels = _partition_steps(steps)
    labels = _merge_segments(steps.sum_by_label(segment_labels))[segment_labels]
    for _ in range(_N_RESEGMENTATIONS):
        costs = _compute_step_costs(steps, np.unique_inverse(labels).inverse_indices)
        labels = np.concatenate([find_cheapest_path(part) for part in np.split(costs, pause_indices)])
    return np.unique_inverse(labels).inverse_indices


def _partition_steps(steps: StepStatistics) -> Indices:
    """Label `steps` with consecutive segments of minimum total cost, by dynamic programming."""
    cell_labels = np.arange(len(steps)) // _GRID_STEPS
    spans = cells = steps.sum_by_label(cell_labels)
    costs = np.full((len(cells) + 1, _MAX_SEGMENT_CELLS + 1), np.inf)  # by end and length
    for length in range(1, min(_MAX_SEGMENT_CELLS, len(cells)) + 1):
        if length >= min(_MIN_SEGMENT_CELLS, len(cells)):
            costs[length:, length] = spans.compute_costs(_SEGMENT_PRIOR_FRAMES) + _SEGMENT_PENALTY
        spans = spans[:-1] + cells[length:]
    totals, best_lengths = np.zeros(len(costs)), np.zeros(len(costs), np.intp)
    for end in range(1, len(costs)):
        candidates = totals[end::-1][: costs.shape[1]] + costs[end, : end + 1]
        totals[end], best_lengths[end] = candidates.min(), candidates.argmin()
    lengths, end = [], len(cells)
    while end:
        lengths.append(best_lengths[end])
        end -= best_lengths[end]
    return np.repeat(np.arange(len(lengths)), lengths[::-1])[cell_labels]


def _merge_segments(clusters: StepStatistics) -> Indices:
    """Merge the cheapest pair in place, while that costs under `_CLUSTER_PENALTY`. Return the labels."""
    labels, costs = np.arange(len(clusters)), clusters.compute_costs(_CLUSTER_PRIOR_FRAMES)
    increases = np.full((len(labels), len(labels)), np.inf)

    def update_increases(index: int, others: Indices) -> None:
        merged_costs = (clusters[others] + clusters[index]).compute_costs(_CLUSTER_PRIOR_FRAMES)
        increases[index, others] = increases[others, index] = merged_costs - costs[others] - costs[index]

    for index in range(1, len(labels)):
        update_increases(index, labels[:index])
    while (increase := increases.min()) < _CLUSTER_PENALTY:
        target, source = divmod(int(increases.argmin()), len(labels))
        clusters.moments[target] += clusters.moments[source]
        clusters.support[target] += clusters.support[source]
        costs[target] += costs[source] + increase
        labels[labels == source] = target
        increases[source] = increases[:, source] = np.inf
        update_increases(target, np.setdiff1d(labels, target))
    return labels


def _compute_step_costs(steps: StepStatistics, labels: Indices) -> Doubles:
    """Fit a model to each cluster of `labels`, and compute the costs (n_steps, n_clusters)."""
    clusters = steps.sum_by_label(labels)
    gaussians, log_determinants = clusters.estimate_gaussians(_CLUSTER_PRIOR_FRAMES)
    distances = np.tensordot(steps.moments, np.linalg.inv(gaussians), axes=((1, 2), (1, 2)))
    costs = (distances + steps.moments[:, :1, 0] * log_determinants) / 2
    return costs - steps.support[:, clusters.support.argmax(axis=1)]


def find_cheapest_path(costs: Doubles) -> Indices:
    """Decode `costs` (n_steps, n_states) by Viterbi, with a penalty and a minimum run length."""
    n_steps, min_steps = len(costs), min(_MIN_RUN_STEPS, len(costs))
    cumulative = np.insert(costs.cumsum(axis=0), 0, 0, axis=0)
    # For the paths through the first `end` steps: the lowest cost, and its last run's start and state.
    totals, runs = np.full(n_steps + 1, np.inf), [(0, 0)] * (n_steps + 1)
    totals[0] = 0
    offsets, starts = np.full(costs.shape[1], np.inf), np.zeros(costs.shape[1], np.intp)
    for start, end in enumerate(range(min_steps, n_steps + 1)):
        candidates = totals[start] + _CHANGE_PENALTY - cumulative[start]
        starts[candidates < offsets] = start
        offsets = np.minimum(offsets, candidates)
        state = int((offsets + cumulative[end]).argmin())
        totals[end], runs[end] = offsets[state] + cumulative[end, state], (starts[state], state)
    path, end = np.zeros(n_steps, np.intp), n_steps
    while end:
        start, state = runs[end]
        path[start:end], end = state, start
    return path
