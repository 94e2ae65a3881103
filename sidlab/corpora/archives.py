"""Extraction of uploads and zip archives, with size limits and path traversal checks."""

import errno
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from sidlab.corpora.directory_scan import is_system_file
from sidlab.corpora.utterance import SkippedFile
from sidlab.errors import CorpusError, SidlabError
from sidlab.io.text_encoding import decode_text
from sidlab.limits import DEFAULT_LIMITS, Limits
from sidlab.names import normalise_name

_ENCRYPTED_FLAG, _UTF8_NAME_FLAG = 0x1, 0x800  # flag bits of a zip entry
_NAME_ENCODINGS = ("cp850", "cp866", "cp932", "gb18030", "cp949")  # Windows code pages
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)
_DISK_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO}
_COMPRESSION_TYPES = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}  # other methods use unbounded memory
_MAX_DEPTH = 32


class UnpackedUpload(NamedTuple):
    """An upload in `directory`. `path` names its only zip or top-level directory, or is "" for several."""

    directory: Path
    path: str
    skipped_files: list[SkippedFile]

    @property
    def name(self) -> str:
        return normalise_name(PurePosixPath(self.path).stem if is_zip(self.path) else self.path or "upload")


def unpack_upload(
    files: Mapping[str, bytes | Path], parent_directory: Path, *, limits: Limits = DEFAULT_LIMITS
) -> UnpackedUpload:
    """Write `files` to a new directory in `parent_directory`, extracting zips. Remove it on failure."""
    if sum(len(data) for data in files.values() if isinstance(data, bytes)) > limits.max_upload_bytes:
        raise CorpusError(f"the upload exceeds the limit of {limits.max_upload_bytes / 1e9:g} GB; split it")
    files = {name: data for name, data in files.items() if not any(map(is_system_file, _split_path(name)))}
    try:
        with ExitStack() as stack, ExitStack() as rollback:
            zips = {name: stack.enter_context(_open_zip(name, files[name])) for name in filter(is_zip, files)}
            _validate_size(zips, len(files) - len(zips), limits)
            parent_directory.mkdir(parents=True, exist_ok=True)
            root = Path(tempfile.mkdtemp(prefix="corpus-", dir=parent_directory))
            rollback.callback(shutil.rmtree, root, ignore_errors=True)
            skipped_files: list[SkippedFile] = []
            for name, data in files.items():
                if name in zips:  # several zips are often one per speaker, so each gets a subdirectory
                    skipped_files += _extract_zip(zips[name], root, f"{name[:-4]}/" if len(zips) > 1 else "")
                elif isinstance(data, bytes):
                    skipped_files += store_file(root, name, BytesIO(data))
            rollback.pop_all()
    except OSError as error:
        raise CorpusError(f"the files cannot be stored in {parent_directory}: {error.strerror}") from None
    top_names = {*_split_path(name)[:1] for name in files}
    return UnpackedUpload(root, top_names.pop() if len(top_names) == 1 else "", skipped_files)


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def store_file(root: Path, name: str, content: IO[bytes]) -> list[SkippedFile]:
    """Write `content` to the regular file `root / name`. Return a `SkippedFile` if `name` is invalid."""
    path = root.joinpath(*(parts := _split_path(name)))
    if ".." in parts or not 0 < len(parts) <= _MAX_DEPTH or not path.is_relative_to(root):
        return [SkippedFile(name, "has a path outside the upload directory; recreate the zip")]
    if any(map(is_system_file, parts)):
        return []
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb")
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None) in _DISK_ERRNOS:
            raise
        return [SkippedFile(name, "has a duplicate or invalid name; rename it")]
    try:
        with file:
            shutil.copyfileobj(content, file)
    except BaseException:
        path.unlink()
        raise
    return []


def _split_path(name: str) -> list[str]:
    """Split the POSIX or Windows path `name` into components, without its drive or root."""
    return [part for part in re.split(r"[/\\]", re.sub(r"^[A-Za-z]:", "", name)) if part not in {"", "."}]


def _open_zip(name: str, data: bytes | Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(BytesIO(data) if isinstance(data, bytes) else data)
    except (*_ZIP_ERRORS, OSError):
        raise CorpusError(f"{name} is not a whole zip archive; recreate the zip") from None


def _validate_size(zips: Mapping[str, zipfile.ZipFile], n_plain_files: int, limits: Limits) -> None:
    """Enforce `limits` on the declared sizes, which zipfile never reads beyond."""
    entries = [entry for archive in zips.values() for entry in archive.infolist()]
    name = next(iter(zips)) if len(zips) == 1 else "the upload"
    if n_plain_files + len(entries) > limits.max_archive_entries:
        raise CorpusError(f"{name} has more than the limit of {limits.max_archive_entries:,} files; split it")
    if sum(entry.file_size for entry in entries) > limits.max_unpacked_bytes:
        limit_gb = limits.max_unpacked_bytes / 1e9
        raise CorpusError(f"{name} unpacks to more than the limit of {limit_gb:g} GB; use fewer recordings")


def _extract_zip(archive: zipfile.ZipFile, root: Path, prefix: str) -> Iterator[SkippedFile]:
    for entry, entry_name in zip(archive.infolist(), _decode_names(archive.infolist()), strict=True):
        name = prefix + entry_name
        if name.endswith(("/", "\\")):
            continue
        if entry.flag_bits & _ENCRYPTED_FLAG:
            yield SkippedFile(name, "is encrypted; recreate the zip without a password")
        elif stat.S_ISLNK(entry.external_attr >> 16):
            yield SkippedFile(name, "is a symbolic link; add its target to the zip instead")
        elif entry.compress_type not in _COMPRESSION_TYPES:
            yield SkippedFile(name, f"uses compression method {entry.compress_type}; zip it with Deflate")
        else:
            try:
                with archive.open(entry) as content:
                    yield from store_file(root, name, content)
            except _ZIP_ERRORS:
                yield SkippedFile(name, "is damaged in the archive; recreate the zip")


def _decode_names(entries: list[zipfile.ZipInfo]) -> list[str]:
    """Decode the names of `entries`, detecting the Windows code page of those that are not UTF-8."""
    names = [_get_entry_name(entry) for entry in entries]
    # Detect from distinct non-ASCII components: digits, suffixes and repetitions would bias the detection.
    raw_components = [*name.split(b"/") for name in names if isinstance(name, bytes)]
    texts = {component: component.decode("cp437") for component in raw_components}
    if non_ascii_components := [component for component in texts if not component.isascii()]:
        with suppress(SidlabError, ValueError):
            text = decode_text(b"\n".join(non_ascii_components), "names", _NAME_ENCODINGS)
            texts |= dict(zip(non_ascii_components, text.split("\n"), strict=True))
    return [
        name if isinstance(name, str) else "/".join(texts[component] for component in name.split(b"/"))
        for name in names
    ]


def _get_entry_name(entry: zipfile.ZipInfo) -> str | bytes:
    """Return the name of `entry` as text if its encoding is known, otherwise as raw bytes."""
    if entry.flag_bits & _UTF8_NAME_FLAG or entry.filename != entry.orig_filename:  # zipfile has decoded it
        return entry.filename
    raw_name = entry.filename.encode("cp437")
    try:
        return raw_name.decode()
    except UnicodeDecodeError:
        return raw_name
