"""Nearest-codeword search and Lloyd's algorithm.

Conventions: distances are squared Euclidean, summed from differences to avoid the cancellation error of dot
products. Vectors are stored in tiles, so one pass compares `TILE_SIZE` vectors with four codewords.
"""

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.simd import LANES, fma, inline, kernel, load, splat, store, transpose_block, where
from sidlab.audio import Floats

TILE_SIZE = 2 * LANES


@kernel
def tile_vectors(vectors: Floats) -> Floats:
    """Rearrange C-contiguous `vectors` (n_vectors, n_dims) as zero-padded (n_tiles, n_dims, TILE_SIZE)."""
    n_vectors, n_dims = vectors.shape
    tiles = np.zeros((-(-n_vectors // TILE_SIZE), n_dims, TILE_SIZE), np.float32)
    for i in range(len(tiles)):
        start = i * TILE_SIZE
        transpose_block(vectors, (start, 0), (min(TILE_SIZE, n_vectors - start), n_dims), tiles[i], (0, 0))
    return tiles


@inline
def _add_squares(sums, left, right, value):  # type: ignore[no-untyped-def]
    left, right = left - value, right - value
    return fma(left, left, sums[0]), fma(right, right, sums[1])


@inline
def compute_four_distances(tiles, i, codewords, start):  # type: ignore[no-untyped-def]
    """Compute distances from both halves of tile `i` to four codewords, clamping their indices."""
    limit = len(codewords) - 1
    index_b, index_c, index_d = min(start + 1, limit), min(start + 2, limit), min(start + 3, limit)
    a = b = c = d = (splat(0.0), splat(0.0))
    for dim in range(tiles.shape[1]):
        left, right = load(tiles, (i, dim, 0)), load(tiles, (i, dim, LANES))
        a = _add_squares(a, left, right, codewords[np.uint64(start), dim])
        b = _add_squares(b, left, right, codewords[np.uint64(index_b), dim])
        c = _add_squares(c, left, right, codewords[np.uint64(index_c), dim])
        d = _add_squares(d, left, right, codewords[np.uint64(index_d), dim])
    return a, b, c, d


@inline
def _update_minima(minima, distances, index):  # type: ignore[no-untyped-def]
    left, right, left_index, right_index = minima
    left_index = where(distances[0] < left, index, left_index)
    right_index = where(distances[1] < right, index, right_index)
    return min(distances[0], left), min(distances[1], right), left_index, right_index


@kernel
def _search_codebook(tiles: Floats, codewords: Floats, distances: Floats, indices: Floats) -> None:
    for i in range(len(tiles)):
        minima = splat(np.inf), splat(np.inf), splat(0.0), splat(0.0)
        for k in range(0, len(codewords), 4):
            a, b, c, d = compute_four_distances(tiles, i, codewords, k)
            minima = _update_minima(_update_minima(minima, a, k), b, k + 1)
            minima = _update_minima(_update_minima(minima, c, k + 2), d, k + 3)
        store(distances, (i * TILE_SIZE,), minima[0])
        store(distances, (i * TILE_SIZE + LANES,), minima[1])
        store(indices, (i * TILE_SIZE,), minima[2])
        store(indices, (i * TILE_SIZE + LANES,), minima[3])


def find_nearest(vectors: Floats, codewords: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Return the index of, and the squared distance to, the nearest codeword for each of `vectors`."""
    tiles = tile_vectors(np.ascontiguousarray(vectors, np.float32))
    distances, indices = np.empty((2, len(tiles) * TILE_SIZE), np.float32)
    _search_codebook(tiles, np.ascontiguousarray(codewords, np.float32), distances, indices)
    return indices[: len(vectors)].astype(np.intp), distances[: len(vectors)]


def compute_nearest_distances(values: Floats, codebooks: Floats) -> Floats:
    """Compute the squared distance from every frame to each speaker's nearest codeword, per stream.

    Parameters
    ----------
    values : ndarray, shape (n_frames, n_streams, n_dims)
    codebooks : ndarray, shape (n_speakers, n_streams, n_codewords, n_dims)

    Returns
    -------
    ndarray of float32, shape (n_speakers, n_streams, n_frames)
    """
    streams = np.ascontiguousarray(values.swapaxes(0, 1), np.float32)
    return _search_codebooks(streams, np.ascontiguousarray(codebooks, np.float32))[..., : len(values)]


@kernel
def _search_codebooks(streams: Floats, codebooks: Floats) -> Floats:
    n_padded = -(-streams.shape[1] // TILE_SIZE) * TILE_SIZE
    distances = np.empty((len(codebooks), len(streams), n_padded), np.float32)
    indices = np.empty(n_padded, np.float32)
    for stream in range(len(streams)):
        tiles = tile_vectors(streams[stream])
        for speaker in range(len(codebooks)):
            _search_codebook(tiles, codebooks[speaker, stream], distances[speaker, stream], indices)
    return distances


@kernel
def refine_codewords(
    vectors: Floats, tiles: Floats, codewords: Floats, tolerance: float, max_iterations: int
) -> None:
    """Refine `codewords` in place by Lloyd's algorithm. `tiles` is `tile_vectors(vectors)`.

    Stops when the relative decrease in distortion is at most `tolerance`, or after `max_iterations`. A
    codeword with an empty cell moves to the vector with the highest distortion.
    """
    n_vectors, n_dims = vectors.shape
    distances = np.empty(len(tiles) * TILE_SIZE, np.float32)
    indices = np.empty_like(distances)
    sums, counts = np.zeros(codewords.shape), np.zeros(len(codewords), np.int64)
    assignments, previous_distortion = np.full(n_vectors, -1), np.inf
    for _ in range(max_iterations):
        _search_codebook(tiles, codewords, distances, indices)
        distortion = 0.0
        for i in range(n_vectors):  # few assignments change, so update the sums incrementally
            distortion += distances[i]
            old_cell, new_cell = assignments[i], int(indices[i])
            if old_cell != new_cell:
                assignments[i] = new_cell
                for k, sign in ((old_cell, -1), (new_cell, 1)):
                    if k >= 0:
                        counts[k] += sign
                        for dim in range(n_dims):
                            sums[k, dim] += sign * np.float64(vectors[i, dim])
        for k in range(len(codewords)):
            outlier = -1 if counts[k] else np.argmax(distances[:n_vectors])
            for dim in range(n_dims):
                codewords[k, dim] = sums[k, dim] * (1 / counts[k]) if counts[k] else vectors[outlier, dim]
            if not counts[k]:
                distances[outlier] = 0
        if previous_distortion - distortion <= tolerance * distortion:
            break
        previous_distortion = distortion
