"""A sustained vowel."""

import numpy as np
from pydantic import Field

from sidlab.audio import Audio, Doubles
from sidlab.sounds.base import Sound
from sidlab.sounds.phones import VOWELS, Phone, VowelName
from sidlab.sounds.synthesiser import Articulation, count_steps, synthesise_speech
from sidlab.sounds.voice import Voice
from sidlab.spec import generator

_EXAMPLE_WORDS = ", ".join(f"{name} {word}" for name, (word, _) in VOWELS.items())


class Vowel(Sound):
    """A sustained vowel at constant pitch. The default, /ae/ at 110 Hz, has a period of 9.1 ms.

    Parameters
    ----------
    duration_s : float, default 1
        Length in seconds.
    vowel : {"ae", "aa", "iy", "uw", "eh", "ih", "ao", "uh", "ah", "er"}, default "ae"
        ARPAbet symbol.
    voice : Voice, optional
        The synthetic speaker.
    seed : int, default 0
        Random seed of the jitter, shimmer and aspiration noise.
    """

    vowel: VowelName = Field("ae", title="Vowel", description=f"As in: {_EXAMPLE_WORDS}.")
    voice: Voice = Field(default_factory=Voice, title="Voice", description="The synthetic speaker.")
    seed: int = Field(0, ge=0, le=2**32, title="Seed", description="Seed of jitter and aspiration noise.")

    @property
    def description(self) -> str:
        return f'vowel /{self.vowel}/ as in "{VOWELS[self.vowel][0]}" at {self.voice.pitch_hz:g} Hz'

    @property
    def formants_hz(self) -> tuple[float, ...]:
        """Frequencies of the first four formants for `voice`, in Hz."""
        return tuple(self._compute_formants_hz()[0, :4].tolist())

    def render(self, rate_hz: int) -> Audio:
        phone, n_steps = VOWELS[self.vowel][1], count_steps(self.duration_s)
        articulation = Articulation(
            pitch_hz=np.full(n_steps, float(self.voice.pitch_hz)),
            formants_hz=self._compute_formants_hz().repeat(n_steps, axis=0),
            **{name: np.full(n_steps, float(getattr(phone, name))) for name in Phone._fields[4:]},
        )
        samples = synthesise_speech(self.voice, articulation, rate_hz, generator(self.seed, "vowel"))
        return self._finalise_audio(samples, rate_hz)

    def _compute_formants_hz(self) -> Doubles:
        return self.voice.compute_formants_hz(np.array([VOWELS[self.vowel][1][:3]], dtype=float))
