"""Shared test helpers: command-line invocation, synthetic speech and reduced presets."""

import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

from typer.testing import CliRunner

import sidlab
from sidlab.cli import cli
from sidlab.sounds import demo_utterance

SPEAKER_NAMES = ("speaker-a", "speaker-b", "speaker-c", "speaker-d")
SMALL_SWEEP_OPTIONS = [
    *("--system=mfcc", "--set=n_groups=1", "--set=n_speakers=3", "--set=n_codewords=16"),
    *("--set=train.duration_s=2", "--set=test.duration_s=1"),
]


def create_fast_system(name):
    """Return the preset `name` with less augmentation and fewer training frames, if it has those settings."""
    system = sidlab.preset(name)
    changes = {"augmentation.copies_s": 20, "back_end.frames_per_voice": 3000}
    return system.replace(
        {path: changes[path] for path, _, _ in system.iterate_settings() if path in changes}
    )


def build_cli_command(*arguments, prelude=""):
    """Build the argument list of a `sidlab` subprocess that first executes the Python source `prelude`."""
    return [sys.executable, "-c", f"{prelude}\nfrom sidlab.cli import main\nmain()", *map(str, arguments)]


def run_cli(*arguments, prelude="", timeout_s=300, **options):
    """Run `sidlab` in a subprocess, and assert that it prints no traceback."""
    process = subprocess.run(
        build_cli_command(*arguments, prelude=prelude),
        capture_output=True,
        text=True,
        timeout=timeout_s,
        **options,
    )
    assert "Traceback" not in process.stderr, process.stderr
    return process


def invoke_cli(*arguments):
    """Run `sidlab` in this process, which saves the start-up time. A `SidlabError` propagates."""
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def build_rlimit_prelude(**limits):
    """Build a prelude that sets each resource limit, named without its `RLIMIT_` prefix."""
    lines = [
        f"resource.setrlimit(resource.RLIMIT_{name}, ({limit}, {limit}))" for name, limit in limits.items()
    ]
    return "\n".join(["import resource", *lines, ""])


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@cache
def synthesise_speech(speaker_index, utterance_index=0, duration_s=6):
    return demo_utterance(0, speaker_index, 0, utterance_index, duration_s)


def write_recording(path, speaker_index=0, utterance_index=0, duration_s=6):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(synthesise_speech(speaker_index, utterance_index, duration_s).to_wav())
    return path


def write_corpus(directory, n_speakers=3):
    for speaker_index, name in enumerate(SPEAKER_NAMES[:n_speakers]):
        write_recording(directory / name / "1.wav", speaker_index)
    return directory


def copy_package(site_directory):
    """Copy the package into `site_directory`, without bytecode or compiled kernels."""
    package_directory = Path(sidlab.__file__).parent
    return shutil.copytree(
        package_directory, site_directory / "sidlab", ignore=shutil.ignore_patterns("__pycache__")
    )
