"""Split a file into the recordings that were concatenated in it, and repair stale data sizes.

Decoders stop at the end of the first recording, or at the size that a header states, and report nothing.
"""

import io
import re
import struct
import sys
from collections.abc import Buffer, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

_SEARCH_BLOCK_BYTES = 2**22
_MAX_SIGNATURE_BYTES = 64
_MAX_PADDING_BYTES = 128
_MAX_TRAILER_BYTES = 2**20
_MAX_CHUNKS = 1000
_MIN_PLACEHOLDER_SIZE = 0x7F00_0000  # programs that write to a pipe state a size at least this large
_METADATA_ID = re.compile(rb"LIST|id3 |ID3[ \x02-\x04]|TAG|APETAGEX|bext|iXML|cue |_PMX|ANNO|MARK")


class _ChunkFormat(NamedTuple):
    """A container whose chunks each start with an ID and a size."""

    first_chunk_offset: int
    id_bytes: int
    size_format: str
    data_id: bytes = b"data"
    alignment: int = 2
    size_bias: int = 0  # Wave64 counts the chunk's header in its size


_CHUNK_FORMATS = {
    rb"RIFF....WAVE": _ChunkFormat(12, 4, "<I"),
    rb"RIFX....WAVE": _ChunkFormat(12, 4, ">I"),
    rb"RF64....WAVEds64": _ChunkFormat(12, 4, "<I"),
    rb"FORM....AIF[FC]": _ChunkFormat(12, 4, ">I", b"SSND"),
    rb"riff\x2e\x91\xcf\x11": _ChunkFormat(40, 16, "<Q", alignment=8, size_bias=24),
    rb"caff\0\x01\0\0": _ChunkFormat(8, 4, ">Q", alignment=1),
}
_FLAC_HEADER = rb"fLaC[\0\x80]\0\0\x22"
_OGG_FIRST_PAGE = rb"OggS\0\x02"
_SIGNATURES = (
    *_CHUNK_FORMATS,
    _FLAC_HEADER,
    rb"\.snd\0\0.{6}\0\0\0",
    _OGG_FIRST_PAGE,
    rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86",  # Matroska and WebM
    rb"NIST_1A\n",
    rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]..\0{9,32}(?:Xing|Info)",  # the frame that states an MP3's length
)
_RF64_DATA_SIZE_OFFSET = 28


@dataclass(frozen=True)
class Segment:
    """The byte range `start` to `stop` of one recording in `source`; all of `source` if `stop` is None.

    `patch` replaces the bytes at `start + patch_offset`. `is_damaged` marks missing audio.
    `is_size_unknown` marks an unreliable header, so that the decoder reads to the end of the file.
    """

    source: Path | bytes
    start: int = 0
    stop: int | None = None
    patch_offset: int = 0
    patch: bytes = b""
    is_damaged: bool = False
    is_size_unknown: bool = False

    def open(self) -> BinaryIO:
        file = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")
        if self.stop is None:
            return file
        return io.BufferedReader(_SegmentReader(self, file, self.stop - self.start))


class _SegmentReader(io.RawIOBase):
    def __init__(self, segment: Segment, file: BinaryIO, size: int) -> None:
        self._segment, self._file, self._size, self._position = segment, file, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Buffer) -> int:
        view, position = memoryview(buffer), self._position
        data = _read_bytes(self._file, self._segment.start + position, min(len(view), self._size - position))
        view[: len(data)] = data
        for index, value in enumerate(self._segment.patch, self._segment.patch_offset - position):
            if 0 <= index < len(data):
                view[index] = value
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


def split_segments(source: Path | bytes) -> list[Segment]:
    """Split `source` into its concatenated recordings. A valid single file gives one unbounded segment."""
    with Segment(source).open() as file:
        size, start = file.seek(0, io.SEEK_END), _skip_id3_tag(file)
        header = _read_bytes(file, start, _MAX_SIGNATURE_BYTES)
        signature = next((pattern for pattern in _SIGNATURES if re.match(pattern, header, re.DOTALL)), b"")
        if chunk_format := _CHUNK_FORMATS.get(signature):
            file_segment = Segment(source, start, size)
            if _repair_data_size(file, file_segment, chunk_format) == file_segment:
                return [Segment(source)]
        offsets = _find_offsets(file, signature, start, size) if signature else _find_mp4_starts(file, size)
        starts = list(offsets)
        if signature == _OGG_FIRST_PAGE:
            # Multiplexed streams have adjacent first pages, which belong to one link of the chain.
            pages = pairwise(starts)
            starts[1:] = [end for page, end in pages if any(_find_offsets(file, b"OggS", page + 1, end))]
        if len(starts) < 2 and not chunk_format:
            is_stale = signature == _FLAC_HEADER and not _has_stated_last_frame(file, start, size)
            return [Segment(source, is_size_unknown=is_stale)]
        segments = [Segment(source, *span) for span in pairwise([*starts, size])]
        if chunk_format:
            return [_repair_data_size(file, segment, chunk_format) for segment in segments]
        return segments


def _repair_data_size(file: BinaryIO, segment: Segment, chunk_format: _ChunkFormat) -> Segment:
    """Compare the stated and actual data chunk sizes; return `segment` patched, flagged or unchanged."""
    stop = segment.stop or 0
    chunks = _iterate_chunks(file, segment.start + chunk_format.first_chunk_offset, stop, chunk_format)
    data_start = next((offset for chunk_id, offset, _ in chunks if chunk_id == chunk_format.data_id), None)
    if data_start is None:  # the decoder reports it
        return segment
    size_field = struct.Struct(chunk_format.size_format)
    size_offset = data_start - size_field.size
    if _read_bytes(file, segment.start, 4) == b"RF64":
        size_field, size_offset = struct.Struct("<Q"), segment.start + _RF64_DATA_SIZE_OFFSET
    (stated_size,) = size_field.unpack(_read_bytes(file, size_offset, size_field.size))
    stated_size -= chunk_format.size_bias
    stated_stop = data_start + max(0, stated_size)

    if stated_stop > stop and stated_size < _MIN_PLACEHOLDER_SIZE:
        return replace(segment, is_damaged=stated_stop > stop + _MAX_PADDING_BYTES)
    if stated_stop <= stop:
        if stated_size > 0 and _is_metadata(file, stated_stop, stop, chunk_format):
            return segment
        if _METADATA_ID.match(_read_bytes(file, stated_stop, 9).lstrip(b"\0")):
            return replace(segment, is_damaged=True)  # the size is correct; unknown bytes follow

    trailers = _find_offsets(file, _METADATA_ID.pattern, max(data_start, stop - _MAX_TRAILER_BYTES), stop)
    data_stop = next((offset for offset in trailers if _is_trailer(file, offset, stop, chunk_format)), stop)
    actual_size, max_size = data_stop - data_start + chunk_format.size_bias, 256**size_field.size - 1
    return replace(
        segment,
        stop=data_stop,
        patch_offset=size_offset - segment.start,
        patch=size_field.pack(min(actual_size, max_size)),
        is_size_unknown=actual_size >= max_size,
    )


def _is_metadata(file: BinaryIO, start: int, stop: int, chunk_format: _ChunkFormat) -> bool:
    """Return whether the byte range `start` to `stop` contains only chunks, tags and padding."""
    for _, _, chunk_stop in _iterate_chunks(file, start, stop, chunk_format):
        if chunk_stop > stop + _MAX_PADDING_BYTES:
            break
        start = chunk_stop
    if re.match(rb"\0?(ID3[\x02-\x04]\0|APETAGEX)", _read_bytes(file, start, 9)):
        return True
    return not any(_find_offsets(file, rb"[^\0]", start + _MAX_PADDING_BYTES, stop))


def _is_trailer(file: BinaryIO, start: int, stop: int, chunk_format: _ChunkFormat) -> bool:
    """Return whether a chunk sequence from `start` ends at `stop`, which is improbable for sample data."""
    return any(0 <= stop - end <= 1 for _, _, end in _iterate_chunks(file, start, stop, chunk_format))


def _iterate_chunks(
    file: BinaryIO, position: int, stop: int, chunk_format: _ChunkFormat
) -> Iterator[tuple[bytes, int, int]]:
    """Yield each chunk's ID and the start and stop of its body, up to the first invalid header."""
    header_size = chunk_format.id_bytes + struct.calcsize(chunk_format.size_format)
    for _ in range(_MAX_CHUNKS):
        # Writers differ on whether they pad a chunk, so padding is skipped where it is present.
        padding = _read_bytes(file, position, chunk_format.alignment - 1)
        position += len(padding) - len(padding.lstrip(b"\0"))
        header = _read_bytes(file, position, min(header_size, stop - position))
        if len(header) < header_size or not re.match(rb"(?!RIF[FX]|RF64|FORM|riff|caff)[ -~]{4}", header):
            return
        (size,) = struct.unpack(chunk_format.size_format, header[chunk_format.id_bytes :])
        body_start = position + header_size
        position = body_start + max(0, size - chunk_format.size_bias)
        yield header[:4], body_start, position


def _has_stated_last_frame(file: BinaryIO, start: int, stop: int) -> bool:
    """Return whether the last FLAC frame's number matches the sample count in the header."""
    stream_info = _read_bytes(file, start + 8, 18)
    block_size, max_frame_bytes = int.from_bytes(stream_info[2:4]), int.from_bytes(stream_info[7:10])
    last_index = (int.from_bytes(stream_info[13:18]) % 2**36 - 1) // max(1, block_size)
    if not 0 <= last_index < sys.maxunicode:
        return False
    tail_size = min(stop - start, (max_frame_bytes or 2**16) + 2 * _MAX_PADDING_BYTES)
    tail = _read_bytes(file, stop - tail_size, tail_size)
    # A frame header has a sync code, two bytes of format, and its number coded like a UTF-8 character.
    codes = (chr(index).encode("utf-8", "surrogatepass") for index in (last_index, last_index + 1))
    has_last, has_next = (re.search(rb"\xff\xf8.." + re.escape(code), tail, re.DOTALL) for code in codes)
    return bool(has_last and not has_next)


def _find_mp4_starts(file: BinaryIO, size: int) -> Iterator[int]:
    """Yield the offset of each top-level `ftyp` box, which opens an MP4 file."""
    position = 0
    while position + 16 <= size:
        box_size, box_type, large_size = struct.unpack(">I4sQ", _read_bytes(file, position, 16))
        if box_type == b"ftyp":
            yield position
        box_size = large_size if box_size == 1 else box_size
        if box_size < 8 or not (position or box_type == b"ftyp"):
            return
        position += box_size


def _skip_id3_tag(file: BinaryIO) -> int:
    """Return the offset after a leading ID3v2 tag, whose size field has four 7-bit bytes, or 0."""
    header = _read_bytes(file, 0, 10)
    if not header.startswith(b"ID3"):
        return 0
    return 10 + sum(value << 7 * index for index, value in enumerate(reversed(header[6:])))


def _find_offsets(file: BinaryIO, pattern: bytes, start: int, stop: int) -> Iterator[int]:
    """Yield the offset of each match of `pattern` between `start` and `stop`."""
    for offset in range(start, stop, _SEARCH_BLOCK_BYTES):
        block = _read_bytes(file, offset, min(_SEARCH_BLOCK_BYTES + _MAX_SIGNATURE_BYTES, stop - offset))
        matches = re.finditer(pattern, block, re.DOTALL)
        yield from (offset + match.start() for match in matches if match.start() < _SEARCH_BLOCK_BYTES)


def _read_bytes(file: BinaryIO, offset: int, size: int) -> bytes:
    if size <= 0:
        return b""
    file.seek(offset)
    return file.read(size)
