"""EUROM1's SAM format: headerless samples in X.PES, described by the text label X.PEO."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from sidlab.errors import AudioError
from sidlab.io.decoding.segments import Segment
from sidlab.io.decoding.soundfile_decoder import open_sndfile
from sidlab.io.decoding.stream import Stream, validate_layout

# The three letters encode the material, the language, and the content: S for samples, O for the label.
SAMPLE_SUFFIXES = frozenset(f".{material}{language}s" for material in "cnps" for language in "defghinw")
SAM_SUFFIXES = SAMPLE_SUFFIXES | {f"{suffix[:-1]}o" for suffix in SAMPLE_SUFFIXES}

_SUBTYPES = {1: "PCM_S8", 2: "PCM_16", 3: "PCM_24", 4: "PCM_32"}


def get_label_name(name: str) -> str | None:
    """Return the SAM label file name for `name`, or None if its suffix is not of the form `.??s`."""
    if not re.fullmatch(r"\.[a-z]{2}s", PurePath(name).suffix.lower()):
        return None
    return name[:-1] + ("O" if name[-1] == "S" else "o")


def find_label(path: Path) -> Path | None:
    """Find the SAM label file that describes a headerless sample file.

    Parameters
    ----------
    path : Path
        The sample file, such as `X.PES`.

    Returns
    -------
    Path or None
        The label in the same directory, such as `X.PEO`, or None if there is none.
    """
    if (name := get_label_name(path.name)) is None:
        return None
    spellings = (name, name[:-3] + name[-3:].swapcase(), name.lower(), name.upper())
    return next(filter(Path.is_file, map(path.with_name, spellings)), None)


@contextmanager
def open_sam(source: Path | bytes, label: bytes) -> Iterator[Stream]:
    """Open `source` as `label` describes it. NCH is ignored, since SAM stores one channel per file."""
    # Keys and numbers are ASCII, whatever the encoding of the transcript that follows them.
    fields = dict(reversed(re.findall(rb"\b([A-Z]{3}):[ \t]*(\d{1,12})\b", label)))
    if b"SAM" not in fields:
        raise AudioError("has a label with no sample rate; add a line such as SAM: 20000 to the label")
    rate_hz, sample_bytes = int(fields[b"SAM"]), int(fields.get(b"SNB", 2))
    validate_layout(rate_hz, 1)
    if sample_bytes not in _SUBTYPES:
        raise AudioError(f"has a label with SNB: {sample_bytes}; set it to 1 to 4 bytes per sample")
    with open_sndfile(
        Segment(source),
        format="RAW",
        samplerate=rate_hz,
        channels=1,
        subtype=_SUBTYPES[sample_bytes],
        endian="LITTLE" if fields.get(b"SBF", b"0").startswith(b"0") else "BIG",
    ) as stream:
        label_duration_s = (int(fields.get(b"END", 0)) - int(fields.get(b"BEG", 0))) / rate_hz
        stream.is_damaged = label_duration_s > stream.stated_duration_s
        yield stream
