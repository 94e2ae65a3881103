"""The result cache: named arrays on disk, and decoded audio and features in memory.

Audio is never written to disk. A missing, corrupt or unwritable entry is a cache miss, not an error.
"""

import hashlib
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

import sidlab
from sidlab._runtime import storage
from sidlab.errors import SaveError

MAX_DISK_BYTES = 2 * 10**9
MAX_MEMORY_BYTES = 256 * 10**6
_ENTRY_SUFFIX = ".sidlab-cache"  # only sidlab's suffixes are deleted: the directory may be shared
_LEGACY_SUFFIX = ".sidlab-entry"  # written by sidlab 0.1, which cached enrolment speech
_BLOCK_BYTES = 4096  # minimum disk usage of a file
_PRESENTATION_PACKAGES = {"_app", "cli", "papers", "plots", "reports", "ui"}


def compute_key(*parts: object) -> str:
    """Return the SHA-256 hex digest of the JSON-serialisable `parts`."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@cache
def compute_code_revision() -> str:
    """Hash the package's source files except `_PRESENTATION_PACKAGES`, for use in every disk cache key."""
    root, digest = Path(sidlab.__file__).parent, hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        if path.relative_to(root).parts[0] not in _PRESENTATION_PACKAGES:
            digest.update(path.read_bytes())
    return digest.hexdigest()


class Cache:
    """A disk cache and a memory cache, both with LRU eviction. Processes may share the directory.

    Parameters
    ----------
    directory : path-like or None
        Location of the disk entries. None disables the disk cache.
    max_bytes, max_memory_bytes : int
        Capacities of the disk cache and the memory cache.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str] | None,
        max_bytes: int = MAX_DISK_BYTES,
        max_memory_bytes: int = MAX_MEMORY_BYTES,
    ) -> None:
        self.directory = None if directory is None else Path(directory).absolute()
        self.max_bytes, self.max_memory_bytes = max_bytes, max_memory_bytes
        self._lock = threading.Lock()
        self._memory: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._memory_bytes = 0
        self._headroom_bytes = 0  # bytes that may be written before the next eviction scan
        self._has_written = False
        if self.directory:
            with suppress(OSError):
                self.directory.mkdir(parents=True, exist_ok=True)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Cache, (self.directory, self.max_bytes, self.max_memory_bytes)

    @classmethod
    def from_option(cls, option: CacheOption) -> Cache:
        """Create a cache from a path, True (the default directory), or False or None (memory only)."""
        if isinstance(option, Cache):
            return option
        if option is True:
            with suppress(OSError):
                return cls(storage.get_app_directory("cache"))
        return cls(None if isinstance(option, bool) else option)

    def get(self, key: str) -> dict[str, NDArray] | None:
        """Return the arrays stored on disk under `key`, or None if the entry is missing or corrupt."""
        if path := self._get_entry_path(key):
            # zipfile checks each array's CRC; it and NumPy raise many exception types for a corrupt file.
            with suppress(Exception), path.open("rb") as file, NpzFile(file, allow_pickle=False) as entry:
                arrays = {name: entry[name] for name in entry["names"].tolist()}
                with suppress(OSError):
                    os.utime(path)
                return arrays
        return None

    def put(self, key: str, arrays: Mapping[str, NDArray]) -> None:
        """Write `arrays` to disk under `key`, ignoring write errors."""
        if not (path := self._get_entry_path(key)):
            return
        with self._lock:
            if not self._has_written:  # later, other threads' writes would block the clean-up
                storage.delete_temporary_files(path.parent)
                _delete_files(path.parent.glob(f"*{_LEGACY_SUFFIX}"))
                self._has_written = True
        # No fsync: it would cost more than most entries, and `get` detects a corrupt file.
        with suppress(OSError):
            with storage.open_temporary_file(path) as file:
                np.savez(file, allow_pickle=False, names=np.array(list(arrays)), **arrays)
                n_bytes = max(file.tell(), _BLOCK_BYTES)
            with self._lock:
                self._headroom_bytes -= n_bytes
                if self._headroom_bytes < 0:
                    self._evict_entries(path.parent)

    def clear(self) -> int:
        """Delete every entry and compiled kernel in the directory, and return the number of bytes freed."""
        if not self.directory:
            return 0
        storage.delete_temporary_files(self.directory)
        patterns = f"*{_ENTRY_SUFFIX}", f"*{_LEGACY_SUFFIX}", "kernels/*/*.nb[ic]", "locks/" + "[0-9a-f]" * 64
        paths = [*self.directory.glob(pattern) for pattern in patterns]
        n_bytes = _delete_files(paths)
        if undeleted_paths := [path for path in paths if path.exists()]:
            raise SaveError(f"{undeleted_paths[0]} cannot be deleted; check the permissions of its directory")
        for directory in [*self.directory.glob(pattern) for pattern in ("kernels/*", "kernels", "locks")]:
            with suppress(OSError):  # the directory contains a user's files
                directory.rmdir()
        return n_bytes

    def get_from_memory(self, key: Hashable) -> Any:
        """Return the value stored in memory under `key`, or None. Callers must not modify it."""
        with self._lock:
            if key not in self._memory:
                return None
            self._memory.move_to_end(key)
            return self._memory[key][0]

    def put_in_memory[T](self, key: Hashable, value: T, n_bytes: int) -> T:
        """Store `value`, of size `n_bytes`, in memory under `key`, and return it."""
        with self._lock:
            self._memory_bytes += n_bytes - self._memory.pop(key, (None, 0))[1]
            self._memory[key] = value, n_bytes
            while self._memory_bytes > self.max_memory_bytes and len(self._memory) > 1:
                self._memory_bytes -= self._memory.popitem(last=False)[1][1]
        return value

    def get_or_compute(self, key: str, compute: Callable[[], Mapping[str, NDArray]]) -> Mapping[str, NDArray]:
        """Return the disk entry for `key`, calling `compute` and storing its result on a miss."""
        entry: Mapping[str, NDArray] | None = self.get(key)
        if entry is None:
            self.put(key, entry := compute())
        return entry

    def _get_entry_path(self, key: str) -> Path | None:
        return self.directory and self.directory / (compute_key(compute_code_revision(), key) + _ENTRY_SUFFIX)

    def _evict_entries(self, directory: Path) -> None:
        """Delete the least recently used entries until `directory` is within 90% of `max_bytes`."""
        entries = []
        for path in directory.glob(f"*{_ENTRY_SUFFIX}"):
            with suppress(OSError):  # another process may be evicting too
                status = path.stat()
                entries.append((status.st_mtime_ns, max(status.st_size, _BLOCK_BYTES), path))
        self._headroom_bytes, total_bytes = self.max_bytes // 10, 0
        for _, n_bytes, path in sorted(entries, reverse=True):
            total_bytes += n_bytes
            if total_bytes > self.max_bytes - self._headroom_bytes:
                _delete_files([path])


def _delete_files(paths: Iterable[Path]) -> int:
    n_bytes = 0
    for path in paths:
        with suppress(OSError):  # another process may be deleting too
            file_bytes = path.stat().st_size
            path.unlink()
            n_bytes += file_bytes
    return n_bytes


CacheOption = Cache | str | os.PathLike[str] | bool | None
