import csv
import io
import os
import pickle
import shutil
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import sidlab
from sidlab import Corpus, Experiment, Gallery, Results, System, papers
from sidlab._runtime.cache import Cache
from sidlab.errors import AudioError, CorpusError, RunError, SettingError
from sidlab.experiments import DesignTooLarge, trial_audio
from sidlab.experiments.engine.plan import build_plan
from sidlab.experiments.engine.tasks import create_thread_mapper

# Each fixture was saved by the version that wrote its format, and must never be regenerated.
FIXTURES = Path(__file__).parents[1] / "fixtures"
CLEAN_EXPERIMENT = Experiment(systems=["mfcc"]).replace(
    {"n_groups": 2, "n_speakers": 4, "train.duration_s": 2, "test.duration_s": 1, "n_codewords": 16}
)
NOISY_EXPERIMENT = CLEAN_EXPERIMENT.replace({"test.noise": {"kind": "babble", "n_talkers": 3}}).sweep(
    {"test.snr_db": [-15, 40]}
)


@pytest.fixture(scope="module")
def corpus():
    return Corpus.demo(10, n_sessions=2, n_utterances=2, utterance_s=2.5)


@pytest.fixture(scope="module")
def results(corpus):
    return sidlab.run(NOISY_EXPERIMENT, corpus, cache=None)


@pytest.fixture
def corpus_directory(corpus, tmp_path):
    for utterance in corpus.utterances:
        path = tmp_path / "speech" / f"{utterance.name}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(utterance.load().to_wav())
    return tmp_path / "speech"


@pytest.fixture
def call_counts(monkeypatch):
    counts = Counter()
    for method_class, name in (System, "create_template"), (System, "fit_model"), (Gallery, "identify"):
        original_method = getattr(method_class, name)
        monkeypatch.setattr(
            method_class,
            name,
            lambda *arguments, name=name, original_method=original_method: (
                counts.update([name]) or original_method(*arguments)
            ),
        )
    return counts


def plan_experiment(experiment, corpus, talkers=None):
    return build_plan(experiment, corpus, talkers, create_thread_mapper(Cache(None)))


def list_segments(clips):
    return [segment for clip in clips for segment in clip.segments]


def has_overlap(first_segments, second_segments):
    return any(
        first_segment.speech_key == second_segment.speech_key
        and first_segment.start < second_segment.stop
        and second_segment.start < first_segment.stop
        for first_segment in first_segments
        for second_segment in second_segments
    )


def list_enrolment_clips(split):
    return [
        degraded_clip.clip for degraded_clips in split.enrolment.values() for degraded_clip in degraded_clips
    ]


def has_equal_outcomes(first_results, second_results):
    return first_results.outcomes.keys() == second_results.outcomes.keys() and all(
        first_group.trials == second_group.trials
        and np.array_equal(first_group.distortions, second_group.distortions)
        and np.array_equal(first_group.scores, second_group.scores)
        and np.array_equal(first_group.decisions, second_group.decisions)
        for index in first_results.outcomes
        for first_group, second_group in zip(
            first_results.get_groups(index), second_results.get_groups(index), strict=True
        )
    )


def test_noise_lowers_accuracy_and_summaries_agree(results):
    noisy_row, clean_row = results.accuracy()
    assert clean_row.accuracy >= 0.75 > noisy_row.accuracy
    assert (clean_row.chance, clean_row.n_speakers, clean_row.n_trials) == (0.25, 8, 8)
    assert (clean_row.train_s, clean_row.test_s) == pytest.approx((2, 1), abs=0.001)
    _, counts = results.confusions(0)
    assert counts.trace() / counts.sum() == noisy_row.accuracy == 1 - len(results.mistakes(0)) / 8
    assert results.accuracy(by=["system"])[0].accuracy == (noisy_row.accuracy + clean_row.accuracy) / 2
    assert results.claims(1, normalised=True).roc.eer < results.claims(0, normalised=True).roc.eer


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"n_trials": 3},
        {"train.duration_s": 60, "test.duration_s": 60},
        {"sessions": "cross", "n_trials": 9},
        {"n_impostors": 2},
        {"protocol": {"kind": "folds", "n_groups": 2, "n_speakers": 4}},
    ],
)
def test_probes_are_disjoint_from_enrolment_and_babble(corpus, changes):
    splits = plan_experiment(NOISY_EXPERIMENT.replace(changes), corpus).splits[0]
    probe_segments = list_segments(degraded_clip.clip for split in splits for degraded_clip in split.trials)
    assert probe_segments
    for split in splits:
        split_segments = list_segments(
            [*list_enrolment_clips(split), *(degraded_clip.clip for degraded_clip in split.trials)]
        )
        assert not any(
            has_overlap([segment], split_segments[:index]) for index, segment in enumerate(split_segments)
        )
        for degraded_clip in split.trials:
            assert len(degraded_clip.talkers) >= 3
            assert not {talker.speaker for talker in degraded_clip.talkers} & {
                trial.clip.speaker for trial in split.trials
            }
            assert not has_overlap(list_segments(degraded_clip.talkers), probe_segments)


@pytest.mark.parametrize("sessions", ["same", "cross"])
def test_sessions_setting_controls_session_overlap(corpus, sessions):
    for split in plan_experiment(
        CLEAN_EXPERIMENT.replace({"sessions": sessions, "n_trials": 5}), corpus
    ).splits[0]:
        enrolment_sessions, probe_sessions = (
            {(segment.utterance.speaker, segment.utterance.session) for segment in list_segments(clips)}
            for clips in (list_enrolment_clips(split), [degraded_clip.clip for degraded_clip in split.trials])
        )
        assert (
            probe_sessions <= enrolment_sessions
            if sessions == "same"
            else not probe_sessions & enrolment_sessions
        )


def test_babble_uses_talker_corpus_and_excludes_tested_speakers(corpus):
    talker_corpus = Corpus.demo(14, n_sessions=1, seed=5, n_utterances=1, utterance_s=2)
    splits = plan_experiment(NOISY_EXPERIMENT, corpus, talker_corpus).splits[0]
    assert {segment.utterance for segment in list_segments(splits[0].trials[0].talkers)} <= set(
        talker_corpus.utterances
    )
    with pytest.raises(DesignTooLarge, match="2 speakers outside the test"):
        plan_experiment(NOISY_EXPERIMENT, corpus, corpus)


def test_durations_are_upper_limits(corpus):
    row = sidlab.run(
        CLEAN_EXPERIMENT.replace({"train.duration_s": 60, "test.duration_s": 60}), corpus
    ).accuracy()[0]
    assert 5 < row.train_s + row.test_s <= 10


def test_enrolment_duration_sweep_keeps_probes_fixed(corpus):
    short_splits, long_splits = plan_experiment(
        CLEAN_EXPERIMENT.sweep({"train.duration_s": [1, 60]}), corpus
    ).splits
    assert [degraded_clip.key for degraded_clip in short_splits[0].trials] == [
        degraded_clip.key for degraded_clip in long_splits[0].trials
    ]


def test_group_by_partitions_on_metadata(corpus):
    rooms = {name: {"room": "ab"[index % 2]} for index, name in enumerate(corpus.speakers)}
    for split in plan_experiment(
        CLEAN_EXPERIMENT.replace({"group_by": "Room"}), replace(corpus, metadata=rooms)
    ).splits[0]:
        assert {f"room {rooms[name]['room']}" for name in split.enrolment} == {split.name}


def test_folds_use_real_sessions_when_five_exist(corpus):
    experiment = CLEAN_EXPERIMENT.replace({"protocol": {"kind": "folds", "n_speakers": 3, "n_impostors": 2}})
    results = sidlab.run(experiment, Corpus.demo(5, n_sessions=5, n_utterances=1, utterance_s=2))
    assert "The five sessions are real." in results.notes
    assert [{trial.label[-1] for trial in group.trials} for group in results.get_groups()] == [
        *map(set, ("45", "15", "12"))
    ]
    assert tuple(map(len, results.claims())) == (3 * 3 * 2, 3 * 2 * 2 * 3)
    assert any("simulated telephone" in note for note in plan_experiment(experiment, corpus).notes)


def test_results_are_independent_of_workers_task_order_and_pickling(corpus, results):
    def map_in_reverse(tasks):
        yield from [pickle.loads(pickle.dumps(task))(Cache(None)) for task in reversed(tasks)][::-1]

    assert has_equal_outcomes(results, sidlab.run(NOISY_EXPERIMENT, corpus, n_jobs=3, cache=None))
    assert has_equal_outcomes(
        results, sidlab.run(NOISY_EXPERIMENT, corpus, cache=None, mapper=map_in_reverse)
    )
    assert not has_equal_outcomes(
        results, sidlab.run(NOISY_EXPERIMENT.replace({"seed": 1}), corpus, cache=None)
    )


def test_cache_prevents_recomputation(corpus, results, call_counts):
    sidlab.run(NOISY_EXPERIMENT, corpus)
    assert call_counts == {"create_template": 8, "fit_model": 2, "identify": 16}
    call_counts.clear()
    assert has_equal_outcomes(results, sidlab.run(NOISY_EXPERIMENT, corpus))
    assert not call_counts
    sidlab.run(NOISY_EXPERIMENT.sweep({"test.snr_db": [-15, 0]}), corpus)
    assert call_counts == {"fit_model": 2, "identify": 8}


def test_cache_none_writes_no_files(corpus, tmp_path):
    sidlab.run(CLEAN_EXPERIMENT, corpus, cache=None)
    assert not list(tmp_path.rglob("*"))


def test_modified_file_misses_cache(corpus_directory):
    original_results = sidlab.run(CLEAN_EXPERIMENT, Corpus.from_folder(corpus_directory))
    for path in (corpus_directory / original_results.get_groups()[0].speakers[0]).rglob("*.wav"):
        (samples, rate_hz), status = soundfile.read(path), path.stat()
        soundfile.write(path, samples[::-1], rate_hz)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # as `cp -p` does
    modified_results = sidlab.run(CLEAN_EXPERIMENT, Corpus.from_folder(corpus_directory))
    assert not has_equal_outcomes(original_results, modified_results)
    assert has_equal_outcomes(
        modified_results, sidlab.run(CLEAN_EXPERIMENT, Corpus.from_folder(corpus_directory), cache=None)
    )


def test_cancelled_sweep_resumes_from_cache(corpus, results, call_counts):
    cancel_event, steps = threading.Event(), []
    for partial_results in sidlab.stream(NOISY_EXPERIMENT, corpus, cancel=cancel_event):
        if partial_results.outcomes:
            cancel_event.set()
    assert (len(partial_results.accuracy()), partial_results.is_complete) == (1, False)
    assert has_equal_outcomes(
        results, sidlab.run(NOISY_EXPERIMENT, corpus, progress=lambda *step: steps.append(step))
    )
    assert call_counts["create_template"] == 8
    assert steps[-1] == (24, 24)


def test_cancellation_does_not_wait_for_running_task(corpus, monkeypatch):
    cancel_event, release_event, wait_results = threading.Event(), threading.Event(), []

    def block_until_released(*_):
        cancel_event.set()
        wait_results.append(release_event.wait(30))

    monkeypatch.setattr(System, "create_template", block_until_released)
    list(sidlab.stream(CLEAN_EXPERIMENT, corpus, cancel=cancel_event, cache=None))
    assert cancel_event.is_set()
    assert not wait_results
    release_event.set()


def test_trial_audio_reproduces_probe_of_every_system_at_its_snr(corpus, monkeypatch):
    probe_bytes, identify = [], Gallery.identify
    monkeypatch.setattr(
        Gallery,
        "identify",
        lambda *arguments: probe_bytes.append(arguments[1].samples.tobytes()) or identify(*arguments),
    )
    system = NOISY_EXPERIMENT.systems["mfcc"]
    experiment = NOISY_EXPERIMENT.replace({"systems": {"a": system, "b": system.replace({"seed": 1})}})
    results = sidlab.run(experiment, corpus, cache=None)
    assert set(Counter(probe_bytes).values()) == {2}
    noisy_audio = trial_audio(results, results.get_groups(0)[1].trials[2], corpus)
    assert noisy_audio.samples.tobytes() in probe_bytes
    clean_audio = plan_experiment(experiment, corpus).splits[0][1].trials[2].clip.load_audio(Cache(None))
    assert 20 * np.log10(
        clean_audio.rms / (noisy_audio.samples - clean_audio.samples).std()
    ) == pytest.approx(-15, abs=0.5)
    with pytest.raises(CorpusError, match="not the speech"):
        trial_audio(results, results.get_groups(0)[0].trials[0], Corpus.demo(10, 1, seed=1, n_utterances=1))


def test_unreadable_and_duplicate_files_are_skipped(corpus_directory):
    for speaker_directory in corpus_directory.iterdir():  # the duplicate would be the first probe
        shutil.copy(min(speaker_directory.rglob("*.wav")), speaker_directory / "session-01" / "z.wav")
        (speaker_directory / "session-01" / "a.wav").write_bytes(b"not sound")
    plan = plan_experiment(CLEAN_EXPERIMENT, Corpus.from_folder(corpus_directory))
    reasons = Counter(
        "copy" if "same recording" in reason else Path(name).name for name, reason in plan.skipped
    )
    assert reasons == {"copy": 8, "a.wav": 8}
    for split in plan.splits[0]:
        assert not has_overlap(
            list_segments(list_enrolment_clips(split)),
            list_segments(degraded_clip.clip for degraded_clip in split.trials),
        )


@pytest.mark.parametrize(
    ("experiment", "expected_size"),
    [
        (CLEAN_EXPERIMENT.replace({"n_groups": 6}), "2 groups of 4"),
        (CLEAN_EXPERIMENT.replace({"n_groups": 3, "n_speakers": 60}), "3 groups of 3"),
        (CLEAN_EXPERIMENT.sweep({"n_speakers": [2, 50, 60]}), "2 groups of 5"),
        (NOISY_EXPERIMENT.replace({"n_groups": 1, "n_speakers": 10}), "1 group of 7"),
        (NOISY_EXPERIMENT.replace({"n_talkers": 8}), "2 groups of 4 speakers, with babble of 6"),
        (papers.colombi.FIG_3, "1 group of 7 speakers, 3 impostors"),
    ],
)
def test_design_too_large_provides_fitting_experiment(corpus, experiment, expected_size):
    with pytest.raises(DesignTooLarge, match=expected_size) as error_info:
        plan_experiment(experiment, corpus)
    assert plan_experiment(error_info.value.fitting, corpus).points


def test_infeasible_run_error_names_cause(corpus):
    with pytest.raises(CorpusError, match="only one session"):
        sidlab.run(CLEAN_EXPERIMENT.replace({"sessions": "cross"}), Corpus.demo(3, 1), fit=True)
    with pytest.raises(AudioError, match=r"speaker speaker-.*2\.0 s.*too little speech"):
        sidlab.run(CLEAN_EXPERIMENT.replace({"n_codewords": 512}), corpus)


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"test.snr": [0]}, "did you mean test.snr_db"),
        ({"n_codeword": [8]}, "did you mean n_codewords"),
        ({"snr_db": [0]}, "ambiguous"),
        ({"test.snr_db": [0]}, "without noise"),
        ({"n_codewords": [0]}, "cannot be 0"),
        ({"seed": []}, "has no values"),
        ({"seed": range(5000)}, "5,000 points"),
        ({"seed": [0], "n_groups": [1], "n_speakers": [2]}, "at most 2 axes"),
        ({"system.depth_db": [20]}, "removes pauses once"),
    ],
)
def test_invalid_axes_are_rejected(axes, message):
    with pytest.raises(SettingError, match=message):
        CLEAN_EXPERIMENT.sweep(axes)


def test_system_axis_skips_systems_without_the_setting():
    experiment = Experiment().sweep({"compression": ["none", "log"], "n_codewords": np.array([8, 16])})
    assert len({point.system for point in experiment.list_points()}) == 4 + 2
    assert (
        Experiment().replace({"n_lags": 128, "box_lags": 128}).systems["sai"].front_end.list_boxes()[0].n_lags
        == 128
    )


@pytest.mark.parametrize("name", papers.EXPERIMENTS)
def test_paper_experiments_round_trip_and_cover_published_systems(name):
    experiment = papers.EXPERIMENTS[name]
    assert Experiment.from_json(experiment.to_json()) == experiment
    if published_results := papers.get_published_results(experiment):
        assert {value.system for value in published_results.values} <= set(experiment.systems)


def test_run_round_trips_through_file(results, tmp_path):
    results.save(tmp_path / "run.npz")
    loaded_results = Results.load(tmp_path / "run.npz")
    assert has_equal_outcomes(results, loaded_results)
    assert (loaded_results.experiment, loaded_results.notes, loaded_results.build_rows()) == (
        results.experiment,
        results.notes,
        results.build_rows(),
    )
    with pytest.raises(RunError, match="damaged"):
        Results.load((tmp_path / "run.npz").read_bytes()[:-200])


def test_format_1_run_loads():
    results = Results.load(FIXTURES / "run-format-1.npz")
    assert [row.labels for row in results.accuracy()] == [
        {"system": "mfcc", "test.snr_db": snr_db} for snr_db in (-15, 40)
    ]
    assert results.get_groups(1)[0].distortions.shape == (4, 4, 1)
    assert [row.accuracy for row in results.accuracy()] == [0.25, 1]


def test_format_2_run_loads_and_reopens_its_corpus():
    results = Results.load(FIXTURES / "run-format-2.npz")
    (group,) = results.get_groups()
    assert results.corpus.open_corpus().speakers == group.speakers == ("speaker-02", "speaker-04")
    assert group.scores[0] == pytest.approx([-23.6757, -24.2243], abs=1e-4)
    assert (results.experiment.task, group.decisions) == ("closed-set", None)


def test_format_3_run_loads_with_decisions():
    results = Results.load(FIXTURES / "run-format-3.npz")
    (group,) = results.get_groups()
    assert group.scores[0] == pytest.approx([-28.3734, -39.3233, -43.5856], abs=1e-4)
    assert group.decisions.tolist() == [0, 1, 2, 0, -1]
    assert results.compute_open_set_errors() == (0, 0.5, 0.25)


def test_earlier_run_repeats_with_its_level_gate():
    results = Results.load(FIXTURES / "run-format-2.npz")
    assert results.experiment.pauses.kind == "pause-gate"
    assert '"preset": "mfcc", "set": {"shared_band": false}}' in results.command()
    assert "--set pauses=pause-gate" in results.command()
    (group,) = sidlab.run(results.experiment, results.corpus.open_corpus()).get_groups()
    np.testing.assert_allclose(group.scores, results.get_groups()[0].scores, rtol=1e-3)


def test_csv_escapes_formulas(results):
    renamed_results = replace(results, experiment=results.experiment.replace({"name": "=1+1"}))
    row = next(csv.DictReader(io.StringIO(renamed_results.to_csv().decode("utf-8-sig"))))
    assert (row["experiment"], row["test.snr_db"]) == ("'=1+1", "-15")
