"""The stabilised auditory image (SAI), with its axes and profiles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sidlab.audio import Doubles, Floats
from sidlab.errors import SettingError


@dataclass(frozen=True, eq=False)
class Image:
    """One or more frames of an auditory image. Indexing selects frames.

    Attributes
    ----------
    values : ndarray, shape (n_channels, n_lags) or (n_frames, n_channels, n_lags)
        Activity, in the unit of the NAP.
    centres_hz : ndarray, shape (n_channels,)
        Centre frequencies, ascending.
    rate_hz : int
        Sample rate of the model; one lag is one sample.
    """

    values: Floats
    centres_hz: Doubles
    rate_hz: int

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(self.values, dtype, copy=copy)

    def __getitem__(self, index: int | slice) -> Image:
        return Image(self.values[index], self.centres_hz, self.rate_hz)

    def __sub__(self, other: Image) -> Image:
        if self.values.shape != other.values.shape or self.rate_hz != other.rate_hz:
            shapes = (f"{image.values.shape} at {image.rate_hz} Hz" for image in (self, other))
            raise SettingError(f"cannot subtract images of shapes {' and '.join(shapes)}; regrid them first")
        return Image(self.values - other.values, self.centres_hz, self.rate_hz)

    @property
    def lags_s(self) -> Doubles:
        """Lag of each column in seconds, shape (n_lags,)."""
        return np.arange(self.values.shape[-1]) / self.rate_hz

    @property
    def temporal_profile(self) -> Floats:
        """Mean over channels, shape (..., n_lags)."""
        return self.values.mean(axis=-2)

    @property
    def spectral_profile(self) -> Floats:
        """Mean over lags, shape (..., n_channels)."""
        return self.values.mean(axis=-1)
