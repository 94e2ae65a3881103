"""Reads the utterances that an experiment needs, and excludes unusable and duplicated audio."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.cache import Cache, compute_key
from sidlab.audio import seconds_to_samples
from sidlab.corpora import Corpus, Measurement, SkippedFile, Utterance, measure
from sidlab.corpora.audio_statistics import Overlap, find_overlaps
from sidlab.errors import AudioError
from sidlab.experiments.engine.clips import Segment, cache_audio
from sidlab.experiments.engine.tasks import Mapper
from sidlab.experiments.protocols import InsufficientSpeechError, Partition, SegmentReader
from sidlab.speech.silence_removal import PauseGate

type Partitioner = Callable[[Sequence[Utterance], SegmentReader], Partition]


class ReadResult(NamedTuple):
    """The result of a `ReadSpeakerTask`. `parts` is empty if the speaker is unusable."""

    parts: Partition
    measurements: list[Measurement]
    exclusions: list[SkippedFile]


@dataclass(frozen=True, eq=False)
class ReadSpeakerTask:
    """A task that measures one speaker's `utterances` and partitions their speech with `partitioner`."""

    speaker: str
    utterances: tuple[Utterance, ...]
    gate: PauseGate
    partitioner: Partitioner
    spans_s: Mapping[Utterance, tuple[float, float]]  # the usable span of each partly duplicated utterance

    def __call__(self, cache: Cache) -> ReadResult:
        measurements, exclusions, gate_key = [], [], self.gate.compute_digest()

        def read_segment(utterance: Utterance) -> Segment | None:
            try:
                key = compute_key("speech", utterance.key, gate_key)
                measurements.append(measurement := self._measure_utterance(utterance, key, cache))
            except AudioError as error:
                exclusions.append(SkippedFile(utterance.name, error.reason))
                return None
            speech_s, rate_hz = measurement.speech_s, measurement.rate_hz
            start_s, stop_s = self.spans_s.get(utterance, (0, speech_s))
            start = seconds_to_samples(start_s, rate_hz)
            stop = seconds_to_samples(min(stop_s, speech_s), rate_hz)
            return Segment(utterance, self.gate, key, rate_hz, start, stop)

        try:
            return ReadResult(self.partitioner(self.utterances, read_segment), measurements, exclusions)
        except InsufficientSpeechError as error:
            exclusions.append(SkippedFile(f"speaker {self.speaker}", str(error)))
            return ReadResult((), measurements, exclusions)

    def _measure_utterance(self, utterance: Utterance, key: str, cache: Cache) -> Measurement:
        def compute_entry() -> Mapping[str, NDArray]:
            result, speech = measure(utterance, self.gate)
            cache_audio(cache, key, speech)
            scalars = np.array([result.duration_s, result.speech_s, result.rate_hz, result.bandwidth_hz])
            return {"scalars": scalars, "fingerprint": result.fingerprint, "note": np.array(result.note)}

        if (entry := cache.get_from_memory(("measured", key))) is None:
            entry = cache.get_or_compute(key, compute_entry)
            cache.put_in_memory(("measured", key), entry, entry["fingerprint"].nbytes)
        duration_s, speech_s, rate_hz, bandwidth_hz = entry["scalars"].tolist()
        note, fingerprint = str(entry["note"]), entry["fingerprint"]
        return Measurement(utterance, duration_s, speech_s, int(rate_hz), bandwidth_hz, note, fingerprint)


class CorpusReader:
    """Reads speakers and accumulates their measurements, so that the next pass can exclude duplicates."""

    def __init__(self, gate: PauseGate, mapper: Mapper) -> None:
        self.gate, self.mapper = gate, mapper
        self.measurements: dict[Utterance, Measurement] = {}
        self.exclusions: set[SkippedFile] = set()
        self.overlaps: dict[Utterance, Overlap] = {}
        self._duplicates: set[Utterance] = set()

    def read_speakers(
        self, corpus: Corpus, candidates: Sequence[str], n_speakers: int, partitioner: Partitioner
    ) -> dict[str, Partition]:
        """Return the partitions of the first `n_speakers` usable `candidates`, or fewer if they run out."""
        partitions: dict[str, Partition] = {}
        while candidates and (n_missing := n_speakers - len(partitions)) > 0:
            batch, candidates = candidates[:n_missing], candidates[n_missing:]
            tasks = [self._build_task(corpus, speaker, partitioner) for speaker in batch]
            for speaker, (parts, measurements, exclusions) in zip(batch, self.mapper(tasks), strict=True):
                self.measurements |= {measurement.utterance: measurement for measurement in measurements}
                self.exclusions.update(exclusions)
                if parts:
                    partitions[speaker] = parts
        return partitions

    def exclude_duplicates(self) -> bool:
        """Exclude duplicated audio. Return True if there are new exclusions, which require another pass."""
        has_changed = False
        for utterance, overlap in find_overlaps(list(self.measurements.values())).items():
            has_changed |= self.overlaps.get(utterance) != overlap
            if overlap.usable_s:
                self.overlaps[utterance] = overlap
            else:
                self._duplicates.add(utterance)
                self.exclusions.add(SkippedFile.from_duplicate(utterance, overlap.original))
                self.overlaps.pop(utterance, None)
                del self.measurements[utterance]
        return has_changed

    def _build_task(self, corpus: Corpus, speaker: str, partitioner: Partitioner) -> ReadSpeakerTask:
        utterances = tuple(entry for entry in corpus.get_utterances(speaker) if entry not in self._duplicates)
        spans_s = {
            utterance: overlap.usable_s
            for utterance in utterances
            if (overlap := self.overlaps.get(utterance)) and overlap.usable_s
        }
        return ReadSpeakerTask(speaker, utterances, self.gate, partitioner, spans_s)
