"""References to spans of a corpus's speech, which are decoded on demand.

The processing order is fixed: remove silence, crop, then degrade.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sidlab._runtime.cache import Cache, compute_key
from sidlab.audio import Audio, seconds_to_samples
from sidlab.corpora import Utterance
from sidlab.noise import Channel, Degradation
from sidlab.spec import generator
from sidlab.speech.silence_removal import PauseGate
from sidlab.speech.voicing import most_voiced_stretch

type Segments = tuple[Segment, ...]


@dataclass(frozen=True)
class Segment:
    """Samples `start:stop` of `utterance` after silence removal by `gate`, cached under `speech_key`."""

    utterance: Utterance
    gate: PauseGate
    speech_key: str
    rate_hz: int
    start: int
    stop: int

    @property
    def duration_s(self) -> float:
        return (self.stop - self.start) / self.rate_hz

    def load_audio(self, cache: Cache) -> Audio:
        if (speech := cache.get_from_memory(self.speech_key)) is None:
            speech = cache_audio(cache, self.speech_key, self.gate(self.utterance.load()).audio)
        return Audio(speech.samples[self.start : self.stop], self.rate_hz)


def cache_audio(cache: Cache, key: str, audio: Audio) -> Audio:
    """Store `audio` in the in-memory cache under `key`, and return it."""
    return cache.put_in_memory(key, audio, audio.samples.nbytes)


def sum_durations_s(segments: Iterable[Segment]) -> float:
    return sum(segment.duration_s for segment in segments)


def crop_segments(segments: Iterable[Segment], start_s: float, stop_s: float) -> Segments:
    """Crop the concatenation of `segments` to `start_s:stop_s`. Adjacent spans share no sample."""
    cropped_segments, offset_s = [], 0.0
    for segment in segments:
        edges_s = (min(max(edge_s - offset_s, 0), segment.duration_s) for edge_s in (start_s, stop_s))
        start, stop = (segment.start + seconds_to_samples(edge_s, segment.rate_hz) for edge_s in edges_s)
        if start < stop:
            cropped_segments.append(replace(segment, start=start, stop=stop))
        offset_s += segment.duration_s
    return tuple(cropped_segments)


@dataclass(frozen=True, eq=False)
class Clip:
    """One speaker's segments, concatenated into one recording.

    Attributes
    ----------
    label : str
        The clip's role, such as "enrolment" or "trial 1". It is part of `key` and seeds the degradation.
    voiced_span_s : float or None
        If set, the clip is cropped to its most voiced span of this duration.
    line : Channel or None
        The simulated telephone line of the clip's session, which `DegradedClip` applies.
    """

    speaker: str
    label: str
    segments: Segments
    voiced_span_s: float | None = None
    line: Channel | None = None

    @property
    def duration_s(self) -> float:
        return min(sum_durations_s(self.segments), self.voiced_span_s or np.inf)

    @cached_property
    def key(self) -> str:
        spans = [(segment.speech_key, segment.start, segment.stop) for segment in self.segments]
        line_key = self.line and self.line.compute_digest()
        return compute_key(self.speaker, self.label, spans, self.voiced_span_s, line_key)

    def load_audio(self, cache: Cache) -> Audio:
        """Decode the clip at the lowest sample rate of its segments, without applying `line`."""
        if (audio := cache.get_from_memory(self.key)) is not None:
            return audio
        rate_hz = min(segment.rate_hz for segment in self.segments)
        blocks = [segment.load_audio(cache).resample(rate_hz).samples for segment in self.segments]
        audio = Audio(np.concatenate(blocks), rate_hz)
        if self.voiced_span_s:  # copied, because a view would keep the whole session in memory
            audio = Audio(most_voiced_stretch(audio, self.voiced_span_s).samples.copy(), rate_hz)
        return cache_audio(cache, self.key, audio)


@dataclass(frozen=True, eq=False)
class DegradedClip:
    """A clip with its degradation, whose random numbers depend only on `seed`, the speaker and the label."""

    clip: Clip
    degradation: Degradation
    talkers: tuple[Clip, ...]
    seed: int

    @cached_property
    def key(self) -> str:
        talker_keys = [talker.key for talker in self.talkers]
        return compute_key(self.clip.key, self.degradation.compute_digest(), talker_keys, self.seed)

    def load_audio(self, cache: Cache) -> Audio:
        """Decode the clip, then apply `degradation` and the clip's telephone line."""
        if (audio := cache.get_from_memory(self.key)) is not None:
            return audio
        clip, labels = self.clip, (self.clip.speaker, self.clip.label)
        rng = generator(self.seed, "degradation", *labels)
        audio = self.degradation(clip.load_audio(cache), rng, _LazyAudioSequence(self.talkers, cache))
        if not clip.line:
            return audio
        # Cached because every fold and system reuses a session.
        return cache_audio(cache, self.key, clip.line.apply(audio, generator(self.seed, "line", *labels)))


@dataclass(frozen=True)
class _LazyAudioSequence(Sequence[Audio]):
    clips: tuple[Clip, ...]
    cache: Cache

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: Any) -> Any:
        return self.clips[index].load_audio(self.cache)
