"""Timers, the SciPy baseline and the speech that all benchmarks share."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from scipy import signal

from sidlab import Audio, Corpus
from sidlab.speech.silence_removal import PauseGate

BASELINE_RATE_HZ = 20_000


def measure_cpu_s(function: Callable[[], object], n_repeats: int = 5) -> float:
    """Return the minimum CPU time of `function`, summed over threads, in 1 + `n_repeats` calls."""
    times_s = []
    for _ in range(1 + n_repeats):
        start = time.process_time()
        function()
        times_s.append(time.process_time() - start)
    return min(times_s)


def measure_baseline_cpu_s(audio: Audio) -> float:
    """Time the baseline filter bank on `audio` at 20 kHz: 64 float32 `sosfilt` calls of 4 sections."""
    samples = audio.resample(BASELINE_RATE_HZ).samples
    bands_hz = np.outer(np.geomspace(100, 6000, 64), [0.9, 1.1])
    design_filter = partial(signal.butter, 4, btype="bandpass", fs=BASELINE_RATE_HZ, output="sos")
    bank = [design_filter(band_hz).astype(np.float32) for band_hz in bands_hz]
    return measure_cpu_s(lambda: [signal.sosfilt(sections, samples)[-1] for sections in bank], n_repeats=3)


def measure_wall_s(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def measure_peak_mb(function: Callable[[], object]) -> float:
    """Return the peak allocation of `function` in MB, including NumPy and numba arrays."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


class ProcessUsage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def measure_command(*arguments: object, home: str | Path) -> ProcessUsage:
    """Run `sidlab` with `arguments` as a process, with SIDLAB_HOME set to `home`."""
    argv, start = [sys.executable, "-m", "sidlab", *map(str, arguments)], time.perf_counter()
    redirections = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(argv, env=os.environ | {"SIDLAB_HOME": str(home)}, **redirections)
    # A child's ru_maxrss starts at its parent's value, so poll its resident set size instead.
    monitor, peak_bytes = psutil.Process(process.pid), 0
    while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            peak_bytes = max(peak_bytes, monitor.memory_info().rss)
        time.sleep(0.01)
    _, process.returncode, usage = wait_result
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, argv)
    return ProcessUsage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as `rows` yields it."""
    print(f"\n| {' | '.join([title, *columns])} |\n|{'---|' * (len(columns) + 1)}")
    for row in rows:
        cells = (f"{value:.0f}" if value >= 100 else f"{value:.2f}" for value in row[1:])
        print(f"| {' | '.join([str(row[0]), *cells])} |", flush=True)


@dataclass
class BenchmarkContext:
    """The benchmarks' corpora and baseline speed. `is_large` enables the cases that take minutes."""

    corpus_directory: str | None = None
    talkers_directory: str | None = None
    is_large: bool = False

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus.from_folder(self.corpus_directory) if self.corpus_directory else Corpus.demo()

    @cached_property
    def talkers(self) -> Corpus | None:
        return Corpus.from_folder(self.talkers_directory) if self.talkers_directory else None

    @cached_property
    def _base_speech(self) -> Audio:
        """Up to 4 s from each of eight speakers, without pauses, so that no stage skips any audio."""
        recordings = [self.corpus.get_utterances(speaker)[0].load() for speaker in self.corpus.speakers[:8]]
        speech = [PauseGate()(recording).audio for recording in recordings]
        parts = [audio.resample(BASELINE_RATE_HZ).normalise().crop(0, 4) for audio in speech]
        return Audio(np.concatenate([part.samples for part in parts]), BASELINE_RATE_HZ)

    @property
    def group_sizes(self) -> tuple[int, ...]:
        return (3, 30, 180, 1000) if self.is_large else (3, 30)

    def create_speech(self, duration_s: float = 15, rate_hz: int = BASELINE_RATE_HZ) -> Audio:
        """Repeat or crop the base speech to `duration_s`, at `rate_hz`."""
        return Audio(
            np.resize(self._base_speech.resample(rate_hz).samples, round(duration_s * rate_hz)), rate_hz
        )

    @cached_property
    def baseline_real_time_factor(self) -> float:
        """The baseline's CPU seconds per second of audio."""
        return measure_baseline_cpu_s(self.create_speech()) / 15

    def compute_speeds(self, audio_s: float, time_s: float) -> tuple[float, float]:
        """Return the speed of processing `audio_s` in `time_s`, relative to real time and the baseline."""
        return audio_s / time_s, audio_s * self.baseline_real_time_factor / time_s

    def compute_latencies(self, time_s: float) -> tuple[float, float]:
        """Return `time_s`, and its ratio to the baseline's time for one minute of audio."""
        return time_s, time_s / (60 * self.baseline_real_time_factor)


SPEED_COLUMNS = ("× real time", "× baseline")
LATENCY_COLUMNS = ("s", "baseline minutes")
