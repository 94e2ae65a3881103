"""Decoding speed relative to `soundfile.read`, and the speed of duplicate detection."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.timing import SPEED_COLUMNS, BenchmarkContext, measure_cpu_s, print_table
from sidlab import read
from sidlab.speech.fingerprints import compute_fingerprint, find_repeated_frames

RATE_HZ = 48_000


def time_reading(context: BenchmarkContext, directory: Path) -> Iterator[tuple]:
    for duration_s, (suffix, n_channels) in product((3, 600), [("wav", 1), ("wav", 2), ("flac", 2)]):
        samples = context.create_speech(duration_s, RATE_HZ).samples
        channels = np.column_stack([np.roll(samples, 48 * index) for index in range(n_channels)])
        soundfile.write(path := directory / f"speech.{suffix}", channels, RATE_HZ)
        time_s = measure_cpu_s(partial(read, path), n_repeats=2)
        soundfile_s = measure_cpu_s(partial(soundfile.read, path, dtype="float32"), n_repeats=2)
        layout = "mono" if n_channels == 1 else "stereo"
        yield f"{suffix.upper()}, {layout}, {duration_s} s", duration_s / time_s, time_s / soundfile_s


def time_search(context: BenchmarkContext) -> Iterator[tuple]:
    recordings = [utterance.load() for utterance in context.corpus.utterances[:400]]
    duration_s = sum(recording.duration_s for recording in recordings)
    fingerprints = list(map(compute_fingerprint, recordings))
    yield (
        "Fingerprinting",
        *context.compute_speeds(
            duration_s, measure_cpu_s(lambda: list(map(compute_fingerprint, recordings)), 2)
        ),
    )
    search_s = measure_cpu_s(partial(find_repeated_frames, fingerprints), 2)
    yield f"Searching {len(recordings)} recordings", *context.compute_speeds(duration_s, search_s)


def main(context: BenchmarkContext) -> None:
    with tempfile.TemporaryDirectory() as directory:
        rows = time_reading(context, Path(directory))
        print_table("Reading at 48 kHz", ["× real time", "× the time of `soundfile.read`"], rows)
    print_table("Repeated audio", SPEED_COLUMNS, time_search(context))
