"""The decision from a back end's own scores, for a gallery without voiceprints.

A speaker's model is scored on its own speech (t) and on synthetic impostors made from that speech (i). A
probe with similarity s, and lead m over the cohort, has log odds that are proportional to

    (s - i + m) / (t - i) - (a + b) d + c

where d <= 1 lowers the threshold of a short enrolment. The gap t - i makes the rule independent of the
features' units. All constants are our choice, made on LibriSpeech and speechocean762.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sidlab.audio import Audio, Doubles, Floats
from sidlab.recognition.augmentation import RATE_HZ, change_speed
from sidlab.recognition.calibration.base import MARGIN_LOG_ODDS, Calibrator, OpenSet
from sidlab.recognition.scores import Scores

_PROBE_S, _IMPOSTOR_LOG_SPEED = 4, 0.15
_SIMILARITY_GAPS, _LEAD_GAPS, _OFFSET_GAPS = 0.3, 0.5, 0.2  # a, b and c
_COHORT_EXPONENT = 0.08  # b shrinks as the cohort is selected from more speakers
_FULL_DURATION_S = 20  # a template from less speech overfits, so new speech scores lower


def compute_reference_scores(compute_similarity: Callable[[Audio], float], samples: Floats) -> Doubles:
    """Compute t and i from the start of a speaker's `samples`, shape (2,)."""
    speech = samples[: _PROBE_S * RATE_HZ]
    impostors = [Audio(change_speed(speech, sign * _IMPOSTOR_LOG_SPEED), RATE_HZ) for sign in (-1, 1)]
    return np.array(
        [compute_similarity(Audio(speech, RATE_HZ)), np.mean([*map(compute_similarity, impostors)])]
    )


@dataclass(frozen=True)
class MarginCalibrator(Calibrator):
    """`get_reference_scores(index)` returns a speaker's t and i. `durations_s` are of the enrolments."""

    settings: OpenSet
    durations_s: Sequence[float]
    get_reference_scores: Callable[[int], Doubles]

    def compute_log_odds(self, scores: Scores, index: int) -> float:
        target_score, impostor_score = self.get_reference_scores(index)
        n_others = len(scores.values) - 1
        cohort_fraction = min(self.settings.n_rivals, n_others) / max(1, n_others)
        duration_factor = np.cbrt(min(1, self.durations_s[index] / _FULL_DURATION_S))
        threshold = (_SIMILARITY_GAPS + _LEAD_GAPS * cohort_fraction**_COHORT_EXPONENT) * duration_factor
        similarity, rivals = (
            scores.similarities[index],
            self.settings.average_rivals(scores.similarities, index),
        )
        statistic = similarity if rivals is None else 2 * similarity - rivals
        n_gaps = (statistic - impostor_score) / max(target_score - impostor_score, 1e-9)
        return float(MARGIN_LOG_ODDS * (n_gaps - threshold + _OFFSET_GAPS))
