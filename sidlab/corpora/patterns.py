"""Path patterns that locate the speaker, such as `{session}/{speaker}` or `{speaker}-{number}.*`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from sidlab.errors import SettingError
from sidlab.names import normalise_name

type PathParts = tuple[str, ...]
"""The components of a path within a corpus; the last is the file's name."""

_WILDCARDS = {
    "{speaker}": "(?P<speaker>.+?)",
    "{session}": "(?P<session>.+?)",
    "{number}": r"\d+",
    "*": ".*?",
}
_MAX_WILDCARDS = 4  # in one component; matching takes time exponential in their number


class Assignment(NamedTuple):
    speaker: str
    session: str
    sex: str = ""


def apply_pattern(pattern: str, files: Iterable[PathParts]) -> dict[PathParts, Assignment]:
    """Assign a speaker and a session to each of `files` whose leading components match `pattern`.

    Directories below the last `{speaker}` or `{session}` are part of the session.
    """
    components = normalise_name(pattern).replace("\\", "/").strip().strip("/").split("/")
    if "".join(components).count("{speaker}") != 1:
        raise SettingError(f"the pattern {pattern!r} needs {{speaker}} exactly once, as in */{{speaker}}")
    expressions = [_compile_component(component) for component in components]
    last_named_index = max(index for index, expression in enumerate(expressions) if expression.groupindex)
    # A bare placeholder must match a directory, so that a top-level file does not become a speaker.
    min_length = len(components) + (components[-1] in {"{speaker}", "{session}"})
    assignments = {}
    for parts in files:
        matches = [expression.fullmatch(part) for expression, part in zip(expressions, parts, strict=False)]
        if len(parts) >= min_length and all(matches):
            groups = [match.groupdict() for match in matches if match]
            speaker = next(group["speaker"] for group in groups if "speaker" in group)
            sessions = [group["session"] for group in groups if "session" in group]
            assignments[parts] = Assignment(speaker, "/".join([*sessions, *parts[last_named_index + 1 : -1]]))
    return assignments


def _compile_component(component: str) -> re.Pattern[str]:
    tokens = re.split(r"(\{[^{}]*\}|\*)", component)
    wildcards = tokens[1::2]
    if unknown_wildcards := set(wildcards) - set(_WILDCARDS):
        raise SettingError(f"a pattern cannot contain {min(unknown_wildcards)}; use {', '.join(_WILDCARDS)}")
    if "**" in component:
        raise SettingError("a pattern cannot contain **; write one * for each directory level")
    if len(wildcards) > _MAX_WILDCARDS or wildcards.count("{session}") > 1:
        raise SettingError(f"{component!r} may have at most {_MAX_WILDCARDS} wildcards, and {{session}} once")
    expression = "".join(_WILDCARDS.get(token, re.escape(token)) for token in tokens)
    return re.compile(expression, re.IGNORECASE | re.DOTALL)
