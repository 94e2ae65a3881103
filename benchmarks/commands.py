"""Wall time and peak memory of whole `sidlab` processes."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.speakers import create_speech_by_speaker
from benchmarks.timing import LATENCY_COLUMNS, BenchmarkContext, measure_command, print_table
from sidlab.recognition.presets import DEFAULT_SYSTEM, PRESETS


def time_commands(context: BenchmarkContext, home: Path) -> Iterator[tuple]:
    def measure_row(name: str, *arguments: object, n_runs: int = 1) -> tuple:
        usage = min(measure_command(*arguments, home=home) for _ in range(n_runs))
        return name, *context.compute_latencies(usage.wall_s), usage.peak_mb

    for index, (name, audio) in enumerate(create_speech_by_speaker(context.group_sizes[-1]).items()):
        for directory in (
            home / f"speech-{n_speakers}" / name for n_speakers in context.group_sizes if index < n_speakers
        ):
            directory.mkdir(parents=True)
            (directory / "1.wav").write_bytes(audio.to_wav())
    (clip_path := home / "clip.wav").write_bytes(context.create_speech(4, 44_100).to_wav())
    yield measure_row("`--help`", "--help", n_runs=3)
    for name, n_speakers in dict.fromkeys(
        [*product([DEFAULT_SYSTEM], context.group_sizes), *product(PRESETS, [30])]
    ):
        gallery, speech = home / f"{name}-{n_speakers}", home / f"speech-{n_speakers}"
        yield measure_row(
            f"`enroll`, `{name}`, {n_speakers} speakers", "enroll", gallery, speech, "--system", name
        )
        yield measure_row("`identify` 4 s among them", "identify", gallery, clip_path, n_runs=2)
    default_gallery = home / f"{DEFAULT_SYSTEM}-30"
    yield measure_row("`verify`, 4 s", "verify", default_gallery, "speaker-0", clip_path)
    yield measure_row("`remove`, one of 30", "remove", default_gallery, "speaker-0")
    yield measure_row("`features`, 4 s", "features", clip_path, "--out", home / "features.npz")
    directories = {"--corpus": context.corpus_directory, "--talkers": context.talkers_directory}
    corpus_arguments = [*option for option in directories.items() if option[1]]
    yield measure_row("`sweep iliadi-fig-8`", "sweep", "iliadi-fig-8", *corpus_arguments)
    if context.is_large:
        (hour_path := home / "hour.wav").write_bytes(context.create_speech(3600, 48_000).to_wav())
        yield measure_row("`identify`, 1 h at 48 kHz", "identify", default_gallery, hour_path)
        for paper in ("colombi", "iliadi"):
            home /= paper  # an empty cache
            yield measure_row(f"`reproduce {paper}`", "reproduce", paper, "--out", home, *corpus_arguments)


def main(context: BenchmarkContext) -> None:
    with tempfile.TemporaryDirectory() as home:
        print_table("Command", [*LATENCY_COLUMNS, "MB"], time_commands(context, Path(home)))
