"""The units of work, and the mappers that run them.

A task is a picklable callable that takes a Cache. Its result depends on its fields alone, so tasks may run
in any order and in any process. Enrolment, scoring and decisions are those of `Gallery`.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from threading import Event, Lock
from typing import Any

import numpy as np

from sidlab._runtime.cache import Cache, compute_key
from sidlab._runtime.parallel import map_in_threads
from sidlab.errors import AudioError
from sidlab.experiments.engine.clips import Clip, DegradedClip
from sidlab.experiments.trial_records import REJECTED
from sidlab.recognition.base import Recogniser
from sidlab.recognition.gallery import Gallery
from sidlab.recognition.gallery_enrolment import Enrolment
from sidlab.recognition.state import Arrays, dump_state

type Task = Callable[[Cache], Any]
type Mapper = Callable[[Sequence[Task]], Generator[Any]]
"""Runs tasks and yields their results in order, until it is closed. It may raise `OperationCancelled`."""

REMOTE_MAPPER: ContextVar[Callable[..., Generator[Any]] | None] = ContextVar("mapper", default=None)
"""Set within `on_cluster`. It takes a cache, a cancel event and the tasks."""


def create_thread_mapper(cache: Cache, n_jobs: int | None = None, cancel: Event | None = None) -> Mapper:
    """Create a mapper that runs tasks on `n_jobs` local threads."""
    return lambda tasks: map_in_threads(lambda task: task(cache), tasks, n_jobs, cancel)


def get_default_mapper(cache: Cache, n_jobs: int | None = None, cancel: Event | None = None) -> Mapper:
    """Return the cluster's mapper within `on_cluster`, and a thread mapper otherwise."""
    if remote_mapper := REMOTE_MAPPER.get():
        return partial(remote_mapper, cache, cancel)
    return create_thread_mapper(cache, n_jobs, cancel)


@dataclass(frozen=True, eq=False)
class EnrolmentTask:
    """Create one speaker's `Enrolment`. The template is cached on disk unless `system_key` is None."""

    system: Recogniser
    clips: tuple[DegradedClip, ...]
    system_key: str | None

    def __call__(self, cache: Cache) -> Enrolment:
        def create_template() -> Any:
            system = self.system.memoise_features(cache)
            speech = [system.remove_pauses(clip.load_audio(cache)) for clip in self.clips]
            return system.create_template(speech)

        with _attribute_to_clip(self.clips[0].clip):
            if self.system_key is None:
                template = create_template()
            else:
                key = compute_key("template", self.system_key, [clip.key for clip in self.clips])
                arrays = cache.get_or_compute(key, lambda: dump_state(create_template(), "template"))
                template = self.system.load_template(dict(arrays), "template")
        return Enrolment(template, sum(clip.clip.duration_s for clip in self.clips))


class SharedGallery:
    """A group's gallery, which is trained once per process by the first task that uses it."""

    def __init__(self, gallery: Gallery) -> None:
        self.gallery, self._lock = gallery, Lock()
        self._trained_gallery: Gallery | None = None

    def __reduce__(self) -> tuple[type, tuple[Gallery]]:
        return SharedGallery, (self.gallery,)

    def get_trained_gallery(self, cache: Cache) -> Gallery:
        with self._lock:
            if self._trained_gallery is None:
                system = self.gallery.system.memoise_features(cache)
                self._trained_gallery = replace(self.gallery.train(), system=system)
            return self._trained_gallery


@dataclass(frozen=True, eq=False)
class TrialTask:
    """Identify one clip, and return its "distortions", "scores" and "decision" as defined by `Group`."""

    group: SharedGallery
    clip: DegradedClip

    def __call__(self, cache: Cache) -> Arrays:
        gallery = self.group.get_trained_gallery(cache)
        with _attribute_to_clip(self.clip.clip):
            result = gallery.identify(self.clip.load_audio(cache))
        decision = REJECTED if result.speaker is None else list(gallery.enrolled).index(result.speaker)
        distortions = result.scores.distortions.astype(np.float32)
        return {"distortions": distortions, "scores": result.scores.values, "decision": np.array(decision)}


@contextmanager
def _attribute_to_clip(clip: Clip) -> Iterator[None]:
    """Name `clip` in any `AudioError` that has no file name."""
    try:
        yield
    except AudioError as error:
        name = error.name or f"speaker {clip.speaker} ({clip.label}, {clip.duration_s:.1f} s)"
        raise AudioError(error.reason, name) from None
