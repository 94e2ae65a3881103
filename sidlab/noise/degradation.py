"""The degradation pipeline, and mixing at a specified SNR."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sidlab.audio import Audio, Floats
from sidlab.errors import AudioError
from sidlab.io.decoding import AudioLike, as_audio
from sidlab.noise.babble import create_synthetic_talkers
from sidlab.noise.base import Noise, Room, Telephone
from sidlab.spec import Spec
from sidlab.speech.silence_removal import PauseGate


def mix(speech: Audio, noise: Floats, snr_db: float) -> Audio:
    """Add noise to speech at a specified signal-to-noise ratio.

    Parameters
    ----------
    speech : Audio
        Speech, which is not rescaled.
    noise : ndarray, shape (len(speech),)
        Noise at any level.
    snr_db : float
        Power of the active speech (the output of the default `PauseGate`) relative to the power of the whole
        noise, both without DC offset. Pauses therefore do not affect the noise level.

    Returns
    -------
    Audio
        The sum, which may exceed full scale.

    Raises
    ------
    AudioError
        If the lengths differ, or either signal is silent.
    """
    if len(noise) != len(speech):
        raise AudioError(f"has {len(speech)} samples but its noise has {len(noise)}; make them equally long")
    speech_rms = float(PauseGate()(speech).audio.samples.std())
    if noise.min() == noise.max():
        raise AudioError("cannot be mixed with noise that is silent; use noise without long gaps")
    noise = noise - noise.mean()
    gain = speech_rms / Audio(noise, speech.rate_hz).rms * 10 ** (-float(snr_db) / 20)
    return Audio(speech.samples + gain * noise, speech.rate_hz)


class Degradation(Spec):
    """Reverberation, then additive noise, then a telephone channel. The default is the identity.

    Parameters
    ----------
    noise : Noise, optional
        Additive noise source.
    snr_db : float, default 0
        Signal-to-noise ratio, as defined by `mix`.
    room : Room, optional
        Reverberation, applied before the noise.
    channel : Telephone, optional
        Channel applied after the noise.
    """

    noise: Noise | None = Field(None, title="Noise", description="Additive noise source.")
    snr_db: float = Field(0, ge=-30, le=60, title="SNR", description="Active speech level over noise level.")
    room: Room | None = Field(None, title="Room", description="Reverberation, before the noise is added.")
    channel: Telephone | None = Field(None, title="Telephone", description="Channel applied after the noise.")

    @property
    def is_active(self) -> bool:
        """Whether any of `noise`, `room` and `channel` is set."""
        return any([self.noise, self.room, self.channel])

    def __call__(
        self, audio: AudioLike, rng: np.random.Generator, talkers: Sequence[Audio] | None = None
    ) -> Audio:
        """Degrade audio.

        Parameters
        ----------
        audio : Audio or path-like
            Input signal.
        rng : numpy.random.Generator
            Seeds one generator per stage. Equal states give the same room, noise waveform and telephone line,
            regardless of `snr_db` and of the other stages.
        talkers : sequence of Audio, optional
            Pause-free speech for babble. Defaults to synthetic talkers.

        Returns
        -------
        Audio
            Output with the same sample rate and length.
        """
        audio = as_audio(audio)
        room_rng, noise_rng, channel_rng = map(np.random.default_rng, rng.integers(2**63, size=3))
        if self.room is not None:
            audio = self.room.apply(audio, room_rng)
        if self.noise is not None:
            if talkers is None:
                talkers = create_synthetic_talkers(0, audio.rate_hz)
            audio = mix(audio, self.noise.render(len(audio), audio.rate_hz, noise_rng, talkers), self.snr_db)
        if self.channel is not None:
            audio = self.channel.apply(audio, channel_rng)
        return audio
