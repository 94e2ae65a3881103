"""soundfile decoder for WAV, FLAC, Ogg, AIFF, related formats and headerless samples."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import soundfile

from sidlab.audio import Floats
from sidlab.errors import UndecodableError
from sidlab.io.decoding.segments import Segment
from sidlab.io.decoding.stream import BLOCK_VALUES, Stream

_UNKNOWN_FRAME_COUNT = 2**63 - 1
# libsndfile guesses an MP3's length and stops there, ignores a SPHERE file's, stops at an AU file's stale
# size, and decodes any file with the suffix .au as RAW samples.
_FORMATS_FOR_PYAV = frozenset({"MP3", "NIST", "AU", "RAW"})


@contextmanager
def open_sndfile(segment: Segment, **raw_format: Any) -> Iterator[Stream]:
    """Open `segment` with libsndfile, or raise `UndecodableError` so that the caller tries PyAV."""
    try:
        with ExitStack() as stack:
            # Prefer a path: reading through a Python file object holds the GIL and suppresses Ctrl-C.
            file: Any = segment.source
            if not isinstance(file, Path) or segment.stop is not None:
                file = stack.enter_context(segment.open())
            elif os.name != "nt":
                file = bytes(file)
            reader = stack.enter_context(soundfile.SoundFile(file, **raw_format))
            is_unreliable = reader.format in _FORMATS_FOR_PYAV or reader.frames in {0, _UNKNOWN_FRAME_COUNT}
            if is_unreliable and not raw_format:
                raise UndecodableError
            is_truncated = "lacks an end-of-stream" in reader.extra_info  # Ogg; reported only in the log
            duration_s = reader.frames / reader.samplerate
            yield Stream(reader.samplerate, reader.channels, duration_s, _read_blocks(reader), is_truncated)
    except soundfile.SoundFileError:
        raise UndecodableError from None


def _read_blocks(reader: soundfile.SoundFile) -> Iterator[Floats]:
    while len(block := reader.read(BLOCK_VALUES // reader.channels, dtype="float32", always_2d=True)):
        yield block
