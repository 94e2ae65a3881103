"""CPU time and peak memory of command-line processes as their input grows, up to two hours of audio."""

import json
import os
import subprocess
from typing import NamedTuple

import pytest
import soundfile

from sidlab.recognition.presets import DEFAULT_SYSTEM, PRESETS
from sidlab.sounds import demo_utterance
from tests.processes import build_cli_command, build_rlimit_prelude, run_cli, write_corpus

pytestmark = pytest.mark.soak


class ProcessUsage(NamedTuple):
    cpu_s: float
    peak_mb: float
    output: str


def measure_command(*arguments):
    with subprocess.Popen(
        build_cli_command(*arguments, prelude=build_rlimit_prelude(DATA=4 * 10**9)), stdout=subprocess.PIPE
    ) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    process_usage = ProcessUsage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, output)
    print(f"{arguments[0]}: {process_usage.cpu_s:.1f} CPU s, {process_usage.peak_mb:.0f} MB")
    return process_usage


def write_long_recording(path, duration_s, first_utterance_index):
    utterances = [demo_utterance(0, 3, 0, first_utterance_index + index, 10) for index in range(3)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", utterances[0].rate_hz, 1, "PCM_16") as file:
        for index in range(duration_s // 10):
            file.write(utterances[index % 3].samples)
    return path


def enrol_and_identify(directory, preset_name, duration_s):
    write_long_recording(write_corpus(directory / "speech") / "speaker-d/1.wav", duration_s, 0)
    enrol_usage = measure_command(
        "enroll", directory / "lab.sidlab", directory / "speech", "--system", preset_name
    )
    identify_usage = measure_command(
        "identify",
        directory / "lab.sidlab",
        write_long_recording(directory / "a.wav", duration_s, 3),
        "--json",
    )
    assert json.loads(identify_usage.output)["ranking"][0]["speaker"] == "speaker-d"
    return enrol_usage, identify_usage


def assert_linear(small_usage, medium_usage, large_usage, tolerance_mb=100):
    """Assert linear growth over inputs of size 1, 10 and 100. Differences cancel the start-up cost."""
    for field_name, tolerance in (("cpu_s", 5), ("peak_mb", tolerance_mb)):
        small_cost, medium_cost, large_cost = (
            getattr(usage, field_name) for usage in (small_usage, medium_usage, large_usage)
        )
        assert large_cost - medium_cost < 20 * max(medium_cost - small_cost, 0) + tolerance, field_name


@pytest.mark.parametrize("preset_name", [DEFAULT_SYSTEM, "sai"])
def test_two_hour_recording_uses_under_3_gb(preset_name, tmp_path):
    assert max(usage.peak_mb for usage in enrol_and_identify(tmp_path, preset_name, 7200)) < 3000


@pytest.mark.parametrize("preset_name", PRESETS)
def test_cost_is_linear_in_speech_duration(preset_name, tmp_path):
    enrol_and_identify(tmp_path / "compiling", preset_name, 10)
    for usages in zip(
        *(
            enrol_and_identify(tmp_path / str(duration_s), preset_name, duration_s)
            for duration_s in (10, 100, 1000)
        ),
        strict=True,
    ):
        # A constant peak can mask the slope at small sizes, so allow six copies of the added samples.
        assert_linear(*usages, tolerance_mb=6 * 900 * 16_000 * 4 / 1e6)


def test_cost_is_linear_in_speaker_count():
    def measure_sweep(n_groups):
        return measure_command(
            "sweep",
            "--system=sai",
            f"--demo=n_speakers={10 * n_groups}",
            f"--set=n_groups={n_groups}",
            "--no-cache",
        )

    measure_sweep(1)
    assert_linear(*map(measure_sweep, (1, 10, 100)))


def test_features_over_2_gb_are_rejected(tmp_path):
    arguments = ["features", write_long_recording(tmp_path / "a.wav", 1800, 0), "--out", tmp_path / "x.npz"]
    process = run_cli(*arguments, "--system=sai-boxes", prelude=build_rlimit_prelude(DATA=4 * 10**9, CPU=300))
    assert (process.returncode, (tmp_path / "x.npz").exists()) == (1, False)
    assert "2 GB of features" in process.stderr
