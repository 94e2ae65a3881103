"""Validate a speaker model in a subprocess, because sherpa-onnx exits the process on an invalid one."""

import re
import sys
import threading
from functools import lru_cache
lazy import subprocess
lazy from importlib import metadata

from sidlab.embeddings import sherpa_runtime
from sidlab.embeddings.model_file import ModelFile, create_file_error, find_model_file, require_runtime
from sidlab.errors import ModelError
lazy from sidlab._runtime.cache import Cache, compute_key

TIMEOUT_S = 120
_MAX_REASON_LENGTH = 200
_REASONS = {  # by a pattern in sherpa-onnx's message
    "Protobuf parsing failed|does not have a graph": "it is not in the ONNX format, or is truncated",
    "Failed to create the speaker": "it lacks the metadata of sherpa-onnx's speaker models",
    "invalid dimensions for input": "it does not accept a filter bank of any duration",
}
_lock = threading.Lock()


def find_valid_model() -> ModelFile:
    """Return the model's file once it is known to run. Raises `ModelError`, with the remedy, otherwise."""
    require_runtime()
    file = find_model_file()
    try:
        with _lock:
            reason = _find_defect(file)
    except (OSError, subprocess.TimeoutExpired) as error:  # transient, so not cached
        reason = getattr(error, "strerror", f"it did not load within {TIMEOUT_S} s")
    if reason:
        raise create_file_error(file.path, f"is not a usable speaker model ({reason})")
    return file


def find_model_error() -> ModelError | None:
    """Return the error that `find_valid_model` raises, or None if there is a valid model."""
    try:
        find_valid_model()
    except ModelError as error:
        return error
    return None


@lru_cache(maxsize=32)
def _find_defect(file: ModelFile) -> str:
    """Return why `file` does not run, or "". Only success is stored on disk: a failure may be for memory."""
    cache = Cache.from_option(True)
    key = compute_key("valid speaker model", file.sha256, metadata.version("sherpa-onnx"))
    if cache.get(key) is not None:
        return ""
    process = subprocess.run(
        [sys.executable, "-P", sherpa_runtime.__file__, file.path],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=TIMEOUT_S,
    )
    if process.returncode:
        return _summarise_output(process.stderr) or f"sherpa-onnx exited with status {process.returncode}"
    cache.put(key, {})
    return ""


def _summarise_output(stderr: str) -> str:
    """Reduce the subprocess's `stderr` to one line, without source locations."""
    line = re.sub(r"^\S+:\d+ |^Load model from .*? failed:", "", stderr.strip().rpartition("\n")[2])
    reasons = (reason for pattern, reason in _REASONS.items() if re.search(pattern, line))
    return next(reasons, line[:_MAX_REASON_LENGTH])
