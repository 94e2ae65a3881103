"""The interface of a cochlea: sound pressure in, basilar membrane motion (BMM) out, block by block."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ModelWrapValidatorHandler, model_validator

from sidlab.audio import Doubles, Floats
from sidlab.spec import Spec

_IMPULSE_PA = 1e-3  # small enough for a compressive cochlea to respond linearly


def compute_erb_hz(frequency_hz: ArrayLike) -> Doubles:
    """Compute the equivalent rectangular bandwidth, 24.7 (1 + 0.00437 f) Hz (Glasberg and Moore 1990)."""
    return 24.7 * (1 + 0.00437 * np.asarray(frequency_hz, float))


class CochleaBlock(NamedTuple):
    """The output of a cochlea for one block of input.

    Attributes
    ----------
    bmm : ndarray of float32, shape (n_samples, n_channels)
        Basilar membrane motion, lowest channel first.
    nap : ndarray of float32, shape (n_samples, n_channels), or None
        Neural activity pattern, if `Cochlea.has_hair_cell`. It may be negative: `AIM` rectifies it.
    """

    bmm: Floats
    nap: Floats | None = None


class Cochlea(Spec):
    """Base class of cochlear filterbanks, and the type of `AIM.filterbank` and `Cochleagram.filterbank`.

    To add a cochlea, define a subclass in a new module of this package and implement the three abstract
    methods. A dict of settings without a "kind" key selects "gammatone".

    Attributes
    ----------
    has_hair_cell : bool
        Whether `filter_blocks` also yields a NAP, in which case `AIM.hair_cell` has no effect.
    """

    has_hair_cell: ClassVar[bool] = False

    @model_validator(mode="wrap")
    @classmethod
    def _set_default_kind(cls, data: Any, build: ModelWrapValidatorHandler[Self]) -> Self:
        return build({"kind": "gammatone"} | data if cls is Cochlea and isinstance(data, dict) else data)

    @abstractmethod
    def validate_rate(self, rate_hz: int) -> None:
        """Raise `SettingError` if the model cannot run at the sample rate `rate_hz`."""

    @abstractmethod
    def get_centres_hz(self, rate_hz: int) -> Doubles:
        """Return the centre frequency of each channel.

        Parameters
        ----------
        rate_hz : int
            Sample rate. The number of channels may depend on it.

        Returns
        -------
        ndarray, shape (n_channels,)
            Frequencies in Hz, strictly ascending.
        """

    @abstractmethod
    def filter_blocks(self, pressure_pa: Iterable[Floats], rate_hz: int) -> Iterator[CochleaBlock]:
        """Filter consecutive blocks of sound, starting from the resting state.

        Parameters
        ----------
        pressure_pa : iterable of ndarray, shape (n_samples,)
            Sound pressure in pascals: an RMS of 1 is 94 dB SPL. The iterable may be unbounded.
        rate_hz : int
            Sample rate of the input and the output.

        Yields
        ------
        CochleaBlock
            One for each input block, of the same length, in newly allocated arrays. The values do not
            depend on the block boundaries.
        """

    def compute_gains(self, frequencies_hz: ArrayLike, rate_hz: int) -> Doubles:
        """Compute the small-signal magnitude response of each channel from a 1 s impulse response.

        A subclass with an analytic response may override this method.

        Parameters
        ----------
        frequencies_hz : array_like, shape (n_frequencies,)
            From 0 to `rate_hz / 2`; rounded to 1 Hz.
        rate_hz : int
            Sample rate.

        Returns
        -------
        ndarray, shape (n_frequencies, n_channels)
            Amplitude of the BMM per pascal.
        """
        (block,) = self.filter_blocks([_IMPULSE_PA * np.eye(1, rate_hz, dtype=np.float32)[0]], rate_hz)
        gains = np.abs(np.fft.fft(block.bmm.astype(float), axis=0)) / _IMPULSE_PA
        return gains[np.rint(frequencies_hz).astype(int)]
