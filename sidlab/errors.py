"""Exception types. Every message is suitable for display to a user."""

from collections.abc import Iterator
from contextlib import contextmanager


class SidlabError(Exception):
    """Base class of the errors that sidlab raises for invalid input or a failed operation."""


class AudioError(SidlabError):
    """A recording cannot be decoded, or contains too little usable audio.

    Parameters
    ----------
    reason : str
        The problem, phrased to follow the file name ("contains only silence").
    name : str, optional
        Name of the recording. `str(error)` puts it before `reason`.
    """

    def __init__(self, reason: str, name: str = "") -> None:
        super().__init__(reason, name)
        self.reason, self.name = reason, name

    def __str__(self) -> str:
        return f"{self.name} {self.reason}" if self.name else self.reason


class UndecodableError(AudioError):
    """One decoder cannot read a file or track. The caller may try another decoder."""

    def __init__(
        self, reason: str = "is not a sound file that can be decoded; save it as WAV or FLAC", name: str = ""
    ) -> None:
        super().__init__(reason, name)


class ChannelChoiceError(AudioError):
    """A recording has different speech on several channels, and no channel was selected.

    Parameters
    ----------
    channels : list of int
        One-based numbers of the channels that contain speech.
    name : str, optional
        Name of the recording.
    """

    def __init__(self, channels: list[int], name: str = "") -> None:
        numbers = ", ".join(map(str, channels[:-1])) + f" and {channels[-1]}"
        remedy = f"choose one, as in --channel {channels[0]} (channel={channels[0]} in Python)"
        super().__init__(f"has different speech on channels {numbers}; {remedy}", name)
        self.args, self.channels = (channels, name), channels


class OperationCancelled(Exception):
    """The caller cancelled the operation."""


class CorpusError(SidlabError):
    """A corpus cannot be found, extracted, downloaded or parsed."""


class SettingError(SidlabError):
    """A setting is unknown, out of range, or incompatible with another setting."""


class SaveError(SidlabError):
    """A file cannot be written. Any existing file at the path is unchanged."""


class GalleryError(SidlabError):
    """A gallery cannot be loaded, or lacks the speakers or data that an operation requires."""


class ModelError(SidlabError):
    """A speaker model is absent, invalid or not the required one, or cannot be downloaded."""


class ClusterError(SidlabError):
    """A Dask cluster is unreachable, or cannot run the tasks."""


class RunError(SidlabError):
    """A saved run cannot be loaded."""


@contextmanager
def attribute_errors(name: str, overwrite: bool = True) -> Iterator[None]:
    """Convert failures in the block to an `AudioError` for the recording `name`.

    Other `SidlabError` types and `OperationCancelled` propagate unchanged. An `AudioError` that already has a
    name retains it unless `overwrite` is true.
    """
    try:
        yield
    except AudioError as error:
        error.name = name if overwrite else error.name or name
        raise
    except SidlabError, OperationCancelled:
        raise
    except OSError as error:
        raise AudioError(f"cannot be opened: {error.strerror or error}", name) from None
    except MemoryError:
        raise AudioError("cannot be processed: there is not enough memory; cut it into parts", name) from None
    except Exception as error:
        raise AudioError(f"caused an unexpected error ({type(error).__name__}: {error})", name) from error
