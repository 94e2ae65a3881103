"""Listing of the recordings and metadata in a directory or manifest, without decoding audio."""

import os
import unicodedata
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sidlab.corpora.layout import Layout, LoneFolder, infer_layout
from sidlab.corpora.manifest import is_manifest_file, read_manifest
from sidlab.corpora.metadata import Metadata, is_metadata_file, match_rows, read_metadata
from sidlab.corpora.patterns import PathParts, apply_pattern
from sidlab.corpora.utterance import SkippedFile, Utterance
from sidlab.errors import CorpusError, SettingError, SidlabError
from sidlab.io.decoding.reader import has_audio_suffix, is_decodable, is_text_file
from sidlab.limits import Limits
from sidlab.names import normalise_name

_SYSTEM_NAMES = frozenset({"__MACOSX", "$RECYCLE.BIN", "@eaDir", "Thumbs.db"})
# Sidecar files and documents, which are neither opened nor reported. Other text files are ignored too.
_NON_AUDIO_SUFFIXES = frozenset(
    {".txt", ".csv", ".tsv", ".json", ".textgrid", ".lab", ".phn", ".wrd", ".peo", ".md", ".xml"}
    | {".pdf", ".doc", ".docx", ".xls", ".xlsx", ".jpg", ".jpeg", ".png", ".npy", ".npz", ".mat", ".sidlab"}
)


class ScanResult(NamedTuple):
    """The `Corpus` fields that a scan determines."""

    utterances: tuple[Utterance, ...]
    metadata: Metadata
    skipped: tuple[SkippedFile, ...]
    notes: tuple[str, ...]
    layout: str


def is_system_file(name: str) -> bool:
    """Return whether `name` is hidden, or is a file or directory that an operating system creates."""
    return (name.startswith(".") and name != "..") or name in _SYSTEM_NAMES


def scan_directory(
    root: Path, name: str, lone_folder: LoneFolder, pattern: str, limits: Limits
) -> ScanResult:
    """Scan `root`, which is called `name` in messages. Infer the layout if `pattern` is empty."""
    files, directories, skipped_files = _walk_tree(root)
    audio_files = [parts for parts in files if _is_audio_file(files[parts], parts, skipped_files)]
    if not audio_files:
        cause = f" ({' '.join(skipped_files[0])})" if skipped_files else ""
        raise CorpusError(f"{name} contains no sound files{cause}; use one subdirectory per speaker")
    tables = {"/".join(parts): path for parts, path in files.items() if is_metadata_file(path)}
    manifests = [path for parts, path in files.items() if len(parts) == 1 and is_manifest_file(path)]
    metadata_rows = _read_tables(tables, skipped_files)

    if manifests and not pattern:
        utterances = _resolve_manifest(manifests[0], files, skipped_files, limits)
        layout, reason = Layout({}, manifests[0].name), f"is not in {manifests[0].name}; add a row for it"
    else:
        if not pattern:
            layout = infer_layout(audio_files, name, metadata_rows, lone_folder)
        elif not (layout := Layout(apply_pattern(pattern, audio_files), pattern)).assignments:
            example = "/".join(audio_files[0])
            raise SettingError(f"the pattern {pattern!r} matches no path in {name}, such as {example}")
        utterances = [
            Utterance(speaker, session, files[parts], "/".join(parts), limits=limits)
            for parts, (speaker, session, _) in sorted(layout.assignments.items())
        ]
        reason = f"does not match {pattern}" if pattern else "is in no speaker's directory; move it into one"
        skipped_files += _find_empty_directories(layout, audio_files, directories)
    sources = {utterance.source for utterance in utterances}
    unassigned_files = (parts for parts in audio_files if files[parts] not in sources)
    skipped_files += [SkippedFile("/".join(parts), reason) for parts in unassigned_files]

    if not tables and layout.description.startswith("Libri"):  # its table is in a subset's parent directory
        tables = {path.name: path for path in [root.parent / "SPEAKERS.TXT"] if path.is_file()}
        metadata_rows = _read_tables(tables, skipped_files)
    return _build_result(utterances, layout, metadata_rows, tables, skipped_files)


def scan_manifest(path: Path, limits: Limits) -> ScanResult:
    """List the files in the manifest at `path`, with any metadata tables in its directory."""
    skipped_files: list[SkippedFile] = []
    utterances = _resolve_manifest(path, None, skipped_files, limits)
    tables = {file.name: file for file in path.parent.iterdir() if is_metadata_file(file)}
    tables.pop(path.name, None)
    metadata_rows = _read_tables(tables, skipped_files)
    return _build_result(utterances, Layout({}, path.name), metadata_rows, tables, skipped_files)


def _resolve_manifest(
    path: Path,
    allowed_files: Mapping[PathParts, Path] | None,
    skipped_files: list[SkippedFile],
    limits: Limits,
) -> list[Utterance]:
    """Create an utterance per row of the manifest at `path`, and append missing files to `skipped_files`.

    A manifest that a scan finds may be uploaded, so it is confined to `allowed_files`; None allows any path.
    """
    utterances = []
    cause = "does not exist" if allowed_files is None else "is not in its directory"
    reason = f"is listed in {path.name} but {cause}"
    for row in read_manifest(path):
        if allowed_files is None:
            name = normalise_name(row.file)
            spellings = (row.file, name, unicodedata.normalize("NFD", name))
            source = next(filter(Path.is_file, map(path.parent.joinpath, spellings)), None)
            if source and Path(name).is_absolute():  # names appear in reports, which omit absolute paths
                name = f"{row.speaker}/{source.name}"
        else:
            name = normalise_name(row.file.removeprefix(f"{path.parent.as_posix()}/"))
            source = allowed_files.get(tuple(name.split("/")))
        if source:
            utterances.append(Utterance(row.speaker, row.session, source, name, row.channel, limits))
        else:
            skipped_files.append(SkippedFile(PurePosixPath(name).name, reason))
    if not utterances:
        raise CorpusError(f"{path.name} lists no file that exists; use paths relative to the manifest")
    return utterances


def _build_result(
    utterances: list[Utterance],
    layout: Layout,
    metadata_rows: Metadata,
    tables: Mapping[str, Path],
    skipped_files: list[SkippedFile],
) -> ScanResult:
    speakers = sorted({utterance.speaker for utterance in utterances})
    rows = match_rows(metadata_rows, speakers)
    notes = [layout.note] if layout.note else []
    if metadata_rows and (missing_names := [speaker for speaker in speakers if speaker not in rows]):
        example = missing_names[0] + (f" and {len(missing_names) - 1} more" if missing_names[1:] else "")
        notes.append(f"{next(iter(tables))} has no row for {example}; check the names, and save it as UTF-8")
    spellings: dict[str, str] = {}
    for speaker in speakers:
        if (first_spelling := spellings.setdefault(speaker.strip().casefold(), speaker)) != speaker:
            notes.append(f"{first_spelling!r} and {speaker!r} are two speakers; rename one to merge them")
    for assignment in layout.assignments.values():
        if assignment.sex:
            rows[assignment.speaker] = {"sex": assignment.sex} | rows.get(assignment.speaker, {})
    return ScanResult(tuple(utterances), rows, tuple(sorted(skipped_files)), tuple(notes), layout.description)


def _read_tables(tables: Mapping[str, Path], skipped_files: list[SkippedFile]) -> Metadata:
    metadata_rows: Metadata = {}
    for name, path in tables.items():
        try:
            metadata_rows = read_metadata(path, metadata_rows)
        except SidlabError as error:
            skipped_files.append(SkippedFile(name, str(error).removeprefix(f"{path.name} ")))
    return metadata_rows


def _is_audio_file(path: Path, parts: PathParts, skipped_files: list[SkippedFile]) -> bool:
    """Classify `path` by suffix, then by content. Append an undecodable binary file to `skipped_files`."""
    if has_audio_suffix(path):
        return True
    try:
        if path.suffix.lower() in _NON_AUDIO_SUFFIXES or not path.is_file() or is_text_file(path):
            return False
        if is_decodable(path):
            return True
        is_archive = path.suffix.lower() in {".zip", ".gz", ".tar"}
        reason = "is an archive; unpack it" if is_archive else "is not a sound file"
    except OSError as error:
        reason = f"cannot be opened: {error.strerror}"
    skipped_files.append(SkippedFile("/".join(parts), reason))
    return False


def _find_empty_directories(
    layout: Layout, audio_files: list[PathParts], directories: Iterable[PathParts]
) -> list[SkippedFile]:
    """Find the siblings of speaker directories that contain no audio files."""
    speakers = {parts: assignment.speaker for parts, assignment in layout.assignments.items()}
    parents = {parts[: parts.index(speaker)] for parts, speaker in speakers.items() if speaker in parts}
    occupied_directories = {parts[:end] for parts in audio_files for end in range(len(parts))}
    return [
        SkippedFile("/".join(parts), "contains no sound files")
        for parts in directories
        if parts[:-1] in parents and parts not in occupied_directories
    ]


def _walk_tree(root: Path) -> tuple[dict[PathParts, Path], list[PathParts], list[SkippedFile]]:
    """List the files and directories below `root`, following links and visiting each directory once."""
    files: dict[PathParts, Path] = {}
    directories: list[PathParts] = []
    skipped_files: list[SkippedFile] = []
    visited_paths = set(Path(os.path.realpath(root)).parents)
    queue: deque[tuple[PathParts, Path]] = deque([((), root)])
    link_queue: deque[tuple[PathParts, Path]] = deque()  # scanned last, so that real names take priority
    while queue or link_queue:
        parts, directory = (queue or link_queue).popleft()
        if (real_path := Path(os.path.realpath(directory))) in visited_paths:
            skipped_files.append(
                SkippedFile("/".join(parts), "is a link to a directory that is already scanned")
            )
            continue
        visited_paths.add(real_path)
        try:
            with os.scandir(directory) as listing:
                entries = {entry.name: entry for entry in listing if not is_system_file(entry.name)}
        except OSError as error:
            if not parts:
                raise CorpusError(f"{root} cannot be opened as a directory: {error.strerror}") from None
            skipped_files.append(SkippedFile("/".join(parts), f"cannot be opened: {error.strerror}"))
            continue
        directories.append(parts)
        subdirectories: dict[PathParts, Path] = {}
        for name, entry in sorted(entries.items()):
            path = directory / name
            child = (*parts, normalise_name(os.fsencode(name).decode(errors="backslashreplace")))
            if path.is_dir() if entry.is_symlink() else entry.is_dir():
                if subdirectories.setdefault(child, path) != path:
                    raise CorpusError(
                        f"two directories are named {'/'.join(child)}, in different Unicode forms; "
                        "merge them if they are one speaker, or rename one"
                    )
                (link_queue if entry.is_symlink() else queue).append((child, path))
            elif files.setdefault(child, path) != path:
                skipped_files.append(SkippedFile("/".join(child), "has a duplicate name in NFC; rename it"))
    return files, directories, skipped_files
