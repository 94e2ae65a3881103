"""CPU cost per speaker and per trial, extrapolated to a large experiment.

python -m benchmarks.cluster [CORPUS]
"""

import math
import sys
import time
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any, NamedTuple

import sidlab
from benchmarks.timing import measure_cpu_s
from sidlab import Corpus, Experiment, Gallery
from sidlab._runtime.cache import Cache
from sidlab.experiments.engine.tasks import SharedGallery, Task, TrialTask
from sidlab.recognition.presets import PRESETS

GROUP_SIZE = 10
N_COPIES = 20  # of each template in the large gallery
N_TOTAL_SPEAKERS = 7000  # of the extrapolation


class Costs(NamedTuple):
    """CPU seconds, with 15 s of speech for each enrolment and each trial."""

    speaker_s: float  # decoding, enrolment, and the group's training divided by its size
    trial_s: float  # in a group of GROUP_SIZE
    marginal_trial_s: float  # per additional enrolled speaker; NaN for a system that trains on the group

    def estimate_total_s(self, n_speakers: int, group_size: int) -> float:
        """Estimate the CPU time for `n_speakers` in groups of `group_size`, with one trial per speaker."""
        extra_s = self.marginal_trial_s * (group_size - GROUP_SIZE) if group_size > GROUP_SIZE else 0
        return n_speakers * (self.speaker_s + self.trial_s + extra_s)


def measure_costs(system_name: str, corpus: Corpus) -> Costs:
    """Time the engine's tasks, which are those that a cluster runs."""
    time_group(system_name, corpus, 2)  # compiles the kernels
    speaker_s, trial_s, task = time_group(system_name, corpus, GROUP_SIZE)
    gallery = task.group.gallery
    if gallery.holds_audio:
        return Costs(speaker_s, trial_s, math.nan)
    copies = {
        f"{name}-{index}": entry for name, entry in gallery.enrolled.items() for index in range(N_COPIES)
    }
    large_task = TrialTask(SharedGallery(Gallery(gallery.system, copies)), task.clip)
    small_task = TrialTask(SharedGallery(gallery), task.clip)
    small_s, large_s = (measure_cpu_s(partial(trial, Cache(None)), 2) for trial in (small_task, large_task))
    return Costs(speaker_s, trial_s, (large_s - small_s) / (len(copies) - GROUP_SIZE))


def time_group(system_name: str, corpus: Corpus, n_speakers: int) -> tuple[float, float, TrialTask]:
    """Run one group, and return the CPU seconds per speaker and per trial, and the last trial's task."""
    trial_tasks: list[TrialTask] = []
    totals_s, cache = {"speakers": 0.0, "trials": 0.0}, Cache(None)

    def run_tasks(tasks: Sequence[Task]) -> Generator[Any]:
        for task in tasks:
            started_at = time.process_time()
            if is_trial := isinstance(task, TrialTask):
                trial_tasks.append(task)
                _ = task.group.get_trained_gallery(cache).scorer  # training is a cost of the speakers
            trained_at = time.process_time()
            result = task(cache)
            totals_s["speakers"] += trained_at - started_at
            totals_s["trials" if is_trial else "speakers"] += time.process_time() - trained_at
            yield result

    experiment = Experiment(systems=[system_name]).replace({"n_groups": 1, "n_speakers": n_speakers})
    sidlab.run(experiment, corpus, cache=None, mapper=run_tasks)
    return totals_s["speakers"] / n_speakers, totals_s["trials"] / n_speakers, trial_tasks[-1]


def main(arguments: list[str]) -> None:
    corpus = Corpus.from_folder(arguments[0]) if arguments else Corpus.demo()
    group_sizes = GROUP_SIZE, N_TOTAL_SPEAKERS
    print(
        "system: CPU s per speaker, per trial, per trial and additional speaker; "
        f"estimated CPU hours for {N_TOTAL_SPEAKERS:,} speakers in groups of {GROUP_SIZE}, in one group"
    )
    for name in PRESETS:
        costs = measure_costs(name, corpus)
        hours = (costs.estimate_total_s(N_TOTAL_SPEAKERS, size) / 3600 for size in group_sizes)
        print(f"{name}:", *(f"{value:.2g}" for value in (*costs, *hours)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
