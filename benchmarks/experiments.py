"""Experiment run times, with an empty result cache and compiled kernels."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min

import sidlab
from benchmarks.timing import (
    LATENCY_COLUMNS,
    BenchmarkContext,
    measure_cpu_s,
    measure_peak_mb,
    measure_wall_s,
    print_table,
)
from sidlab import Corpus, papers
from sidlab.experiments import boxes
from sidlab.experiments.portraits import mean_image
from sidlab.recognition.codebooks.nearest_neighbour import compute_nearest_distances, find_nearest

ONE_GROUP = papers.iliadi.TABLE_1.replace({"n_groups": 1})


def time_experiments(context: BenchmarkContext) -> Iterator[tuple]:
    fig_8 = papers.iliadi.FIG_8, context.corpus, context.talkers
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as other_cache:
        start = time.perf_counter()
        points_s = [
            time.perf_counter() - start for results in sidlab.stream(*fig_8, cache=cache) if results.outcomes
        ]
        run_mb = measure_peak_mb(partial(sidlab.run, *fig_8, cache=other_cache))
        yield "Fig. 8, first point", *context.compute_latencies(points_s[0]), run_mb
        yield "Fig. 8, end", *context.compute_latencies(points_s[-1]), run_mb
        repeat_run = partial(sidlab.run, *fig_8, cache=cache)
        yield (
            "Fig. 8, repeated",
            *context.compute_latencies(measure_wall_s(repeat_run)),
            measure_peak_mb(repeat_run),
        )

    def rank_boxes() -> None:
        results = sidlab.run(ONE_GROUP.replace({"systems": ["sai-boxes"]}), context.corpus, cache=None)
        boxes.rank_boxes(results)
        mean_image(results, context.corpus, cache=None)

    yield (
        "Boxes of ten speakers, with their mean image",
        *context.compute_latencies(measure_wall_s(rank_boxes)),
        measure_peak_mb(rank_boxes),
    )


def compare_with_scikit_learn(context: BenchmarkContext) -> Iterator[tuple]:
    """Compare k-means training and scoring with scikit-learn, on the 154 box streams of 15 s of speech."""
    values = sidlab.preset("sai-boxes").features(context.create_speech()).values
    streams, codebooks = np.ascontiguousarray(values.swapaxes(0, 1)), {}

    def fit_sidlab() -> None:
        codebooks["sidlab"] = [
            sidlab.KMeans().learn_codebook(stream, np.random.default_rng(0)) for stream in streams
        ]

    def fit_sklearn() -> None:
        codebooks["sklearn"] = [
            KMeans(64, n_init=1, random_state=0).fit(stream).cluster_centers_ for stream in streams
        ]

    def compute_distortions(name: str) -> np.ndarray:
        return np.array(
            [find_nearest(*pair)[1].mean() for pair in zip(streams, codebooks[name], strict=True)]
        )

    yield (
        "k-means, times as fast as scikit-learn",
        measure_cpu_s(fit_sklearn, 1) / measure_cpu_s(fit_sidlab, 2),
    )
    yield (
        "Its excess distortion (%)",
        100 * np.mean(compute_distortions("sidlab") / compute_distortions("sklearn") - 1),
    )
    group, pairs = np.stack([codebooks["sidlab"]] * 10), list(zip(streams, codebooks["sidlab"], strict=True))
    group_s = len(group) * measure_cpu_s(lambda: [pairwise_distances_argmin_min(*pair) for pair in pairs], 3)
    yield (
        "Scoring, times as fast as scikit-learn",
        group_s / measure_cpu_s(lambda: compute_nearest_distances(values, group), 3),
    )


def compare_box_counts(context: BenchmarkContext) -> Iterator[tuple]:
    experiments = (ONE_GROUP.replace({"systems": [name]}) for name in ("sai-boxes", "sai"))
    tiling_s, single_box_s = (
        measure_cpu_s(partial(sidlab.run, experiment, context.corpus, cache=None), 1)
        for experiment in experiments
    )
    yield "CPU time of ten speakers, 154 boxes over one", tiling_s / single_box_s


def main(context: BenchmarkContext) -> None:
    warm_up_experiment = sidlab.Experiment(systems=["sai-boxes", "sai", "mfcc"]).replace(
        {"n_groups": 1, "n_speakers": 2}
    )
    sidlab.run(warm_up_experiment, Corpus.demo(2, 1, n_utterances=1, utterance_s=3), cache=None)
    print_table("Experiment", [*LATENCY_COLUMNS, "MB"], time_experiments(context))
    print_table("Comparison", ["Ratio"], [*compare_with_scikit_learn(context), *compare_box_counts(context)])
