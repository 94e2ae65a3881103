"""The Payton-structured front end: mean auditory-nerve firing rates."""

from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from sidlab.audio import Doubles, Floats
from sidlab.auditory.cochleas.payton.basilar_membrane import (
    N_PLACES,
    N_TAPS,
    RATE_HZ,
    Membrane,
    compute_cfs_hz,
    convolve_blocks,
)
from sidlab.auditory.cochleas.payton.synapse import REFERENCE_HZ, Synapse, find_threshold_drive
from sidlab.features import Features
from sidlab.frontends.base import FrontEnd
from sidlab.io.decoding import AudioLike, as_audio
from sidlab.speech import framing

WINDOW = framing.WINDOW_SAMPLES * RATE_HZ // framing.RATE_HZ
HOP = framing.HOP_SAMPLES * RATE_HZ // framing.RATE_HZ


class Payton(FrontEnd):
    """Mean auditory-nerve firing rates from a reconstruction of Payton's model.

    The level, the places, the frames and the zero mean follow Colombi et al. The equations and constants are
    ours; see `Membrane` and `Synapse`. A place is a point on the basilar membrane.

    Parameters
    ----------
    level_db : float
        RMS level above the 1 kHz tone that drives the 1 kHz fibre to 10% of its range.
    rate_hz : int
        Sample rate to which audio is band-limited first. The model itself runs at 32 kHz.
    n_channels : int
        Number of places used, from the lowest of the 20.
    zero_mean : bool
        Subtract the mean over channels from each frame.
    membrane : Membrane
        The linear stages.
    synapse : Synapse
        The non-linear stages.

    References
    ----------
    Colombi et al. (1993), section 2.2.
    """

    level_db: float = Field(
        47, ge=0, le=100, title="Level", description="RMS level above the 1 kHz fibre's threshold tone."
    )
    rate_hz: int = Field(
        8000, ge=8000, le=RATE_HZ, title="Input rate", description="The paper's speech is sampled at 8 kHz."
    )
    n_channels: int = Field(
        15,
        ge=2,
        le=N_PLACES,
        title="Channels",
        description="Places kept, from 440 Hz up; 15 lie below 4 kHz.",
    )
    zero_mean: bool = Field(
        True, title="Zero mean", description="Subtract each frame's mean rate across the channels."
    )
    membrane: Membrane = Field(
        Membrane(), title="Membrane", description="The middle ear and the mechanics of the cochlea."
    )
    synapse: Synapse = Field(Synapse(), title="Synapse", description="The hair cell and its adaptation.")

    @property
    def cfs_hz(self) -> Doubles:
        """Characteristic frequency of each feature channel, shape (n_channels,)."""
        return compute_cfs_hz()[: self.n_channels]

    def displacement(self, audio: AudioLike, n_places: int = N_PLACES) -> Floats:
        """Compute the basilar membrane displacement before sharpening.

        Parameters
        ----------
        audio : Audio, path or file
            The sound; it is scaled to `level_db`.
        n_places : int
            Number of evenly spaced places from 440 to 6600 Hz.

        Returns
        -------
        ndarray, shape (n_samples, n_places)
            Sampled at 32 kHz, in the unit of `drive`.
        """
        filters = self._design_filters(compute_cfs_hz(n_places), is_sharpened=False)
        return np.concatenate(list(self._iterate_motion(audio, filters)))

    def drive(self, audio: AudioLike, n_places: int = N_PLACES) -> Floats:
        """Compute the sharpened motion that drives the hair cells.

        Parameters
        ----------
        audio : Audio, path or file
            The sound; it is scaled to `level_db`.
        n_places : int
            Number of evenly spaced places from 440 to 6600 Hz.

        Returns
        -------
        ndarray, shape (n_samples, n_places)
            Sampled at 32 kHz. A constant drive of 1 gives about half the maximum permeability.
        """
        filters = self._design_filters(compute_cfs_hz(n_places))
        return np.concatenate(list(self._iterate_motion(audio, filters)))

    def firing_rates(self, audio: AudioLike, n_places: int = N_PLACES) -> Floats:
        """Compute the instantaneous firing rates.

        Parameters
        ----------
        audio : Audio, path or file
            The sound; it is scaled to `level_db`.
        n_places : int
            Number of evenly spaced places from 440 to 6600 Hz.

        Returns
        -------
        ndarray, shape (n_samples, n_places)
            Spikes per second, sampled at 32 kHz.
        """
        return self.synapse.compute_rates(self.drive(audio, n_places))

    def blocks(self, audio: AudioLike, n_fft: int = 4 * N_TAPS) -> Iterator[Features]:
        """Yield mean rates in spikes/s, in blocks (n_frames, 1, n_channels). `n_fft` affects only speed."""
        n_padding = -self.n_channels % 4  # SciPy's FFT vectorises over four columns
        filters = np.pad(self._design_filters(self.cfs_hz), ((0, 0), (0, n_padding)))
        rate_blocks, frame_offset = self.synapse.iterate_rates(self._iterate_motion(audio, filters, n_fft)), 0
        for batch in batched(_iterate_frame_means(rate_blocks), 32, strict=False):
            rates = np.concatenate(batch)[:, None, : self.n_channels]
            values = rates - rates.mean(axis=2, keepdims=True) if self.zero_mean else rates.copy()
            yield Features(values, framing.compute_frame_times_s(frame_offset, len(values)))
            frame_offset += len(values)

    def _design_filters(self, cfs_hz: Doubles, is_sharpened: bool = True) -> Floats:
        """Design the filters for `cfs_hz`, scaled so that a 1 kHz tone of amplitude 1 is at 0 dB."""
        reference = np.fft.rfft(self.membrane.design_filters(REFERENCE_HZ)[:, 0])
        gain = find_threshold_drive(self.synapse) / abs(reference[round(REFERENCE_HZ / RATE_HZ * N_TAPS)])
        return self.membrane.design_filters(cfs_hz, is_sharpened) * np.float32(gain)

    def _iterate_motion(self, audio: AudioLike, filters: Floats, n_fft: int = 4 * N_TAPS) -> Iterator[Floats]:
        # The paper does not say whether its 47 dB is the RMS or the peak; RMS is our reading.
        rms = 10 ** (self.level_db / 20) / np.sqrt(2)
        samples = as_audio(audio).resample(self.rate_hz).normalise(rms).resample(RATE_HZ).samples
        return convolve_blocks(samples, filters, n_fft)


def _iterate_frame_means(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Yield non-empty blocks of means over rectangular windows (our choice), for any block lengths."""
    weights, buffer = np.full(WINDOW, 1 / WINDOW, np.float32), None
    for block in blocks:
        buffer = block if buffer is None else np.concatenate([buffer, block])
        if len(buffer) >= WINDOW:
            means = sliding_window_view(buffer, WINDOW, axis=0)[::HOP] @ weights
            buffer = buffer[len(means) * HOP :]
            yield means
