"""Base class of synthetic sounds."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sidlab.audio import SPEECH_RMS, Audio, seconds_to_samples
from sidlab.errors import SettingError
from sidlab.spec import Spec

RAMP_S = 0.005


class Sound(Spec):
    """Base class of synthetic sounds. Equal settings give identical samples.

    Parameters
    ----------
    duration_s : float, default 1
        Length in seconds.
    """

    duration_s: float = Field(1, ge=0.05, le=600, title="Duration", description="Length of the sound.")

    @abstractmethod
    def render(self, rate_hz: int) -> Audio:
        """Synthesise the sound.

        Parameters
        ----------
        rate_hz : int
            Sample rate.

        Returns
        -------
        Audio
            `duration_s` of audio at an RMS of 0.05, or lower if the peak would exceed full scale.

        Raises
        ------
        SettingError
            If the sound's lowest component is not below `rate_hz / 2`.
        """

    @property
    @abstractmethod
    def description(self) -> str:
        """Short lower-case description of the sound and its main settings."""

    @property
    def label(self) -> str:
        """Display name: the capitalised `description`, followed by "(synthetic)"."""
        return f"{self.description[0].upper()}{self.description[1:]} (synthetic)"

    def _finalise_audio(self, samples: NDArray[np.floating], rate_hz: int, ramp_s: float = RAMP_S) -> Audio:
        """Truncate `samples` to `duration_s`, apply onset and offset ramps of `ramp_s`, and set the level."""
        samples = samples[: seconds_to_samples(self.duration_s, rate_hz)].astype(np.float32)
        ramp = np.sin(np.linspace(0, np.pi / 2, seconds_to_samples(ramp_s, rate_hz))) ** 2
        samples[: len(ramp)] *= ramp
        samples[len(samples) - len(ramp) :] *= ramp[::-1]
        samples /= max(Audio(samples, rate_hz).rms / SPEECH_RMS, np.abs(samples).max())
        return Audio(samples, rate_hz)


def validate_below_nyquist(frequency_hz: float, rate_hz: int) -> None:
    if frequency_hz >= rate_hz / 2:
        raise SettingError(f"{frequency_hz:g} Hz aliases at rate_hz={rate_hz}: stay below {rate_hz / 2:g} Hz")
