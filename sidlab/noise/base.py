"""Base classes of additive noises and of transmission channels."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from numpy.random import Generator

from sidlab.audio import Audio, Floats
from sidlab.noise.filters import convolve
from sidlab.spec import Spec


class Noise(Spec):
    """Base class of additive noise sources. `mix` sets the level.

    Attributes
    ----------
    needs_talkers : bool
        Class attribute: whether `render` uses `talkers`.
    """

    needs_talkers: ClassVar[bool] = False

    @abstractmethod
    def render(self, n_samples: int, rate_hz: int, rng: Generator, talkers: Sequence[Audio]) -> Floats:
        """Generate noise at an arbitrary level.

        Parameters
        ----------
        n_samples : int
            Length of the noise.
        rate_hz : int
            Sample rate.
        rng : numpy.random.Generator
            Source of all randomness.
        talkers : sequence of Audio
            Pause-free speech that excludes test speech. Items may load lazily, so index only those required.

        Returns
        -------
        ndarray of float32, shape (n_samples,)
        """


class Channel(Spec):
    """Base class of transmission channels between the speaker and the recording."""

    @abstractmethod
    def apply(self, audio: Audio, rng: Generator) -> Audio:
        """Pass audio through the channel.

        Parameters
        ----------
        audio : Audio
            Input signal.
        rng : numpy.random.Generator
            Source of all randomness.

        Returns
        -------
        Audio
            Output with the same sample rate and length, and no delay.
        """


class Telephone(Channel):
    """Base class of channels that `Degradation` applies after reverberation and noise."""


class Room(Channel):
    """Base class of reverberant channels. The output has the input's RMS level and length."""

    @abstractmethod
    def create_impulse_response(self, rate_hz: int, rng: Generator) -> tuple[Floats, int]:
        """Create the room's impulse response.

        Parameters
        ----------
        rate_hz : int
            Sample rate.
        rng : numpy.random.Generator
            Source of all randomness.

        Returns
        -------
        taps : ndarray of float32, shape (n_taps,)
            The impulse response.
        direct_index : int
            Index of the direct sound in `taps`.
        """

    def apply(self, audio: Audio, rng: Generator) -> Audio:
        samples = convolve(audio.samples, *self.create_impulse_response(audio.rate_hz, rng))
        return Audio(samples * (audio.rms / (Audio(samples, audio.rate_hz).rms or 1)), audio.rate_hz)
