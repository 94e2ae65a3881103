"""Runs a tiled system and computes its speakers' mean images, the two inputs of a box ranking plot."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from threading import Event

from sidlab._runtime.cache import Cache, CacheOption
from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab.auditory.aim.image import Image
from sidlab.corpora import Corpus
from sidlab.experiments.design import Experiment
from sidlab.experiments.engine.runner import stream
from sidlab.experiments.portraits import SpeakerMeanImage, average_images, compute_speaker_images
from sidlab.experiments.results import Results


@dataclass(frozen=True, eq=False)
class BoxRankingRun:
    """A snapshot of a run: `results` has the finished groups, and `speaker_images` has every speaker."""

    results: Results
    speaker_images: Mapping[str, SpeakerMeanImage]

    @property
    def n_groups(self) -> int:
        return self.results.experiment.protocol.n_groups

    @property
    def n_finished_groups(self) -> int:
        return len(self.results.outcomes.get(0, ()))

    def get_speakers(self, group_index: int | None = None) -> list[str]:
        """Return the speakers of the finished group at index `group_index`, or of all finished groups."""
        groups = self.results.get_groups()
        return [*group.speakers for group in (groups if group_index is None else [groups[group_index]])]

    def compute_mean_image(self, speakers: Collection[str] | None = None) -> Image:
        """Compute the mean SAI of `speakers`, by default of all speakers."""
        return average_images(self.speaker_images[name] for name in speakers or self.speaker_images)


def stream_box_ranking(
    experiment: Experiment,
    corpus: Corpus,
    cache: CacheOption = True,
    progress: Progress = ignore_progress,
    cancel: Event | None = None,
) -> Iterator[BoxRankingRun]:
    """Run `experiment` with `fit=True`, yielding a snapshot before the first group and after each group."""
    cache, images = Cache.from_option(cache), None
    steps = stream(experiment, corpus, cache=cache, progress=progress, cancel=cancel, fit=True, by_group=True)
    for results in steps:
        images = images or compute_speaker_images(results, corpus, cache=cache)
        yield BoxRankingRun(results, images)
