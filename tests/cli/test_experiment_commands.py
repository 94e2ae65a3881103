import json
import shlex
from dataclasses import replace

import pytest

import sidlab
from sidlab import Corpus, Experiment, Results, papers, plots
from sidlab.errors import SidlabError
from sidlab.experiments.origin import Origin
from tests.processes import invoke_cli

SMALL_DESIGN = {
    "n_groups": 2,
    "n_speakers": 2,
    "train.duration_s": 1,
    "test.duration_s": 1,
    "test.noise": "white",
}
HTML_NAME = "<img src=x onerror=alert(1)>"


def run_sweep(*arguments):
    return invoke_cli("sweep", *arguments).stdout


@pytest.fixture(scope="module")
def corpus():
    return Corpus.demo(4, n_sessions=1, n_utterances=2, utterance_s=4)


@pytest.fixture(scope="module")
def results(corpus):
    experiment = Experiment(systems={"mfcc": "mfcc", HTML_NAME: "lpcc"}).replace(SMALL_DESIGN)
    return sidlab.run(experiment.sweep({"test.snr_db": [10, -5], "n_codewords": [4, 8]}), corpus, cache=None)


SPECIAL_CHARACTER_EXPERIMENT = Experiment(
    name="123", systems={"a=b, 'c'": sidlab.preset("sai").replace({"compression": "log"})}
).sweep({"test.room": [None, {"kind": "simulated-room", "rt60_s": 1}], "system.seed": [1, 2]})


@pytest.mark.parametrize(
    "experiment",
    [*papers.EXPERIMENTS.values(), SPECIAL_CHARACTER_EXPERIMENT],
    ids=lambda experiment: experiment.name,
)
def test_command_round_trips_experiment(experiment):
    command = Results(experiment, Origin("speech", "", False, {})).command()
    assert Experiment.from_json(run_sweep(*shlex.split(command)[2:], "--show")) == experiment


def test_command_and_json_reproduce_run(corpus, tmp_path):
    for index, utterance in enumerate(Corpus.demo(6, 1, n_utterances=1).utterances):
        (tmp_path / "my speech" / f"000{index}").mkdir(parents=True)
        (tmp_path / "my speech" / f"000{index}" / "a.wav").write_bytes(utterance.load().to_wav())
    filtered_corpus = Corpus.from_folder(tmp_path / "my speech").filter(["0000", "0002", "0003", "0005"])
    results = sidlab.run(Experiment(systems=["mfcc"]).replace(SMALL_DESIGN), filtered_corpus)
    output = run_sweep(
        *shlex.split(results.command())[2:], "--out", tmp_path / "a.npz", "--out", tmp_path / "a.json"
    )
    assert output.startswith(f"mfcc: {results.accuracy()[0].accuracy:.1%}")
    assert Results.load(tmp_path / "a.npz").get_groups()[0].trials == results.get_groups()[0].trials
    (tmp_path / "notepad.json").write_text((tmp_path / "a.json").read_text(), encoding="utf-16")
    assert Experiment.from_json(run_sweep(tmp_path / "notepad.json", "--show")) == results.experiment


def test_setting_swept_value_removes_axis():
    assert json.loads(run_sweep("iliadi-fig-8", "--set", "test.snr_db=3", "--show"))["axes"] == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["iliadi-fig8"], "did you mean iliadi-fig-8"),
        (["absent.json"], "cannot be opened"),
        (["--system", "mfc"], "did you mean mfcc"),
        (["--out", "a.txt"], "name a .csv"),
        (["--speaker", "speaker-01", "--speaker", "speaker-02"], "1 group of 2 speakers: add --fit"),
    ],
)
def test_invalid_arguments_raise_with_remedy(arguments, message):
    with pytest.raises(SidlabError, match=message):
        run_sweep(*arguments)


def test_plot_customdata_identifies_points(results):
    figure = plots.curve(
        {"first": results, "second": results}, published=papers.get_published_results(papers.iliadi.FIG_8)
    )
    *result_traces, published_trace = figure.data
    assert len(result_traces) == 8
    assert "published" in published_trace.name
    for trace in result_traces:
        assert "<" not in trace.name
        for snr_db, accuracy_percent, (_, index, *_) in zip(trace.x, trace.y, trace.customdata, strict=True):
            assert (snr_db, accuracy_percent) == (
                results.points[index].values["test.snr_db"],
                100 * results.compute_point_accuracy(index).accuracy,
            )
    assert [trace.customdata[0][0] for trace in result_traces] == [0] * 4 + [1] * 4
    assert [index for _, index in plots.surface(results, HTML_NAME).data[1].customdata] == [4, 5, 6, 7]
    counts = results.confusions(0, 0)[1]
    assert sum(counts[row, column] for row, column in plots.confusion(results).data[1].customdata) == 2


def test_plots_accept_results_without_finished_points(results):
    empty_results = replace(results, outcomes={})
    assert plots.curve(empty_results).layout.xaxis.range == plots.curve(results).layout.xaxis.range
    assert not plots.surface(empty_results).data[1].x
    assert not plots.roc(empty_results).data
