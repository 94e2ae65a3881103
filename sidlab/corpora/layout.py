"""Inference of the path component that names the speaker.

`Day 1/ana/take.wav` and `ana/monday/take.wav` have the same structure, so a tree with several directory
levels is accepted only on conclusive evidence.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from sidlab.corpora.metadata import get_match_key
from sidlab.corpora.patterns import Assignment, PathParts, apply_pattern
from sidlab.errors import CorpusError

type LoneFolder = Literal["wrapper", "speaker"] | None
type Assignments = dict[PathParts, Assignment]

# The end of a path in each published corpus, whose file names or IDs identify the speaker's directory.
_CORPUS_PATHS = {
    "LibriSpeech": r"(?P<speaker>\d+)/(\d+)/\1-\2-(?!\d\d\b)\d+\.\w+",  # two digits would be a date
    "LibriTTS": r"(?P<speaker>\d+)/(\d+)/\1_\2_\d{3,}_\d+\.\w+",
    "TIMIT": r"dr\d/(?P<speaker>[fm][a-z]{3}\d)/[^/]+",
    "VCTK": r"(?P<speaker>p\d{3}|s5)/\1_\d{3}[^/]*",
    "VoxCeleb": r"(?P<speaker>id\d{5})/[\w-]{11}/\d{5}\.\w+",
}
_CORPUS_EXPRESSIONS = {name: re.compile(f"(?:^|/){path}$", re.I) for name, path in _CORPUS_PATHS.items()}
# Directory names that docs/files.md reserves. They can exclude a candidate, but never select one.
_RESERVED_SESSION = re.compile(r"session[ _-]?\d+|\d{4}-\d\d-\d\d", re.I)
_RESERVED_SPEAKER = re.compile(r"speaker[ _\d-]", re.I)
_RESERVED_PARTITIONS = frozenset({"train", "dev", "test"})
_NUMBERED_NAME = re.compile(r"([^\W\d_][^\W_]*)[ _-]\d+\.\w+")


class Layout(NamedTuple):
    """Speaker assignments with their pattern or corpus name. `note` reports any use of `lone_folder`."""

    assignments: Assignments
    description: str
    note: str = ""


class AmbiguousLayoutError(CorpusError):
    """The paths in a corpus do not determine the speakers.

    Attributes
    ----------
    corpus_name : str
        Name of the corpus.
    candidates : mapping of str to tuple of str
        The speakers that each plausible path pattern would give.
    """

    def __init__(self, corpus_name: str, candidates: Mapping[str, tuple[str, ...]]) -> None:
        super().__init__(corpus_name, candidates)
        self.corpus_name, self.candidates = corpus_name, candidates

    def __str__(self) -> str:
        width = max(map(len, self.candidates))
        candidate_lines = "".join(
            f"\n  --pattern {f"'{pattern}'":{width + 2}}  {summarise_speakers(speakers)}"
            for pattern, speakers in self.candidates.items()
        )
        return (
            f"the paths in {self.corpus_name} do not determine the speakers. Choose a pattern "
            "(pattern= in Python), or pass a manifest CSV with the columns file,speaker,session. "
            f"Candidates:{candidate_lines}"
        )


def summarise_speakers(speakers: Collection[str], max_names: int = 4) -> str:
    """Format the count and first `max_names` of `speakers`: "6 speakers: ana, ben, cy, dee, ..."."""
    names = ", ".join(sorted(speakers)[:max_names]) + ", ..." * (len(speakers) > max_names)
    return f"{len(speakers)} speaker{'s' * (len(speakers) != 1)}: {names}"


def infer_layout(
    files: list[PathParts], corpus_name: str, metadata_speakers: Collection[str], lone_folder: LoneFolder
) -> Layout:
    """Assign a speaker to each of `files`, or raise `AmbiguousLayoutError` with the candidate patterns."""
    if layout := _match_published_corpus(files):
        return layout
    levels = _get_levels(files)
    level_patterns = [_build_level_pattern(files, levels, depth) for depth in range(len(levels))]
    name_patterns = _list_file_name_patterns(files, len(levels))
    candidates = {pattern: apply_pattern(pattern, files) for pattern in level_patterns + name_patterns}
    speakers = {pattern: _get_speakers(assignments) for pattern, assignments in candidates.items()}

    keys = set(map(get_match_key, metadata_speakers))
    match_counts = {pattern: len(keys & set(map(get_match_key, speakers[pattern]))) for pattern in speakers}
    max_count = max(match_counts.values())
    best_patterns = [pattern for pattern, count in match_counts.items() if count == max_count > 0]
    # File names often repeat their directory's name, so two patterns can give the same assignment.
    if len({_get_speakers_by_file(candidates[pattern]) for pattern in best_patterns}) == 1:
        pattern = best_patterns[0]
        depth = level_patterns.index(pattern) if pattern in level_patterns else None
        if 2 * max_count >= len(speakers[pattern]) and not _is_counter_level(files, speakers[pattern], depth):
            return Layout(candidates[pattern], pattern)

    depths = [depth for depth, names in enumerate(levels) if not _is_partition(names)]
    while depths and is_session_level(levels[depths[-1]]):
        depths.pop()
    depths, note = _resolve_single_directories(levels, depths, corpus_name, lone_folder)
    if len(depths) == 1 and not _is_contradicted(candidates[pattern := level_patterns[depths[0]]]):
        return Layout(candidates[pattern], pattern, note)

    deeper_pattern = "*/" * len(levels) + "{speaker}"
    speakers[deeper_pattern] = _get_speakers(apply_pattern(deeper_pattern, files))
    patterns = [*level_patterns, deeper_pattern]
    if len(levels) < 2 or len(speakers[level_patterns[-1]]) < 2 or has_speakers_in_file_names(files):
        patterns += name_patterns
    # Report only the first of several patterns that give the same speakers.
    suggestions: dict[str, tuple[str, ...]] = {}
    for pattern in patterns:
        if speakers[pattern] and speakers[pattern] not in suggestions.values():
            suggestions[pattern] = speakers[pattern]
    raise AmbiguousLayoutError(corpus_name, suggestions)


def _is_contradicted(assignments: Assignments) -> bool:
    """Return whether session names or file name prefixes contradict the speakers in `assignments`."""
    speakers = set(_get_speakers(assignments))
    for speaker, session, _ in assignments.values():
        if session in speakers and session != speaker and not session.isdecimal():
            return True
    if not has_speakers_in_file_names(assignments):
        return False
    pairs = {(speaker, re.split("[ _-]", parts[-1])[0]) for parts, (speaker, *_) in assignments.items()}
    prefixes = {prefix for _, prefix in pairs}
    return len(speakers) == 1 or len(speakers) <= len(prefixes) < len(pairs)


def _is_counter_level(files: list[PathParts], names: tuple[str, ...], depth: int | None) -> bool:
    """Return whether `names` could be session or file numbers that match speaker IDs by chance."""
    is_numeric = all(map(str.isdecimal, names))
    if depth is None or not is_numeric:
        return is_numeric
    return len({parts[: depth + 1] for parts in files if len(parts) > depth + 1}) > len(names)


def has_speakers_in_file_names(files: Iterable[PathParts]) -> bool:
    """Return whether all `files` are named like `ana-001.wav`, with at least two distinct prefixes."""
    matches = [_NUMBERED_NAME.fullmatch(parts[-1]) for parts in files]
    return all(matches) and len({match[1] for match in matches if match}) > 1


def _match_published_corpus(files: list[PathParts]) -> Layout | None:
    """Match `files` against `_CORPUS_PATHS`. Files directly in a sibling directory form another speaker."""
    parents: dict[PathParts, str] = {}
    speaker_directories: set[PathParts] = set()
    for parts in files:
        path = "/".join(parts)
        for corpus_name, expression in _CORPUS_EXPRESSIONS.items():
            if match := expression.search(path):
                depth = path.count("/", 0, match.start("speaker"))
                parents[parts[:depth]] = corpus_name
                speaker_directories.add(parts[: depth + 1])
                break
    assignments = {}
    for parts in files:
        for depth in range(len(parts) - 1):
            is_sibling = parts[:depth] in parents and depth == len(parts) - 2
            if is_sibling or parts[: depth + 1] in speaker_directories:
                speaker, is_timit = parts[depth], parents[parts[:depth]] == "TIMIT"
                sex = speaker[0].upper() if is_timit and speaker[0] in "FMfm" else ""
                assignments[parts] = Assignment(speaker, "/".join(parts[depth + 1 : -1]), sex)
    return Layout(assignments, " and ".join(sorted(set(parents.values())))) if parents else None


def _get_levels(files: list[PathParts]) -> list[set[str]]:
    """Return the directory names at each depth that most `files` reach (at least half, for depth 0)."""
    depths = sorted(len(parts) - 1 for parts in files)
    n_levels = max(depths[(len(files) - 1) // 2], min(1, depths[len(files) // 2]))
    return [{parts[depth] for parts in files if len(parts) > depth + 1} for depth in range(n_levels)]


def is_session_level(names: set[str]) -> bool:
    """Return whether all `names` match the reserved session name formats."""
    return all(map(_RESERVED_SESSION.fullmatch, names))


def is_single_speaker(subdirectories: set[str], files: Iterable[PathParts]) -> bool:
    """Return whether a directory with these `subdirectories` and audio `files` belongs to one speaker."""
    return is_session_level(subdirectories) if subdirectories else not has_speakers_in_file_names(files)


def _is_partition(names: set[str]) -> bool:
    return len(names) > 1 and {name.casefold() for name in names} <= _RESERVED_PARTITIONS


def _build_level_pattern(files: list[PathParts], levels: list[set[str]], depth: int) -> str:
    """Build the pattern with the speaker at `depth`. A higher level is a session if speakers span it."""
    components = []
    for parent_depth, names in enumerate(levels[:depth]):
        n_pairs = len({(parts[parent_depth], parts[depth]) for parts in files if len(parts) > depth + 1})
        components.append("{session}" if n_pairs > len(levels[depth]) and not _is_partition(names) else "*")
    return "/".join([*components, "{speaker}"])


def _list_file_name_patterns(files: list[PathParts], n_levels: int) -> list[str]:
    separators = [char for char in "-_ " if 2 * sum(char in parts[-1] for parts in files) > len(files)]
    endings = [*(separator + "{number}.*", separator + "*") for separator in separators]
    return ["*/" * n_levels + "{speaker}" + ending for ending in endings or ["{number}.*", ".*"]]


def _resolve_single_directories(
    levels: list[set[str]], depths: list[int], corpus_name: str, lone_folder: LoneFolder
) -> tuple[list[int], str]:
    """Apply `lone_folder` to leading single-directory levels. Return the remaining `depths` and a note."""
    n_single_levels = next((depth for depth, names in enumerate(levels) if len(names) > 1), len(levels))
    if len(depths) > 1 and levels[0] == {corpus_name}:  # unzipping often repeats the directory name
        depths = [depth for depth in depths if depth]
    single_depths = [depth for depth in depths if depth < n_single_levels]
    branch_depths = depths[len(single_depths) :]
    if len(depths) < 2 or not single_depths:
        return depths, ""
    (directory,) = levels[single_depths[-1]]
    if lone_folder == "speaker" and len(branch_depths) < 2:
        return single_depths[-1:], f"{directory} is read as one speaker; if not, pass it as the corpus"
    if lone_folder == "wrapper" and branch_depths and not _RESERVED_SPEAKER.match(directory):
        return branch_depths, f"the directories in {directory} are read as speakers; if not, pass a pattern"
    return depths, ""


def _get_speakers_by_file(assignments: Assignments) -> frozenset[tuple[PathParts, str]]:
    return frozenset((parts, assignment.speaker) for parts, assignment in assignments.items())


def _get_speakers(assignments: Assignments) -> tuple[str, ...]:
    return tuple(sorted({assignment.speaker for assignment in assignments.values()}))
