"""Application directories, file digests, file locks and atomic writes."""

import errno
import hashlib
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, Literal

import platformdirs
lazy from filelock import FileLock

from sidlab.errors import SaveError

if sys.platform != "win32":
    import fcntl

_TEMPORARY_SUFFIX = ".sidlab-draft"
_STALE_AGE_S = 600


def get_app_directory(name: Literal["cache", "choices", "downloads", "runs"], create: bool = True) -> Path:
    """Return the directory `name`, under `SIDLAB_HOME` or the platform's default location."""
    get_default_path = platformdirs.user_cache_path if name == "cache" else platformdirs.user_data_path
    path = Path(os.environ.get("SIDLAB_HOME") or get_default_path("sidlab")) / name
    if create:
        path.mkdir(parents=True, exist_ok=True)
    return path


def compute_file_digest(path: Path) -> bytes:
    """Return the SHA-256 digest of the file at `path`, cached by size and timestamps."""
    status = path.stat()
    return _read_digest(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=2**17)
def _read_digest(path: Path, _version: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


clear_digest_cache = _read_digest.cache_clear


@contextmanager
def write_atomically(path: Path, is_private: bool = False) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only after it is completely written and synchronised.

    A replaced file's owner, group and permissions are preserved. A new file follows the umask, or has mode
    0o600 if `is_private`.
    """
    target = Path(os.path.realpath(path))  # replace the target of a symbolic link, not the link
    with explain_write_errors(path):
        delete_temporary_files(target.parent)
        is_replacement = target.exists()
        with open_temporary_file(target, 0o600 if is_private or is_replacement else 0o666) as file:
            if is_replacement:
                _copy_permissions(target, Path(file.name))
            yield file
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` in the block to a `SaveError` that names `path` and a remedy."""
    try:
        yield
    except OSError as error:
        remedy = "name a file in an existing directory that you can write to"
        if error.errno in {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}:
            remedy = "free some space"
        raise SaveError(f"{path} cannot be saved: {error.strerror}; {remedy}") from error


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Hold an inter-process lock on `path`, using a hidden sibling file that is deleted on exit."""
    target = Path(os.path.realpath(path))
    name_digest = hashlib.sha256(os.fsencode(target.name.casefold())).hexdigest()[:16]
    lock = FileLock(target.with_name(f".{name_digest}.sidlab-lock"), mode=0o666)
    with explain_write_errors(path):
        target.parent.stat()  # FileLock would create a mistyped directory
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()  # FileLock detects a deleted file, and retries on a new one
        lock.release()


@contextmanager
def open_temporary_file(path: Path, mode: int = 0o666, is_dry_run: bool = False) -> Iterator[BinaryIO]:
    """Open a hidden sibling of `path`, and rename it to `path` on success unless `is_dry_run`."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{_TEMPORARY_SUFFIX}")
    with _lock_directory(path.parent, is_exclusive=False):
        try:
            with open(temporary_path, "xb", opener=partial(os.open, mode=mode)) as file:
                yield file
            if not is_dry_run:
                temporary_path.replace(path)
        finally:
            with suppress(OSError):
                temporary_path.unlink()


def _copy_permissions(source: Path, destination: Path) -> None:
    status = source.stat()
    if sys.platform != "win32":
        for owner in (-1, status.st_uid):  # only root can keep another user's ownership
            with suppress(OSError):
                os.chown(destination, owner, status.st_gid)
    with suppress(PermissionError):  # some network file systems have no modes
        shutil.copystat(source, destination)  # includes access control lists
        if destination.stat().st_gid != status.st_gid:  # another group must not inherit the old one's access
            destination.chmod(status.st_mode & ~0o070 | (status.st_mode & 0o007) << 3)


def delete_temporary_files(directory: Path) -> None:
    """Delete temporary files in `directory`: all if no writer is active, otherwise only stale ones."""
    with _lock_directory(directory, is_exclusive=True) as is_idle, suppress(OSError):
        for temporary_path in directory.glob(f"*{_TEMPORARY_SUFFIX}"):
            with suppress(OSError):
                if is_idle or temporary_path.stat().st_mtime < time.time() - _STALE_AGE_S:
                    temporary_path.unlink()


@contextmanager
def _lock_directory(directory: Path, is_exclusive: bool) -> Iterator[bool]:
    """Try to `flock` `directory`, and yield whether it succeeded. Writers hold a shared lock."""
    with ExitStack() as stack:
        is_locked = False
        if sys.platform != "win32":
            with suppress(OSError):
                stack.callback(os.close, descriptor := os.open(directory, os.O_RDONLY | os.O_DIRECTORY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if is_exclusive else fcntl.LOCK_SH)
                is_locked = True
        yield is_locked
