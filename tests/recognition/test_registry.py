"""Plug-ins, in subprocesses because a registration lasts as long as its process."""

import json
import os
import subprocess
import sys
from textwrap import dedent

import numpy as np
import pytest

from sidlab.sounds import demo_utterance

PLUGIN = """
import numpy as np
import sidlab

def compute_spectrum(audio):
    frames = np.lib.stride_tricks.sliding_window_view(audio.samples, 512)[::256] * np.hanning(512)
    return np.log(np.abs(np.fft.rfft(frames)[:, :128]) + 1e-3)

@sidlab.register_front_end("log-spectrum")
def compute_features(audio):
    return compute_spectrum(audio)

@sidlab.register_embedding("mean-spectrum")
def compute_embedding(audio):
    mean = compute_spectrum(audio).mean(axis=0)
    return mean - mean.mean()
"""
SWEEP = """
import sidlab
corpus = sidlab.Corpus.demo(5, n_sessions=1, n_utterances=4, utterance_s=3)
experiment = sidlab.Experiment(systems=["log-spectrum", "mean-spectrum"]).replace(
    {"n_groups": 1, "n_speakers": 5, "n_codewords": 16, "train.duration_s": 5, "test.duration_s": 3}
)
"""


@pytest.fixture
def run_python(tmp_path):
    """A function that runs source code in `tmp_path` and returns its standard output."""
    (tmp_path / "plugin.py").write_text(PLUGIN)

    def run_source(*sources, plugins="plugin.py", expected_status=0):
        (tmp_path / "script.py").write_text("\n".join(map(dedent, sources)))
        environment = os.environ | {"SIDLAB_PLUGINS": plugins}
        process = subprocess.run(
            [sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert process.returncode == expected_status, process.stderr
        return process.stdout

    return run_source


@pytest.mark.parametrize("name", ["log-spectrum", "mean-spectrum"])
def test_commands_enrol_and_identify_without_storing_audio(name, run_python, tmp_path):
    for index in range(4):
        (directory := tmp_path / f"speech/speaker-{index}").mkdir(parents=True)
        (directory / "a.wav").write_bytes(demo_utterance(0, index, 0, 0, 10).to_wav())
        (tmp_path / f"{index}.wav").write_bytes(demo_utterance(0, index, 0, 1, 5).resample(44_100).to_wav())
    output = run_python(f"""
        from sidlab.cli import cli
        cli("enroll lab.sidlab speech --system {name}".split(), standalone_mode=False)
        cli("identify lab.sidlab 0.wav 1.wav 2.wav 3.wav --json".split(), standalone_mode=False)
    """)
    best_matches = [json.loads(line)["ranking"][0]["speaker"] for line in output.splitlines()]
    assert best_matches == [f"speaker-{index}" for index in range(4)]
    with np.load(tmp_path / "lab.sidlab") as arrays:
        # 10 s of speech has 160,000 samples. A voiceprint has rows of 512 detectors.
        sizes = [
            arrays[key].shape[-1] if "/voiceprint/" in key and arrays[key].ndim else arrays[key].size
            for key in arrays
        ]
        assert max(sizes) < 10_000

    load_gallery = """
        import sidlab
        try:
            sidlab.Gallery.load("lab.sidlab")
        except sidlab.SidlabError as error:
            print(error)
    """
    message = run_python(load_gallery, plugins="")
    assert name in message
    assert "SIDLAB_PLUGINS" in message
    (tmp_path / "plugin.py").write_text(PLUGIN.replace(":128]", "1:129]"))
    assert f"{name} gives other features" in run_python(load_gallery)


def test_gallery_with_audio_is_retrained_after_the_plugin_changes(run_python, tmp_path):
    identify = """
        import pathlib, sidlab
        from sidlab.sounds import demo_utterance
        system = sidlab.preset("log-spectrum").replace({"whitening": {}, "n_codewords": 8, "open_set": None})
        speech = {name: demo_utterance(0, index, 0, 0, 3) for index, name in enumerate("ab")}
        gallery = sidlab.Gallery(system).enroll(speech)
        if not pathlib.Path("lab.sidlab").exists():
            gallery.save("lab.sidlab")
        probe = demo_utterance(0, 0, 0, 1, 2)
        assert sidlab.Gallery.load("lab.sidlab").identify(probe) == gallery.identify(probe)
    """
    run_python(identify)
    (tmp_path / "plugin.py").write_text(PLUGIN.replace(":128]", ":64]"))
    run_python(identify)


def test_script_plugin_reaches_joblib_workers(run_python):
    cross_validate = """
        from sklearn.model_selection import cross_val_score
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.pipeline import make_pipeline
        utterances = sidlab.Corpus.demo(4, n_sessions=1, n_utterances=2, utterance_s=3).utterances
        pipeline = make_pipeline(sidlab.FeatureTransformer("log-spectrum"), KNeighborsClassifier(1))
        speakers = [utterance.speaker for utterance in utterances]
        for n_jobs in (1, 2):
            print(cross_val_score(pipeline, utterances, speakers, cv=2, n_jobs=n_jobs, error_score="raise"))
    """
    serial_scores, parallel_scores = run_python(PLUGIN, cross_validate, plugins="").splitlines()
    assert parallel_scores == serial_scores


def test_embedding_scores_follow_the_cosine_distance_and_templates_can_be_extended(run_python):
    run_python("""
        import numpy as np, sidlab
        from sidlab.sounds import demo_utterance
        from sidlab.timeline import timeline
        system = sidlab.preset("mean-spectrum")
        first, second, probe = (demo_utterance(0, 0, 0, index, 6) for index in range(3))
        other = demo_utterance(0, 1, 0, 0, 6)
        gallery = sidlab.Gallery(system).enroll({"a": first, "b": other})
        score = gallery.verify("a", probe).score
        # A score is 1 - distance / reference, and the enrolled speech is at a distance of almost 0.
        assert gallery.verify("b", probe).score < score < gallery.verify("a", first).score <= 1
        assert gallery.verify("a", first).score > 0.99
        extended = gallery.enroll({"a": [first, second]})
        direct = sidlab.Gallery(system).enroll({"a": [first, second]})
        # The two differ in their synthetic impostors, so their scores are close but not equal.
        before, after, expected = (x.verify("a", second).score for x in (gallery, extended, direct))
        assert abs(after - expected) < abs(before - expected) / 2, (before, after, expected)
        assert not np.isclose(extended.verify("a", probe).score, score)
        turns = timeline(gallery, sidlab.Audio(np.concatenate([first.samples, other.samples]), first.rate_hz))
        assert [turn.speaker for turn in turns] == ["a", "b"], turns
    """)


def test_cache_hits_until_the_plugin_or_its_data_changes_and_runs_open_without_it(run_python, tmp_path):
    source = PLUGIN.replace("+ 1e-3)", "+ float(open('floor.txt').read()))")
    run_sweep = """
        from sidlab.experiments.engine.tasks import TrialTask
        calls, run_trial = [], TrialTask.__call__
        TrialTask.__call__ = lambda *arguments: calls.append(1) or run_trial(*arguments)
        results = sidlab.run(experiment, corpus)
        results.save("run.npz")
        print(len(calls), results.get_groups(0)[0].scores.sum(), results.accuracy()[0].accuracy)
    """
    outputs = []
    for plugin_source, floor in [(source, 1e-3), (source, 1e-3), (source, 1), (source + "# edited", 1)]:
        (tmp_path / "plugin.py").write_text(plugin_source)
        (tmp_path / "floor.txt").write_text(str(floor))
        outputs.append(run_python(SWEEP, run_sweep).split())
    assert [int(output[0]) for output in outputs] == [10, 0, 10, 10]
    assert outputs[0][1] == outputs[1][1] != outputs[2][1]
    assert float(outputs[0][2]) == 1

    repeat = """
        from pathlib import Path
        from sidlab.experiments.saved_design import load_design
        design = load_design(Path("run.npz"))
        print(*design.validate_file_digests(design.experiment))
    """
    assert not run_python(repeat).strip()
    (tmp_path / "plugin.py").write_text(source)
    assert "plug-in log-spectrum has been edited" in run_python(repeat)

    reopen = """
        import sidlab
        results = sidlab.Results.load("run.npz")
        print(results.get_groups(0)[0].scores.sum(), results.command(), sidlab.list_systems()[6:])
        results.save("copy.npz")
        try:
            sidlab.run(results.experiment, sidlab.Corpus.demo(5))
        except sidlab.SidlabError as error:
            print(error)
    """
    summary, message = run_python(reopen, plugins="").splitlines()
    assert summary.startswith(outputs[-1][1])
    assert summary.endswith("[]")
    assert "log-spectrum is not loaded" in message


def test_invalid_names_and_outputs_are_rejected_by_name(run_python):
    output = run_python("""
        import numpy as np, sidlab
        from sidlab.sounds import demo_utterance
        sidlab.list_systems()
        cases = [
            (sidlab.register_front_end, "log-spectrum", len),
            (sidlab.register_embedding, "log-spectrum", len),
            (sidlab.register_embedding, "robust", len),
            (sidlab.register_front_end, "cochleagram", len),
            (sidlab.register_front_end, "a b", len),
            (sidlab.register_front_end, "flat", lambda audio: np.ones(9)),
            (sidlab.register_front_end, "transposed", lambda audio: np.random.rand(80, len(audio) // 160)),
            (sidlab.register_front_end, "nan", lambda audio: np.full((99, 3), np.nan)),
            (sidlab.register_front_end, "complex", lambda audio: np.ones((99, 3), complex)),
            (sidlab.register_embedding, "matrix", lambda audio: np.ones((1, 9))),
            (sidlab.register_embedding, "none", lambda audio: None),
            (sidlab.register_embedding, "zero", lambda audio: np.zeros(9)),
            (sidlab.register_embedding, "crash", lambda audio: 1 / 0),
        ]
        for register, name, function in cases:
            try:
                register(name)(function)
                sidlab.preset(name).features(demo_utterance(0, 0, 0, 0, 3))
            except sidlab.SidlabError as error:
                print(name in str(error), error)
    """)
    expected_phrases = (
        ["twice"] * 2 + ["in use"] * 2 + ["cannot be named", "shape (9,)", "same n_dims", "NaN"]
    )
    expected_phrases += ["real array", "shape (1, 9)", "real array", "zeros", "division by zero at line"]
    for line, phrase in zip(output.splitlines(), expected_phrases, strict=True):
        assert line.startswith("True"), line
        assert phrase in line


def test_entry_point_loads_and_broken_file_is_named(run_python, tmp_path):
    (metadata := tmp_path / "example-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: example\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[sidlab.plugins]\nexample = plugin\n")
    source = """
        import sidlab
        try:
            print(sidlab.System(front_end="log-spectrum").front_end.kind, *sidlab.list_systems()[6:])
        except sidlab.SidlabError as error:
            print(error)
    """
    assert run_python(source, plugins="").split() == ["log-spectrum", "log-spectrum", "mean-spectrum"]
    (tmp_path / "broken.py").write_text("import missing_module")
    assert "broken.py cannot be loaded (ModuleNotFoundError" in run_python(source, plugins="broken.py")


def test_names_in_saved_files_never_load_code(run_python, tmp_path):
    (tmp_path / "payload.py").write_text("open('executed', 'w')")
    run_python(
        """
        import io, sidlab
        from sidlab.io.array_archive import write_archive
        for name in ("payload", "payload.py", "payload:main"):
            system = {"front_end": {"kind": name}}
            run = {"experiment": {"systems": {"x": system}}, "plugins": {name: "front_end"}, "groups": []}
            run |= {"corpus": ["demo", "", True, {}], "talkers": None, "notes": [], "skipped": []}
            for holds, load, manifest in [
                ("gallery", sidlab.Gallery.load, {"system": system, "speakers": []}),
                ("run", lambda content: sidlab.run(sidlab.Results.load(content).experiment, "."), run),
            ]:
                write_archive(file := io.BytesIO(), holds, 3, manifest, {})
                try:
                    load(file.getvalue())
                except sidlab.SidlabError:
                    pass
        """,
        plugins="",
    )
    assert not (tmp_path / "executed").exists()


def test_unpickled_plugin_survives_garbage_collection(run_python):
    run_python(
        """
        import pathlib, cloudpickle, sidlab
        sidlab.register_embedding("inline")(lambda audio: audio.samples[:2])
        pathlib.Path("system.pickle").write_bytes(cloudpickle.dumps(sidlab.preset("inline")))
        """
    )
    run_python(
        """
        import gc, pathlib, pickle
        for _ in range(2):
            assert pickle.loads(pathlib.Path("system.pickle").read_bytes()).embedder.plugin.name == "inline"
            gc.collect()
        """
    )


def test_dask_workers_run_the_current_plugin_file(run_python):
    run_python(
        """
        import os, pathlib, subprocess, sys
        import numpy as np
        from distributed import LocalCluster
        """,
        SWEEP,
        """
        from sidlab.plugins import execute_file
        sidlab.register_embedding("inline")(lambda audio: np.sort(audio.samples)[[9, -9]])
        experiment = experiment.replace({"systems": [*experiment.systems, "inline"]})
        with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
            options = ["--no-nanny", "--nthreads=1", "--no-dashboard", "--host=127.0.0.1"]
            command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *options]
            command.append("--dashboard-address=127.0.0.1:0")
            worker = subprocess.Popen(command, env=os.environ | {"SIDLAB_PLUGINS": ""})
            try:
                scores = []
                for floor in ("1e-2", "1e-1"):
                    path = pathlib.Path("plugin.py").resolve()
                    path.write_text(path.read_text().replace("1e-2", floor).replace("1e-3", floor))
                    execute_file(path)
                    with sidlab.on_cluster(cluster.scheduler_address):
                        remote = sidlab.run(experiment, corpus, cache=None)
                    local = sidlab.run(experiment, corpus, cache=None)
                    for point in range(3):
                        groups = [*results.get_groups(point) for results in (remote, local)]
                        np.testing.assert_array_equal(groups[0].scores, groups[1].scores)
                    scores.append(remote.get_groups(0)[0].scores.sum())
                assert scores[0] != scores[1]
            finally:
                worker.kill()
        """,
    )
