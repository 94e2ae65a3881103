"""The Auditory Image Model (AIM): the pipeline of its stages."""

from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sidlab.audio import Doubles, Floats
from sidlab.auditory.aim.image import Image
from sidlab.auditory.aim.integration import Integration
from sidlab.auditory.aim.nap import HairCell
from sidlab.auditory.aim.strobes import LocalMax, StrobedNAP, Strobing
from sidlab.auditory.cochleas import Cochlea, CochleaBlock
from sidlab.auditory.cochleas.gammatone import Gammatone
from sidlab.auditory.outer_middle_ear import EarCurve, apply_ear_filter
from sidlab.errors import AudioError
from sidlab.io.decoding import AudioLike, as_audio
from sidlab.spec import Spec

# Output values per block of sound: small enough for the CPU cache, and large enough that threads seldom
# need the GIL.
BLOCK_VALUES = 1_000_000

# Freeing one large array raises glibc's mmap threshold, so that blocks reuse memory without page faults.
np.empty(30 * 2**20, np.uint8)


class AIM(Spec):
    """The Auditory Image Model.

    The stages are basilar membrane motion (BMM), neural activity pattern (NAP), strobes and stabilised
    auditory image (SAI). The methods resample their audio to `rate_hz` and do not change its level; see
    `Audio.normalise`.

    Parameters
    ----------
    rate_hz : int
        Sample rate of the model.
    ear : {"none", "gm2002", "elc", "maf", "map"}
        Outer and middle ear filter.
    filterbank : Cochlea
        Converts sound to BMM.
    hair_cell : HairCell
        Converts BMM to NAP, unless `filterbank` has its own hair cell.
    strobing : Strobing
        Selects the NAP peaks from which lags are measured.
    integration : Integration
        Converts the strobed NAP to the SAI.

    Raises
    ------
    SettingError
        If a setting is out of range, or `filterbank` does not support `rate_hz`.

    References
    ----------
    Patterson, Allerhand and Giguère (1995).
    """

    rate_hz: int = Field(
        20_000,
        ge=4000,
        le=96_000,
        title="Model rate",
        description="Sound is resampled to it; a lag is one sample.",
    )
    ear: EarCurve = Field(
        "none",
        title="Outer and middle ear",
        description="A filter that favours 2-5 kHz, as the ear canal does.",
    )
    filterbank: Cochlea = Field(Gammatone(), title="Basilar membrane")
    hair_cell: HairCell = Field(HairCell(), title="Neural activity")
    strobing: Strobing = Field(
        LocalMax(),
        title="Strobes",
        description="The rule by which a channel picks peaks to measure time from.",
    )
    integration: Integration = Field(Integration(), title="Auditory image")

    @model_validator(mode="after")
    def _validate_rate(self) -> Self:
        self.filterbank.validate_rate(self.rate_hz)
        return self

    @property
    def centres_hz(self) -> Doubles:
        """Centre frequency of each channel, ascending, shape (n_channels,)."""
        return self.filterbank.get_centres_hz(self.rate_hz)

    @property
    def n_channels(self) -> int:
        """Number of channels of `filterbank` at `rate_hz`."""
        return len(self.centres_hz)

    @property
    def nap_compression(self) -> str:
        """The compression that `hair_cell` applies: "none" if `filterbank` computes the NAP itself."""
        return "none" if self.filterbank.has_hair_cell else self.hair_cell.compression

    @property
    def hop_s(self) -> float:
        """Time between frames in seconds, rounded to whole samples."""
        return self.integration.get_hop_length(self.rate_hz) / self.rate_hz

    def bmm(self, audio: AudioLike) -> Floats:
        """Compute the basilar membrane motion.

        Parameters
        ----------
        audio : Audio, path or file
            The sound, at any sample rate.

        Returns
        -------
        ndarray of float32, shape (n_samples, n_channels)
            Sampled at `rate_hz`, lowest channel first.
        """
        return np.concatenate([block.bmm for block in self.iterate_cochlea_blocks(self.split(audio))])

    def nap(self, audio: AudioLike) -> Floats:
        """Compute the neural activity pattern.

        Parameters
        ----------
        audio : Audio, path or file
            The sound, at any sample rate.

        Returns
        -------
        ndarray of float32, shape (n_samples, n_channels)
            Non-negative, sampled at `rate_hz`, lowest channel first.
        """
        return np.concatenate(list(self.iterate_nap_blocks(self.split(audio))))

    def strobes(self, audio: AudioLike) -> StrobedNAP:
        """Detect the strobes in the neural activity pattern.

        Parameters
        ----------
        audio : Audio, path or file
            The sound, at any sample rate.

        Returns
        -------
        StrobedNAP
            The whole NAP, with its strobes and thresholds.
        """
        return next(self.strobing([self.nap(audio)], self.centres_hz, self.rate_hz, with_thresholds=True))

    def sai(self, audio: AudioLike) -> Image:
        """Compute every frame of the stabilised auditory image.

        The default model produces 18 MB per second of audio; use `image_blocks` for long sounds.

        Parameters
        ----------
        audio : Audio, path or file
            The sound, at any sample rate.

        Returns
        -------
        Image
            Values of shape (n_frames, n_channels, n_lags). Frame k is at time (k + 1) * `hop_s`.

        Raises
        ------
        AudioError
            If `audio` is shorter than one frame.
        """
        blocks = list(self.image_blocks(self.split(audio)))
        if not blocks:
            raise AudioError(
                f"is shorter than one frame (hop_ms={self.integration.hop_ms:g}); use longer audio"
            )
        return Image(np.concatenate(blocks), self.centres_hz, self.rate_hz)

    def split(self, audio: AudioLike, n_output_lags: int | None = None) -> Iterator[Floats]:
        """Resample audio to `rate_hz`, and split it into the block size that is fastest for `image_blocks`.

        Parameters
        ----------
        audio : Audio, path or file
            The sound, at any sample rate.
        n_output_lags : int, optional
            The value that will be passed to `image_blocks`.

        Returns
        -------
        iterator of ndarray, shape (n_samples,)
        """
        hop_length = self.integration.get_hop_length(self.rate_hz)
        lags_per_sample = (n_output_lags or self.integration.n_lags) / hop_length
        block_length = int(BLOCK_VALUES / self.n_channels / (2 + lags_per_sample))  # BMM, NAP and image
        samples = as_audio(audio).resample(self.rate_hz).samples
        return (samples[start : start + block_length] for start in range(0, len(samples), block_length))

    def iterate_cochlea_blocks(self, sound: Iterable[Floats]) -> Iterator[CochleaBlock]:
        """Apply the ear filter and `filterbank` to blocks of `sound` at `rate_hz`."""
        return self.filterbank.filter_blocks(apply_ear_filter(sound, self.ear, self.rate_hz), self.rate_hz)

    def iterate_nap_blocks(self, sound: Iterable[Floats]) -> Iterator[Floats]:
        """Convert blocks of `sound` at `rate_hz` to blocks of NAP (n_samples, n_channels)."""
        return self.hair_cell(self.iterate_cochlea_blocks(sound), self.rate_hz)

    def image_blocks(self, sound: Iterable[Floats], n_output_lags: int | None = None) -> Iterator[Floats]:
        """Compute the auditory image incrementally, in constant memory.

        Parameters
        ----------
        sound : iterable of ndarray, shape (n_samples,)
            Consecutive blocks at `rate_hz`, for example from `split`.
        n_output_lags : int, optional
            Compute only the first `n_output_lags` lags. Their values equal those of the full image.

        Returns
        -------
        iterator of ndarray, shape (n_frames, n_channels, n_lags)
            Non-empty blocks of frames.
        """
        strobed_blocks = self.strobing(self.iterate_nap_blocks(sound), self.centres_hz, self.rate_hz)
        return self.integration(strobed_blocks, self.centres_hz, self.rate_hz, n_output_lags)
