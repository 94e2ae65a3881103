"""Fault injection in subprocesses: signals, and limits on file size, memory and permissions."""

import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from sidlab import Gallery, Results
from sidlab._runtime import storage
from sidlab.corpora import downloads
from tests.corpora.test_archives import mirror  # noqa: F401
from tests.processes import (
    SMALL_SWEEP_OPTIONS,
    SPEAKER_NAMES,
    build_cli_command,
    build_rlimit_prelude,
    copy_package,
    invoke_cli,
    run_cli,
    wait_until,
    write_corpus,
    write_recording,
)

# Beyond RLIMIT_FSIZE a write fails as on a full disk or, with the default SIGXFSZ action, kills the process.
DISK_FULL_PRELUDE = "import sys; sys.dont_write_bytecode = True\n" + build_rlimit_prelude(FSIZE=1000, CORE=0)
KILL_ON_WRITE_PRELUDE = DISK_FULL_PRELUDE + "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"
PARAMETRIZE_WRITE_FAULTS = pytest.mark.parametrize(
    "fault", [DISK_FULL_PRELUDE, KILL_ON_WRITE_PRELUDE], ids=["full disk", "killed"]
)


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("faults") / "speech")


@pytest.fixture(scope="module")
def gallery_path(corpus_directory):
    path = corpus_directory.with_name("lab.sidlab")
    environment = os.environ | {"SIDLAB_HOME": str(corpus_directory.with_name("home"))}
    assert run_cli("enroll", path, corpus_directory, "--system=mfcc", env=environment).returncode == 0
    return path


def list_temporary_files(directory):
    return list(directory.rglob("*.sidlab-draft"))


def assert_failed_write_preserves_file(fault, path, *arguments):
    original_content, process = path.read_bytes(), run_cli(*arguments, prelude=fault)
    if fault == KILL_ON_WRITE_PRELUDE:
        assert (process.returncode, len(list_temporary_files(path.parent))) == (-signal.SIGXFSZ, 1)
    else:
        assert (process.returncode, list_temporary_files(path.parent)) == (1, [])
        assert f"{path} cannot be saved: File too large; free some space" in process.stderr
    assert path.read_bytes() == original_content
    assert (invoke_cli(*arguments).exit_code, list_temporary_files(path.parent)) == (0, [])


@PARAMETRIZE_WRITE_FAULTS
def test_failed_gallery_write_preserves_file(fault, gallery_path, tmp_path):
    path = Path(shutil.copy(gallery_path, tmp_path))
    write_recording(tmp_path / "more/speaker-d/1.wav", 3)
    assert_failed_write_preserves_file(fault, path, "enroll", path, tmp_path / "more")
    assert Gallery.load(path).speakers == SPEAKER_NAMES


@PARAMETRIZE_WRITE_FAULTS
def test_failed_run_write_preserves_file(fault, corpus_directory, gallery_path, tmp_path):
    path = Path(shutil.copy(Path(__file__).parents[1] / "fixtures/run-format-1.npz", tmp_path))
    assert_failed_write_preserves_file(
        fault, path, "sweep", *SMALL_SWEEP_OPTIONS, "--corpus", corpus_directory, "--no-cache", "--out", path
    )
    assert Results.load(path).corpus.name == "speech"


@PARAMETRIZE_WRITE_FAULTS
def test_failed_cache_write_does_not_affect_next_run(fault, corpus_directory, gallery_path):
    arguments = ["sweep", *SMALL_SWEEP_OPTIONS, "--corpus", corpus_directory]
    faulty_process = run_cli(*arguments, prelude=fault)
    assert bool(list_temporary_files(storage.get_app_directory("cache"))) == (fault == KILL_ON_WRITE_PRELUDE)
    next_process = run_cli(*arguments)
    assert (next_process.returncode, list_temporary_files(storage.get_app_directory("cache"))) == (0, [])
    assert (faulty_process.returncode, faulty_process.stdout) == (
        (0, next_process.stdout) if fault == DISK_FULL_PRELUDE else (-signal.SIGXFSZ, "")
    )


@PARAMETRIZE_WRITE_FAULTS
def test_failed_download_can_be_repeated(fault, mirror):  # noqa: F811
    code = (
        f"from sidlab.corpora import downloads; downloads.BASE_URL = {downloads.BASE_URL!r}\n"
        f"downloads.SUBSETS = dict(tiny=downloads.{downloads.SUBSETS['tiny']!r})\n{fault}\n"
        "downloads.download('tiny')"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if fault == KILL_ON_WRITE_PRELUDE:
        assert process.returncode == -signal.SIGXFSZ
    else:
        assert "free some space" in process.stderr
    assert not downloads.is_downloaded("tiny")
    assert downloads.download("tiny").speakers == ("19",)
    assert not list(storage.get_app_directory("downloads").glob("*.part"))


def test_cleanup_skips_temporary_file_in_use(tmp_path):
    with storage.write_atomically(tmp_path / "slow") as open_file:
        open_file.write(b"whole")
        with storage.write_atomically(tmp_path / "quick"):
            pass
    assert (tmp_path / "slow").read_bytes() == b"whole"


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_sweep_resumes(stop_signal, corpus_directory, tmp_path):
    arguments = [
        "sweep",
        *SMALL_SWEEP_OPTIONS,
        "--corpus",
        corpus_directory,
        "--set=test.noise=white",
        "--axis=test.snr_db=0,5,10",
    ]

    def build_counting_prelude(log_name, max_trials):
        """Build a prelude that logs one character for each trial, and blocks after `max_trials`."""
        return (
            "import itertools, time; from sidlab import Gallery\n"
            "identify, counter = Gallery.identify, itertools.count()\n"
            f"Gallery.identify = lambda *arguments: next(counter) >= {max_trials} and time.sleep(600) "
            f"or open({str(tmp_path / log_name)!r}, 'a').write('.') and identify(*arguments)"
        )

    with subprocess.Popen(
        build_cli_command(*arguments, "--jobs=1", prelude=build_counting_prelude("first", 3)),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        first_line = process.stdout.readline()
        process.send_signal(stop_signal)
    resumed_process = run_cli(*arguments, prelude=build_counting_prelude("second", 99))
    assert (tmp_path / "second").read_text() == "." * 6
    assert resumed_process.stdout.startswith(first_line)
    assert resumed_process.stdout == invoke_cli(*arguments, "--no-cache").stdout


@pytest.mark.parametrize("command_name", ["enroll", "identify", "features", "sweep", "reproduce"])
def test_sigint_exits_without_waiting_for_native_call(command_name, corpus_directory, gallery_path, tmp_path):
    # Like a numba kernel, pbkdf2_hmac releases the GIL and does not check for signals.
    blocking_prelude = (
        "import hashlib, soundfile\n"
        "soundfile.SoundFile.read = lambda *_, **__: "
        "(open('started', 'w').close(), hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1))"
    )
    archive, file = (
        shutil.make_archive(tmp_path / "speech", "zip", corpus_directory),
        corpus_directory / "speaker-a/1.wav",
    )
    arguments = {
        "enroll": ["new.sidlab", archive],
        "identify": [gallery_path, file],
        "features": [file, "--out=x.npz"],
        "sweep": ["--corpus", archive],
        "reproduce": ["iliadi", "--corpus", archive, "--out=report"],
    }[command_name]
    (temp_directory := tmp_path / "temp").mkdir()
    options = {
        "cwd": tmp_path,
        "stderr": subprocess.PIPE,
        "env": os.environ | {"TMPDIR": str(temp_directory)},
    }
    with subprocess.Popen(
        build_cli_command(command_name, *arguments, prelude=blocking_prelude), **options
    ) as process:
        try:
            wait_until((tmp_path / "started").exists)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
        finally:
            process.kill()
        assert b"Traceback" not in process.stderr.read()
    assert not list(temp_directory.iterdir())


def test_closed_stdout_pipe_prints_no_error(gallery_path, corpus_directory):
    arguments = ["identify", gallery_path, *[corpus_directory / "speaker-a/1.wav"] * 500, "--json"]
    with subprocess.Popen(
        build_cli_command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert b"speaker-a" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_unencodable_speaker_name_is_escaped(tmp_path):
    write_recording(tmp_path / "speech/话者/1.wav")
    invoke_cli("enroll", tmp_path / "lab.sidlab", tmp_path / "speech", "--system=mfcc")
    process = run_cli("speakers", tmp_path / "lab.sidlab", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert process.stdout.startswith(r"\u8bdd\u8005")


# The kernel's constant is inlined through a second module, as in simd.py.
KERNEL_MODULES = {
    "probe": "from sidlab.helper import get_value\nfrom sidlab._runtime.simd import kernel\n"
    "@kernel\ndef call_helper(): return get_value()",
    "helper": "from sidlab.value import VALUE\nfrom sidlab._runtime.simd import inline\n"
    "get_value = inline(lambda: VALUE)",
    "value": "VALUE = 1",
}


@pytest.fixture
def package_directory():
    with tempfile.TemporaryDirectory() as directory:  # other users cannot read tmp_path
        package_directory = copy_package(Path(directory))
        for name, source in KERNEL_MODULES.items():
            (package_directory / f"{name}.py").write_text(source)
        yield package_directory


def call_kernel(package_directory, prelude=""):
    """Call the kernel in a subprocess, and return its result and the number of cache misses."""
    code = (
        f"{prelude}\nfrom sidlab.probe import call_helper\n"
        "print(call_helper(), len(call_helper.stats.cache_misses))"
    )
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment["SIDLAB_HOME"] = str(package_directory.with_name("home"))
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", code], cwd=package_directory.parent, env=environment
    )
    return tuple(map(int, output.split()))


def test_kernel_recompiles_after_source_change_or_cache_corruption(package_directory):
    assert call_kernel(package_directory, DISK_FULL_PRELUDE) == (1, 1)
    assert [call_kernel(package_directory), call_kernel(package_directory)] == [(1, 1), (1, 0)]
    (package_directory / "value.py").write_text("VALUE = 2")
    assert call_kernel(package_directory) == (2, 1)
    (index_path,) = package_directory.rglob("*.nbi")
    index_path.write_bytes(b"")
    assert [call_kernel(package_directory), call_kernel(package_directory)] == [(2, 1), (2, 0)]


def test_read_only_install_caches_kernels_in_home(package_directory):
    package_directory.parent.chmod(0o777)
    for directory in (package_directory, *filter(Path.is_dir, package_directory.rglob("*"))):
        directory.chmod(0o555)
    # Root ignores permissions, so drop privileges. Import first, because Python's files may be root-only.
    unprivileged_prelude = (
        "import glob, os, numba, sidlab._runtime.simd; numba.njit(lambda: 0)()\n"
        "if not os.getuid(): os.setgroups([]); os.setgid(65534); os.setuid(65534)"
    )
    assert [
        call_kernel(package_directory, unprivileged_prelude),
        call_kernel(package_directory, unprivileged_prelude),
    ] == [(1, 1), (1, 0)]
    assert list(package_directory.with_name("home").glob("cache/kernels/*/*.nbc"))
    assert not list(package_directory.rglob("__pycache__"))


def write_sparse_wav(path, duration_s, rate_hz=16_000, n_channels=1):
    """Write a 16-bit WAV header followed by sparse, all-zero data."""
    n_bytes = 2 * duration_s * rate_hz * n_channels
    format_chunk = struct.pack(
        "<IHHIIHH", 16, 1, n_channels, rate_hz, 2 * rate_hz * n_channels, 2 * n_channels, 16
    )
    with path.open("wb") as file:
        file.write(b"RIFF" + struct.pack("<I", 36 + n_bytes) + b"WAVEfmt " + format_chunk)
        file.write(b"data" + struct.pack("<I", n_bytes))
        file.truncate(44 + n_bytes)
    return path


def write_sparse_file(path, n_bytes):
    with path.open("wb") as file:
        file.truncate(n_bytes)
    return path


def write_zip_with_declared_size(path, n_bytes):
    """Write three one-byte entries whose headers each declare an uncompressed size of `n_bytes`."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in SPEAKER_NAMES[:3]:
            archive.writestr(f"{name}/1.wav", b"x")
            archive.filelist[-1].file_size = n_bytes
    return path


def write_zip_with_entries(path, n_entries):
    with zipfile.ZipFile(path, "w") as archive:
        for index in range(n_entries):
            archive.writestr(f"a/{index}.wav", b"")
    return path


AXIS_OF_40_VALUES = ",".join(map(str, range(40)))
OVER_LIMIT_COMMANDS = {
    "4 hours": lambda directory: [
        "features",
        write_sparse_wav(directory / "a.wav", 5 * 3600, 48_000),
        "--out=x.npz",
    ],
    "65 channels": lambda directory: [
        "features",
        write_sparse_wav(directory / "a.wav", 1000, n_channels=65),
        "--out=x.npz",
    ],
    "384 kHz": lambda directory: [
        "features",
        write_sparse_wav(directory / "a.wav", 2000, 768_000),
        "--out=x.npz",
    ],
    "16 MB": lambda directory: ["sweep", write_sparse_file(directory / "a.json", 5 * 10**9)],
    "8 GB": lambda directory: [
        "sweep",
        "--corpus",
        write_zip_with_declared_size(directory / "a.zip", 3 * 10**9),
    ],
    "100,000": lambda directory: ["sweep", "--corpus", write_zip_with_entries(directory / "a.zip", 100_001)],
    "over 1,000": lambda directory: [
        "sweep",
        f"--axis=seed={AXIS_OF_40_VALUES}",
        f"--axis=test.snr_db={AXIS_OF_40_VALUES}",
    ],
    "200,000": lambda directory: ["sweep", "--demo=n_speakers=1000000000"],
}


@pytest.mark.parametrize("limit", OVER_LIMIT_COMMANDS)
def test_input_over_limit_is_rejected_before_processing(limit, tmp_path):
    process = run_cli(
        *OVER_LIMIT_COMMANDS[limit](tmp_path),
        prelude=build_rlimit_prelude(DATA=10**9, CPU=20, FSIZE=10**7),
        cwd=tmp_path,
    )
    assert (process.returncode, len(process.stderr.splitlines())) == (1, 1)
    assert limit in process.stderr


def test_memory_error_is_reported_without_traceback(tmp_path):
    recording_path = write_sparse_wav(tmp_path / "a.wav", 3 * 3600, 48_000)
    process = run_cli(
        "features", recording_path, "--out", tmp_path / "x.npz", prelude=build_rlimit_prelude(DATA=6 * 10**8)
    )
    assert process.returncode == 1
    assert "not enough memory" in process.stderr


def test_sample_rate_difference_between_speakers_is_reported(corpus_directory, tmp_path):
    directory = shutil.copytree(corpus_directory, tmp_path / "speech")
    samples, rate_hz = soundfile.read(directory / "speaker-b/1.wav")
    soundfile.write(directory / "speaker-b/1.wav", np.repeat(samples, 2), 2 * rate_hz)
    assert (
        "differ in sample rate (speaker-b"
        in invoke_cli("sweep", *SMALL_SWEEP_OPTIONS, "--corpus", directory).stderr
    )
