"""Verification with an `Embedder`, whose cosines may have any scale."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.random import Generator

from sidlab.audio import Audio, Doubles, Floats
from sidlab.embeddings import Embedder
from sidlab.recognition.augmentation import RATE_HZ, change_speed, sample_excerpt
from sidlab.recognition.verifiers import (
    Comparison,
    Verifier,
    VoiceStatistics,
    average_largest,
    normalise_vectors,
)
from sidlab.speech.bandwidth import Band, detect_band, limit_band

_MAX_PROBE_SEGMENT_S = 60  # longer speech is embedded in equal segments, which bounds the model's memory
_ENROLMENT_SEGMENT_S = 4  # like a probe, so that a short and a long enrolment have the same scale
_IMPOSTOR_LOG_SPEEDS, _IMPOSTOR_S = (-0.2, -0.1, 0.1, 0.2), 3
_COHORT_SIZE = 2
_EXPONENTS = (0.3, 0.35, 0.35)  # of the three reference distances: cohort, speaker and gallery


@dataclass(frozen=True)
class EmbeddingVerifier(Verifier):
    """Scores 1 - d / r, for the probe's cosine distance d from a speaker and a reference distance r.

    r is a geometric mean of three distances to synthetic impostors: from the probe to the nearest ones, from
    the speaker to their own, and the gallery's mean of the latter. The medium band is treated as wide.
    """

    embedder: Embedder

    def embed_segments(self, speech: Audio, max_s: float = _MAX_PROBE_SEGMENT_S) -> Iterator[Floats]:
        """Yield the embeddings of equal segments of at most `max_s`, as the embedder returns them."""
        for samples in np.array_split(speech.samples, ceil(speech.duration_s / max_s)):
            if not (segment := Audio(samples, speech.rate_hz)).is_silent:
                yield self.embedder.embed_audio(segment)

    def compute_statistics(self, samples: Floats, speech_s: float, rng: Generator) -> VoiceStatistics:
        """Embed a speaker's `samples`, and impostors that are made from them, in each band."""
        speech = Audio(samples, RATE_HZ)
        excerpts = [sample_excerpt(samples, _IMPOSTOR_S, rng) for _ in _IMPOSTOR_LOG_SPEEDS]
        impostors = [
            Audio(voice, RATE_HZ) for voice in map(change_speed, excerpts, _IMPOSTOR_LOG_SPEEDS, strict=True)
        ]

        def embed_voices(band: Band) -> list[Doubles]:
            segments = self.embed_segments(limit_band(speech, band), _ENROLMENT_SEGMENT_S)
            return [
                _average_directions(segments),
                *(self.embed_speech(impostor, band, Band.WIDE) for impostor in impostors),
            ]

        wide, narrow = embed_voices(Band.WIDE), embed_voices(Band.NARROW)
        voices = np.array([wide, wide, narrow], np.float32)
        band = Band.NARROW if detect_band(speech) == Band.NARROW else Band.WIDE
        return VoiceStatistics(voices[:, 0], voices[:, 1:], voices[:, :0], np.array(band), np.array(speech_s))

    def embed_speech(self, speech: Audio, band: Band, source_band: Band) -> Doubles:  # noqa: ARG002
        return _average_directions(
            self.embed_segments(limit_band(speech, band) if band == Band.NARROW else speech)
        )

    def create_comparison(self, speakers: Sequence[VoiceStatistics], band: Band) -> Comparison:
        means = normalise_vectors(np.stack([speaker.means[band] for speaker in speakers], dtype=np.float64))
        impostors = np.stack([speaker.impostors[band] for speaker in speakers], dtype=np.float64)
        speaker_distances = _compute_distances(np.matvec(impostors, means).mean(axis=1))
        cohort_exponent, speaker_exponent, gallery_exponent = _EXPONENTS
        references = speaker_distances**speaker_exponent * speaker_distances.mean() ** gallery_exponent

        def compute_scores(embedding: Doubles) -> Doubles:
            cohort_distance = _compute_distances(
                average_largest((impostors @ embedding).ravel(), _COHORT_SIZE)
            )
            return 1 - _compute_distances(means @ embedding) / (references * cohort_distance**cohort_exponent)

        return compute_scores


def merge_statistics(first: VoiceStatistics, second: VoiceStatistics) -> VoiceStatistics:
    """Average the means by duration. The impostors are those of the longer enrolment."""
    speech_s, longer = first.speech_s + second.speech_s, max(first, second, key=lambda part: part.speech_s)
    means = ((first.means * first.speech_s + second.means * second.speech_s) / speech_s).astype(np.float32)
    return VoiceStatistics(means, longer.impostors, longer.variation, longer.band, np.array(speech_s))


def _average_directions(embeddings: Iterable[Floats]) -> Doubles:
    return normalise_vectors(normalise_vectors(np.array(list(embeddings), np.float64)).sum(axis=0))


def _compute_distances(cosines: Doubles | float) -> Doubles:
    return np.maximum(1 - cosines, 1e-6)
