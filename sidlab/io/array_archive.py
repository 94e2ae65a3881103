"""The file format of galleries and runs: a versioned JSON manifest and numeric arrays in an .npz file."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO, Reader
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from sidlab._runtime.outputs import OutputKind
from sidlab.errors import SaveError, SettingError, SidlabError

type ArchiveSource = str | PathLike[str] | bytes | Reader[bytes]


def define_archive_kind(kind: str) -> OutputKind:
    """Return the `OutputKind` that matches archives of `kind`, "gallery" or "run"."""

    def has_kind(path: Path) -> bool:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            return json.loads(arrays["manifest"].tobytes())["holds"] == kind

    return OutputKind(f"a sidlab {kind}", has_kind)


def write_archive(
    file: BinaryIO, kind: str, version: int, manifest: Mapping[str, Any], arrays: Mapping[str, NDArray]
) -> None:
    """Write `manifest` and `arrays` to `file`. Raise `SaveError` for non-finite or non-numeric values."""
    try:
        text = json.dumps({"holds": kind, "format": version, **manifest}, indent=1, allow_nan=False)
        valid_arrays = {name: _validate_array(name, array) for name, array in arrays.items()}
    except ValueError as error:
        raise SaveError(f"the {kind} cannot be saved: {error}") from None
    np.savez(file, allow_pickle=False, manifest=np.frombuffer(text.encode(), np.uint8), **valid_arrays)


@contextmanager
def read_archive(
    source: ArchiveSource, kind: str, max_version: int, error_type: type[SidlabError]
) -> Iterator[tuple[dict[str, Any], dict[str, NDArray]]]:
    """Yield the manifest and arrays of `source`, and convert errors in the block to `error_type`.

    The caller must pop every array: one that remains is reported as an inconsistency.
    """
    name = source if isinstance(source, str | PathLike) else "the file"
    if not isinstance(source, str | PathLike | bytes | Reader):
        raise error_type(f"cannot load a {kind} from a {type(source).__name__}; pass a path or a binary file")
    try:
        with _open_source(source, error_type) as file, NpzFile(file, allow_pickle=False) as archive:
            manifest = json.loads(archive["manifest"].tobytes())
            if manifest["holds"] != kind:
                raise error_type(f"{name} holds a {manifest['holds']}, not a {kind}")
            if manifest["format"] > max_version:
                raise error_type(f"{name} has format {manifest['format']}, from a newer sidlab; upgrade")
            arrays = {key: _validate_array(key, archive[key]) for key in archive if key != "manifest"}
        yield manifest, arrays
        if arrays:
            raise InconsistencyError(f"its manifest does not list the array {next(iter(arrays))}")
    except SettingError as error:
        remedy = "upgrade, or load the plug-in that defines them"
        raise error_type(f"{name} has settings that this sidlab lacks ({error}); {remedy}") from None
    except InconsistencyError as error:
        raise error_type(f"{name} is damaged or was edited: {error}; restore or recreate it") from None
    except SidlabError, MemoryError:
        raise
    except Exception as error:  # zipfile, NumPy and json raise many types for corrupt input
        raise error_type(f"{name} is damaged or is not a sidlab {kind}; restore or recreate it") from error


class InconsistencyError(ValueError):
    """The manifest and arrays of an archive are invalid or inconsistent."""


def _open_source(source: ArchiveSource, error_type: type[SidlabError]) -> BinaryIO:
    if not isinstance(source, str | PathLike):
        return BytesIO(source if isinstance(source, bytes) else source.read())
    try:
        return Path(source).expanduser().open("rb")
    except OSError as error:
        raise error_type(f"{source} cannot be opened: {error.strerror}") from None


def _validate_array(name: str, array: NDArray) -> NDArray:
    if array.dtype.kind not in "biuf" or (array.dtype.kind == "f" and not np.isfinite(array).all()):
        raise InconsistencyError(f"the array {name} has values that are not finite numbers")
    return array
