"""The `Corpus` class: utterances and metadata by speaker."""

import hashlib
import inspect
import json
import math
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

from sidlab._runtime import temp_directory
from sidlab._runtime.grouping import group_by
from sidlab.corpora.archives import UnpackedUpload, is_zip, unpack_upload
from sidlab.corpora.directory_scan import scan_directory, scan_manifest
from sidlab.corpora.layout import AmbiguousLayoutError, LoneFolder, is_single_speaker
from sidlab.corpora.manifest import is_manifest_file
from sidlab.corpora.metadata import is_metadata_file, normalise_metadata, normalise_value
from sidlab.corpora.synthetic import DemoSource, build_demo_contents
from sidlab.corpora.utterance import SkippedFile, Utterance
from sidlab.errors import CorpusError, SettingError
from sidlab.io.csv_tables import normalise_column
from sidlab.io.decoding import Channel, parse_channel
from sidlab.io.decoding.reader import has_audio_suffix
from sidlab.limits import DEFAULT_LIMITS, Limits
from sidlab.names import normalise_name
from sidlab.spec import select_option

_MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
_DECIMAL = re.compile(r"-?\d+(\.\d+)?")
_DIGEST_SAMPLE_BYTES = 4096
DEMO_SPEAKER_DURATION_S = 50.0  # per speaker; about 40 s after silence removal

type Condition = str | int | Collection[str | int] | Callable[[str], bool]


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """An immutable collection of utterances with speaker metadata. Audio is decoded only on loading.

    Attributes
    ----------
    name : str
        Display name.
    utterances : tuple of Utterance
        The recordings. A directory scan sorts them by path.
    metadata : mapping
        `metadata[speaker][column]` is a string. Columns are lower-case, such as "sex" ("F" or "M"),
        "age" and "language". Unknown values are absent.
    skipped : tuple of SkippedFile
        Excluded files and directories, with the reasons.
    notes : tuple of str
        Warnings for the user, such as how an ambiguous layout was resolved.
    is_synthetic : bool
        Whether `demo` created the corpus.
    demo_settings : mapping
        The non-default arguments of `demo`.
    path, pattern : str
        The arguments of `from_folder` that reproduce the corpus. `path` is absolute; for an upload it is
        the name of the zip or directory, or "" if there were several.
    layout : str
        Source of the speaker labels: a path pattern, or the name of a published corpus or manifest.
    is_filtered : bool
        Whether `filter` has removed any speaker.
    channel : int, "mix" or None
        The argument of `select_channel`.
    """

    name: str
    utterances: tuple[Utterance, ...]
    metadata: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    skipped: tuple[SkippedFile, ...] = ()
    notes: tuple[str, ...] = ()
    is_synthetic: bool = False
    demo_settings: Mapping[str, Any] = field(default_factory=dict)
    path: str = ""
    pattern: str = ""
    layout: str = ""
    is_filtered: bool = False
    channel: Channel = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "utterances", tuple(self.utterances))
        rows = {normalise_name(name): row for name, row in self.metadata.items()}
        metadata = normalise_metadata({speaker: rows.get(speaker, {}) for speaker in self.speakers})
        object.__setattr__(self, "metadata", metadata)

    def __repr__(self) -> str:
        return f"<Corpus {self.name!r}: {len(self.speakers)} speakers, {len(self.utterances)} utterances>"

    @classmethod
    def from_folder(
        cls,
        path: str | PathLike[str],
        lone_folder: LoneFolder = "wrapper",
        *,
        pattern: str = "",
        limits: Limits = DEFAULT_LIMITS,
    ) -> Corpus:
        """List the recordings in a directory, zip archive or manifest, without decoding them.

        Parameters
        ----------
        path : str or path-like
            A directory, a zip, or a manifest CSV. A zip is extracted to a temporary directory that is
            deleted when the process exits.
        lone_folder : {"wrapper", "speaker", None}
            Interpretation of `x` in `path/x/{y,z}/file` if there is no other evidence: the parent of the
            speakers `y` and `z`, or a speaker with those sessions. `notes` reports it. None rejects it.
        pattern : str, optional
            Position of the speaker in each path, such as "{session}/{speaker}" or "{speaker}-*".
            By default the layout is inferred.
        limits : sidlab.limits.Limits
            Limits for unpacking, and for decoding each utterance when it is loaded.

        Returns
        -------
        Corpus

        Raises
        ------
        AmbiguousLayoutError
            If `pattern` is empty and the paths do not determine the speakers.
        CorpusError
            If `path` is unreadable, contains no audio, is an invalid manifest or exceeds `limits`.
        SettingError
            If `lone_folder` or `pattern` is invalid, or `pattern` matches no file.
        """
        if not isinstance(path, str | PathLike):
            raise CorpusError(f"the corpus is of type {type(path).__name__}; pass a sidlab.Corpus or a path")
        select_option(dict.fromkeys(["wrapper", "speaker"]), lone_folder or "wrapper", "lone_folder")
        root = Path(path).expanduser().absolute()
        if root.is_file() and is_zip(root.name):
            parent_directory, files = temp_directory.create_root(), {root.name: root}
            corpus = cls.from_uploads(files, parent_directory, lone_folder, pattern=pattern, limits=limits)
        elif root.is_file() and root.suffix.lower() in _MANIFEST_SUFFIXES:
            if pattern:
                raise SettingError(f"the manifest {root.name} names the speakers; omit the pattern")
            corpus = cls(root.stem, **scan_manifest(root, limits)._asdict())
        else:
            name = normalise_name(Path(os.path.realpath(root)).name)
            corpus = cls._from_directory(root, name, lone_folder, pattern, limits)
        return replace(corpus, path=str(root))

    @classmethod
    def from_uploads(
        cls,
        files: Mapping[str, bytes | Path],
        into: str | PathLike[str],
        lone_folder: LoneFolder = "wrapper",
        *,
        pattern: str = "",
        limits: Limits = DEFAULT_LIMITS,
    ) -> Corpus:
        """Write uploaded files to disk, extract any zips, and list the recordings.

        Parameters
        ----------
        files : mapping of str to bytes or Path
            File contents by relative path. A zip that is already on disk can be passed as a `Path`.
        into : str or path-like
            Parent directory. Each call creates a subdirectory, which the caller must delete.
        lone_folder, pattern, limits
            As in `from_folder`.

        Returns
        -------
        Corpus

        Raises
        ------
        CorpusError
            If the upload exceeds `limits` or cannot be written, and as in `from_folder`.
        """
        upload = unpack_upload(files, Path(into).absolute(), limits=limits)
        try:
            return cls.from_unpacked(upload, lone_folder, pattern=pattern, limits=limits)
        except BaseException:
            shutil.rmtree(upload.directory, ignore_errors=True)
            raise

    @classmethod
    def from_unpacked(
        cls,
        upload: UnpackedUpload,
        lone_folder: LoneFolder = "wrapper",
        *,
        pattern: str = "",
        limits: Limits = DEFAULT_LIMITS,
    ) -> Corpus:
        """List an extracted upload, so that several patterns can be tried with one extraction.

        Parameters
        ----------
        upload : UnpackedUpload
            The result of `sidlab.corpora.archives.unpack_upload`.
        lone_folder, pattern, limits
            As in `from_folder`, which also lists the errors.

        Returns
        -------
        Corpus
        """
        root = _find_upload_root(upload.directory, upload.name, pattern)
        try:
            corpus = cls._from_directory(root, upload.name, lone_folder, pattern, limits)
        except CorpusError as error:
            if upload.skipped_files and not isinstance(error, AmbiguousLayoutError):  # the likelier cause
                cause = " ".join(upload.skipped_files[0])
                raise CorpusError(f"{upload.name} contains no usable file: {cause}") from None
            raise
        skipped_files = tuple(sorted([*corpus.skipped, *upload.skipped_files]))
        return replace(corpus, skipped=skipped_files, path=upload.path)

    @classmethod
    def _from_directory(
        cls, root: Path, name: str, lone_folder: LoneFolder, pattern: str, limits: Limits
    ) -> Corpus:
        scan_result = scan_directory(root, name, lone_folder, pattern, limits)
        # A layout that depends on a non-default `lone_folder` can be reproduced only from a pattern.
        is_explicit = lone_folder == "speaker" and "{speaker}" in scan_result.layout
        return cls(name, **scan_result._asdict(), pattern=scan_result.layout if is_explicit else pattern)

    @classmethod
    def demo(
        cls,
        n_speakers: int = 60,
        n_sessions: int = 2,
        seed: int = 0,
        n_utterances: int | None = None,
        utterance_s: float = 5.0,
    ) -> Corpus:
        """Create a corpus of synthetic voices, which are synthesised when an utterance is loaded.

        Parameters
        ----------
        n_speakers : int
            Number of speakers.
        n_sessions : int
            Number of sessions per speaker.
        seed : int
            Random seed for the voices and utterances.
        n_utterances : int, optional
            Number of utterances per session. The default gives about 40 s of speech per speaker.
        utterance_s : float
            Duration of each utterance in seconds, at least 0.5.

        Returns
        -------
        Corpus

        Raises
        ------
        SettingError
            If a count is below 1, `utterance_s` is below 0.5, or the total exceeds 200,000 utterances.
        """
        arguments: dict[str, Any] = {"n_speakers": n_speakers, "n_sessions": n_sessions, "seed": seed}
        arguments |= {"n_utterances": n_utterances, "utterance_s": utterance_s}
        parameters = inspect.signature(cls.demo).parameters
        overrides = {name: value for name, value in arguments.items() if value != parameters[name].default}
        if n_utterances is None:
            n_utterances = math.ceil(DEMO_SPEAKER_DURATION_S / max(n_sessions * utterance_s, 0.5))
        scan_result = build_demo_contents(n_speakers, n_sessions, seed, n_utterances, utterance_s)
        return cls("Synthetic demo", *scan_result, is_synthetic=True, demo_settings=overrides)

    @cached_property
    def _utterances_by_speaker(self) -> dict[str, tuple[Utterance, ...]]:
        groups = group_by(self.utterances, attrgetter("speaker"))
        return {speaker: tuple(groups[speaker]) for speaker in sorted(groups)}

    @property
    def speakers(self) -> tuple[str, ...]:
        """Speaker names in sorted order."""
        return tuple(self._utterances_by_speaker)

    def get_utterances(self, speaker: str) -> tuple[Utterance, ...]:
        """Return the utterances of one speaker.

        Parameters
        ----------
        speaker : str
            One of `speakers`.

        Returns
        -------
        tuple of Utterance
            In the order of `utterances`.

        Raises
        ------
        SettingError
            If `speaker` is not in the corpus.
        """
        return select_option(self._utterances_by_speaker, normalise_name(speaker), "speaker")

    def get_sessions(self, speaker: str) -> tuple[str, ...]:
        """Return the session names of one speaker.

        Parameters
        ----------
        speaker : str
            One of `speakers`.

        Returns
        -------
        tuple of str
            In order of first occurrence in `utterances`.
        """
        return tuple(dict.fromkeys(utterance.session for utterance in self.get_utterances(speaker)))

    def resolve_column(self, name: str) -> str:
        """Resolve a metadata column name, ignoring letter case and treating underscores as spaces.

        Parameters
        ----------
        name : str
            The column name. "gender" resolves to "sex".

        Returns
        -------
        str
            The key in each row of `metadata`.

        Raises
        ------
        CorpusError
            If the corpus has no metadata.
        SettingError
            If no column matches `name`.
        """
        if not (columns := {column: column for row in self.metadata.values() for column in row}):
            causes = [" ".join(file) for file in self.skipped if is_metadata_file(Path(file.name))]
            cause = causes[0] if causes else "add a speakers.csv to it"
            raise CorpusError(f"{self.name} has no speaker metadata; {cause}")
        return select_option(columns, normalise_column(name), "metadata column")

    @cached_property
    def digest(self) -> str:
        """SHA-256 digest of the speakers, sessions, channels, metadata and files, independent of paths.

        Each file contributes its size and its middle 4096 bytes, so that a large corpus is not read in full.
        """
        digest = hashlib.sha256(json.dumps(self.metadata, sort_keys=True).encode())
        for utterance in self.utterances:
            digest.update(json.dumps([utterance.speaker, utterance.session, utterance.channel]).encode())
            if isinstance(utterance.source, Path):
                digest.update(_read_digest_sample(utterance.source))
            elif not isinstance(utterance.source, DemoSource):  # demo keys depend on the synthesiser's code
                digest.update(utterance.key.encode())
        digest.update(json.dumps(self.demo_settings, sort_keys=True).encode())
        return digest.hexdigest()

    def split_utterances(self, speaker: str) -> tuple[tuple[Utterance, ...], tuple[Utterance, ...]]:
        """Split a speaker's utterances into disjoint enrolment and test sets.

        Parameters
        ----------
        speaker : str
            One of `speakers`.

        Returns
        -------
        enrolment_set, test_set : tuple of Utterance
            The test set is the last session. If that session has over two thirds of the utterances,
            the test set is its last third.
        """
        utterances = self.get_utterances(speaker)
        test_set = [utterance for utterance in utterances if utterance.session == utterances[-1].session]
        if 3 * len(test_set) > 2 * len(utterances):  # too little enrolment speech would remain
            test_set = test_set[len(test_set) - (len(test_set) + 1) // 3 :]
        return tuple(utterance for utterance in utterances if utterance not in test_set), tuple(test_set)

    def select_channel(self, channel: Channel) -> Corpus:
        """Set the channel of each utterance that has none.

        Parameters
        ----------
        channel : int, "mix" or None
            As in `sidlab.read`. None leaves the corpus unchanged.

        Returns
        -------
        Corpus

        Raises
        ------
        SettingError
            If `channel` is invalid, or every utterance is synthetic or already has a channel.
        """
        if (channel := parse_channel(channel)) is None:
            return self
        if all(utterance.channel or not isinstance(utterance.source, Path) for utterance in self.utterances):
            raise SettingError(f"channel {channel} would have no effect: {self.name} sets every channel")
        utterances = [replace(entry, channel=entry.channel or channel) for entry in self.utterances]
        return replace(self, utterances=tuple(utterances), channel=channel)

    def filter(self, speakers: Iterable[str] | None = None, **conditions: Condition) -> Corpus:
        """Select speakers by name and by metadata.

        Parameters
        ----------
        speakers : str or iterable of str, optional
            Speaker names. Defaults to all speakers.
        **conditions
            By metadata column: a value, a collection of values, a numeric `range`, or a predicate on the
            value's text. Letter case is ignored. A speaker without a value in the column is excluded.

        Returns
        -------
        Corpus
            The speakers that satisfy every condition.

        Raises
        ------
        SettingError
            If a speaker or column is unknown.
        CorpusError
            If there are `conditions` and the corpus has no metadata.

        Examples
        --------
        >>> subset = corpus.filter(sex="F", age=range(18, 66))
        """
        if speakers is None:
            speakers = self.speakers
        elif isinstance(speakers, str | int):
            speakers = [speakers]
        names = {self.get_utterances(name)[0].speaker for name in speakers}
        rows = self.metadata
        for heading, condition in conditions.items():
            column = self.resolve_column(heading)
            is_match = _build_predicate(column, condition)
            names = {name for name in names if column in rows[name] and is_match(rows[name][column])}
        utterances = tuple(utterance for utterance in self.utterances if utterance.speaker in names)
        is_filtered = self.is_filtered or len(names) < len(self.speakers)
        return replace(self, utterances=utterances, is_filtered=is_filtered)


def as_corpus(source: Corpus | str | PathLike[str], lone_folder: LoneFolder = "wrapper") -> Corpus:
    """Convert `source` to a `Corpus`, scanning it if it is a path.

    Parameters
    ----------
    source : Corpus, str or path-like
        A corpus, or a path for `Corpus.from_folder`.
    lone_folder : {"wrapper", "speaker", None}
        As in `Corpus.from_folder`.

    Returns
    -------
    Corpus
    """
    return source if isinstance(source, Corpus) else Corpus.from_folder(source, lone_folder)


def _find_upload_root(directory: Path, name: str, pattern: str) -> Path:
    """Return the corpus root in `directory`, so that relative paths match those on the user's disk.

    This is the uploaded directory `name`, or its parent if `name` is a single speaker's directory.
    """
    children = list(directory.iterdir())
    if len(children) != 1 or not children[0].is_dir():
        return directory
    entries = list(children[0].iterdir())
    if any(map(is_manifest_file, entries)):
        return children[0]
    audio_files = [(entry.name,) for entry in entries if has_audio_suffix(entry)]
    subdirectory_names = {entry.name for entry in entries if entry.is_dir()}
    is_speaker = not pattern and is_single_speaker(subdirectory_names, audio_files)
    return directory if is_speaker or normalise_name(children[0].name) != name else children[0]


def _read_digest_sample(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _DIGEST_SAMPLE_BYTES) // 2)
        return size.to_bytes(8) + file.read(_DIGEST_SAMPLE_BYTES)
    return b""


def _build_predicate(column: str, condition: Condition) -> Callable[[str], bool]:
    if callable(condition):
        return condition
    if isinstance(condition, range) and condition.step == 1:  # an interval, so it also matches 31.5
        return lambda text: bool(_DECIMAL.fullmatch(text)) and condition.start <= float(text) < condition.stop
    values = [condition] if isinstance(condition, str) or not isinstance(condition, Iterable) else condition
    accepted_values = {normalise_value(column, value).casefold() for value in values}
    return lambda text: text.casefold() in accepted_values
