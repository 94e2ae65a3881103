"""k-means with greedy k-means++ initialisation."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from sidlab._runtime.simd import LANES, kernel, load, reduce_sum, store
from sidlab.audio import Doubles, Floats
from sidlab.recognition.codebooks.base import Learner
from sidlab.recognition.codebooks.nearest_neighbour import (
    TILE_SIZE,
    compute_four_distances,
    refine_codewords,
    tile_vectors,
)

_MAX_ITERATIONS = 300
_N_CANDIDATES = 8


class KMeans(Learner):
    """Codebook learning by k-means. The initialisation and the stopping rule are our choice.

    Parameters
    ----------
    n_codewords : int, default 64
        Codebook size.
    tolerance : float, default 0.002
        Iteration stops when the relative decrease in distortion is no more than this.

    References
    ----------
    Iliadi and Bleeck, section 3.1. Arthur and Vassilvitskii (2007), for k-means++.
    """

    tolerance: float = Field(
        0.002, ge=0, le=0.5, title="Tolerance", description="Stop below this relative fall in distortion."
    )

    def learn_codebook(self, vectors: Floats, rng: Generator) -> Floats:
        tiles = tile_vectors(vectors)
        codewords = _initialise_codewords(vectors, tiles, rng.random((self.n_codewords, _N_CANDIDATES)))
        refine_codewords(vectors, tiles, codewords, float(self.tolerance), _MAX_ITERATIONS)
        return codewords


@kernel
def _initialise_codewords(vectors: Floats, tiles: Floats, draws: Doubles) -> Floats:
    """Choose initial codewords by greedy k-means++, from uniform `draws` (n_codewords, _N_CANDIDATES)."""
    n_vectors, n_dims = vectors.shape
    codewords = np.empty((len(draws), n_dims), np.float32)
    candidates = np.empty((_N_CANDIDATES, n_dims), np.float32)
    # Row j: each vector's distance if candidate j were added, and their cumulative sum by tile.
    trial_distances = np.empty((_N_CANDIDATES, len(tiles) * TILE_SIZE), np.float32)
    trial_sums = np.zeros((_N_CANDIDATES, len(tiles)))
    distances, tile_sums = np.zeros(len(tiles) * TILE_SIZE, np.float32), np.zeros(len(tiles))
    distances[:n_vectors] = np.inf
    for k in range(len(draws)):
        for j in range(_N_CANDIDATES):
            index = _draw_index(distances, tile_sums, draws[k, j]) if k else int(draws[k, j] * n_vectors)
            for dim in range(n_dims):
                candidates[j, dim] = vectors[min(index, n_vectors - 1), dim]
        for i in range(len(tiles)):
            for start in range(0, _N_CANDIDATES, 4):
                for j, (left, right) in enumerate(compute_four_distances(tiles, i, candidates, start), start):
                    left = min(left, load(distances, (i * TILE_SIZE,)))
                    right = min(right, load(distances, (i * TILE_SIZE + LANES,)))
                    store(trial_distances, (j, i * TILE_SIZE), left)
                    store(trial_distances, (j, i * TILE_SIZE + LANES), right)
                    trial_sums[j, i] = reduce_sum(left + right) + (trial_sums[j, i - 1] if i else 0.0)
        best_index = np.argmin(trial_sums[:, -1])
        for dim in range(n_dims):
            codewords[k, dim] = candidates[best_index, dim]
        distances, tile_sums = trial_distances[best_index].copy(), trial_sums[best_index].copy()
    return codewords


@kernel
def _draw_index(weights: Floats, tile_sums: Doubles, uniform: float) -> int:
    """Sample an index with probability proportional to `weights`, given `uniform` in [0, 1)."""
    target, i = uniform * tile_sums[-1], 0
    while tile_sums[i] < target:
        i += 1
    for j in range((i + 1) * TILE_SIZE - 1, i * TILE_SIZE, -1):
        target += weights[j]
        if target > tile_sums[i]:
            return j
    return i * TILE_SIZE
