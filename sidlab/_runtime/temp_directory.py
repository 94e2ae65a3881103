"""The per-process private temporary directory, for extracted archives and uploads.

The process holds a sibling lock file, so a later process can detect and delete an abandoned directory.
"""

import atexit
import secrets
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

lazy from filelock import FileLock

_PREFIX = "sidlab-temp-"
_DIRECTORY_NAME = _PREFIX + secrets.token_hex(8)
_mutex = threading.Lock()
_locks: dict[Path, FileLock] = {}


def get_path_prefix() -> str:
    """Return the path prefix common to the temporary directories of all sidlab processes."""
    return str(Path(tempfile.gettempdir()) / _PREFIX)


def get_root() -> Path:
    """Return the path of this process's temporary directory, which may not exist yet."""
    return Path(tempfile.gettempdir()) / _DIRECTORY_NAME


def create_root() -> Path:
    """Create this process's temporary directory with mode 0o700, if needed, and return its path."""
    root = get_root()
    with _mutex:
        if root not in _locks:
            remove_abandoned_roots()
            _locks[root] = _create_lock(root)
            _locks[root].acquire()
            root.mkdir(0o700)
    return root


@atexit.register
def remove_root() -> None:
    with _mutex:
        while _locks:
            _delete_directory(*_locks.popitem())


def remove_abandoned_roots() -> None:
    """Delete the temporary directories of processes that were killed."""
    for directory in Path(tempfile.gettempdir()).glob("sidlab-*-" + "[0-9a-f]" * 16):
        if directory.with_suffix(".lock").exists():
            with suppress(OSError):  # the lock is held, or belongs to another user
                (lock := _create_lock(directory)).acquire(blocking=False)
                _delete_directory(directory, lock)


def _create_lock(directory: Path) -> FileLock:
    return FileLock(directory.with_suffix(".lock"), thread_local=False)


def _delete_directory(directory: Path, lock: FileLock) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()
