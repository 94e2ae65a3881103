import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster

from sidlab import VQ, KMeans, preset
from sidlab.recognition.codebooks.nearest_neighbour import compute_nearest_distances, find_nearest
from sidlab.sounds import Syllables


@pytest.mark.parametrize(
    ("n_vectors", "n_dims", "n_codewords"), [(1, 1, 1), (33, 10, 7), (500, 48, 64), (64, 17, 130)]
)
def test_nearest_codeword_matches_scipy(n_vectors, n_dims, n_codewords):
    rng = np.random.default_rng(0)
    values, codebooks = (
        rng.random((n_vectors, 3, n_dims), np.float32),
        rng.random((2, 3, n_codewords, n_dims), np.float32),
    )
    expected = cdist(values[:, 2], codebooks[1, 2], "sqeuclidean")
    np.testing.assert_array_equal(find_nearest(values[:, 2], codebooks[1, 2])[0], expected.argmin(axis=1))
    np.testing.assert_allclose(
        compute_nearest_distances(values, codebooks)[1, 2], expected.min(axis=1), rtol=1e-5
    )


def test_kmeans_recovers_separated_clusters():
    rng = np.random.default_rng(0)
    centres = 100 * rng.random((20, 5))
    vectors = (centres.repeat(50, axis=0) + rng.normal(size=(1000, 5))).astype(np.float32)
    assert cdist(centres, KMeans(n_codewords=20).learn_codebook(vectors, rng)).min(axis=1).max() < 1


def test_distortion_is_within_two_percent_of_scikit_learn():
    values = preset("sai-boxes").features(Syllables(duration_s=8).render(20_000)).values
    ratios = [
        find_nearest(vectors, KMeans().learn_codebook(vectors, np.random.default_rng(0)))[1].sum()
        / cluster.KMeans(64, n_init=1, random_state=0).fit(vectors).inertia_
        for vectors in map(np.ascontiguousarray, values.swapaxes(0, 1)[::32])
    ]
    assert np.mean(ratios) < 1.02


def test_distortion_is_zero_with_fewer_distinct_vectors_than_codewords():
    vectors = np.eye(3, dtype=np.float32).repeat(30, axis=0)
    codewords = KMeans().learn_codebook(vectors, np.random.default_rng(0))
    assert np.isfinite(codewords).all()
    assert not find_nearest(vectors, codewords)[1].any()


def test_vote_and_minimum_rules_can_rank_differently():
    distortions = np.array([[1.0, 1, 100], [2, 2, 2]])
    assert VQ(decision="vote").compute_scores(distortions).argmax() == 0
    assert VQ(decision="minimum").compute_scores(distortions).argmax() == 1


def test_tied_vote_is_broken_by_lower_distortion():
    scores = VQ(decision="vote").compute_scores(np.array([[1.0, 9], [4, 2], [3, 2.5]]))
    assert np.argsort(-scores).tolist() == [1, 0, 2]
