import numpy as np
import pytest
from numpy.random import default_rng
from scipy.spatial.distance import pdist

from sidlab.recognition.codebooks.kohonen import Competitive, Kohonen
from sidlab.recognition.codebooks.nearest_neighbour import find_nearest

UNIFORM_VECTORS = default_rng(0).random((1000, 2), np.float32)


@pytest.mark.parametrize("n_codewords", [3, 20, 70])
@pytest.mark.parametrize("conscience", [False, True])
@pytest.mark.parametrize("learner_class", [Kohonen, Competitive])
def test_kernel_matches_the_numpy_reference(learner_class, conscience, n_codewords):
    learner = learner_class(n_codewords=n_codewords, n_epochs=3, schedule="saw-tooth", conscience=conscience)
    vectors, rng, cells = UNIFORM_VECTORS[:100], default_rng(1), learner.get_map_positions()
    weights, win_rates = (
        vectors[rng.choice(100, n_codewords, replace=False)].astype(float),
        np.full(n_codewords, 1 / n_codewords),
    )
    order, progress = np.concatenate([rng.permutation(100) for _ in range(3)]), np.arange(300) / 300
    for x, rate, radius in zip(
        vectors[order], learner.compute_learning_rates(progress), learner.compute_radii(progress), strict=True
    ):
        costs = ((x - weights) ** 2).sum(axis=1)
        win_rates += 1e-4 * ((np.arange(n_codewords) == costs.argmin()) - win_rates)
        winner = np.argmin(
            costs - conscience * 10 * vectors.var(axis=0).sum() * (1 / n_codewords - win_rates)
        )
        neighbourhood = np.maximum(1 - np.linalg.norm(cells - cells[winner], axis=1) / radius, 0)
        weights += rate * neighbourhood[:, None] * (x - weights)
    np.testing.assert_allclose(learner.learn_codebook(vectors, default_rng(1)), weights, atol=1e-5)


def test_map_is_topologically_ordered_only_with_a_neighbourhood():
    def measure_ordering(learner):
        return np.corrcoef(
            pdist(learner.learn_codebook(UNIFORM_VECTORS, default_rng(0))), pdist(learner.get_map_positions())
        )[0, 1]

    assert Kohonen().get_map_positions().max(axis=0).tolist() == [7, 7]
    assert measure_ordering(Kohonen()) > 0.95
    assert abs(measure_ordering(Competitive())) < 0.2


def test_learning_rates_follow_the_schedule():
    progress = np.arange(8) / 8
    assert Kohonen(learning_rate=0.8).compute_learning_rates(progress) == pytest.approx(
        np.arange(8, 0, -1) / 10
    )
    saw_tooth_rates = Kohonen(learning_rate=0.8, schedule="saw-tooth").compute_learning_rates(progress)
    assert saw_tooth_rates == pytest.approx([0.8, 0.4, 0.6, 0.3, 0.4, 0.2, 0.2, 0.1])


def test_conscience_equalises_codeword_usage():
    vectors = default_rng(0).laplace(size=(2000, 2)).astype(np.float32)
    learners = Competitive(), Competitive(conscience=True)
    plain_counts, conscience_counts = (
        np.bincount(find_nearest(vectors, learner.learn_codebook(vectors, default_rng(0)))[0])
        for learner in learners
    )
    assert conscience_counts.std() < 0.7 * plain_counts.std()
