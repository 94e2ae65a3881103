from itertools import groupby, product

import numpy as np
import pytest

from sidlab.timeline import clustering
from sidlab.timeline.clustering import StepStatistics, cluster_steps, find_cheapest_path

RUN_STEPS = [60, 43, 10, 51, 37, 60]
EXPECTED_LABELS = np.repeat([0, 1, 2, 1, 0, 2], RUN_STEPS)


def cluster_voices(means, support):
    features = np.random.default_rng(0).normal(means[EXPECTED_LABELS].repeat(10, axis=0)).astype(np.float32)
    return cluster_steps(StepStatistics.from_frames(features, np.arange(0, len(features), 10), support))


@pytest.mark.parametrize("cue", ["features", "support"])
def test_either_cue_recovers_the_voices_and_a_one_second_run(cue):
    means, support = 4 * np.eye(3, 12), 20 * np.eye(3)[EXPECTED_LABELS]
    labels = cluster_voices(means * (cue == "features"), support * (cue == "support"))
    assert len(set(labels)) == len(set(zip(labels, EXPECTED_LABELS, strict=True))) == 3


def test_one_voice_is_one_cluster():
    assert not cluster_voices(np.zeros((3, 12)), np.zeros((sum(RUN_STEPS), 1))).any()


@pytest.mark.parametrize("n_steps", range(1, 9))
def test_short_constant_input_is_one_cluster(n_steps):
    steps = StepStatistics.from_frames(np.ones((n_steps, 12)), np.arange(n_steps), np.zeros((n_steps, 1)))
    assert cluster_steps(steps).tolist() == [0] * n_steps


def test_viterbi_path_equals_exhaustive_search(monkeypatch):
    monkeypatch.setattr(clustering, "_MIN_RUN_STEPS", 2)
    monkeypatch.setattr(clustering, "_CHANGE_PENALTY", 1)

    def compute_cost(path):
        lengths = [len(list(run)) for _, run in groupby(path)]
        return costs[range(7), path].sum() + len(lengths) if min(lengths) >= 2 else np.inf

    for seed in range(5):
        costs = np.random.default_rng(seed).normal(0, 2, (7, 3))
        assert tuple(find_cheapest_path(costs)) == min(product(range(3), repeat=7), key=compute_cost)
