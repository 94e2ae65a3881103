"""Load plug-in modules, and call their functions with checks.

Code is loaded only from the files in SIDLAB_PLUGINS and from installed entry points. Galleries, runs, links
and uploads hold a plug-in's name at most, which is only ever looked up.
"""

import hashlib
import os
import sys
import threading
import uuid
from collections.abc import Callable
from functools import cache, partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from traceback import extract_tb
from types import FrameType
lazy from importlib.metadata import EntryPoint, entry_points

import numpy as np
from numpy.typing import ArrayLike

from sidlab.audio import Audio, Floats
from sidlab.errors import AudioError, SidlabError

ENTRY_POINT_GROUP = "sidlab.plugins"
MODULE_PREFIX = "sidlab_plugin_"

_lock = threading.RLock()
_load_errors: dict[object, str] = {}  # by source; "" once loading has begun without an error


class PluginError(SidlabError):
    """A plug-in cannot be loaded or registered, or its function returns the wrong shape."""


class Plugin:
    """A user's `function`, which takes speech at `rate_hz` and returns an array with `axes`.

    `frame` is the stack frame that registered it.
    """

    def __init__(
        self,
        name: str,
        function: Callable[[Audio], ArrayLike],
        axes: tuple[str, ...],
        rate_hz: int,
        frame: FrameType,
    ) -> None:
        self.name, self.function, self.axes, self.rate_hz = name, function, axes, rate_hz
        self.code, self.line, self.module = frame.f_code, frame.f_lineno, frame.f_globals.get("__name__", "")
        self.path, self.token, self.n_dims = Path(self.code.co_filename), uuid.uuid4().hex, 0
        # Read now, because the file may be edited while this process still runs the old code.
        self.source_digest = hashlib.sha256(self.path.read_bytes()).hexdigest() if self.path.is_file() else ""

    def __getstate__(self) -> dict[str, object]:
        """Pickle the function only if another process cannot load it from its file or module."""
        return vars(self) | {"code": None, "function": self.function if self.module == "__main__" else None}

    def is_redefinition_of(self, other: Plugin) -> bool:
        """Whether this is the registration of `other` run again, by a reload or in a notebook."""
        if self.path != other.path:
            return self.module == other.module == "__main__"
        is_same_statement = self.line == other.line or self.source_digest != other.source_digest
        return is_same_statement and self.code is not other.code

    def __call__(self, speech: Audio) -> Floats:
        try:
            output = self.function(speech.resample(self.rate_hz).normalise())
        except Exception as error:
            reason = _describe_error(error, self.path)
            raise AudioError(f"makes the plug-in {self.name} raise {reason}") from error
        values, expected = self._convert_output(output), str(self.axes).replace("'", "")
        if values.ndim != len(self.axes) or not values.shape[-1]:
            raise PluginError(f"the plug-in {self.name} returned shape {values.shape}; it must be {expected}")
        self.n_dims = self.n_dims or values.shape[-1]
        if values.shape[-1] != self.n_dims:
            raise PluginError(
                f"the plug-in {self.name} returned shape {values.shape} after n_dims={self.n_dims}; "
                f"it must be {expected}, with the same n_dims for every recording; check for a transpose"
            )
        if not np.isfinite(values).all():
            raise AudioError(f"gets NaN or infinity from the plug-in {self.name}; its values must be finite")
        return values

    def _convert_output(self, output: ArrayLike) -> Floats:
        try:
            with np.errstate(over="ignore"):
                return np.asarray(output).astype(np.float32, order="C", casting="same_kind")
        except TypeError, ValueError:
            raise PluginError(
                f"the plug-in {self.name} returned {type(output).__name__}; it must return a real array"
            ) from None


def load_plugins() -> None:
    """Load each configured plug-in once. One that failed raises `PluginError` on every call."""
    entries = filter(None, os.environ.get("SIDLAB_PLUGINS", "").split(os.pathsep))
    paths = [Path(entry).expanduser().resolve() for entry in entries]
    loaders: dict[object, Callable[[], object]] = {entry.value: entry.load for entry in _find_entry_points()}
    loaders |= {path: partial(execute_file, path) for path in paths}
    with _lock:
        for source, load in loaders.items():
            if source not in _load_errors:
                _load_errors[source] = ""  # the plug-in may call sidlab while it loads
                try:
                    load()
                except Exception as error:
                    _load_errors[source] = _describe_error(error, source)
            if reason := _load_errors[source]:
                raise PluginError(f"the plug-in {source} cannot be loaded ({reason}); correct or remove it")


def execute_file(path: Path) -> None:
    """Run a plug-in file as a module. It is compiled each time, because bytecode can miss a quick edit."""
    name = MODULE_PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12]
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(path))))
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:  # last, so that its neighbours never shadow an installed package
        sys.path.append(str(path.parent))
    exec(compile(path.read_bytes(), path, "exec"), vars(module))


def _describe_error(error: Exception, path: object) -> str:
    """Format `error` with the innermost line of the file `path` in its traceback."""
    lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(path)]
    return f"{type(error).__name__}: {error}" + (f" at line {lines[-1]}" if lines else "")


@cache
def _find_entry_points() -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=ENTRY_POINT_GROUP))
