"""Run an `Experiment` on a corpus. The app, the command line and the library share this engine."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import batched
from operator import itemgetter
from threading import Event

import numpy as np

from sidlab._runtime.cache import Cache, CacheOption, compute_key
from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab.audio import Audio
from sidlab.corpora import Corpus, as_corpus
from sidlab.embeddings.speaker_model import require_models
from sidlab.errors import CorpusError, OperationCancelled, SettingError
from sidlab.experiments.design import Experiment, Point
from sidlab.experiments.engine import tasks
from sidlab.experiments.engine.plan import DesignTooLarge, EvaluationSplit, Plan, build_plan
from sidlab.experiments.engine.tasks import EnrolmentTask, Mapper, SharedGallery, TrialTask
from sidlab.experiments.origin import Origin
from sidlab.experiments.results import Results
from sidlab.experiments.trial_records import Group, Trial
from sidlab.experiments.unused_settings import validate_settings
from sidlab.recognition.base import Recogniser
from sidlab.recognition.gallery import Gallery
from sidlab.recognition.gallery_enrolment import Enrolment
from sidlab.recognition.state import Arrays

# Templates in memory at once. A sweep allows more, so that its points finish one by one.
_MAX_TEMPLATES, _MAX_SWEEP_TEMPLATES = 64, 200


def stream(
    experiment: Experiment,
    corpus: Corpus,
    talkers: Corpus | None = None,
    n_jobs: int | None = None,
    *,
    cache: CacheOption = True,
    progress: Progress = ignore_progress,
    cancel: Event | None = None,
    fit: bool = False,
    mapper: Mapper | None = None,
    by_group: bool = False,
) -> Iterator[Results]:
    """Run an experiment, and yield the partial results after each point.

    Parameters
    ----------
    experiment : Experiment
        The design to run.
    corpus : Corpus or path
        The speech to enrol and test.
    talkers : Corpus or path, optional
        Speech for babble. By default, babble uses speakers of `corpus` outside the group under test.
    n_jobs : int, optional
        Number of threads; by default one per core. It does not affect the results.
    cache : True, path, None or Cache
        True uses sidlab's cache directory, a path another directory, and None no disk cache. Runs that share
        a `Cache` also share decoded speech and features in memory.
    progress : callable
        Called with the number of finished enrolments and trials, and their total.
    cancel : threading.Event, optional
        Setting it ends the iteration. Finished trials remain in the cache.
    fit : bool
        Reduce a design that is too large for the corpus, and report that in `Results.notes`.
    mapper : callable, optional
        Runs a sequence of tasks and yields their results in order. It replaces the threads or the cluster.
    by_group : bool
        Also yield after each group. A point then has only its finished groups until the last one.

    Yields
    ------
    Results
        Cumulative results. The first has no outcomes, and is yielded once the speakers are assigned.

    Raises
    ------
    DesignTooLarge
        If the corpus has too few speakers, a smaller design would fit, and `fit` is False.
    CorpusError
        If no reduced design fits the corpus.
    SettingError
        If a setting or an axis has no effect on any point.
    ModelError
        If a system's speaker model is absent, invalid or another one.
    """
    if not isinstance(experiment, Experiment):
        raise SettingError(f"the experiment is of type {type(experiment).__name__}; pass a sidlab.Experiment")
    validate_settings(experiment)
    require_models(*(point.system for point in experiment.list_points()))  # before other systems take time
    corpus, talkers = as_corpus(corpus), as_corpus(talkers) if talkers and experiment.needs_talkers else None
    run_cache = Cache.from_option(cache)
    if not all(point.settings.is_cacheable for point in experiment.list_points()):
        run_cache = copy(run_cache)  # the copy has no in-memory entries from earlier external code
    mapper, notes = mapper or tasks.get_default_mapper(run_cache, n_jobs, cancel), []
    with suppress(OperationCancelled):
        try:
            plan = build_plan(experiment, corpus, talkers, mapper)
        except DesignTooLarge as error:
            if not fit:
                raise
            experiment, notes = error.fitting, [f"Scaled down: {error}."]
            plan = build_plan(experiment, corpus, talkers, mapper)
        origins = Origin.from_corpus(corpus), Origin.from_corpus(talkers) if talkers else None
        results = Results(
            experiment,
            *origins,
            notes=(*notes, *plan.notes),
            skipped=plan.skipped,
            file_digests=experiment.compute_file_digests(),
            points=plan.points,
        )
        yield results
        scheduler = _Scheduler(plan, run_cache, mapper, progress, cancel or Event())
        for index, groups in scheduler.run_points(by_group):
            yield (results := replace(results, outcomes={**results.outcomes, index: groups}))


def run(
    experiment: Experiment,
    corpus: Corpus,
    talkers: Corpus | None = None,
    n_jobs: int | None = None,
    *,
    cache: CacheOption = True,
    progress: Progress = ignore_progress,
    fit: bool = False,
    mapper: Mapper | None = None,
) -> Results:
    """Run an experiment to completion.

    Parameters
    ----------
    experiment : Experiment
        The design to run.
    corpus : Corpus or path
        The speech to enrol and test.
    talkers, n_jobs, cache, progress, fit, mapper
        See `stream`.

    Returns
    -------
    Results
        The trials and scores of every point.

    Raises
    ------
    DesignTooLarge, CorpusError, SettingError
        See `stream`.
    """
    *_, results = stream(
        experiment, corpus, talkers, n_jobs, cache=cache, progress=progress, fit=fit, mapper=mapper
    )
    return results


def trial_audio(
    results: Results, trial: Trial, corpus: Corpus, talkers: Corpus | None = None, cache: CacheOption = True
) -> Audio:
    """Reconstruct the exact audio that was scored in one trial.

    Parameters
    ----------
    results : Results
        The run.
    trial : Trial
        One of its trials, for example from `Results.mistakes`.
    corpus, talkers : Corpus
        The corpora that the run used.
    cache
        See `stream`.

    Returns
    -------
    Audio
        The clip after pause removal and degradation.

    Raises
    ------
    CorpusError
        If no clip of these corpora has `trial.key`.
    """
    run_cache = Cache.from_option(cache)
    plan = build_plan(results.experiment, corpus, talkers, tasks.create_thread_mapper(run_cache))
    for split in (*splits for splits in plan.splits):
        for clip in split.trials:
            if clip.key == trial.key:
                return clip.load_audio(run_cache)
    raise CorpusError(f"corpus is not the speech that the run used; pass {results.corpus.name}")


@dataclass(eq=False)
class _SplitTrials:
    """One point's trials in one split. `cache_keys` is empty if they cannot be cached."""

    point: Point
    split_index: int
    split: EvaluationSplit
    cache_keys: list[str]
    results: dict[int, Arrays] = field(default_factory=dict)

    def build_group(self) -> Group:
        name, enrolment, probes = self.split.name, self.split.enrolment, self.split.trials
        keys = ["distortions", "scores"] + ["decision"] * self.point.settings.is_open_set
        arrays = [np.stack([self.results[index][key] for index in range(len(probes))]) for key in keys]
        enrolled_s = tuple(sum(item.clip.duration_s for item in clips) for clips in enrolment.values())
        trials = tuple(
            Trial(item.clip.speaker, item.clip.label, item.clip.duration_s, item.key) for item in probes
        )
        return Group(name, tuple(enrolment), enrolled_s, trials, *arrays)

    def list_missing_trials(self) -> list[tuple[_SplitTrials, int]]:
        return [(self, index) for index in range(len(self.split.trials)) if index not in self.results]


type _Jobs = list[_SplitTrials]  # of one point


class _Scheduler:
    """Orders the tasks so that points with the same system and enrolment clips share one gallery."""

    def __init__(self, plan: Plan, cache: Cache, mapper: Mapper, progress: Progress, cancel: Event) -> None:
        self.plan, self.cache, self.mapper, self.cancel = plan, cache, mapper, cancel
        self.batches: dict[tuple[str, tuple[str, ...]], list[Point]] = {}  # by system and gallery keys
        for point, splits in zip(plan.points, plan.splits, strict=True):
            system_key = _configure_system(point).compute_digest()
            gallery_keys = tuple(_compute_gallery_key(system_key, split) for split in splits)
            self.batches.setdefault((system_key, gallery_keys), []).append(point)
        enrolled_splits = (*plan.splits[points[0].index] for points in self.batches.values())
        self.n_steps = sum(len(split.enrolment) for split in enrolled_splits)
        self.n_steps += sum(len(split.trials) for splits in plan.splits for split in splits)
        self.n_done, self.progress = 0, progress

    def run_points(self, by_group: bool) -> Iterator[tuple[int, tuple[Group, ...]]]:
        """Yield each point's index and groups when it finishes or, with `by_group`, after each group."""
        for (system_key, gallery_keys), points in self.batches.items():
            n_speakers = len(self.plan.splits[points[0].index][0].enrolment)
            max_templates = _MAX_SWEEP_TEMPLATES if len(points) > 1 else _MAX_TEMPLATES
            batch_size = 1 if by_group else max(1, max_templates // n_speakers)
            groups: dict[int, list[Group]] = {point.index: [] for point in points}
            for batch in batched(enumerate(gallery_keys), batch_size, strict=False):
                jobs_by_point = [
                    [self._load_cached_trials(point, *entry) for entry in batch] for point in points
                ]
                finished_jobs = self._run_missing_trials(system_key, jobs_by_point)
                for point, jobs in zip(points, finished_jobs, strict=True):
                    groups[point.index] += [job.build_group() for job in jobs]
                    if by_group or len(groups[point.index]) == len(gallery_keys):
                        yield point.index, tuple(groups[point.index])

    def _load_cached_trials(self, point: Point, split_index: int, gallery_key: str) -> _SplitTrials:
        split = self.plan.splits[point.index][split_index]
        keys = [compute_key("trial", gallery_key, trial.key) for trial in split.trials] * point.is_cacheable
        job = _SplitTrials(point, split_index, split, keys)
        for index, key in enumerate(keys):
            if entry := self.cache.get(key):
                job.results[index] = entry
                self._add_progress()
        return job

    def _run_missing_trials(self, system_key: str, jobs_by_point: Sequence[_Jobs]) -> Iterator[_Jobs]:
        """Compute the trials that were not cached, and yield each point's jobs when they are complete."""
        # Interleave the groups' trials, so that threads start by training different groups.
        missing_trials = [
            sorted((*job.list_missing_trials() for job in jobs), key=itemgetter(1)) for jobs in jobs_by_point
        ]
        splits = {job.split_index: job.split for trials in missing_trials for job, _ in trials}
        cached_jobs = (job for job in jobs_by_point[0] if job.split_index not in splits)
        self._add_progress(sum(len(job.split.enrolment) for job in cached_jobs))
        system = _configure_system(jobs_by_point[0][0].point)
        is_cacheable = all(jobs[0].cache_keys for jobs in jobs_by_point) and not system.stores_audio
        cache_key = system_key if is_cacheable else None
        speakers = [(index, *item) for index, split in splits.items() for item in split.enrolment.items()]
        enrolment_tasks = [EnrolmentTask(system, clips, cache_key) for *_, clips in speakers]
        enrolments: dict[int, dict[str, Enrolment]] = {index: {} for index in splits}
        for (split_index, name, _), entry in zip(speakers, self.mapper(enrolment_tasks), strict=True):
            enrolments[split_index][name] = entry
            self._add_progress()
        galleries = {index: SharedGallery(Gallery(system, entries)) for index, entries in enrolments.items()}

        trial_tasks = [
            TrialTask(galleries[job.split_index], job.split.trials[index])
            for trials in missing_trials
            for job, index in trials
        ]
        with closing(self.mapper(trial_tasks)) as results:
            for jobs, trials in zip(jobs_by_point, missing_trials, strict=True):
                for job, index in trials:
                    job.results[index] = next(results)
                    if job.cache_keys:
                        self.cache.put(job.cache_keys[index], job.results[index])
                    self._add_progress()
                yield jobs

    def _add_progress(self, n_steps: int = 1) -> None:
        if self.cancel.is_set():
            raise OperationCancelled
        self.n_done += n_steps
        self.progress(self.n_done, self.n_steps)


def _configure_system(point: Point) -> Recogniser:
    """Disable pause removal, which the plan does before adding noise, and enrolment work that goes unused."""
    settings, changes = point.settings, dict[str, object](pauses=None)
    if not settings.is_open_set:
        changes["open_set"] = None
        if not (settings.train.channel or settings.test.channel or point.system.stores_audio):
            changes["shared_band"] = False  # a second set of codebooks would double the enrolment time
    fields = type(point.system).model_fields
    return point.system.model_copy(update={name: value for name, value in changes.items() if name in fields})


def _compute_gallery_key(system_key: str, split: EvaluationSplit) -> str:
    return compute_key(system_key, [[clip.key for clip in clips] for clips in split.enrolment.values()])
