"""The `Audio` type: mono samples and their sample rate."""

import hashlib
import reprlib
from dataclasses import dataclass, replace
from io import BytesIO
from numbers import Real

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sidlab.errors import AudioError

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

SPEECH_RMS = 0.05  # -26 dBFS, the nominal level of recorded speech
_MAX_PEAK_EXPONENT = 24  # base 2; float samples at the scale of 24-bit integers are not rescaled
_ARRAY_NAME = "the audio"


def seconds_to_samples(duration_s: float, rate_hz: float) -> int:
    """Convert `duration_s` to the nearest whole number of samples at `rate_hz`."""
    return round(duration_s * rate_hz)


@dataclass(frozen=True, eq=False)
class Audio:
    """A mono signal with its sample rate.

    Parameters
    ----------
    samples : array_like, shape (n_samples,)
        Finite samples, stored as float32 with full scale at 1. A single row or column is flattened, and 8-,
        16- or 32-bit integer PCM is scaled to full scale.
    rate_hz : int
        Sample rate.
    note : str, optional
        Warning from `sidlab.read`, phrased to follow the file name ("is cut short ...").

    Raises
    ------
    AudioError
        If `rate_hz` is not a positive integer, or `samples` is multichannel, non-numeric or not finite.
    """

    samples: Floats
    rate_hz: int
    note: str = ""

    def __post_init__(self) -> None:
        rate_hz = self.rate_hz
        if not (isinstance(rate_hz, Real) and 0 < rate_hz < np.inf and rate_hz % 1 == 0):
            raise AudioError(
                f"has rate_hz={reprlib.repr(rate_hz)}, which is not a positive whole number; "
                "write sidlab.Audio(samples, 16000)",
                _ARRAY_NAME,
            )
        object.__setattr__(self, "rate_hz", int(rate_hz))
        object.__setattr__(self, "samples", _convert_samples(self.samples))

    def __len__(self) -> int:
        return len(self.samples)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(self.samples, dtype, copy=copy)

    @property
    def duration_s(self) -> float:
        """Duration in seconds."""
        return len(self) / self.rate_hz

    @property
    def rms(self) -> float:
        """Root-mean-square amplitude, including any DC offset; 0 if there are no samples."""
        # einsum sums in double precision without a double-precision copy
        energy = np.einsum("i,i", self.samples, self.samples, dtype=np.float64)
        return float(np.sqrt(energy / max(len(self), 1)))

    @property
    def is_silent(self) -> bool:
        """Whether the signal is empty or constant."""
        return not len(self) or bool(self.samples.min() == self.samples.max())

    def compute_digest(self) -> str:
        """Return a cache key made from the SHA-256 digest of the samples and the sample rate."""
        return f"{hashlib.sha256(self.samples.data).hexdigest()}-{self.rate_hz}"

    def crop(self, start_s: float = 0.0, duration_s: float | None = None) -> Audio:
        """Extract a segment.

        Parameters
        ----------
        start_s : float, default 0
            Start time in seconds.
        duration_s : float, optional
            Maximum duration in seconds. By default the segment extends to the end.

        Returns
        -------
        Audio
            The segment, which shares memory with this signal.
        """
        tail = self.samples[seconds_to_samples(start_s, self.rate_hz) :]
        n_samples = None if duration_s is None else seconds_to_samples(duration_s, self.rate_hz)
        return Audio(tail[:n_samples], self.rate_hz)

    def resample(self, rate_hz: int) -> Audio:
        """Convert to another sample rate with soxr.

        Parameters
        ----------
        rate_hz : int
            Target sample rate.

        Returns
        -------
        Audio
            The resampled signal, or this object if it is already at `rate_hz`.
        """
        if rate_hz == self.rate_hz:
            return self
        return Audio(soxr.resample(self.samples, self.rate_hz, rate_hz), rate_hz)

    def normalise(self, rms: float = SPEECH_RMS) -> Audio:
        """Remove the DC offset and scale to a target level.

        Parameters
        ----------
        rms : float, default 0.05
            Target RMS amplitude.

        Returns
        -------
        Audio
            The scaled copy.

        Raises
        ------
        AudioError
            If the signal is empty or constant.
        """
        if self.is_silent:
            raise AudioError("contains only silence")
        samples = self.rescale_extremes().samples
        output = Audio(samples - np.float32(samples.mean(dtype=np.float64)), self.rate_hz)
        np.multiply(output.samples, np.float32(rms / output.rms), out=output.samples)
        return output

    def rescale_extremes(self) -> Audio:
        """Return a copy with a peak near 1 if the peak is outside about 2**±24, otherwise `self`.

        This keeps the signal's power within the range of float32.
        """
        _, exponent = np.frexp(max(self.samples.max(initial=0), -self.samples.min(initial=0)))
        if abs(exponent) <= _MAX_PEAK_EXPONENT:
            return self
        return replace(self, samples=np.ldexp(self.samples, -exponent))

    def to_wav(self) -> bytes:
        """Encode as a 16-bit PCM WAV file.

        Returns
        -------
        bytes
            The file contents. A signal with a peak above 1 is scaled to a peak of 1.
        """
        file = BytesIO()
        peak = max(1.0, float(np.abs(self.samples).max(initial=0)))
        soundfile.write(file, self.samples / peak, self.rate_hz, "PCM_16", format="WAV")
        return file.getvalue()


def _convert_samples(values: ArrayLike) -> Floats:
    """Validate `values` and convert them to finite, C-contiguous, one-dimensional float32."""
    try:
        samples = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        reason = f"has samples that are not an array ({error}); pass a NumPy array"
        raise AudioError(reason, _ARRAY_NAME) from None
    is_pcm = samples.dtype.kind in "iu" and samples.itemsize <= 4
    is_pulse_train = samples.dtype.kind in "biu" and not is_pcm and np.isin(samples, (-1, 0, 1)).all()
    if not (samples.dtype.kind == "f" or is_pcm or is_pulse_train):
        raise AudioError(
            f"has samples of type {samples.dtype}; pass floats with full scale at 1, or int16 or int32 PCM. "
            "For a file, call sidlab.read",
            _ARRAY_NAME,
        )
    if samples.ndim == 2 and 1 in samples.shape:
        samples = samples.ravel()
    if samples.ndim != 1:
        reason = f"has samples of shape {samples.shape}; pass one channel, such as samples[:, 0]"
        raise AudioError(reason, _ARRAY_NAME)
    if is_pcm:
        full_scale = np.float32(2 ** (8 * samples.itemsize - 1))
        samples = samples.astype(np.float32) / full_scale - np.float32(samples.dtype.kind == "u")
    with np.errstate(over="ignore"):
        samples = np.ascontiguousarray(samples, dtype=np.float32)
    if not -np.inf < samples.min(initial=0) <= samples.max(initial=0) < np.inf:
        raise AudioError("contains samples that are not numbers (NaN or infinity); export it again")
    return samples
