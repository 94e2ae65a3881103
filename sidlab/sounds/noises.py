"""Noise stimuli. For noise that is added to speech, see `sidlab.noise`."""

import numpy as np
from pydantic import Field
from scipy import fft

from sidlab.audio import Audio, seconds_to_samples
from sidlab.sounds.base import Sound
from sidlab.spec import generator


class Hiss(Sound):
    """White Gaussian noise, which has no pitch and produces no ridge in the auditory image.

    Parameters
    ----------
    duration_s : float, default 1
        Length in seconds.
    seed : int, default 0
        Random seed of the noise.
    """

    seed: int = Field(0, ge=0, le=2**32, title="Seed", description="Random seed of the noise.")

    @property
    def description(self) -> str:
        return "white noise"

    def render(self, rate_hz: int) -> Audio:
        n_samples = seconds_to_samples(self.duration_s, rate_hz)
        samples = generator(self.seed, "hiss").standard_normal(n_samples, np.float32)
        return self._finalise_audio(samples, rate_hz)


class RippledNoise(Sound):
    """Iterated rippled noise ("add-same"): an aperiodic sound with a pitch at 1 / delay.

    Parameters
    ----------
    duration_s : float, default 1
        Length in seconds.
    delay_ms : float, default 8
        Delay of each stage.
    gain : float, default 1
        Weight of the delayed copy. 0 gives white noise.
    iterations : int, default 8
        Number of delay-and-add stages. More stages give a stronger pitch.
    seed : int, default 0
        Random seed of the noise.
    """

    delay_ms: float = Field(8, ge=0.5, le=50, title="Delay", description="The reciprocal of the pitch.")
    gain: float = Field(1, ge=-1, le=1, title="Gain", description="Weight of the delayed copy.")
    iterations: int = Field(8, ge=0, le=64, title="Iterations", description="Number of delay-and-add stages.")
    seed: int = Field(0, ge=0, le=2**32, title="Seed", description="Random seed of the noise.")

    @property
    def description(self) -> str:
        return f"rippled noise with a delay of {self.delay_ms:g} ms"

    def render(self, rate_hz: int) -> Audio:
        # In the frequency domain, the delay is exact at any rate and there is no start-up transient.
        span_s = self.duration_s + self.iterations * self.delay_ms / 1000
        n_fft = fft.next_fast_len(seconds_to_samples(span_s, rate_hz), real=True)
        spectrum = fft.rfft(generator(self.seed, "hiss").standard_normal(n_fft, np.float32))
        delay = np.exp(-2j * np.pi * self.delay_ms / 1000 * fft.rfftfreq(n_fft, 1 / rate_hz))
        spectrum *= ((1 + self.gain * delay) / (1 + abs(self.gain))) ** self.iterations
        return self._finalise_audio(fft.irfft(spectrum, n_fft), rate_hz)
