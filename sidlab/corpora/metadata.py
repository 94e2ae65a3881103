"""Speaker metadata from speakers.csv or LibriSpeech's SPEAKERS.TXT."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from sidlab.errors import CorpusError
from sidlab.io.csv_tables import normalise_column, read_table
from sidlab.names import normalise_name

type Metadata = dict[str, dict[str, str]]

SPEAKER_COLUMNS = ("speaker", "speaker id", "speakerid", "speakers", "speaker name", "id", "name")

_SEX_CODES = {"f": "F", "female": "F", "woman": "F", "w": "F", "m": "M", "male": "M", "man": "M"}


def is_metadata_file(path: Path) -> bool:
    return path.name.lower() in {"speakers.csv", "speakers.tsv", "speakers.txt"}


def read_metadata(path: Path, base_metadata: Metadata) -> Metadata:
    """Merge the table at `path` into a copy of `base_metadata`. Raise `CorpusError` on conflicts."""
    speaker_column, rows = read_table(path, SPEAKER_COLUMNS, "speaker,sex,age")
    metadata = {speaker: dict(row) for speaker, row in base_metadata.items()}
    for line_number, row in rows.items():
        if not (speaker := normalise_value(speaker_column, dict(row).get(speaker_column, ""))):
            continue
        values = metadata.setdefault(speaker, {})
        for column, cell in row:
            value = normalise_value(column, cell)
            if column != speaker_column and values.setdefault(column, value).casefold() != value.casefold():
                title = "sex or gender" if column == "sex" else column
                raise CorpusError(
                    f"{path.name} gives {speaker} a second {title} on line {line_number} "
                    f"({value}, after {values[column]}); correct one, or rename one of the columns"
                )
    return metadata


def match_rows(metadata: Metadata, speakers: Collection[str]) -> Metadata:
    """Match rows of `metadata` to `speakers`: exactly, or by `get_match_key` if that is unambiguous."""
    row_counts, speaker_counts = (Counter(map(get_match_key, names)) for names in (metadata, speakers))
    rows_by_key = {get_match_key(name): row for name, row in metadata.items()}
    return {
        speaker: metadata[speaker] if speaker in metadata else rows_by_key[key]
        for speaker, key in zip(speakers, map(get_match_key, speakers), strict=True)
        if speaker in metadata or row_counts[key] == speaker_counts[key] == 1
    }


def get_match_key(name: str) -> str:
    """Normalise the letter case and leading zeros of `name`, which spreadsheets can alter."""
    return name.strip().casefold().lstrip("0")


def normalise_value(column: str, value: object) -> str:
    """Convert `value` to NFC text, with "F" or "M" for `column` "sex" and a plain number for "age"."""
    text = normalise_name(" ".join(str(value).split()))
    if column == "sex":
        return _SEX_CODES.get(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
    if column == "age":
        with suppress(ValueError):
            return f"{float(text.replace(',', '.')):g}"  # 31.0 and 31,0 are 31
    return text


def normalise_metadata(metadata: Mapping[str, Mapping[str, object]]) -> Metadata:
    """Normalise the columns and values of `metadata`. Case variants of a value use its first spelling."""
    spellings: dict[tuple[str, str], str] = {}
    result: Metadata = {speaker: {} for speaker in metadata}
    for speaker, row in metadata.items():
        for heading, cell in row.items():
            value = normalise_value(column := normalise_column(heading), cell)
            result[speaker][column] = spellings.setdefault((column, value.casefold()), value)
    return result
