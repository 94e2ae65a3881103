"""Open-set experiments: decisions, error rates, settings and saved runs."""

from dataclasses import replace

import numpy as np
import pytest

import sidlab
from sidlab import Corpus, Experiment, Gallery, Results
from sidlab._runtime.cache import Cache
from sidlab.errors import RunError, SettingError
from sidlab.experiments.engine.plan import build_plan
from sidlab.experiments.engine.tasks import create_thread_mapper
from sidlab.experiments.trial_records import REJECTED, Group, Trial
from tests.processes import SMALL_SWEEP_OPTIONS, create_fast_system, invoke_cli

OPEN_SET_COLUMNS = ["miss_percent", "false_acceptance_percent", "open_set_error_percent"]
EXPERIMENT = Experiment(systems=["mfcc"], task="open-set").replace(
    {"n_groups": 1, "n_speakers": 3, "n_impostors": 3, "n_trials": 2}
    | {"train.duration_s": 4, "test.duration_s": 1.5}
)


@pytest.fixture(scope="module")
def corpus():
    return Corpus.demo(6, n_sessions=1, n_utterances=2, utterance_s=5)


@pytest.fixture(scope="module")
def results(corpus):
    return sidlab.run(EXPERIMENT, corpus, cache=None)


def build_group(true_speakers, decisions):
    """Build a group of speakers "a" and "b" with one trial for each letter of `true_speakers`."""
    trials = tuple(Trial(speaker, "", 1, "") for speaker in true_speakers)
    scores = np.array([[speaker == "a", speaker == "b"] for speaker in true_speakers], float)
    return Group("group", ("a", "b"), (1, 1), trials, -scores[..., None], scores, np.array(decisions))


def get_open_set_columns(row):
    return [row[column] for column in OPEN_SET_COLUMNS]


@pytest.mark.parametrize("preset_name", ["mfcc", "robust"])
def test_decisions_and_scores_equal_those_of_gallery(corpus, preset_name):
    experiment, cache = (
        EXPERIMENT.replace({"systems": {preset_name: create_fast_system(preset_name)}}),
        Cache(None),
    )
    (group,) = sidlab.run(experiment, corpus, cache=None).get_groups()
    (split,) = build_plan(experiment, corpus, None, create_thread_mapper(cache)).splits[0]
    speech = {name: [clip.load_audio(cache) for clip in clips] for name, clips in split.enrolment.items()}
    gallery = Gallery(create_fast_system(preset_name).replace({"pauses": None})).enroll(
        speech
    )  # clips have no pauses
    identifications = [gallery.identify(clip.load_audio(cache)) for clip in split.trials]
    speakers = [None if index == REJECTED else group.speakers[index] for index in group.decisions]
    assert speakers == [identification.speaker for identification in identifications]
    assert {None} < set(speakers)
    for scores, identification in zip(group.scores, identifications, strict=True):
        assert dict(zip(group.speakers, scores, strict=True)) == dict(identification.ranking)


def test_error_rates_pool_trials_over_groups(results):
    # Of 5 target trials, one is rejected and one is confused. Of 4 impostor trials, one is accepted.
    groups = (
        build_group("aabbxyz", [0, REJECTED, 0, 1, REJECTED, REJECTED, REJECTED]),
        build_group("ax", [0, 0]),
    )
    known_results = replace(results, outcomes={0: groups})
    assert known_results.compute_open_set_errors() == pytest.approx((0.4, 0.25, 0.325))
    assert get_open_set_columns(*known_results.build_rows()) == [40, 25, 32.5]


def test_false_acceptance_rate_is_none_without_impostors(results):
    known_results = replace(results, outcomes={0: (build_group("ab", [REJECTED, 1]),)})
    assert known_results.compute_open_set_errors() == (0.5, None, None)
    assert get_open_set_columns(*known_results.build_rows()) == [50, None, None]


def test_task_axis_shares_scores_and_reports_decisions_only_for_open_set(corpus, results):
    experiment = EXPERIMENT.sweep({"task": ["closed-set", "open-set"]})
    closed_set_results = sidlab.run(EXPERIMENT.replace({"task": "closed-set"}), corpus)  # fills the cache
    assert not closed_set_results.build_rows()[0].keys() & OPEN_SET_COLUMNS
    for _ in range(2):
        swept_results = sidlab.run(experiment, corpus)
        np.testing.assert_array_equal(swept_results.get_groups(0)[0].scores, results.get_groups()[0].scores)
        np.testing.assert_array_equal(
            swept_results.get_groups(1)[0].decisions, results.get_groups()[0].decisions
        )
    assert list(map(get_open_set_columns, swept_results.build_rows())) == [
        [None] * 3,
        get_open_set_columns(*results.build_rows()),
    ]
    with pytest.raises(SettingError, match="task=open-set"):
        swept_results.compute_open_set_errors(0)


def test_margin_axis_moves_error_rates_to_both_extremes(corpus):
    results = sidlab.run(EXPERIMENT.sweep({"open_set.margin": [-5, 5]}), corpus)
    assert results.compute_open_set_errors(0)[:2] == pytest.approx(
        (1 - results.compute_point_accuracy(0).accuracy, 1)
    )
    assert results.compute_open_set_errors(1) == (1, 0, 0.5)


def test_open_set_none_accepts_best_match_of_every_trial(corpus):
    (group,) = sidlab.run(EXPERIMENT.replace({"open_set": None}), corpus).get_groups()
    np.testing.assert_array_equal(group.decisions, group.scores.argmax(axis=1))


@pytest.mark.parametrize(
    "options",
    [
        "--system=mfcc --set=open_set.margin=1",
        "--system=mfcc --axis=open_set.n_rivals=0,2",
        "--system=robust --set=open_set.strangers_percent=5",
        "--system=robust --axis=open_set.strangers_percent=5,20",
        "--system=robust --axis=voiceprints.weight=0,2",
    ],
)
def test_open_set_settings_require_open_set_task(options):
    with pytest.raises(SettingError, match=r"would have no effect.*task=open-set"):
        invoke_cli("sweep", *options.split(), "--show")
    output = invoke_cli("sweep", *options.split(), "--set=task=open-set", "--show").stdout
    assert len(Experiment.from_json(output).list_points()) == (2 if "--axis" in options else 1)


@pytest.mark.parametrize(("preset_name", "setting"), [("mfcc", "strangers_percent"), ("robust", "margin")])
def test_every_system_accepts_both_threshold_settings(preset_name, setting):
    options = ["--system", preset_name, "--set=task=open-set", f"--set={setting}=0.75", "--show"]
    (point,) = Experiment.from_json(invoke_cli("sweep", *options).stdout).list_points()
    assert getattr(point.system.open_set, setting) == 0.75


def test_decisions_round_trip_through_file(results, tmp_path):
    results.save(tmp_path / "run.npz")
    loaded_results = Results.load(tmp_path / "run.npz")
    assert (loaded_results.experiment, loaded_results.build_rows()) == (EXPERIMENT, results.build_rows())
    np.testing.assert_array_equal(loaded_results.get_groups()[0].decisions, results.get_groups()[0].decisions)


@pytest.mark.parametrize("decisions", [None, [0], [0, 2], [0, -2]])
def test_load_rejects_missing_or_invalid_decisions(results, decisions, tmp_path):
    group = replace(build_group("ab", [0, 1]), decisions=decisions and np.array(decisions))
    replace(results, outcomes={0: (group,)}).save(tmp_path / "run.npz")
    with pytest.raises(RunError, match="damaged"):
        Results.load(tmp_path / "run.npz")


def test_sweep_overwrites_its_open_set_outputs_and_command_keeps_task(tmp_path):
    outputs = [f"--out={tmp_path}/run.{suffix}" for suffix in ("csv", "json", "npz")]
    for _ in range(2):
        options = [*SMALL_SWEEP_OPTIONS, "--demo=n_speakers=4", "--set=n_impostors=1", "--set=task=open-set"]
        assert invoke_cli("sweep", *options, *outputs).exit_code == 0
    assert ",".join(OPEN_SET_COLUMNS) in (tmp_path / "run.csv").read_text("utf-8-sig")
    assert "task=open-set" in Results.load(tmp_path / "run.npz").command()
