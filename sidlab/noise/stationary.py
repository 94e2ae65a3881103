"""Stationary Gaussian noises."""

# ruff: noqa: ARG002  (not every subclass uses every argument of the interface)

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from sidlab.audio import Audio, Doubles, Floats
from sidlab.noise.base import Noise
from sidlab.noise.filters import convolve, design_filter

# Long-term spectrum level of men's and women's speech; the rounded values are our choice.
_SPEECH_FREQUENCIES_HZ = (20, 60, 110, 200, 500, 1000, 2000, 4000, 8000, 16000, 48000)
_SPEECH_LEVELS_DB = (-35, -18, -3, 0, -3, -11, -18, -23, -31, -42, -70)


class White(Noise):
    """Gaussian noise with a flat power spectrum."""

    def render(self, n_samples: int, rate_hz: int, rng: Generator, talkers: Sequence[Audio]) -> Floats:
        return rng.standard_normal(n_samples, np.float32)


class ColouredNoise(Noise):
    """Base class of white noise shaped by a fixed filter."""

    @abstractmethod
    def compute_gain(self, frequencies_hz: Doubles) -> Doubles:
        """Compute the filter's amplitude response at `frequencies_hz`, on an arbitrary scale."""

    def render(self, n_samples: int, rate_hz: int, rng: Generator, talkers: Sequence[Audio]) -> Floats:
        taps, _ = design_filter(self.compute_gain, rate_hz, span_s=0.128)
        white_noise = rng.standard_normal(n_samples + len(taps), np.float32)
        return convolve(white_noise, taps)[len(taps) :]  # discard the filter's start-up transient


class Pink(ColouredNoise):
    """Gaussian noise with equal power per octave above 20 Hz, and none below."""

    def compute_gain(self, frequencies_hz: Doubles) -> Doubles:
        return (frequencies_hz >= 20) / np.sqrt(np.maximum(frequencies_hz, 20))


class SpeechShaped(ColouredNoise):
    """Gaussian noise with the long-term average spectrum of speech."""

    def compute_gain(self, frequencies_hz: Doubles) -> Doubles:
        log_frequencies = np.log(np.maximum(frequencies_hz, 1))
        return 10 ** (np.interp(log_frequencies, np.log(_SPEECH_FREQUENCIES_HZ), _SPEECH_LEVELS_DB) / 20)
