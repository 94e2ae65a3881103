"""Manifests: CSV tables with the speaker, and optionally the session and channel, of each file."""

from pathlib import Path
from typing import NamedTuple

from sidlab.corpora.metadata import SPEAKER_COLUMNS, normalise_value
from sidlab.errors import CorpusError, SettingError
from sidlab.io.csv_tables import read_table
from sidlab.io.decoding import Channel, parse_channel

_FILE_COLUMNS = ("file", "path", "filename", "file name")


class ManifestRow(NamedTuple):
    """`file` has forward slashes, and is relative to the manifest's directory unless it is absolute."""

    file: str
    speaker: str
    session: str
    channel: Channel


def is_manifest_file(path: Path) -> bool:
    return path.name.lower() in {"manifest.csv", "manifest.tsv"}


def read_manifest(path: Path) -> list[ManifestRow]:
    file_column, rows = read_table(path, _FILE_COLUMNS, "file,speaker,session")
    entries: dict[tuple[str, Channel], ManifestRow] = {}
    for line_number, row in rows.items():
        cells = dict(row)
        speaker = next((cells[column] for column in SPEAKER_COLUMNS[:3] if column in cells), "")
        if not (speaker and file_column in cells):
            column = "file" if speaker else "speaker"
            raise CorpusError(f"{path.name} has no {column} on line {line_number}; add it")
        try:
            channel = parse_channel(cells.get("channel"))
        except SettingError as error:
            raise CorpusError(f"{path.name}, line {line_number}: {error}") from None
        speaker, session = (normalise_value("", text) for text in (speaker, cells.get("session", "")))
        file = cells[file_column].replace("\\", "/").removeprefix("./")
        entry = ManifestRow(file, speaker, session, channel)
        if entries.setdefault((file, channel), entry) != entry:
            raise CorpusError(
                f"{path.name} lists {file} again on line {line_number}, "
                "with another speaker or session; keep one row"
            )
    return list(entries.values())
