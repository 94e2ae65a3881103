"""On-demand analysis of one sound with one auditory model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sidlab.audio import Audio, Floats, seconds_to_samples
from sidlab.auditory.aim.image import Image
from sidlab.auditory.aim.model import AIM
from sidlab.auditory.cochleas import CochleaBlock
from sidlab.errors import AudioError
from sidlab.io.decoding import as_audio


@dataclass(frozen=True, eq=False)
class Stages:
    """The stages before the auditory image over one time interval, on a common time axis.

    Attributes
    ----------
    start_s : float
        Time of the first sample.
    rate_hz : int
        Sample rate of the model.
    centres_hz : ndarray, shape (n_channels,)
        Centre frequencies.
    sound : ndarray, shape (n_samples,)
        The resampled input.
    bmm, nap, thresholds : ndarray, shape (n_samples, n_channels)
        Basilar membrane motion, neural activity pattern and strobe threshold.
    strobes : ndarray of bool, shape (n_samples, n_channels)
        True at each strobe.
    """

    start_s: float
    rate_hz: int
    centres_hz: np.ndarray
    sound: Floats
    bmm: Floats
    nap: Floats
    thresholds: Floats
    strobes: np.ndarray

    @property
    def strongest_channel(self) -> int:
        """Index of the channel whose BMM has the largest standard deviation."""
        return int(self.bmm.std(axis=0).argmax())

    def compute_modulation_depth(self, channel: int) -> float:
        """Return the modulation depth of the NAP in `channel`, 1 - min / max, from 0 to 1."""
        return float(1 - self.nap[:, channel].min() / self.nap[:, channel].max())


@dataclass(frozen=True, eq=False)
class Hearing:
    """A sound paired with the auditory model that analyses it.

    No output is cached: each method runs the model again, so memory use is that of the audio.

    Parameters
    ----------
    audio : Audio, path or file
        The sound, at any sample rate. Its level is not changed.
    aim : AIM
        The model.

    Raises
    ------
    AudioError
        If `audio` is shorter than two frames.
    """

    audio: Audio
    aim: AIM

    def __post_init__(self) -> None:
        object.__setattr__(self, "audio", as_audio(self.audio))
        if self.audio.duration_s < 2 * self.aim.hop_s:
            raise AudioError(f"is shorter than two frames (hop_ms={self.aim.integration.hop_ms:g})")

    @cached_property
    def digest(self) -> str:
        """Cache key that depends on the audio content and the model settings."""
        return f"{self.audio.compute_digest()}-{self.aim.compute_digest()}"

    @cached_property
    def _resampled_audio(self) -> Audio:
        return self.audio.resample(self.aim.rate_hz)

    @property
    def n_frames(self) -> int:
        """Number of frames in the auditory image."""
        return len(self._resampled_audio) // self.aim.integration.get_hop_length(self.aim.rate_hz)

    @property
    def peak_energy_time_s(self) -> float:
        """End time of the 0.1 s window with the highest energy, in seconds."""
        cumulative_energy = np.cumsum(self.audio.samples**2, dtype=float)
        window_length = min(seconds_to_samples(0.1, self.audio.rate_hz), len(self.audio) - 1)
        window_energies = cumulative_energy[window_length:] - cumulative_energy[:-window_length]
        return float(window_energies.argmax() + window_length) / self.audio.rate_hz

    def iterate_images(self) -> Iterator[Image]:
        """Yield all frames in order, as images of shape (n_frames, n_channels, n_lags)."""
        blocks = self.aim.image_blocks(self.aim.split(self._resampled_audio))
        return (Image(frames, self.aim.centres_hz, self.aim.rate_hz) for frames in blocks)

    def get_frame_index(self, time_s: float) -> int:
        """Return the index of the frame nearest to `time_s`, clipped to the valid range."""
        return int(np.clip(round(time_s / self.aim.hop_s) - 1, 0, self.n_frames - 1))

    def image_at(self, time_s: float) -> Image:
        """Compute the frame of the auditory image nearest to a time.

        Parameters
        ----------
        time_s : float
            Seconds from the start of the audio; clipped to the first or last frame.

        Returns
        -------
        Image
            Values of shape (n_channels, n_lags).
        """
        frame_index, images = self.get_frame_index(time_s), self.iterate_images()
        while frame_index >= len(block := next(images)):
            frame_index -= len(block)
        return block[frame_index]

    def compute_stages(self, start_s: float, stop_s: float) -> Stages:
        """Compute the stages before the auditory image over a time interval.

        The model runs from the start of the audio, so the values equal those of a whole run.

        Parameters
        ----------
        start_s, stop_s : float
            Inclusive bounds in seconds; clipped to the audio, and widened to at least two samples.

        Returns
        -------
        Stages
        """
        aim, sound = self.aim, self._resampled_audio
        start = int(np.clip(seconds_to_samples(start_s, aim.rate_hz), 0, len(sound) - 2))
        stop = int(np.clip(seconds_to_samples(stop_s, aim.rate_hz) + 1, start + 2, len(sound)))
        bmm, nap, thresholds = np.empty((3, stop - start, aim.n_channels), np.float32)
        strobes = np.zeros(nap.shape, bool)

        def copy_overlap(block: np.ndarray, offset: int, output: np.ndarray) -> None:
            overlap = block[max(start - offset, 0) : max(stop - offset, 0)]
            output[max(offset - start, 0) :][: len(overlap)] = overlap

        def record_bmm(offset: int = 0) -> Iterator[CochleaBlock]:
            for block in aim.iterate_cochlea_blocks(aim.split(sound)):
                copy_overlap(block.bmm, offset, bmm)
                offset += len(block.bmm)
                yield block

        offset, centres_hz, rate_hz = 0, aim.centres_hz, aim.rate_hz
        for block in aim.strobing(aim.hair_cell(record_bmm(), rate_hz), centres_hz, rate_hz, True):
            if offset + len(block.nap) > start:
                copy_overlap(block.nap, offset, nap)
                copy_overlap(block.thresholds, offset, thresholds)
                copy_overlap(block.to_mask(), offset, strobes)
            if (offset := offset + len(block.nap)) >= stop:
                break
        samples = sound.samples[start:stop]
        return Stages(start / rate_hz, rate_hz, centres_hz, samples, bmm, nap, thresholds, strobes)
