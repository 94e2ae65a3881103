"""Simulates one microphone per session, to demonstrate how the channel confounds speaker identity."""

from dataclasses import dataclass, replace

import numpy as np

from sidlab._runtime.cache import compute_key
from sidlab.audio import Audio
from sidlab.corpora import Corpus, Utterance
from sidlab.noise.filters import convolve, design_filter
from sidlab.spec import generator

_OCTAVES_HZ = 125 * 2 ** np.arange(7)


@dataclass(frozen=True)
class _FilteredSource:
    utterance: Utterance
    gains_db: tuple[float, ...]

    @property
    def key(self) -> str:
        return compute_key(self.utterance.key, self.gains_db)

    def load(self) -> Audio:
        def compute_gain(frequencies_hz: np.ndarray) -> np.ndarray:
            octaves = np.log2(np.maximum(frequencies_hz, 1))
            return 10 ** (np.interp(octaves, np.log2(_OCTAVES_HZ), self.gains_db) / 20)

        audio = self.utterance.load()
        fir = design_filter(compute_gain, audio.rate_hz, span_s=0.032)
        return replace(audio, samples=convolve(audio.samples, *fir))


def simulate_microphones(corpus: Corpus, spread_db: float) -> Corpus:
    """Filter each session of `corpus` with a reproducible random frequency response.

    The gain at each octave from 125 Hz to 8 kHz is uniform in ±`spread_db`. A speaker with one session gets
    two: the first and the second half of their utterances.
    """
    filtered_utterances = []
    for speaker in corpus.speakers:
        utterances, has_sessions = corpus.get_utterances(speaker), len(corpus.get_sessions(speaker)) > 1
        for index, utterance in enumerate(utterances):
            session = utterance.session if has_sessions else f"half {1 + 2 * index // len(utterances)}"
            rng = generator(0, "microphone", speaker, session)
            gains_db = spread_db * rng.uniform(-1, 1, len(_OCTAVES_HZ))
            source = _FilteredSource(utterance, tuple(gains_db.tolist()))
            filtered_utterances.append(replace(utterance, session=session, source=source))
    return replace(corpus, utterances=tuple(filtered_utterances))
