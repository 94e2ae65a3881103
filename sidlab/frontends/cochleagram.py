"""The cochleagram front end: log power in each channel of a cochlear filterbank."""

from collections.abc import Iterator
from itertools import batched
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sidlab._runtime.simd import LANES, fma, kernel, load, pad_last_axis, splat, store
from sidlab.audio import Audio, Floats, seconds_to_samples
from sidlab.auditory.cochleas import Cochlea
from sidlab.auditory.cochleas.gammatone import Gammatone
from sidlab.features import Features
from sidlab.frontends.base import FrontEnd

_BLOCK_VALUES, _BLOCK_FRAMES = 512_000, 256  # BMM values per block, and frames per block of features


class Cochleagram(FrontEnd):
    """Log power of the basilar membrane motion in each channel, as one stream.

    A feature is ln(p + 10^(floor_db / 10)), where p is the mean square over one hop, for audio normalised
    to an RMS of 1. The design is ours. The default filters are narrower than AIM's, so that they resolve the
    low harmonics of a voice from the noise between them.

    Parameters
    ----------
    rate_hz : int
        Sample rate to which audio is resampled.
    filterbank : Cochlea
        Computes the basilar membrane motion. Its NAP, if any, is not used.
    hop_ms : float
        Frame length and step.
    floor_db : float
        Power floor, relative to the power of the audio.
    """

    rate_hz: int = Field(16_000, ge=4000, le=96_000, title="Rate", description="Sound is resampled to it.")
    filterbank: Cochlea = Field(
        Gammatone(n_channels=64, low_hz=70, high_hz=7500, bandwidth_erb=0.6), title="Basilar membrane"
    )
    hop_ms: float = Field(20, ge=2, le=100, title="Frame step", description="Power is averaged over it.")
    floor_db: float = Field(
        -68, ge=-120, le=0, title="Floor", description="The faintest channel that counts, re the whole sound."
    )

    @model_validator(mode="after")
    def _validate_rate(self) -> Self:
        self.filterbank.validate_rate(self.rate_hz)
        return self

    def blocks(self, audio: Audio) -> Iterator[Features]:
        """Yield the features of `audio` in blocks of shape (n_frames, 1, n_channels)."""
        samples = audio.resample(self.rate_hz).normalise(1).samples
        hop = seconds_to_samples(self.hop_ms / 1000, self.rate_hz)
        n_channels, frame_offset = len(self.filterbank.get_centres_hz(self.rate_hz)), 0
        samples = samples[: len(samples) // hop * hop]
        block_length = hop * max(1, _BLOCK_VALUES // n_channels // hop)
        pressure_pa = (samples[i : i + block_length] for i in range(0, len(samples), block_length))
        blocks = self.filterbank.filter_blocks(pressure_pa, self.rate_hz)
        energies = (_compute_energies(pad_last_axis(block.bmm), hop)[:, :n_channels] for block in blocks)
        for batch in batched(energies, max(1, _BLOCK_FRAMES * hop // block_length), strict=False):
            levels = np.log(np.concatenate(batch) / hop + 10 ** (self.floor_db / 10))
            times_s = (frame_offset + 0.5 + np.arange(len(levels))) * hop / self.rate_hz
            yield Features(levels[:, None], times_s)
            frame_offset += len(levels)


@kernel
def _compute_energies(bmm: Floats, hop: int) -> Floats:
    """Sum the squares of `bmm` over each `hop` samples, giving (n_frames, n_channels)."""
    energies = np.zeros((len(bmm) // hop, bmm.shape[1]), np.float32)
    for frame in range(len(energies)):
        for c in range(0, bmm.shape[1], LANES):
            energy = splat(0.0)
            for n in range(frame * hop, (frame + 1) * hop):
                motion = load(bmm, (n, c))
                energy = fma(motion, motion, energy)
            store(energies, (frame, c), energy)
    return energies
