from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import sidlab
from sidlab import Corpus, papers, plots
from sidlab.auditory.aim.boxes import Box
from sidlab.experiments import boxes
from sidlab.experiments.portraits import mean_image

HIGH_LEVEL_BOX, DISCRIMINATIVE_BOX, GROUP_BOX = 5, 20, 50


@pytest.fixture(scope="module")
def corpus():
    return Corpus.demo(9, n_sessions=1, n_utterances=1, utterance_s=3)


@pytest.fixture(scope="module")
def results(corpus):
    changes = {
        "systems": ["sai-boxes"],
        "n_speakers": 3,
        "train.duration_s": 1,
        "test.duration_s": 1,
        "n_codewords": 8,
    }
    return sidlab.run(papers.iliadi.TABLE_1.replace(changes), corpus, cache=None)


@pytest.fixture(scope="module")
def synthetic_results(results):
    """Results with a high-level inaccurate box, a discriminative box, and one weaker box per group."""
    groups = []
    for group_index, group in enumerate(results.get_groups()):
        distortions = np.ones_like(group.distortions)
        distortions[..., HIGH_LEVEL_BOX] = np.where(group.is_target, 101, 100)
        distortions[..., DISCRIMINATIVE_BOX] = np.where(group.is_target, 1, 3)
        distortions[..., GROUP_BOX + group_index] = np.where(group.is_target, 1, 2)
        groups.append(replace(group, distortions=distortions))
    return replace(results, outcomes={0: tuple(groups)})


def test_only_distortion_criterion_ranks_high_level_box_first(synthetic_results):
    top_indices = {
        criterion: boxes.rank_boxes(synthetic_results, criterion).top(1) for criterion in boxes.CRITERIA
    }
    assert top_indices == {
        "distortion": [HIGH_LEVEL_BOX],
        "ratio": [DISCRIMINATIVE_BOX],
        "accuracy": [DISCRIMINATIVE_BOX],
    }
    explanation = boxes.explain_box(synthetic_results, HIGH_LEVEL_BOX)
    assert (explanation.ranks["distortion"], explanation.ranks["ratio"], explanation.values["accuracy"]) == (
        1,
        154,
        0,
    )


def test_ranking_filters_by_group_and_speaker(synthetic_results):
    assert boxes.compute_group_agreement(synthetic_results, "ratio", 2) == {
        DISCRIMINATIVE_BOX: [0, 1, 2],
        GROUP_BOX: [0],
        GROUP_BOX + 1: [1],
        GROUP_BOX + 2: [2],
    }
    speaker = synthetic_results.get_groups()[2].speakers[0]
    assert boxes.rank_boxes(synthetic_results, "ratio", speakers=[speaker]).top(2) == [
        DISCRIMINATIVE_BOX,
        GROUP_BOX + 2,
    ]


def test_suggest_box_encloses_top_boxes(synthetic_results):
    # The top two boxes span lags 320-336 of the lowest band and lags 96-112 of the second band.
    assert boxes.suggest_box(boxes.rank_boxes(synthetic_results, "ratio", group=0), 2) == Box(96, 256, 0, 48)


def test_what_if_excludes_selection_group(results, corpus):
    box = Box(16, 64, 8, 32)
    held_out_results = sidlab.run(*boxes.what_if(results, corpus, box, chosen_by=[1]))
    assert not set(held_out_results.confusions()[0]) & set(results.get_groups()[1].speakers)
    assert [len(point.system.front_end.list_boxes()) for point in held_out_results.points] == [154, 1, 1]
    assert held_out_results.get_point("chosen box").system.front_end.list_boxes() == (box,)


def test_box_plots_match_ranking_indices_and_counts(results, corpus):
    image, ranking = mean_image(results, corpus, group=0), boxes.rank_boxes(results, group=0)
    assert np.corrcoef(ranking.values, ranking.compute_box_means(image))[0, 1] > 0.7
    for index in ranking.top(1) + ranking.order[-1:].tolist():
        click_targets, box = (
            plots.agreed_boxes(image, ranking, {index: [0]}, 1).data[-1],
            ranking.boxes[index],
        )
        column = np.searchsorted(click_targets.x, 1000 * (box.first_lag + 1) / image.rate_hz) - 1
        row = np.searchsorted(click_targets.y, box.first_channel) - 1
        assert list(click_targets.customdata[row][column]) == [index]
    assert sum(len(trace.x) for trace in plots.box_merits(ranking).data) == 154
    correct_trace, error_trace = plots.box_trials(boxes.explain_box(results, 3, group=0)).data
    assert (len(correct_trace.y), len(correct_trace.y) + len(error_trace.y)) == (
        round(3 * ranking.accuracy[3]),
        3,
    )


def test_rank_labels_do_not_overlap(results, corpus):
    image, ranking = mean_image(results, corpus, group=0), boxes.rank_boxes(results, group=0)
    rank_labels = plots.top_boxes(image, ranking, 12).data[-1]
    positions = list(zip(rank_labels.x, rank_labels.y, strict=True))
    assert all(abs(x1 - x2) > 1.5 or abs(y1 - y2) >= 4 for (x1, y1), (x2, y2) in combinations(positions, 2))
    for index, channel in zip(ranking.top(12), rank_labels.y, strict=True):
        assert round(channel) in range(64)[ranking.boxes[index].channels]
