"""CSV export of result rows, and detection of exported files that may be overwritten."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sidlab._runtime.outputs import OutputKind
from sidlab.experiments.design import format_value
from sidlab.io.csv_tables import encode_table

_CSV_HEADER_PREFIX = "experiment,corpus,system,".encode("utf-8-sig")
_JSON_KEYS = {"command", "rows", "experiment"}
_CSV_COLUMN_PATTERN = re.compile(
    rb"\w+_percent|n_(groups|speakers|trials)|\w+_used_s|seed|task|protocol|pauses|train|test|\w+\.[\w.]+"
)


def _is_results_csv(path: Path) -> bool:
    """Return whether `path` has the header of a results CSV, with no column added by the user."""
    with path.open("rb") as file:
        header = file.readline(2**16).rstrip()
    columns = header.split(b",")[3:]
    return header.startswith(_CSV_HEADER_PREFIX) and all(map(_CSV_COLUMN_PATTERN.fullmatch, columns))


def _is_results_json(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1) == b"{" and set(json.loads(b"{" + file.read())) >= _JSON_KEYS


CSV_OUTPUT = OutputKind("a CSV file of sidlab results", _is_results_csv)
JSON_OUTPUT = OutputKind("a JSON file of sidlab results", _is_results_json)


def encode_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """Encode `rows` as CSV. The columns are the union of their keys."""
    columns = list({**row for row in rows})
    return encode_table(columns, ([_format_cell(row.get(name)) for name in columns] for row in rows))


def _format_cell(value: Any) -> str | float | None:
    return value if value is None or isinstance(value, int | float) else format_value(value)
