"""CSV output for spreadsheets, and parsing with detection of the encoding, delimiter and header row."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from sidlab.errors import CorpusError
from sidlab.io.text_encoding import decode_text
from sidlab.limits import MAX_TEXT_BYTES

type TableRow = list[tuple[str, str]]
"""(column, text) for each non-empty cell. A column repeats if two headings normalise to the same name."""

_MAX_TITLE_ROWS = 100
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_KNOWN_COLUMNS = frozenset({"sex", "age", "language", "speaker", "session"})


def encode_table(columns: Sequence[str], rows: Iterable[Iterable[str | float | None]]) -> bytes:
    """Encode CSV in UTF-8 with a byte-order mark, for Excel. An apostrophe precedes text like a formula."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([columns, *(map(_escape_formula, row) for row in rows)])
    return buffer.getvalue().encode("utf-8-sig", "replace")


def _escape_formula(cell: str | float | None) -> str | float | None:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_PREFIXES) else cell


def read_table(path: Path, key_columns: Sequence[str], example: str) -> tuple[str, dict[int, TableRow]]:
    """Return the first of `key_columns` in the table at `path`, and its non-empty rows by line number.

    `example` is shown in the `CorpusError` for a table that has none of `key_columns`.
    """
    try:
        with path.open("rb") as file:
            text = decode_text(file.read(MAX_TEXT_BYTES + 1), path.name)
        lines = list(io.StringIO(text.replace("\0", ""), newline=None))
        header_line, delimiter, columns = _find_header(lines, key_columns)
        if not (key_column := next((column for column in key_columns if column in columns), "")):
            raise CorpusError(f"{path.name} has no {key_columns[0]} column; add a header such as {example}")
        return key_column, _parse_rows(lines, header_line, delimiter, columns, path.name)
    except OSError as error:
        raise CorpusError(f"{path.name} cannot be opened: {error.strerror}") from None
    except csv.Error:
        raise CorpusError(f"{path.name} is not a table; save it as CSV") from None


def normalise_column(heading: str) -> str:
    """Case-fold `heading`, replace underscores with spaces, and map "gender" to "sex"."""
    column = re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", heading))
    column = column.strip(" ;#").casefold()  # LibriSpeech's header is a ; comment
    return "sex" if column == "gender" else column


def _find_header(lines: list[str], key_columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the line number, delimiter and columns of the best header row, or (0, "", []) if none.

    A header contains one of `key_columns`. The best has the most `_KNOWN_COLUMNS`, then the most columns.
    """
    candidates = []
    for line_number, line in enumerate(lines[:_MAX_TITLE_ROWS], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            columns = [normalise_column(cell) for cell in cells]
            if set(columns) & set(key_columns):
                candidates.append((line_number, delimiter, columns))
    candidates.sort(key=lambda header: (-len(_KNOWN_COLUMNS & set(header[2])), -len(header[2])))
    return candidates[0] if candidates else (0, "", [])


def _parse_rows(
    lines: list[str], header_line: int, delimiter: str, columns: list[str], name: str
) -> dict[int, TableRow]:
    body = lines[header_line:]
    is_librispeech = delimiter == "|"  # it quotes nothing, and its last column can contain the delimiter
    if not is_librispeech and sum(line.count('"') for line in body) % 2:
        raise CorpusError(f"{name} has a quotation mark that is never closed; close or remove it")
    quote = None if is_librispeech else '"'
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, quotechar=quote)
    rows = {}
    for cells in reader:
        line_number, n_columns = header_line + reader.line_num, len(columns)
        if is_librispeech and columns[-1] == "name":
            cells[n_columns - 1 :] = [delimiter.join(cells[n_columns - 1 :])]
        if any(cell.strip() for cell in cells[n_columns:]):
            raise CorpusError(
                f"{name} has {len(cells)} cells on line {line_number} and {n_columns} in its header; "
                f"put quotation marks around any value that contains {delimiter!r}"
            )
        pairs = zip(columns, map(str.strip, cells), strict=False)
        if row := [(column, text) for column, text in pairs if column and text]:
            rows[line_number] = row
    return rows
