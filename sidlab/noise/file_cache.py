"""Cache of decoded noise and impulse response files, keyed by content digest."""

from functools import lru_cache
from pathlib import Path

from sidlab._runtime import storage
from sidlab.audio import Audio
from sidlab.errors import AudioError, ChannelChoiceError, SettingError
from sidlab.io.decoding import read


def compute_content_digest(path: str) -> str:
    """Return the hex digest of the file at `path`, or raise `SettingError` if it is unreadable."""
    if not path:
        raise SettingError("a recorded noise or room needs a sound file: set its path")
    try:
        return storage.compute_file_digest(Path(path).expanduser()).hex()
    except OSError as error:
        raise SettingError(f"{path} cannot be opened: {error.strerror}") from None


def load_audio(path: str, rate_hz: int) -> Audio:
    """Return the file at `path` resampled to `rate_hz`. The result is shared; do not modify it."""
    return _decode_file(path, rate_hz, compute_content_digest(path))


def clear_caches() -> None:
    """Clear the cached audio, digests and paths of all files."""
    _decode_file.cache_clear()
    storage.clear_digest_cache()


@lru_cache(maxsize=4)
def _decode_file(path: str, rate_hz: int, _digest: str) -> Audio:
    try:
        try:
            audio = read(path).resample(rate_hz)
        except ChannelChoiceError as error:  # any one channel is a valid sample of the noise
            audio = read(path, channel=error.channels[0]).resample(rate_hz)
        if not audio.samples.any():
            raise AudioError("contains only silence")
    except AudioError as error:
        raise SettingError(f"{path} {error.reason}") from None
    return audio
