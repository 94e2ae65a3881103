"""Disk cache of compiled kernels, in `__pycache__` or, if that is read-only, in sidlab's cache directory.

numba's built-in cache ignores changes to functions and constants imported from other modules, and fails on a
full disk. This cache tracks imports, and recompiles if an entry is missing, corrupt or unwritable.
"""

import hashlib
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching

import sidlab
from sidlab._runtime import storage

_IMPORT_PATTERN = re.compile(r"^(?:lazy )?from (sidlab[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_IMPORT_ROOT = Path(sidlab.__file__).parents[1]


@cache
def _scan_module(path: Path) -> tuple[bytes, list[Path]]:
    """Return the source at `path` and the sidlab files that it imports with `from` or `lazy from`."""
    source, stems = path.read_bytes(), []
    for module, names in _IMPORT_PATTERN.findall(source.decode()):
        package = _IMPORT_ROOT.joinpath(*module.split("."))
        stems += [package, *(package / name for name in ["__init__", *re.findall(r"\w+", names)])]
    return source, [file for stem in stems if (file := stem.with_suffix(".py")).is_file()]


def _compute_revision(path: Path) -> str:
    """Hash the source of the module at `path` and of its transitive sidlab imports."""
    files = [path]
    for file in files:
        files += sorted(set(_scan_module(file)[1]) - set(files))
    return hashlib.sha256(b"".join(_scan_module(file)[0] for file in files)).hexdigest()[:16]


class _RevisionMixin:
    """Locator mixin that puts the source revision in the file name, so an index cannot be stale."""

    _py_file: str

    def get_disambiguator(self) -> str:
        return _compute_revision(Path(self._py_file))


class _NumbaDirectoryLocator(_RevisionMixin, caching.UserProvidedCacheLocator):
    """Locator that applies only if `NUMBA_CACHE_DIR` is set."""


class _BytecodeLocator(_RevisionMixin, caching.InTreeCacheLocator):
    """Locator for the module's `__pycache__` directory."""


class _AppCacheLocator(_BytecodeLocator):
    def get_cache_path(self) -> str:
        return str(
            storage.get_app_directory("cache") / "kernels" / self.get_suitable_cache_subpath(self._py_file)
        )


class _KernelCacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = (_NumbaDirectoryLocator, _BytecodeLocator, _AppCacheLocator)


class _KernelCache(caching.FunctionCache):
    _impl_class = _KernelCacheImpl

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # pickle raises many exception types for a corrupt file
            return super().load_overload(signature, context)
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        name, _, revision = self._impl.filename_base.rpartition(".py")[0].rpartition("-")
        with suppress(OSError):
            for path in Path(self.cache_path).glob(f"{name}-*.nb[ic]*"):
                if revision not in path.name:
                    path.unlink(missing_ok=True)
            super().save_overload(signature, compile_result)


def enable_disk_cache(dispatcher: Any) -> Any:
    """Attach the disk cache to the numba `dispatcher`, and return the dispatcher."""
    with suppress(RuntimeError):  # no cache directory is writable, so every process recompiles
        dispatcher._cache = _KernelCache(dispatcher.__wrapped__)
    return dispatcher
