"""The Linde-Buzo-Gray splitting algorithm (Colombi et al., section 2.3)."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from sidlab.audio import Floats
from sidlab.recognition.codebooks.base import Learner
from sidlab.recognition.codebooks.nearest_neighbour import find_nearest, refine_codewords, tile_vectors

_MAX_ITERATIONS = 300
_SPLIT_FRACTION = 0.01  # of the distance to the cell's farthest vector


class LBG(Learner):
    """Codebook learning by Linde-Buzo-Gray splitting, starting from the mean vector.

    The paper does not specify the direction of a split. Our choice, towards the cell's farthest vector, is
    deterministic and, unlike scaling the codeword, works for zero-mean features.

    Parameters
    ----------
    n_codewords : int, default 64
        Codebook size.
    threshold : float, default 0.05
        The codewords are split again when the relative decrease in distortion is no more than this.

    References
    ----------
    Colombi et al., section 2.3.
    """

    threshold: float = Field(
        0.05, ge=0, le=0.5, title="Threshold", description="Split below this relative fall in distortion."
    )

    def learn_codebook(self, vectors: Floats, rng: Generator) -> Floats:  # noqa: ARG002
        tiles = tile_vectors(vectors)
        codewords = vectors.mean(axis=0, keepdims=True, dtype=np.float64).astype(np.float32)
        while (n_missing := self.n_codewords - len(codewords)) > 0:
            cells, distances = find_nearest(vectors, codewords)
            # If only some cells can be split, choose those with the highest distortion.
            cell_distortions = np.bincount(cells, distances, len(codewords))
            split_indices = np.argsort(-cell_distortions, kind="stable")[:n_missing]
            farthest_indices = np.where(cells == split_indices[:, None], distances, -1).argmax(axis=1)
            offsets = _SPLIT_FRACTION * (vectors[farthest_indices] - codewords[split_indices])
            codewords = np.concatenate([codewords, codewords[split_indices] + offsets])
            codewords[split_indices] -= offsets
            refine_codewords(vectors, tiles, codewords, float(self.threshold), _MAX_ITERATIONS)
        return codewords
