"""Experiments on `dask scheduler` and `dask worker` subprocesses bound to 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import sidlab
from sidlab.errors import ClusterError
from tests.processes import SMALL_SWEEP_OPTIONS, create_fast_system, run_cli, wait_until, write_corpus

EXPERIMENT = sidlab.Experiment(
    systems={name: create_fast_system(name) for name in ("sai", "robust")}
).replace(
    {"n_groups": 2, "n_speakers": 3, "n_codewords": 16, "train.duration_s": 2, "test.duration_s": 1}
    | {"test.noise": "white", "axes": {"test.snr_db": [-5, 5, 15, 30]}}
)
# Workers log each training, gallery transfer and trial. A `kill-PID` file kills one after 10 logged trials.
WORKER_PRELOAD = """
import os, pathlib, signal
from sidlab import Gallery, System
from sidlab.experiments.engine.tasks import SharedGallery

def log_calls(event, method):
    def call_method(*arguments):
        with open("events.log", "a") as log_file:
            print(event, file=log_file)
        if event == "trial" and pathlib.Path("events.log").read_text().count("trial") > 10:
            if os.path.exists(f"kill-{os.getpid()}"):
                os.kill(os.getpid(), signal.SIGKILL)
        return method(*arguments)
    return call_method

def dask_setup(worker):
    Gallery.identify = log_calls("trial", Gallery.identify)
    SharedGallery.__reduce__ = log_calls("transfer", SharedGallery.__reduce__)
    System.fit_model = log_calls("training", System.fit_model)
"""


@pytest.fixture(scope="module")
def corpus():
    return sidlab.Corpus.demo(6, n_sessions=1, n_utterances=2, utterance_s=2.5)


@pytest.fixture(scope="module")
def local_results(corpus):
    return sidlab.run(EXPERIMENT, corpus, cache=None)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, local_results):
    from distributed import Client

    directory, processes = tmp_path_factory.mktemp("cluster"), []
    (directory / "preload.py").write_text(WORKER_PRELOAD)

    def start_dask(*arguments):
        loopback_options = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        environment = os.environ | {"SIDLAB_HOME": str(directory), "DASK_TEMPORARY_DIRECTORY": str(directory)}
        processes.append(
            subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *loopback_options], cwd=directory, env=environment
            )
        )

    try:
        start_dask("scheduler", "--port=0", "--scheduler-file=scheduler.json")
        for _ in range(2):
            start_dask(
                "worker",
                "--scheduler-file=scheduler.json",
                "--no-nanny",
                "--nthreads=1",
                "--preload=preload.py",
            )
        scheduler_file = directory / "scheduler.json"
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        hosts = {
            connection.laddr.ip
            for process in processes
            for connection in psutil.Process(process.pid).net_connections()
        }
        assert hosts == {"127.0.0.1"}
        yield SimpleNamespace(address=address, directory=directory, workers=processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()


def assert_cluster_matches_local(cluster, corpus, local_results):
    (cluster.directory / "events.log").write_text("")
    with sidlab.on_cluster(cluster.address):
        results = sidlab.run(EXPERIMENT, corpus, cache=None)
    assert results.build_rows() == local_results.build_rows()
    for point in local_results.points:
        for remote_group, local_group in zip(
            results.get_groups(point), local_results.get_groups(point), strict=True
        ):
            np.testing.assert_array_equal(remote_group.distortions, local_group.distortions)
    return Counter((cluster.directory / "events.log").read_text().split())


def test_results_match_local_run_and_groups_are_trained_once(cluster, corpus, local_results):
    event_counts = assert_cluster_matches_local(cluster, corpus, local_results)
    assert (event_counts["trial"], event_counts["training"]) == (48, 4)
    assert 1 <= event_counts["transfer"] <= 8  # per gallery and worker at most, not per trial


def test_cli_output_matches_local_run(cluster, tmp_path):
    (cluster.directory / "events.log").write_text("")
    arguments = ["sweep", *SMALL_SWEEP_OPTIONS, "--corpus", write_corpus(tmp_path / "speech"), "--no-cache"]
    remote_process, local_process = run_cli(*arguments, "--scheduler", cluster.address), run_cli(*arguments)
    assert (remote_process.returncode, remote_process.stdout, remote_process.stderr) == (
        0,
        local_process.stdout,
        local_process.stderr,
    )
    assert (cluster.directory / "events.log").read_text().count("trial") == 3


def test_worker_with_other_code_revision_is_rejected(cluster, corpus, monkeypatch):
    monkeypatch.setattr("sidlab.experiments.engine.cluster.compute_code_revision", lambda: "another")
    with sidlab.on_cluster(cluster.address), pytest.raises(ClusterError, match="another version"):
        sidlab.run(EXPERIMENT, corpus, cache=None)


def test_corpus_missing_on_worker_raises_cluster_error(cluster, tmp_path):
    corpus = sidlab.Corpus.from_folder(write_corpus(tmp_path / "speech"))
    (tmp_path / "speech").rename(tmp_path / "unmounted")
    with sidlab.on_cluster(cluster.address), pytest.raises(ClusterError, match="cannot see"):
        sidlab.run(EXPERIMENT, corpus, cache=None)


def test_killed_worker_does_not_change_results(cluster, corpus, local_results):
    worker = cluster.workers[0]
    (cluster.directory / f"kill-{worker.pid}").touch()
    assert_cluster_matches_local(cluster, corpus, local_results)
    assert worker.wait(10) == -9


@pytest.fixture
def closed_address():
    with socket.socket() as bound_socket:  # reserves the port without listening
        bound_socket.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"


def test_unreachable_scheduler_raises_cluster_error(closed_address):
    with (
        pytest.raises(ClusterError, match="no Dask scheduler answers"),
        sidlab.on_cluster(closed_address, 0.2),
    ):
        pass


def test_missing_dask_error_gives_install_command(closed_address, tmp_path):
    prelude = "import sys; sys.modules['distributed'] = None"
    process = run_cli(
        "reproduce", "iliadi", "--out", tmp_path, "--scheduler", closed_address, prelude=prelude
    )
    assert process.returncode == 1
    assert "pip install 'sidlab[dask]'" in process.stderr
