import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

from sidlab import metrics


def test_t_test_reproduces_the_published_p_values():
    # Three groups with the means and standard errors of Iliadi and Bleeck's Fig. 8.
    assert metrics.compute_standard_error([40, 50, 60]) == pytest.approx(5.77, abs=0.01)
    assert metrics.compute_p_value([40, 50, 60], [20, 30, 40]) == pytest.approx(0.0352, abs=1e-4)
    assert metrics.compute_p_value([70, 100, 100], [50, 60, 70]) == pytest.approx(0.0301, abs=1e-4)


def test_undefined_statistics_are_none():
    assert metrics.compute_standard_error([1]) is None
    assert metrics.compute_p_value([1, 1], [1, 1]) is None


@pytest.mark.parametrize("n_correct", [0, 17, 30])
def test_wilson_interval_matches_scipy(n_correct):
    expected = stats.binomtest(n_correct, 30).proportion_ci(method="wilson")
    assert metrics.compute_wilson_interval(n_correct / 30, 30) == pytest.approx(tuple(expected), abs=1e-6)


def test_roc_matches_scikit_learn_and_theory():
    rng = np.random.default_rng(0)
    targets, impostors = rng.normal(2, 1, 20_000).round(2), rng.normal(0, 1, 20_000).round(2)
    curve = metrics.compute_roc(targets, impostors)
    false_positive_rates, true_positive_rates, _ = roc_curve(
        np.repeat([1, 0], 20_000), np.append(targets, impostors), drop_intermediate=False
    )
    assert np.allclose(curve.false_acceptance_rates, false_positive_rates[::-1])
    assert np.allclose(curve.false_rejection_rates, 1 - true_positive_rates[::-1])
    assert curve.eer == pytest.approx(stats.norm.sf(1), abs=0.005)
    assert curve.get_error_rates(0.505) == pytest.approx(
        ((impostors >= 0.505).mean(), (targets < 0.505).mean())
    )


@pytest.mark.parametrize(
    ("targets", "impostors", "expected"), [([2, 3], [0, 1], 0), ([0, 1], [2, 3], 1), ([1], [1], 0.5)]
)
def test_eer_of_separated_inverted_and_tied_scores(targets, impostors, expected):
    assert metrics.compute_roc(targets, impostors).eer == expected


def test_t_norm_excludes_the_target_score_from_the_cohort():
    scores = np.random.default_rng(0).normal(size=(3, 6))
    cohort_scores = np.delete(scores, 2, axis=1)
    assert np.allclose(
        metrics.apply_t_norm(scores)[:, 2], (scores[:, 2] - cohort_scores.mean(1)) / cohort_scores.std(1)
    )
    assert np.isfinite(metrics.apply_t_norm([[1, 1, 1], [1, 0, 0]])).all()
