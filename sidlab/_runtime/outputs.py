"""Validation of output paths: only an earlier sidlab output of the same kind may be overwritten."""

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sidlab._runtime.storage import explain_write_errors, open_temporary_file, write_atomically
from sidlab.errors import SaveError

type PathInput = str | PathLike[str]


class OutputKind(NamedTuple):
    """An output file type. `matches(path)` tests an existing file; an exception counts as False."""

    description: str
    matches: Callable[[Path], bool]


def parse_output_path(path: PathInput) -> Path:
    """Return `path` with `~` expanded, or raise `SaveError` if it is not path-like."""
    if not isinstance(path, str | PathLike):
        raise SaveError(f"the output is of type {type(path).__name__}; pass a path")
    return Path(path).expanduser()


def validate_output(path: PathInput, kind: OutputKind, inputs: Iterable[PathInput | None] = ()) -> None:
    """Raise `SaveError` if `path` is unwritable, one of `inputs`, or an existing file not of `kind`."""
    target = parse_output_path(path)
    with explain_write_errors(target):
        if target.exists():
            _validate_replaceable(target, kind, [Path(input_path) for input_path in inputs if input_path])
        with open_temporary_file(Path(os.path.realpath(target)), is_dry_run=True):
            pass


def open_output(
    path: PathInput, kind: OutputKind, is_private: bool = False
) -> AbstractContextManager[BinaryIO]:
    """Validate `path` as an output of `kind`, and open it for an atomic write."""
    validate_output(path, kind)
    return write_atomically(parse_output_path(path), is_private)


def _validate_replaceable(target: Path, kind: OutputKind, inputs: list[Path]) -> None:
    status = target.stat()
    if not stat.S_ISREG(status.st_mode):
        raise SaveError(f"{target} is not a regular file; name a file")
    if any(input_path.exists() and input_path.samefile(target) for input_path in inputs):
        raise SaveError(f"{target} is an input of this command; name another output file")
    # The mode is checked too, since root may write to any file.
    if not (status.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise SaveError(f"{target} is read-only; make it writable, or name another file")
    with suppress(Exception):  # zipfile, NumPy and json each raise several types for a foreign file
        if not status.st_size or kind.matches(target):
            return
    raise SaveError(f"{target} exists and is not {kind.description}; name another file, or delete it first")
