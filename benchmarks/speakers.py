"""Enrolment and identification times for 3 to 1,000 speakers, by system and by codebook learner."""

import time
from collections.abc import Iterator
from functools import partial

import sidlab
from benchmarks.timing import SPEED_COLUMNS, BenchmarkContext, measure_cpu_s, measure_peak_mb, print_table
from sidlab import Gallery, preset
from sidlab.recognition.codebooks import Learner
from sidlab.recognition.presets import PRESETS
from sidlab.sounds import demo_utterance

ENROLMENT_S = 20


def create_speech_by_speaker(n_speakers: int) -> dict[str, sidlab.Audio]:
    """Synthesise enrolment speech for `n_speakers`, because few corpora have 1,000 speakers."""
    return {f"speaker-{index}": demo_utterance(0, index, 0, 0, ENROLMENT_S) for index in range(n_speakers)}


def time_galleries(context: BenchmarkContext) -> Iterator[tuple]:
    clip = context.create_speech(4)
    for n_speakers in context.group_sizes:
        speech = create_speech_by_speaker(n_speakers)
        for name in PRESETS:
            start = time.process_time()
            identify = partial(Gallery(preset(name)).enroll(speech).identify, clip)
            enrolment_s = (time.process_time() - start) / n_speakers
            yield (
                f"`{name}`, {n_speakers}",
                enrolment_s,
                *context.compute_speeds(4, measure_cpu_s(identify)),
                measure_peak_mb(identify),
            )


def time_learners(context: BenchmarkContext) -> Iterator[tuple]:
    """Yield each learner's enrolment CPU time relative to that of the system's default learner."""
    speech = {"speaker": context.create_speech(ENROLMENT_S, 16_000)}
    for name in (name for name in PRESETS if not preset(name).stores_audio):
        systems = [preset(name), *(preset(name).replace({"learner": kind}) for kind in Learner.get_kinds())]
        default_s, *times_s = (measure_cpu_s(partial(Gallery(system).enroll, speech)) for system in systems)
        yield f"`{name}`", *(time_s / default_s for time_s in times_s)


def main(context: BenchmarkContext) -> None:
    for name in PRESETS:
        Gallery(preset(name)).enroll(create_speech_by_speaker(1))
    print_table(
        "System, speakers",
        ["Enrol, CPU s a speaker", f"Identify, {SPEED_COLUMNS[0]}", SPEED_COLUMNS[1], "MB"],
        time_galleries(context),
    )
    print_table("Enrolment, over the usual", list(Learner.get_kinds()), time_learners(context))
