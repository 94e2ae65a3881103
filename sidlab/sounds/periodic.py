"""Tones, harmonic complexes and click trains, synthesised as band-limited sums of cosines."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sidlab.audio import Audio, Floats, seconds_to_samples
from sidlab.errors import SettingError
from sidlab.sounds.base import Sound, validate_below_nyquist


def _sum_harmonics(pitch_hz: float, lowest: int, highest: int, duration_s: float, rate_hz: int) -> Floats:
    """Sum harmonics `lowest` to `highest` below the Nyquist frequency, as a Dirichlet kernel."""
    validate_below_nyquist(lowest * pitch_hz, rate_hz)
    highest = min(highest, math.ceil(rate_hz / 2 / pitch_hz) - 1)
    cycles = np.arange(seconds_to_samples(duration_s, rate_hz)) * (pitch_hz / rate_hz)
    cycles = (cycles - np.rint(cycles)).astype(np.float32)
    envelope = np.sinc((highest - lowest + 1) * cycles) / np.sinc(cycles)
    return envelope * np.cos(np.pi * (highest + lowest) * cycles)


class Tone(Sound):
    """A sinusoid.

    Parameters
    ----------
    duration_s : float, default 1
        Length in seconds.
    frequency_hz : float, default 1000
        Frequency.
    """

    frequency_hz: float = Field(1000, ge=20, le=16000, title="Frequency", description="The tone's frequency.")

    @property
    def description(self) -> str:
        return f"tone at {self.frequency_hz:g} Hz"

    def render(self, rate_hz: int) -> Audio:
        samples = _sum_harmonics(self.frequency_hz, 1, 1, self.duration_s, rate_hz)
        return self._finalise_audio(samples, rate_hz)


class Harmonics(Sound):
    """Consecutive equal-amplitude harmonics in cosine phase.

    Parameters
    ----------
    duration_s : float, default 1
        Length in seconds.
    pitch_hz : float, default 200
        Fundamental frequency.
    lowest, highest : int, default 1 and 12
        Inclusive range of harmonic numbers. With `lowest` above 1, the fundamental is missing. Harmonics at
        or above the Nyquist frequency are omitted.
    """

    pitch_hz: float = Field(200, ge=20, le=2000, title="Pitch", description="The spacing of the harmonics.")
    lowest: int = Field(1, ge=1, le=100, title="Lowest harmonic", description="1 is the fundamental.")
    highest: int = Field(12, ge=1, le=100, title="Highest harmonic", description="Last harmonic included.")

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.lowest > self.highest:
            raise SettingError(f"the lowest harmonic, {self.lowest}, must not exceed highest={self.highest}")
        return self

    @property
    def description(self) -> str:
        return f"harmonics {self.lowest} to {self.highest} of {self.pitch_hz:g} Hz"

    def render(self, rate_hz: int) -> Audio:
        samples = _sum_harmonics(self.pitch_hz, self.lowest, self.highest, self.duration_s, rate_hz)
        return self._finalise_audio(samples, rate_hz)


class Clicks(Sound):
    """A band-limited click train that starts at time zero. The period may be fractional in samples.

    Parameters
    ----------
    duration_s : float, default 1
        Length in seconds.
    pitch_hz : float, default 125
        Clicks per second.
    """

    pitch_hz: float = Field(125, ge=1, le=2000, title="Click rate", description="Clicks per second.")

    @property
    def description(self) -> str:
        return f"clicks at {self.pitch_hz:g} Hz"

    def render(self, rate_hz: int) -> Audio:
        samples = _sum_harmonics(self.pitch_hz, 1, rate_hz, self.duration_s, rate_hz)
        return self._finalise_audio(samples, rate_hz, ramp_s=0)
