"""Gallery: a recogniser and the speakers enrolled with it."""

import os
from collections.abc import Buffer, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BytesIO, Reader
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sidlab._runtime.outputs import open_output, parse_output_path, validate_output
from sidlab._runtime.parallel import Progress, ignore_progress, map_in_threads, scale_progress
from sidlab._runtime.storage import lock_file
from sidlab.audio import Audio
from sidlab.corpora import Corpus, as_corpus
from sidlab.errors import AudioError, GalleryError, SaveError
from sidlab.io.array_archive import ArchiveSource
from sidlab.io.decoding import AudioLike, as_audio
from sidlab.names import normalise_name
from sidlab.recognition.augmentation import RATE_HZ
from sidlab.recognition.base import Recogniser
from sidlab.recognition.calibration.base import Calibrator
from sidlab.recognition.gallery_enrolment import (
    Enrolment,
    Recording,
    describe_shared_recordings,
    enrol_speaker,
)
from sidlab.recognition.gallery_file import GALLERY_OUTPUT, GroupState, read_gallery, write_gallery
from sidlab.recognition.presets import get_system_name, preset, select_default_system
from sidlab.recognition.scores import Scorer, Scores
from sidlab.spec import select_option
from sidlab.speech.speech_detection import is_speech

type SpeechByName = Mapping[str, Recording | Iterable[Recording]]


class Match(NamedTuple):
    """An enrolled speaker and their score. Higher is a better match."""

    speaker: str
    score: float


@dataclass(frozen=True)
class Identification:
    """The result of `Gallery.identify`.

    Attributes
    ----------
    speaker
        The best match, or None for a voice that is not enrolled and for a sound that is not speech.
    ranking
        Every enrolled speaker, by descending score.
    confidence
        The probability that the best match is the speaker, who is named exactly if it is over 0.5. None for
        a sound that is not speech, and with `open_set=None`.
    is_speech
        False if the recording was rejected as noise or tones.
    scores
        The recogniser's full output, in the order of `Gallery.enrolled`.
    """

    speaker: str | None
    ranking: tuple[Match, ...]
    confidence: float | None = None
    is_speech: bool = True
    scores: Scores = field(kw_only=True, repr=False, compare=False)


class Verification(NamedTuple):
    """The result of `Gallery.verify`: the claimed speaker, their score, and whether they are accepted."""

    speaker: str
    score: float
    accepted: bool


@dataclass
class _FileVersion:
    """The file that a gallery was loaded from, as this process last read or wrote it."""

    path: str
    signature: tuple[int, ...]


def _raise_error(error: AudioError) -> None:
    raise error


@dataclass(frozen=True, eq=False)
class Gallery:
    """An immutable set of enrolled speakers. Every method that changes it returns a new gallery.

    Parameters
    ----------
    system
        A `Recogniser` or a preset's name. The default is "fused" with a speaker model, else "robust".
    enrolled
        Each speaker's template. Use `enroll` to create them.
    state
        What was learnt from the group, in the order of `enrolled`. Without it, the first use trains.
    """

    system: Recogniser = field(default_factory=lambda: preset(select_default_system()))
    enrolled: Mapping[str, Enrolment] = field(default_factory=dict, repr=False)
    state: GroupState | None = field(default=None, repr=False)
    _file_version: _FileVersion | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.system, str):
            object.__setattr__(self, "system", preset(self.system))
        if not isinstance(self.system, Recogniser):
            raise GalleryError(
                f"the system is of type {type(self.system).__name__}; pass a sidlab.System or a preset's name"
            )
        if self.state is None:  # the result must not depend on the order of enrolment
            object.__setattr__(self, "enrolled", dict(sorted(self.enrolled.items())))

    @property
    def speakers(self) -> tuple[str, ...]:
        """The enrolled names, sorted."""
        return tuple(sorted(self.enrolled))

    @property
    def holds_audio(self) -> bool:
        """Whether the gallery, and so its file, contains audible speech."""
        return bool(self.enrolled) and self.system.stores_audio

    def resolve_name(self, name: str) -> str:
        """Return `name` in the gallery's Unicode form. Raises `SettingError` if it is not enrolled."""
        select_option(self.enrolled, name := normalise_name(name), "enrolled speaker")
        return name

    def speech(self, speaker: str) -> Audio:
        """Return the stored speech of `speaker`: at most 60 s at 16 kHz, without pauses.

        Raises
        ------
        GalleryError
            Unless the gallery `holds_audio`.
        """
        template = self.enrolled[self.resolve_name(speaker)].template
        if not self.holds_audio:
            raise GalleryError("the gallery holds no audio; use the original recordings")
        return Audio(template.get_samples(), RATE_HZ).normalise()

    def enroll(
        self,
        speech: Corpus | SpeechByName | str | PathLike[str],
        progress: Progress = ignore_progress,
        on_problem: Callable[[AudioError], None] = _raise_error,
        on_note: Callable[[str], None] = lambda _: None,
        train: bool = True,
        *,
        replace: bool = False,
    ) -> Gallery:
        """Add speakers, or more speech for speakers who are enrolled. No recording is added twice.

        Parameters
        ----------
        speech
            A corpus or its path, or each speaker's recordings as `Audio`, paths or file objects.
        progress
            Called with the work done and the total.
        on_problem
            Receives the error of each unusable recording or speaker, which is then skipped. By default the
            error is raised.
        on_note
            Receives a message for each recording that is repeated or is used only in part.
        train
            False postpones training to the first use.
        replace
            Discard what is enrolled under the same names. A codebook system cannot add to a speaker, and
            raises `GalleryError` without it.

        Returns
        -------
        Gallery
            The extended gallery.
        """
        recordings = _group_recordings(speech)
        existing = {name: self.enrolled[name] for name in recordings if name in self.enrolled and not replace}
        if existing and not self.system.can_extend_templates:
            raise GalleryError(
                f"{', '.join(existing)}: already enrolled, and this gallery's system "
                "stores no audio to add to. Leave them out, or enrol all their speech with --replace "
                "(replace=True in Python)"
            )

        def enrol_name(name: str) -> Enrolment | None:
            return enrol_speaker(self.system, name, recordings[name], existing.get(name), on_problem, on_note)

        enrolment_fraction = 0.25 if train and self.system.stores_audio else 1
        progress(0, 1)
        enrolment_progress = scale_progress(progress, 0, enrolment_fraction)
        entries = map_in_threads(enrol_name, recordings, progress=enrolment_progress)
        changed = {name: entry for name, entry in zip(recordings, entries, strict=True) if entry}
        gallery = self._replace_speakers({**self.enrolled, **changed}) if changed else self
        for note in describe_shared_recordings(gallery.enrolled, changed):
            on_note(note)
        return gallery.train(scale_progress(progress, enrolment_fraction, 1)) if train else gallery

    def remove(self, *names: str, progress: Progress = ignore_progress, train: bool = True) -> Gallery:
        """Return the gallery as if the speakers `names` had never been enrolled.

        `progress` and `train` are as for `enroll`. Raises `SettingError` for a name that is not enrolled.
        """
        remaining_names = self.enrolled.keys() - map(self.resolve_name, names)
        gallery = self._replace_speakers({name: self.enrolled[name] for name in remaining_names})
        return gallery.train(progress) if train else gallery

    def rename(self, old: str, new: str) -> Gallery:
        """Return the gallery with speaker `old` named `new`. Nothing is trained, so no score changes."""
        old, new = self.resolve_name(old), _validate_name(new).strip()
        if new != old and new in self.enrolled:
            raise GalleryError(
                f"{new} is enrolled already; choose another name, or remove that speaker first"
            )
        renamed = {new if name == old else name: entry for name, entry in self.enrolled.items()}
        return replace(self, enrolled=renamed, state=vars(self).get("_trained_state", self.state))

    def merge(self, other: Gallery) -> Gallery:
        """Return an untrained gallery of both galleries' speakers. They must share a system and no name."""
        if other.system != self.system:
            raise GalleryError(
                f"the other gallery uses different settings (system {get_system_name(other.system)})"
            )
        if shared_names := sorted(self.enrolled.keys() & other.enrolled.keys()):
            raise GalleryError(f"both galleries hold {', '.join(shared_names)}; rename or remove them in one")
        return self._replace_speakers({**self.enrolled, **other.enrolled})

    def train(self, progress: Progress = ignore_progress) -> Gallery:
        """Return the gallery with its model, which is fitted now unless it has one."""
        system, state = self.system, self.state
        if state is None and self.enrolled:
            state = GroupState(system.fit_model(self._templates, progress))
        progress(1, 1)
        return replace(self, state=state)

    @cached_property
    def scorer(self) -> Scorer:
        """The scorer of the enrolled speakers, with its outputs in the order of `enrolled`."""
        if not self.enrolled:
            raise GalleryError("the gallery has no speakers; enrol some first")
        return self.system.create_scorer(self._templates, self._trained_state.model)

    @cached_property
    def calibrator(self) -> Calibrator | None:
        """The open-set decision for the output of `scorer`, or None if the best match is always accepted."""
        durations_s = [entry.audio_s for entry in self.enrolled.values()]
        return self.system.create_calibrator(self._templates, self.scorer, durations_s)

    def identify(self, audio: AudioLike) -> Identification:
        """Rank the enrolled speakers for a recording, and accept or reject the best match.

        Parameters
        ----------
        audio
            An `Audio`, a path or a binary file object.

        Returns
        -------
        Identification
            Its `speaker` is None if the best match is rejected. With `open_set=None`, it never is.

        Raises
        ------
        AudioError
            If the recording cannot be read, is silent or is too short.
        """
        names = tuple(self.enrolled)
        scores = self.scorer.score_audio(audio := as_audio(audio).rescale_extremes())
        order = np.argsort(-scores.values, kind="stable")
        ranking = tuple(Match(names[index], float(scores.values[index])) for index in order)
        if not self.calibrator:
            return Identification(ranking[0].speaker, ranking, scores=scores)
        if not (is_speech(audio) if scores.is_speech is None else scores.is_speech):
            return Identification(None, ranking, is_speech=False, scores=scores)
        index, confidence = self.calibrator.decide_identity(scores)
        return Identification(None if index is None else names[index], ranking, confidence, scores=scores)

    def verify(self, speaker: str, audio: AudioLike) -> Verification:
        """Test the claim that a recording is of one enrolled speaker.

        Parameters
        ----------
        speaker
            The claimed speaker's name.
        audio
            As for `identify`.

        Returns
        -------
        Verification
            `accepted` is True if `identify` names that speaker.
        """
        speaker, result = self.resolve_name(speaker), self.identify(audio)
        return Verification(speaker, dict(result.ranking)[speaker], result.speaker == speaker)

    def to_bytes(self) -> bytes:
        """Return the content of the gallery's file, which `load` accepts."""
        write_gallery(file := BytesIO(), self.system, self.enrolled, self._trained_state)
        return file.getvalue()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the gallery to `path` atomically. A new file that holds audio is private to its owner.

        Raises
        ------
        SaveError
            If `path` is another kind of file, or has changed since this gallery was loaded.
        """
        with lock_file(target := parse_output_path(path)):
            self._write_file(target)

    @classmethod
    def load(cls, source: ArchiveSource) -> Gallery:
        """Open a gallery from a path, bytes or a binary file. Raises `GalleryError` if it is invalid."""
        version = _get_file_version(Path(source).expanduser()) if isinstance(source, str | PathLike) else None
        return cls(*read_gallery(source), version)

    @classmethod
    def update(cls, path: str | PathLike[str], change: Callable[[Gallery | None], Gallery]) -> Gallery:
        """Load, change and save a gallery under a file lock, so that concurrent updates are all kept.

        Parameters
        ----------
        path
            The gallery's file.
        change
            Receives the current gallery, or None if there is no file, and returns the new one.

        Returns
        -------
        Gallery
            The gallery that is now saved.
        """
        with lock_file(target := Path(path).expanduser()):
            current = cls.load(target) if target.is_file() and target.stat().st_size else None
            validate_output(target, GALLERY_OUTPUT)
            if (changed := change(current)) is not current:
                changed._write_file(target)
        return changed

    @property
    def _templates(self) -> list[Any]:
        return [entry.template for entry in self.enrolled.values()]

    @cached_property
    def _trained_state(self) -> GroupState:
        return self.train().state or GroupState(None)

    def _replace_speakers(self, enrolled: Mapping[str, Enrolment]) -> Gallery:
        return replace(self, enrolled=enrolled, state=None)

    def _write_file(self, path: Path) -> None:
        previous, current = self._file_version, _get_file_version(path)
        if previous and previous.path == current.path and current.signature not in {previous.signature, ()}:
            raise SaveError(
                f"{path} has changed since this gallery was loaded, and saving would undo that; "
                "load it again, or use Gallery.update"
            )
        state = self._trained_state
        with open_output(path, GALLERY_OUTPUT, is_private=self.system.stores_audio) as file:
            write_gallery(file, self.system, self.enrolled, state)
        if previous and previous.path == current.path:
            previous.signature = _get_file_version(path).signature


def _get_file_version(path: Path) -> _FileVersion:
    with suppress(OSError):
        status = path.stat()
        return _FileVersion(os.path.realpath(path), (status.st_ino, status.st_size, status.st_mtime_ns))
    return _FileVersion(os.path.realpath(path), ())


def _validate_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise GalleryError(f"a speaker's name cannot be {name!r}; give a non-empty string")
    return normalise_name(name)


def _group_recordings(speech: Corpus | SpeechByName | str | PathLike[str]) -> dict[str, Iterable[Recording]]:
    if isinstance(speech, Corpus | str | PathLike):
        corpus = as_corpus(speech, lone_folder=None)
        return {name: corpus.get_utterances(name) for name in corpus.speakers}
    if not isinstance(speech, Mapping):
        raise GalleryError(
            f"speech is of type {type(speech).__name__}; pass a corpus, or a dict of name: recordings"
        )
    grouped: dict[str, Iterable[Recording]] = {}
    for name, value in speech.items():
        if (key := _validate_name(name)) in grouped:
            raise GalleryError(f"the name {key} is given twice, in different Unicode forms; use one spelling")
        is_single = isinstance(value, str | Buffer | Reader) or not isinstance(value, Iterable)
        grouped[key] = [value] if is_single else value  # type: ignore[list-item, assignment]
    return grouped
