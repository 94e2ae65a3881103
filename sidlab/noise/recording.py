"""Noise from an audio file."""

# ruff: noqa: ARG002  (not every subclass uses every argument of the interface)

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from pydantic import Field

from sidlab.audio import Audio, Floats
from sidlab.noise import file_cache
from sidlab.noise.base import Noise
from sidlab.noise.filters import resample_to_length


class Recording(Noise):
    """An excerpt of an audio file, starting at a random offset and looped if necessary.

    Parameters
    ----------
    path : str
        The audio file. `render` raises `SettingError` if it is unreadable or silent.
    """

    path: str = Field("", title="Noise file", description="Audio file that contains the noise.")

    def compute_external_key(self) -> str:
        return file_cache.compute_content_digest(self.path)

    def render(self, n_samples: int, rate_hz: int, rng: Generator, talkers: Sequence[Audio]) -> Floats:
        return draw_excerpt(file_cache.load_audio(self.path, rate_hz), n_samples, rate_hz, rng)


def draw_excerpt(audio: Audio, n_samples: int, rate_hz: int, rng: Generator) -> Floats:
    """Copy `n_samples` at `rate_hz` from a random offset in `audio`, wrapping around at its end."""
    n_input_samples = -(-n_samples * audio.rate_hz // rate_hz)
    start = int(rng.integers(len(audio)))
    head = audio.samples[start : start + n_input_samples]
    n_loops, n_remaining = divmod(n_input_samples - len(head), len(audio))
    samples = np.concatenate([head, *[audio.samples] * n_loops, audio.samples[:n_remaining]])
    if audio.rate_hz == rate_hz:
        return samples
    return resample_to_length(Audio(samples, audio.rate_hz), rate_hz, n_samples)
