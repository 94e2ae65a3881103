"""Parallel speed-up: the wall time on one core divided by that on two."""

import os
from collections.abc import Callable, Iterator
from functools import partial

import sidlab
from benchmarks.kernels import run_multiply_adds
from benchmarks.speakers import create_speech_by_speaker
from benchmarks.timing import BenchmarkContext, measure_peak_mb, measure_wall_s, print_table
from sidlab import Gallery, papers, preset
from sidlab._runtime.parallel import map_in_threads
from sidlab.recognition.presets import PRESETS

N_SPEAKERS = 30


def measure_scaling(function: Callable[[], object]) -> tuple[float, float, float, float]:
    """Return the minimum of three wall times on one core and on two, their ratio, and the peak MB."""
    cores, runs_s = sorted(os.sched_getaffinity(0)), []
    for affinity in (cores[:1], cores[:2]) * 3:
        os.sched_setaffinity(0, affinity)
        runs_s.append(measure_wall_s(function))
    os.sched_setaffinity(0, cores)
    one_core_s, two_cores_s = min(runs_s[::2]), min(runs_s[1::2])
    return one_core_s, two_cores_s, one_core_s / two_cores_s, measure_peak_mb(function)


def time_workloads(context: BenchmarkContext) -> Iterator[tuple]:
    yield (
        "Limit: arithmetic alone",
        *measure_scaling(lambda: list(map_in_threads(run_multiply_adds, [0.5] * 100))),
    )
    speech = create_speech_by_speaker(N_SPEAKERS)
    for name in PRESETS:
        yield (
            f"Enrolling {N_SPEAKERS} with `{name}`",
            *measure_scaling(partial(Gallery(preset(name)).enroll, speech)),
        )
    for name in ("iliadi-fig-8", "iliadi-fig-11", "colombi-table-2"):
        run = partial(
            sidlab.run, papers.EXPERIMENTS[name], context.corpus, context.talkers, cache=None, fit=True
        )
        yield f"Sweeping `{name}`", *measure_scaling(run)


def main(context: BenchmarkContext) -> None:
    if hasattr(os, "sched_setaffinity"):
        print_table("Two cores", ["One, s", "Two, s", "Gain", "MB"], time_workloads(context))
