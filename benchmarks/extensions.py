"""The overhead of plug-ins, corpus feature tables and open-set experiments over the work that they wrap."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import sidlab
from benchmarks.timing import BenchmarkContext, measure_cpu_s, print_table


def compute_log_spectrum(audio: sidlab.Audio) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(audio.samples, 512)[::160]
    return np.log(np.abs(np.fft.rfft(frames * np.hanning(512))) + 1e-3)


def iterate_cases(context: BenchmarkContext) -> Iterator[tuple]:
    """Yield a label, a function and the reference function that it is compared with."""
    sidlab.register_front_end("log-spectrum")(compute_log_spectrum)
    for duration_s in (0.5, 600):
        audio = context.create_speech(duration_s, 16_000)
        extract = partial(sidlab.preset("log-spectrum").features, audio)
        yield (
            f"Plug-in features, {duration_s} s, over its function",
            extract,
            partial(compute_log_spectrum, audio),
        )

    corpus, system = context.corpus.filter(context.corpus.speakers[:20]), sidlab.preset("sai")

    def extract_in_loop() -> list[sidlab.Features]:
        return [system.features(utterance.load()) for utterance in corpus.utterances]

    yield "`extract_features`, over a loop", partial(sidlab.extract_features, corpus, system), extract_in_loop
    transform = partial(sidlab.FeatureTransformer(system).transform, corpus.utterances)
    yield "`FeatureTransformer`, over a loop", transform, extract_in_loop

    for name in ("sai", "robust"):
        closed_set = sidlab.Experiment(systems=[name]).replace({"n_groups": 1, "n_impostors": 5})
        experiments = closed_set.replace({"task": "open-set"}), closed_set
        runs = (partial(sidlab.run, experiment, corpus, cache=None, fit=True) for experiment in experiments)
        yield f"Open-set experiment with `{name}`, over closed-set", *runs


def main(context: BenchmarkContext) -> None:
    rows = (
        (label, measure_cpu_s(function, 2) / measure_cpu_s(reference, 2))
        for label, function, reference in iterate_cases(context)
    )
    print_table("Work", ["Ratio of CPU times"], rows)
