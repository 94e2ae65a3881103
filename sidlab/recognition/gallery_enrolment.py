"""Create or extend one speaker's entry in a gallery, without enrolling any audio twice."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from os import PathLike, fspath
from typing import Any, NamedTuple

import numpy as np

from sidlab.audio import Audio
from sidlab.corpora import Utterance
from sidlab.errors import AudioError, attribute_errors
from sidlab.io.decoding import AudioLike, as_audio
from sidlab.recognition.augmentation import RATE_HZ
from sidlab.recognition.base import Recogniser
from sidlab.speech.fingerprints import HOP_S, Fingerprint, Mask, compute_fingerprint, find_repeated_frames

type Recording = AudioLike | Utterance

NO_FINGERPRINT = np.empty(0, np.uint32)

_BATCH_S = 300  # each search sorts all of a speaker's fingerprints, so recordings are searched in batches
_MIN_NEW_RUN_S = 2  # a shorter gap in a repeated recording is a failed match, not new speech
_MIN_SHARED_S = 2


class Enrolment(NamedTuple):
    """A speaker's template, and the duration and fingerprint of the audio that it was created from."""

    template: Any
    audio_s: float
    fingerprint: Fingerprint = NO_FINGERPRINT


class _Speech(NamedTuple):
    """A recording without its pauses. `audio_s` is its duration with them."""

    label: str
    audio: Audio
    audio_s: float


def enrol_speaker(
    system: Recogniser,
    name: str,
    recordings: Iterable[Recording],
    existing: Enrolment | None,
    on_problem: Callable[[AudioError], None],
    on_note: Callable[[str], None],
) -> Enrolment | None:
    """Return the speaker's new entry, or None if `recordings` add nothing usable to `existing`."""
    fingerprints = [_get_fingerprint(existing)] if existing else []
    durations_s = [existing.audio_s] if existing else []

    def iterate_speech() -> Iterator[Audio]:
        all_speech = _load_speech(system, name, recordings, on_problem, on_note)
        for speech in _remove_repeats(all_speech, fingerprints, on_note):
            durations_s.append(speech.audio_s)
            yield speech.audio

    first = list(islice(new_speech := iterate_speech(), 1))
    if existing and not first:
        return None
    try:
        with attribute_errors(f"speaker {name}", overwrite=False):
            template = system.create_template(chain(first, new_speech), existing and existing.template)
    except AudioError as error:
        on_problem(error)
        return None
    fingerprint = np.concatenate(fingerprints) if system.can_extend_templates else NO_FINGERPRINT
    return Enrolment(template, sum(durations_s), fingerprint)


def describe_shared_recordings(enrolled: Mapping[str, Enrolment], names: Collection[str]) -> list[str]:
    """Describe each pair of speakers, at least one of them in `names`, whose fingerprints share audio."""
    candidates = [name for name, entry in enrolled.items() if len(entry.fingerprint)] if names else []
    masks = find_repeated_frames([enrolled[name].fingerprint for name in candidates])
    return [
        f"{candidates[i]} and {candidates[j]} are enrolled on the same recording; "
        "if they are one person, remove one"
        for (j, i), mask in masks.items()
        if mask.sum() * HOP_S >= _MIN_SHARED_S and (candidates[i] in names or candidates[j] in names)
    ]


def _get_fingerprint(entry: Enrolment) -> Fingerprint:
    if len(entry.fingerprint) or not hasattr(entry.template, "speech"):
        return entry.fingerprint
    return compute_fingerprint(Audio(entry.template.speech, RATE_HZ))  # format 1 stores none


def _load_speech(
    system: Recogniser,
    name: str,
    recordings: Iterable[Recording],
    on_problem: Callable[[AudioError], None],
    on_note: Callable[[str], None],
) -> Iterator[_Speech]:
    for recording in recordings:
        label = fspath(recording) if isinstance(recording, str | PathLike) else f"a recording of {name}"
        label = recording.name if isinstance(recording, Utterance) else label
        try:
            with attribute_errors(label):
                audio = recording.load() if isinstance(recording, Utterance) else as_audio(recording)
                speech, detection = system.detect_speech(audio)
                if detection:
                    detection.validate_speech()
        except AudioError as error:
            on_problem(error)
            continue
        if audio.note:
            on_note(f"{label} {audio.note}")
        yield _Speech(label, speech, audio.duration_s)


def _remove_repeats(
    recordings: Iterable[_Speech], fingerprints: list[Fingerprint], on_note: Callable[[str], None]
) -> Iterator[_Speech]:
    """Yield the parts of `recordings` that are not in `fingerprints`, to which they are then appended."""
    for batch in _batch_by_duration(recordings):
        batch_fingerprints = [compute_fingerprint(recording.audio) for recording in batch]
        masks = [np.zeros(len(fingerprint), bool) for fingerprint in batch_fingerprints]
        enrolled_fingerprint = np.concatenate([NO_FINGERPRINT, *fingerprints])
        repeats = find_repeated_frames([enrolled_fingerprint, *batch_fingerprints])
        for (batch_number, _), mask in repeats.items():
            masks[batch_number - 1] |= mask
        for speech, fingerprint, is_repeated in zip(batch, batch_fingerprints, masks, strict=True):
            if not is_repeated.any():
                fingerprints.append(fingerprint)
                yield speech
            elif (is_new := _find_new_runs(is_repeated)).any():
                on_note(f"{speech.label} partly repeats speech that is enrolled; only the rest is added")
                fingerprints.append(fingerprint)
                yield _select_frames(speech, is_new)
            else:
                on_note(f"{speech.label} repeats speech that is enrolled, and is not added again")


def _batch_by_duration(recordings: Iterable[_Speech]) -> Iterator[list[_Speech]]:
    batch, duration_s = [], 0.0
    for speech in recordings:
        batch.append(speech)
        if (duration_s := duration_s + speech.audio.duration_s) >= _BATCH_S:
            yield batch
            batch, duration_s = [], 0.0
    if batch:
        yield batch


def _find_new_runs(is_repeated: Mask) -> Mask:
    """Mark the runs of at least `_MIN_NEW_RUN_S` in which no frame is repeated."""
    run_ids = np.cumsum(is_repeated)
    return ~is_repeated & (np.bincount(run_ids)[run_ids] * HOP_S >= _MIN_NEW_RUN_S)


def _select_frames(speech: _Speech, is_selected: Mask) -> _Speech:
    edges_s = np.flatnonzero(np.diff(is_selected, prepend=False, append=False)).reshape(-1, 2) * HOP_S
    runs = [speech.audio.crop(start_s, stop_s - start_s).samples for start_s, stop_s in edges_s.tolist()]
    audio = Audio(np.concatenate(runs), speech.audio.rate_hz)
    return _Speech(speech.label, audio, speech.audio_s * len(audio) / len(speech.audio))
