"""Masking in the NAP: noise raises the mean activity in the spectral valleys between formants."""

from typing import NamedTuple

from sidlab.audio import Audio, Doubles, Floats
from sidlab.auditory.aim.model import AIM


class MaskingProfiles(NamedTuple):
    """Mean NAP per channel (n_channels,) without and with noise, relative to the maximum without noise."""

    clean_profile: Floats
    noisy_profile: Floats
    centres_hz: Doubles

    @property
    def max_increase(self) -> float:
        """The largest increase that the noise causes in any channel."""
        return float((self.noisy_profile - self.clean_profile).max())


def compute_masking(clean_audio: Audio, noisy_audio: Audio, aim: AIM) -> MaskingProfiles:
    """Compute the mean NAPs. `noisy_audio` must be `clean_audio` plus noise, without rescaling."""
    clean_mean, noisy_mean = (aim.nap(audio).mean(axis=0) for audio in (clean_audio, noisy_audio))
    return MaskingProfiles(clean_mean / clean_mean.max(), noisy_mean / clean_mean.max(), aim.centres_hz)
