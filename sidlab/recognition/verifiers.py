"""The interface of a verifier, which compares a whole clip's embedding with each speaker's.

A score is relative to synthetic impostors, so that one threshold serves every speaker and gallery size.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Audio, Doubles
from sidlab.speech.bandwidth import Band

type Comparison = Callable[[NDArray], Doubles]
"""Maps a probe's embedding to one score per speaker."""


@dataclass(frozen=True, eq=False)
class VoiceStatistics:
    """One speaker's embeddings in each `Band`. Speech cannot be reconstructed from them.

    Attributes
    ----------
    means : (n_bands, n_dims)
    impostors : (n_bands, n_impostors, n_dims)
        The embeddings of the speaker's speech at other speeds.
    variation : (n_bands, n_axes, n_dims)
        The principal axes of the within-speaker covariance, scaled by their standard deviations.
    band, speech_s
        The band and the duration of the enrolled speech.
    """

    means: NDArray[np.floating]
    impostors: NDArray[np.floating]
    variation: NDArray[np.floating]
    band: NDArray[np.integer]
    speech_s: Doubles


class Verifier(ABC):
    @abstractmethod
    def embed_speech(self, speech: Audio, band: Band, source_band: Band) -> NDArray:
        """Embed the part within `band` of `speech`, which occupies `source_band` and has no pauses."""

    @abstractmethod
    def create_comparison(self, speakers: Sequence[VoiceStatistics], band: Band) -> Comparison:
        """Prepare the comparison with `speakers` within `band`."""

    def create_score_function(self, speakers: Sequence[VoiceStatistics]) -> Callable[[Audio, Band], Doubles]:
        """Create a function of a probe and its band, which scores each speaker within their shared band."""
        bands = np.array([int(speaker.band) for speaker in speakers])

        @cache
        def get_comparison(band: Band) -> Comparison:
            return self.create_comparison(list(compress(speakers, bands <= band)), band)

        def compute_scores(speech: Audio, probe_band: Band) -> Doubles:
            scores, shared_bands = np.empty(len(bands)), np.maximum(bands, probe_band)
            for band in map(Band, np.unique(shared_bands)[::-1]):  # a wider band overwrites a narrower one
                scores[bands <= band] = get_comparison(band)(self.embed_speech(speech, band, probe_band))
            return scores

        return compute_scores


def normalise_vectors(vectors: NDArray) -> NDArray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30)


def average_largest(values: NDArray, count: int) -> NDArray:
    """Average the `count` largest values along the last axis."""
    return np.partition(values, -count)[..., -count:].mean(axis=-1)
