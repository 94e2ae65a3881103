"""The `Utterance` class: a reference to one recording, with its speaker and session."""

import hashlib
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

from sidlab._runtime.storage import compute_file_digest
from sidlab.audio import Audio
from sidlab.errors import attribute_errors
from sidlab.io.decoding import Channel, find_label, read
from sidlab.limits import DEFAULT_LIMITS, Limits
from sidlab.names import normalise_name


class SkippedFile(NamedTuple):
    """A file or directory that is excluded from a corpus.

    Attributes
    ----------
    name : str
        Path relative to the corpus.
    reason : str
        A predicate that follows `name` in a message, such as "contains only silence".
    """

    name: str
    reason: str

    @classmethod
    def from_duplicate(cls, duplicate: Utterance, original: Utterance) -> SkippedFile:
        """Create the entry for `duplicate`, a copy or excerpt of `original`."""
        reason = f"is the same recording as {original.name}, or part of it; remove one of them"
        return cls(duplicate.name, reason)


class AudioSource(Protocol):
    """An audio source other than a file. Implementations must be hashable and picklable."""

    @property
    def key(self) -> str: ...

    def load(self) -> Audio: ...


@dataclass(frozen=True)
class Utterance:
    """A reference to one recording, which is decoded on demand.

    Attributes
    ----------
    speaker : str
        Speaker name, in Unicode form NFC.
    session : str
        Session name, or "" if the corpus has none.
    source : Path or AudioSource
        The audio file, or an object with a `key` and a `load` method.
    name : str
        Path relative to the corpus. Defaults to the file name.
    channel : int, "mix" or None
        The channel to decode, as in `sidlab.read`.
    limits : sidlab.limits.Limits
        Limits that `load` enforces. They affect neither equality nor `key`.
    """

    speaker: str
    session: str
    source: Path | AudioSource
    name: str = ""
    channel: Channel = None
    limits: Limits = field(default=DEFAULT_LIMITS, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "speaker", normalise_name(self.speaker))
        if isinstance(self.source, str | PathLike):
            object.__setattr__(self, "source", Path(self.source))
        if not self.name:
            object.__setattr__(self, "name", self.source.name if isinstance(self.source, Path) else self.key)

    def load(self) -> Audio:
        """Decode the recording. The result is not cached.

        Returns
        -------
        Audio
            One channel at the native sample rate.

        Raises
        ------
        AudioError
            If the recording is unreadable, unusable or exceeds `limits`.
        """
        with attribute_errors(self.name):
            if isinstance(self.source, Path):
                return read(self.source, channel=self.channel, limits=self.limits)
            return self.source.load()

    @property
    def key(self) -> str:
        """Digest of the content and channel, independent of the file's name and location."""
        if not isinstance(self.source, Path):
            return self.source.key
        with attribute_errors(self.name):
            label = find_label(self.source)  # it determines how headerless samples are decoded
            digests = [compute_file_digest(path) for path in (self.source, label) if path]
        return hashlib.sha256(b"".join(digests) + str(self.channel or "").encode()).hexdigest()
