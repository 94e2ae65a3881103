"""Identification and verification statistics on plain arrays.

Conventions: rates are fractions from 0 to 1, a higher score is a better match, and a trial is accepted when
its score is at least the threshold. An undefined statistic is None.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtr

from sidlab.audio import Doubles

_Z_95 = 1.959964


def compute_standard_error(values: ArrayLike) -> float | None:
    """Compute the standard error of the mean of `values`, or None for fewer than two values."""
    values = np.asarray(values, float)
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None


def compute_wilson_interval(accuracy: float, n_speakers: int) -> tuple[float, float]:
    """Compute Wilson's 95% confidence interval for `accuracy`.

    The sample size is `n_speakers`, not the trial count, because one speaker's trials are not independent.
    """
    shrinkage = _Z_95**2 / n_speakers
    radius = np.sqrt(shrinkage * accuracy * (1 - accuracy) + shrinkage**2 / 4)
    lower, upper = (float(accuracy + shrinkage / 2 + shift) / (1 + shrinkage) for shift in (-radius, radius))
    return max(0.0, lower), min(1.0, upper)


def compute_p_value(first: ArrayLike, second: ArrayLike) -> float | None:
    """Compute the p-value of Student's unpaired one-sided t-test for mean(`first`) > mean(`second`).

    Iliadi and Bleeck do not name their test; this one reproduces both of their p-values from their figures.
    """
    a, b = np.asarray(first, float), np.asarray(second, float)
    if min(len(a), len(b)) < 2 or np.ptp(a) == np.ptp(b) == 0:
        return None
    degrees_of_freedom = len(a) + len(b) - 2
    variance = (len(a) * a.var() + len(b) * b.var()) / degrees_of_freedom * (1 / len(a) + 1 / len(b))
    return float(stdtr(degrees_of_freedom, (b.mean() - a.mean()) / np.sqrt(variance)))


def apply_t_norm(scores: ArrayLike) -> Doubles:
    """T-normalise `scores` (..., n_speakers), using the other scores of each trial as the cohort."""
    scores = np.asarray(scores, float)
    deviations, cohort_size = scores - scores.mean(axis=-1, keepdims=True), scores.shape[-1] - 1
    mean = -deviations / cohort_size
    if cohort_size == 1:
        return deviations - mean
    sum_of_squares = (deviations**2).sum(axis=-1, keepdims=True)
    variance = (sum_of_squares - deviations**2) / cohort_size - mean**2
    return (deviations - mean) / np.sqrt(np.maximum(variance, 1e-9 * sum_of_squares + 1e-300))


class ROC(NamedTuple):
    """A receiver operating characteristic: error rates as a function of the decision threshold.

    Attributes
    ----------
    thresholds : ndarray, shape (n_thresholds,)
        Every distinct score in ascending order, then one threshold that rejects all trials.
    false_acceptance_rates, false_rejection_rates : ndarray, shape (n_thresholds,)
        Fractions of impostor trials accepted and of target trials rejected.
    """

    thresholds: Doubles
    false_acceptance_rates: Doubles
    false_rejection_rates: Doubles

    @property
    def eer(self) -> float:
        """Equal error rate, linearly interpolated between the two adjacent operating points."""
        return float(np.interp(0, self._rate_differences, self.false_rejection_rates))

    @property
    def eer_threshold(self) -> float:
        """Threshold at which the two error rates are closest."""
        return float(self.thresholds[np.abs(self._rate_differences).argmin()])

    @property
    def _rate_differences(self) -> Doubles:
        return self.false_rejection_rates - self.false_acceptance_rates

    @property
    def frr_at_zero_far(self) -> float:
        """False rejection rate at the lowest threshold that rejects every impostor trial."""
        return float(self.false_rejection_rates[self.false_acceptance_rates == 0].min())

    def get_error_rates(self, threshold: float) -> tuple[float, float]:
        """Return the false acceptance rate and the false rejection rate at `threshold`."""
        index = min(int(np.searchsorted(self.thresholds, threshold)), len(self.thresholds) - 1)
        return float(self.false_acceptance_rates[index]), float(self.false_rejection_rates[index])


def compute_roc(targets: ArrayLike, impostors: ArrayLike) -> ROC:
    """Compute the ROC from the scores of target trials, `targets`, and of impostor trials, `impostors`."""
    score_sets = [np.sort(np.asarray(scores, float)) for scores in (targets, impostors)]
    unique_scores = np.union1d(*score_sets)
    thresholds = np.append(unique_scores, np.nextafter(unique_scores[-1], np.inf))
    target_cdf, impostor_cdf = (np.searchsorted(scores, thresholds) / len(scores) for scores in score_sets)
    return ROC(thresholds, 1 - impostor_cdf, target_cdf)
