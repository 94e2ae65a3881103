import numpy as np
import pytest
from numpy.random import default_rng

from sidlab.recognition.codebooks.lbg import LBG
from sidlab.recognition.codebooks.nearest_neighbour import find_nearest


def test_single_codeword_is_the_mean():
    vectors = default_rng(0).normal(3, 1, (100, 5)).astype(np.float32)
    np.testing.assert_allclose(
        LBG(n_codewords=1).learn_codebook(vectors, default_rng(0)), [vectors.mean(axis=0)], rtol=1e-5
    )


def test_four_gaussian_levels_match_the_lloyd_max_quantiser():
    vectors = default_rng(0).standard_normal((100_000, 1), np.float32)
    levels = np.sort(LBG(n_codewords=4, threshold=0).learn_codebook(vectors, default_rng(0)).ravel())
    assert levels == pytest.approx([-1.510, -0.4528, 0.4528, 1.510], abs=0.03)


def test_partial_split_selects_the_cell_with_the_highest_distortion():
    centres = np.array([-20, 10, 14], np.float32)
    vectors = (centres.repeat(50) + default_rng(0).normal(0, 0.1, 150)).astype(np.float32)[:, None]
    assert np.sort(LBG(n_codewords=3).learn_codebook(vectors, default_rng(0)).ravel()) == pytest.approx(
        centres, abs=0.1
    )


def test_lower_threshold_reduces_distortion_and_no_cell_is_empty():
    vectors = default_rng(0).standard_normal((2000, 10), np.float32)
    (cells, coarse_distances), (_, fine_distances) = (
        find_nearest(vectors, LBG(threshold=threshold).learn_codebook(vectors, default_rng(0)))
        for threshold in (0.05, 0)
    )
    assert len(set(cells)) == 64
    assert fine_distances.mean() < coarse_distances.mean() < 1.1 * fine_distances.mean()
