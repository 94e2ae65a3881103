"""The decision from voiceprints and embeddings, with a threshold for the clip at hand.

A speaker's evidence e is the weighted mean of the available scores. The log odds of the best match are

    22 (1 - 0.6 n) (e - 0.5 r - t) - n

for the clip's noise level n, the rivals' mean evidence r (at least 0) and a threshold t. A speaker's own
voice scores lower in a short or noisy clip and after a short enrolment, so t falls with each. It also follows
the gallery's size. Bandwidth needs no term, because each score is relative to impostors in the same band.
The last term rejects babble alone, which has no evidence either way.
The constants are our choice, made on LibriSpeech and speechocean762.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sidlab.audio import Doubles
from sidlab.recognition.calibration.base import Calibrator, OpenSet
from sidlab.recognition.scores import Scores
from sidlab.recognition.verifiers import VoiceStatistics

_SLOPE, _SLOPE_NOISE_LOSS, _RIVAL_WEIGHT = 22, 0.6, 0.5
_BACK_END_WEIGHT, _EMBEDDING_WEIGHT = 0.3, 4  # beside the setting `voiceprints.weight`
_BACK_END_RANGE = (-1, 6)  # a mixture model's log-likelihood ratio is unbounded
_LARGE_GALLERY = 30
_PROBE_S, _MAX_PROBE_S, _ENROLMENT_S = 4, 8, 20  # the durations for which `threshold` holds


class _Source(NamedTuple):
    """How the threshold of one kind of score depends on the clip and the gallery."""

    threshold: float
    noise_loss: float  # the fraction of the threshold that a noise level of 1 removes
    size_slopes: tuple[float, float]  # per unit of ln(n_speakers), up to and beyond _LARGE_GALLERY


_VOICEPRINT = _Source(0.13, 0.7, (-0.012, 0.02))  # at first, a larger cohort lowers every score
_BACK_END = _Source(-0.15, 0, (0.3, 0.3))
_EMBEDDING = _Source(0.16, 1.2, (0.02, 0.02))


@dataclass(frozen=True)
class EvidenceCalibrator(Calibrator):
    """Applies the module's rule. With `uses_back_end`, the similarities are log-likelihood ratios."""

    settings: OpenSet
    speakers: Sequence[VoiceStatistics]
    voiceprint_weight: float = 0
    uses_back_end: bool = False

    def compute_log_odds(self, scores: Scores, index: int) -> float:
        weights, values, sources = zip(*self._iterate_sources(scores), strict=True)
        evidence = np.average(values, axis=0, weights=weights)
        thresholds = [self._compute_threshold(source, scores, self.speakers[index]) for source in sources]
        rival_evidence = max(0, self.settings.average_rivals(evidence, index) or 0)
        excess = evidence[index] - _RIVAL_WEIGHT * rival_evidence - np.average(thresholds, weights=weights)
        return float(_SLOPE * (1 - _SLOPE_NOISE_LOSS * scores.noise_level) * excess - scores.noise_level)

    def _iterate_sources(self, scores: Scores) -> Iterator[tuple[float, Doubles, _Source]]:
        if scores.voiceprint_scores is not None:
            yield self.voiceprint_weight if self.uses_back_end else 2, scores.voiceprint_scores, _VOICEPRINT
        if self.uses_back_end:
            yield _BACK_END_WEIGHT, scores.similarities.clip(*_BACK_END_RANGE), _BACK_END
        if scores.embedding_scores is not None:
            yield _EMBEDDING_WEIGHT, scores.embedding_scores, _EMBEDDING

    def _compute_threshold(self, source: _Source, scores: Scores, speaker: VoiceStatistics) -> float:
        quality = 1 - source.noise_loss * scores.noise_level
        probe_factor = np.sqrt(2 / (1 + _PROBE_S / min(scores.speech_s, _MAX_PROBE_S)))
        enrolment_factor = min(1, float(speaker.speech_s) / _ENROLMENT_S) ** 0.25
        size_factors = min(len(self.speakers), _LARGE_GALLERY), max(1, len(self.speakers) / _LARGE_GALLERY)
        size_offset = np.log(size_factors) @ source.size_slopes
        return source.threshold * max(0, quality) * probe_factor * enrolment_factor + size_offset
