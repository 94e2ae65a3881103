"""Output files: overwrite protection, partial results after an early stop, and temporary audio."""

import csv
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from sidlab import Corpus, Experiment, Gallery, Results, preset, read, reports
from sidlab import run as run_experiment
from sidlab._runtime import storage
from sidlab.errors import SaveError, SidlabError
from tests.processes import (
    SMALL_SWEEP_OPTIONS,
    build_cli_command,
    create_fast_system,
    invoke_cli,
    run_cli,
    wait_until,
    write_corpus,
)

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def corpus_directory(tmp_path):
    (write_corpus(tmp_path / "speech") / "speakers.csv").write_text("speaker,sex\nspeaker-a,F\n")
    return tmp_path / "speech"


@pytest.mark.parametrize(
    ("output_name", "message"),
    [
        ("speech/speakers.csv", "is not a CSV file of sidlab results"),
        ("annotated.csv", "is not a CSV file of sidlab results"),
        ("gallery.npz", "is not a sidlab run"),
        ("package.json", "is not a JSON file of sidlab results"),
        ("design.json", "is an input"),
        ("locked.npz", "is read-only"),
        ("missing/x.csv", "cannot be saved"),
    ],
)
def test_sweep_rejects_invalid_output_before_planning(
    corpus_directory, tmp_path, output_name, message, monkeypatch
):
    shutil.copy(FIXTURES / "gallery-format-1-sai.sidlab", tmp_path / "gallery.npz")
    Path(shutil.copy(FIXTURES / "run-format-1.npz", tmp_path / "locked.npz")).chmod(0o444)
    csv_content = Results.load(FIXTURES / "run-format-1.npz").to_csv()
    (tmp_path / "annotated.csv").write_bytes(csv_content.replace(b"\r\n", b",remarks\r\n"))
    (tmp_path / "package.json").write_text("{}")
    (tmp_path / "design.json").write_text(Results.load(FIXTURES / "run-format-1.npz").to_json())
    original_contents = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sidlab.experiments.engine.runner.build_plan", None)
    with pytest.raises(SidlabError, match=message):
        invoke_cli("sweep", "design.json", "--corpus", corpus_directory, "--out", output_name)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == original_contents


def test_sweep_overwrites_previous_sweep_output(corpus_directory, tmp_path):
    outputs = [f"--out={tmp_path}/run.{suffix}" for suffix in ("csv", "json", "npz")]
    for seed in (1, 2):
        assert (
            invoke_cli(
                "sweep", *SMALL_SWEEP_OPTIONS, "--corpus", corpus_directory, f"--set=seed={seed}", *outputs
            ).exit_code
            == 0
        )
    assert Results.load(tmp_path / "run.npz").experiment.seed == 2


def test_save_overwrites_only_same_file_kind(corpus_directory, tmp_path):
    saveable_objects = {
        "gallery": Gallery.load(FIXTURES / "gallery-format-1-sai.sidlab"),
        "run": Results.load(FIXTURES / "run-format-1.npz"),
        "features": preset("mfcc").features(read(corpus_directory / "speaker-a/1.wav")),
    }
    for name, saveable_object in [*saveable_objects.items()] * 2:
        saveable_object.save(tmp_path / name)
    for name, saveable_object in saveable_objects.items():
        for other_name in {*saveable_objects, "speech/speaker-a/1.wav"} - {name}:
            with pytest.raises(SaveError, match="is not a sidlab"):
                saveable_object.save(tmp_path / other_name)


def test_report_overwrites_only_reports_and_omits_absolute_paths(tmp_path):
    corpus_path = tmp_path / "private/voices"
    for utterance in Corpus.demo(4, 1, n_utterances=2, utterance_s=5).utterances:
        (path := corpus_path / f"{utterance.name}.wav").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(utterance.load().to_wav())
    (report_path := tmp_path / "report.html").write_text("<h1>My thesis</h1>")
    with pytest.raises(SaveError, match="is not a sidlab report"):
        reports.reproduce("colombi", tmp_path, corpus_path, on_start=pytest.fail)
    report_path.unlink()
    for _ in range(2):
        reports.reproduce("colombi", tmp_path, corpus_path)
    text = report_path.read_text() + (tmp_path / "results.csv").read_text()
    assert "--corpus voices" in text
    assert str(tmp_path) not in text
    assert not (tmp_path / "results.partial.csv").exists()


@pytest.mark.parametrize("stop_cause", ["error", signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopped_sweep_saves_finished_points(stop_cause, corpus_directory, tmp_path):
    axis = "--axis=max_frames=100,101" if stop_cause != "error" else "--axis=train.duration_s=2,0.1"
    options = [option for option in SMALL_SWEEP_OPTIONS if "train" not in option]
    blocking_prelude = (
        "import time; from sidlab import System; create_template = System.create_template\n"
        "System.create_template = lambda system, *arguments: "
        "time.sleep(600) if system.max_frames == 101 else create_template(system, *arguments)"
    )
    command_line = build_cli_command(
        "sweep",
        *options,
        axis,
        "--corpus",
        corpus_directory,
        "--out=a.csv",
        "--out=a.npz",
        prelude=blocking_prelude,
    )
    with subprocess.Popen(command_line, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        if stop_cause != "error":
            process.send_signal(stop_cause)
    assert process.returncode != 0
    assert len(list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))) == 1
    assert list(Results.load(tmp_path / "a.npz").outcomes) == [0]


def test_cache_contains_no_audio_and_clear_preserves_other_files():
    cache_directory = storage.get_app_directory("cache")
    (cache_directory / "from-0.1.sidlab-entry").write_bytes(b"speech")
    (cache_directory / "notes.txt").write_text("mine")
    settings = {
        "systems": {"robust": create_fast_system("robust")},
        "n_groups": 1,
        "n_speakers": 2,
        "train.duration_s": 3,
    }
    run_experiment(Experiment().replace(settings), Corpus.demo(2, 1, n_utterances=2))
    entries = set(cache_directory.iterdir()) - {cache_directory / "notes.txt"}
    assert entries
    for path in entries:
        with np.load(path) as arrays:
            assert sum(array.nbytes for array in arrays.values()) < 2000  # 60 ms of 16-bit samples
    assert invoke_cli("cache", "clear").exit_code == 0
    assert list(cache_directory.iterdir()) == [cache_directory / "notes.txt"]


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_extracted_archive_is_deleted_on_signal_or_next_start(stop_signal, corpus_directory, tmp_path):
    archive = shutil.make_archive(tmp_path / "speech", "zip", corpus_directory)
    (temp_directory := tmp_path / "temporary").mkdir()
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(temp_directory)}}
    blocking_prelude = (
        "import signal, soundfile, time; signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
        "soundfile.SoundFile.read = lambda *_, **__: (open('started', 'w').close(), time.sleep(600))"
    )
    with subprocess.Popen(
        build_cli_command("enroll", "new.sidlab", archive, prelude=blocking_prelude), **options
    ) as process:
        wait_until((tmp_path / "started").exists)
        run_cli("settings", **options)
        assert len(list(temp_directory.rglob("*.wav"))) == 3  # a running process keeps its files
        process.send_signal(stop_signal)
    if stop_signal == signal.SIGKILL:
        run_cli("settings", **options)
    assert not list(temp_directory.iterdir())
