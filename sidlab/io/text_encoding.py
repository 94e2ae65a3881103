"""Text encoding detection, and parsing of JSON settings."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

lazy import chardet

from sidlab.errors import SettingError, SidlabError
from sidlab.limits import MAX_TEXT_BYTES

# Encodings that Excel and Notepad write, except cp1250 and cp1257, which chardet confuses with cp1252.
_TEXT_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp1253", "cp1254", "cp932", "gb18030", "cp949"),
)


def decode_text(data: bytes, name: str, encodings: Sequence[str] = _TEXT_ENCODINGS) -> str:
    """Decode `data` in its detected encoding, and remove any byte-order mark.

    Parameters
    ----------
    data : bytes
        Content of a text file.
    name : str
        File name for error messages.
    encodings : sequence of str
        Candidate encodings. Defaults to the Unicode encodings and common Windows code pages.

    Returns
    -------
    str
        The text, with U+FFFD for undecodable bytes.

    Raises
    ------
    SidlabError
        If `data` exceeds `sidlab.limits.MAX_TEXT_BYTES` or matches none of `encodings`.
    """
    if len(data) > MAX_TEXT_BYTES:
        raise SidlabError(f"{name} is over the {MAX_TEXT_BYTES // 10**6} MB limit for text; shorten it")
    encoding = chardet.detect(
        data, max_bytes=MAX_TEXT_BYTES, include_encodings=encodings, no_match_encoding=None
    )["encoding"]
    if encoding is None:
        raise SidlabError(f"{name} is not text; save it as plain text, in UTF-8")
    return data.decode(encoding, "replace")


def parse_settings(text: str) -> Any:
    """Parse JSON `text`. Raise `ValueError` for bad syntax, `SettingError` for a repeated key or bad kind."""

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        settings = build_unique_dict(pairs, "remove one of them")
        if not isinstance(settings.get("kind", ""), str):
            raise SettingError(f"kind cannot be {settings['kind']!r}: it must be a string")
        return settings

    try:
        return json.loads(text, object_pairs_hook=build_object)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parse_value(text: str) -> Any:
    """Parse `text` as JSON, or return it stripped if it is not valid JSON."""
    try:
        return parse_settings(text)
    except ValueError:
        return text.strip()


def build_unique_dict[T](items: Iterable[tuple[str, T]], remedy: str) -> dict[str, T]:
    """Build a dict from `items`. A duplicate key raises `SettingError`, whose message ends in `remedy`."""
    mapping: dict[str, T] = {}
    for key, value in items:
        if key in mapping:
            raise SettingError(f"{key} is given twice; {remedy}")
        mapping[key] = value
    return mapping
