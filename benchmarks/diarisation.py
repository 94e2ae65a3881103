"""Measure the diarisation error rate on conversations assembled from a corpus. See docs/diarisation.md."""

import argparse
import time
from collections.abc import Iterator, Sequence
from itertools import batched, islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.timing import print_table
from sidlab import Audio, Corpus, Gallery, Utterance
from sidlab.speech.silence_removal import PauseGate
from sidlab.timeline import Turn, timeline

RATE_HZ = 16_000
N_ENROLLED, ENROLMENT_S, MIN_SPEECH_S = 4, 20, 10
TURN_RANGE_S, INTERJECTION_S = (2, 10), 1
COLLAR_S, FRAME_S = 0.25, 0.01
CONDITIONS = ("no pauses", "natural pauses", "interjections")


class SpeakerAudio(NamedTuple):
    """A speaker's enrolment speech, and their test recordings, which come from other files."""

    name: str
    enrolment: Audio
    recordings: list[Audio]


def concatenate_audio(parts: Sequence[Audio]) -> Audio:
    return Audio(np.concatenate([part.samples for part in parts]), RATE_HZ)


def remove_pauses(recordings: Sequence[Audio]) -> Audio:
    return concatenate_audio([PauseGate()(recording).audio.normalise() for recording in recordings])


def load_recordings(utterances: Sequence[Utterance]) -> list[Audio]:
    return [utterance.load().resample(RATE_HZ).normalise() for utterance in utterances]


def iterate_speakers(corpus: Corpus, is_cross_session: bool) -> Iterator[SpeakerAudio]:
    """Yield the speakers who have enough speech, in a fixed random order."""
    for name in np.random.default_rng(0).permutation(corpus.speakers).tolist():
        utterances = corpus.get_utterances(name)
        parts: Sequence[Sequence[Utterance]] = utterances[::2], utterances[1::2]
        if is_cross_session:
            sessions = sorted({utterance.session for utterance in utterances})
            halves = sessions[::2], sessions[1::2]
            parts = [[utterance for utterance in utterances if utterance.session in half] for half in halves]
        if all(parts):
            enrolment, recordings = remove_pauses(load_recordings(parts[0])), load_recordings(parts[1])
            if min(enrolment.duration_s, remove_pauses(recordings).duration_s) >= MIN_SPEECH_S:
                yield SpeakerAudio(name, enrolment.crop(0, ENROLMENT_S), recordings)


def build_conversation(
    speakers: Sequence[SpeakerAudio], condition: str, rng: Generator
) -> tuple[Audio, list[Turn]]:
    """Concatenate random turns, and use no audio twice. Speakers after the first `N_ENROLLED` are unknown.

    A reference turn extends from its first speech to its last. Every third turn of "interjections" is 1 s.
    """
    join_recordings = concatenate_audio if condition == "natural pauses" else remove_pauses
    remaining = [join_recordings(speaker.recordings) for speaker in speakers]
    parts, turns, time_s, index = list[Audio](), list[Turn](), 0.0, -1
    while True:
        is_interjection = condition == "interjections" and len(turns) % 3 == 1
        duration_s = INTERJECTION_S if is_interjection else round(rng.uniform(*TURN_RANGE_S), 2)
        candidates = [i for i, audio in enumerate(remaining) if i != index and audio.duration_s >= duration_s]
        if not candidates:
            return concatenate_audio(parts), turns
        index = rng.choice(candidates)
        parts.append(remaining[index].crop(0, duration_s))
        remaining[index] = remaining[index].crop(duration_s)
        speech = PauseGate()(parts[-1])
        start_s, end_s = time_s + (speech.step_indices[[0, -1]] + [0, 1]) * speech.step_s
        turns.append(Turn(start_s, end_s, speakers[index].name if index < N_ENROLLED else None))
        time_s += duration_s


def measure_errors_s(reference: Sequence[Turn], turns: Sequence[Turn]) -> np.ndarray:
    """Return the seconds of missed speech, false alarms, confusion and reference speech.

    Nothing within `COLLAR_S` of a reference boundary is scored. Names are not permuted, and None is a name.
    """
    times_s = np.arange(FRAME_S / 2, max(turn.end_s for turn in (*reference, *turns)), FRAME_S)
    codes: dict[str | None, int] = {}
    expected, actual = labels = np.zeros((2, len(times_s)), int)
    for row, row_turns in zip(labels, (reference, turns), strict=True):
        for start_s, end_s, speaker in row_turns:
            row[slice(*times_s.searchsorted([start_s, end_s]))] = codes.setdefault(speaker, len(codes) + 1)
    for boundary_s in (time_s for turn in reference for time_s in turn[:2]):
        labels[:, slice(*times_s.searchsorted([boundary_s - COLLAR_S, boundary_s + COLLAR_S]))] = 0
    is_speech, is_detected = labels > 0
    is_confused = is_speech & is_detected & (expected != actual)
    masks = is_speech & ~is_detected, ~is_speech & is_detected, is_confused, is_speech
    return FRAME_S * np.sum(masks, axis=1)


def find_interjections(reference: Sequence[Turn], turns: Sequence[Turn]) -> list[bool]:
    """Return whether the midpoint of each reference turn of about 1 s has the correct label."""
    return [
        any(turn.start_s <= (start_s + end_s) / 2 < turn.end_s and turn.speaker == speaker for turn in turns)
        for start_s, end_s, speaker in reference
        if end_s - start_s < 1.01 * INTERJECTION_S
    ]


def evaluate_system(system: str, groups: Sequence[Sequence[SpeakerAudio]], seed: int) -> Iterator[tuple]:
    """Yield one table row for each of `CONDITIONS`, pooled over one conversation per group."""
    galleries = [
        Gallery(system).enroll({speaker.name: speaker.enrolment for speaker in group[:N_ENROLLED]})
        for group in groups
    ]
    for condition in CONDITIONS:
        errors_s, audio_s, cpu_s, are_found = np.zeros(4), 0.0, 0.0, list[bool]()
        for index, (group, gallery) in enumerate(zip(groups, galleries, strict=True)):
            audio, reference = build_conversation(group, condition, np.random.default_rng([seed, index]))
            start_s = time.process_time()
            turns = timeline(gallery, audio)
            cpu_s, audio_s = cpu_s + time.process_time() - start_s, audio_s + audio.duration_s
            errors_s += measure_errors_s(reference, turns)
            are_found += find_interjections(reference, turns)
        percentages = 100 * errors_s[:3] / errors_s[3]
        found = f" ({sum(are_found)} of {len(are_found)} found)" * (condition == "interjections")
        yield f"`{system}`, {condition}{found}", percentages.sum(), *percentages, audio_s, audio_s / cpu_s


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.diarisation", description=__doc__)
    parser.add_argument("corpus", metavar="DIRECTORY", help="laid out as for `sidlab enroll`")
    parser.add_argument("--system", action="append", help="repeatable; the default is robust")
    parser.add_argument("--cross-session", action="store_true", help="test on sessions that are not enrolled")
    parser.add_argument("--groups", type=int, default=4, help="the maximum number of groups of five speakers")
    parser.add_argument("--skip", type=int, default=0, help="the number of speakers to skip")
    parser.add_argument("--seed", type=int, default=0, help="for the order and durations of turns")
    options = parser.parse_args()

    speakers = iterate_speakers(Corpus.from_folder(options.corpus), options.cross_session)
    selected = islice(speakers, options.skip, options.skip + options.groups * (N_ENROLLED + 1))
    groups = [group for group in batched(selected, N_ENROLLED + 1, strict=False) if len(group) > N_ENROLLED]
    if not groups:
        parser.error(f"{N_ENROLLED + 1} speakers need {MIN_SPEECH_S} s each of enrolment and of test speech")
    print_table(
        f"{len(groups)} groups",
        ["Error rate, %", "Missed", "False alarm", "Confusion", "Audio, s", "× real time"],
        (row for name in options.system or ["robust"] for row in evaluate_system(name, groups, options.seed)),
    )


if __name__ == "__main__":
    main()
