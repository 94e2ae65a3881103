"""Locate the speaker model's file. Its path comes only from the environment, never from settings."""

import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from sidlab._runtime import storage
from sidlab.errors import ModelError

DOWNLOAD_NAME = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
DOWNLOAD_SHA256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"


class ModelFile(NamedTuple):
    """A file that may be a speaker model, and its SHA-256 checksum in hexadecimal."""

    path: Path
    sha256: str


def get_download_path() -> Path:
    """Return the path of the downloaded model, whether or not it exists."""
    return storage.get_app_directory("downloads", create=False) / DOWNLOAD_NAME


def get_override_path() -> Path | None:
    """Return the path in `SIDLAB_MODEL`, which takes precedence over the download."""
    return Path(os.path.expanduser(path)) if (path := os.environ.get("SIDLAB_MODEL")) else None  # noqa: PTH111


def has_runtime() -> bool:
    """Return whether sherpa-onnx is installed, without importing it."""
    return find_spec("sherpa_onnx") is not None


def require_runtime() -> None:
    """Raise `ModelError` unless sherpa-onnx is installed."""
    if not has_runtime():
        raise ModelError(
            "a speaker model needs sherpa-onnx; in sidlab's source directory, run: pip install '.[neural]'"
        )


def has_model() -> bool:
    """Return whether `SIDLAB_MODEL` is set, or the download and its runtime are present.

    An invalid `SIDLAB_MODEL` counts, so that it is reported instead of being ignored.
    """
    with suppress(OSError):
        return bool(get_override_path()) or (get_download_path().is_file() and has_runtime())
    return False


def find_model_file() -> ModelFile:
    """Return the model's file, without validating its content. Raises `ModelError` if it cannot be read."""
    path = (override_path := get_override_path()) or get_download_path()
    try:
        if path.is_file():
            return ModelFile(path, storage.compute_file_digest(path).hex())
        problem = "is not a file" if path.exists() else "does not exist"
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
    if override_path or problem != "does not exist":
        raise create_file_error(path, problem)
    raise ModelError("there is no speaker model; run `sidlab model download`, or set SIDLAB_MODEL to a file")


def create_file_error(path: Path, problem: str) -> ModelError:
    """Create the error for a model's file, with the remedy that suits its source."""
    if get_override_path():
        return ModelError(
            f"{path} {problem}; set SIDLAB_MODEL to a speaker embedding model for sherpa-onnx, or unset it"
        )
    return ModelError(f"{path} {problem}; run `sidlab model download` to replace it")
