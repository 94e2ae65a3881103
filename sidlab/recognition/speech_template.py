"""The template of a jointly trained system: a bounded sample of the speaker's speech."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sidlab.audio import SPEECH_RMS, Audio, Doubles, Floats
from sidlab.errors import AudioError
from sidlab.recognition.augmentation import RATE_HZ
from sidlab.recognition.verifiers import VoiceStatistics

MAX_STORED_S = 60
_MIN_SPEECH_S = 1
_PCM_RMS = 32768 * SPEECH_RMS


@dataclass(frozen=True, eq=False)
class SpeechTemplate:
    """`speech` is int16 PCM at RATE_HZ without pauses, sampled from `speech_s` seconds of enrolled speech."""

    speech: NDArray[np.int16]
    speech_s: Doubles
    voiceprint: VoiceStatistics | None = None
    embedding: VoiceStatistics | None = None

    def __post_init__(self) -> None:
        if self.speech.dtype != np.int16 or self.speech.ndim != 1:
            raise ValueError(f"speech must be 1-D int16, not {self.speech.ndim}-D {self.speech.dtype}")

    @classmethod
    def from_recordings(cls, recordings: Iterable[Audio], rng: Generator) -> SpeechTemplate:
        """Store all of `recordings`, or MAX_STORED_S random one-second segments in their original order."""
        lengths: list[int] = []

        def split_recording(recording: Audio) -> list[NDArray[np.int16]]:
            samples = recording.resample(RATE_HZ).normalise(_PCM_RMS).samples
            lengths.append(len(samples))
            return _split_seconds(samples.clip(-32767, 32767).round().astype(np.int16))

        segments = enumerate(chain.from_iterable(map(split_recording, recordings)))
        selected = sorted(heapq.nsmallest(MAX_STORED_S, segments, lambda _: rng.random()))
        speech = np.concatenate([np.empty(0, np.int16), *(segment for _, segment in selected)])
        return cls(speech, np.array(sum(lengths) / RATE_HZ))

    def merge(self, other: SpeechTemplate, rng: Generator) -> SpeechTemplate:
        """Concatenate the speech. Beyond MAX_STORED_S, each side is sampled in proportion to `speech_s`."""
        segments, sort_keys = [], []
        for template in (self, other):
            segments += (new_segments := _split_seconds(template.speech))
            sort_keys += ((rng.permutation(len(new_segments)) + 0.5) / template.speech_s).tolist()
        order = np.argsort(sort_keys)
        selected = order[np.cumsum([len(segments[index]) for index in order]) <= MAX_STORED_S * RATE_HZ]
        speech = np.concatenate([segments[index] for index in np.sort(selected)])
        return SpeechTemplate(speech, self.speech_s + other.speech_s)

    def validate_duration(self) -> None:
        """Raise `AudioError` if there is too little speech for a new speaker."""
        if self.speech_s < _MIN_SPEECH_S:
            raise AudioError(f"has too little speech ({self.speech_s:.1f} s); record ten seconds or more")

    def get_samples(self) -> Floats:
        """Return the speech scaled to an RMS of 1."""
        return np.divide(self.speech, _PCM_RMS, dtype=np.float32)


def _split_seconds(samples: NDArray[np.int16]) -> list[NDArray[np.int16]]:
    return np.split(samples, range(RATE_HZ, len(samples), RATE_HZ))
