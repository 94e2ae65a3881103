"""The `Voice` type: the speaker-dependent parameters of the speech synthesiser."""

from typing import Self

import numpy as np
from pydantic import Field

from sidlab.audio import Doubles
from sidlab.spec import Spec, generator

REFERENCE_TRACT_CM = 17.5  # a uniform tube of this length resonates at 500, 1500, 2500 ... Hz
N_FORMANTS = 10

# Prior probability, then median pitch (Hz), tract length (cm), open quotient and breathiness.
_SPEAKER_GROUPS = (
    (0.42, 115, 17.2, 0.6, 0.15),  # men
    (0.42, 200, 14.8, 0.7, 0.25),  # women
    (0.16, 260, 12.6, 0.7, 0.25),  # children
)


class Voice(Spec):
    """Glottal source, vocal tract and prosody of a synthetic speaker. The default is an adult male.

    Parameters
    ----------
    pitch_hz : float, default 110
        Fundamental frequency.
    tract_length_cm : float, default 17.5
        Vocal-tract length. Every resonance frequency is inversely proportional to it.
    breathiness : float, default 0.05
        Amplitude of aspiration noise during voicing, from 0 to 1.
    open_quotient : float, default 0.55
        Fraction of a cycle for which the glottis is open. Low values give a pressed voice.
    tilt_db : float, default 3
        Attenuation of the glottal source at 3 kHz.
    jitter_percent, shimmer_percent : float, default 0.1 and 1
        Standard deviations of the frequency and the amplitude of glottal cycles.
    intonation_semitones : float, default 2.5
        Scale of the pitch contour in continuous speech.
    syllables_per_s : float, default 4.5
        Speaking rate.
    quirks : float, default 0
        Scale of the speaker-specific deviations in formants, bandwidths, accent and sibilance.
    quirk_seed : int, default 0
        Random seed of those deviations.
    """

    pitch_hz: float = Field(110, ge=50, le=600, title="Pitch", description="Glottal pulses per second.")
    tract_length_cm: float = Field(
        REFERENCE_TRACT_CM, ge=8, le=26, title="Vocal-tract length", description="Scales formants inversely."
    )
    breathiness: float = Field(0.05, ge=0, le=1, title="Breathiness", description="Aspiration noise level.")
    open_quotient: float = Field(
        0.55, ge=0.3, le=0.9, title="Open quotient", description="Fraction of a cycle with the glottis open."
    )
    tilt_db: float = Field(3, ge=0, le=24, title="Tilt", description="Source attenuation at 3 kHz.")
    jitter_percent: float = Field(0.1, ge=0, le=5, title="Jitter", description="Period variation per cycle.")
    shimmer_percent: float = Field(1, ge=0, le=20, title="Shimmer", description="Pulse amplitude variation.")
    intonation_semitones: float = Field(2.5, ge=0, le=6, title="Intonation", description="Pitch range.")
    syllables_per_s: float = Field(4.5, ge=2, le=7, title="Speaking rate", description="Mean syllable rate.")
    quirks: float = Field(0, ge=0, le=2, title="Quirks", description="Speaker-specific resonance deviation.")
    quirk_seed: int = Field(0, ge=0, le=2**32, title="Quirk seed", description="Seed of the deviations.")

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        """Draw the voice of a man, a woman or a child, with probabilities 0.42, 0.42 and 0.16.

        Parameters
        ----------
        rng : numpy.random.Generator
            Source of all randomness.

        Returns
        -------
        Voice
            A voice with parameters distributed log-normally around its group's medians.
        """
        group_index = rng.choice(len(_SPEAKER_GROUPS), p=[prior for prior, *_ in _SPEAKER_GROUPS])
        _, pitch_hz, tract_cm, open_quotient, breathiness = _SPEAKER_GROUPS[group_index]

        def draw_log_normal(median: float, log_std: float) -> float:
            return float(median * np.exp(log_std * np.clip(rng.standard_normal(), -2.5, 2.5)))

        return cls(
            pitch_hz=round(draw_log_normal(pitch_hz, 0.14), 1),
            tract_length_cm=round(draw_log_normal(tract_cm, 0.05), 2),
            breathiness=draw_log_normal(breathiness, 0.4),
            open_quotient=draw_log_normal(open_quotient, 0.1),
            tilt_db=draw_log_normal(3.5, 0.6),
            jitter_percent=draw_log_normal(0.7, 0.35),
            shimmer_percent=draw_log_normal(4, 0.3),
            intonation_semitones=draw_log_normal(2.5, 0.22),
            syllables_per_s=draw_log_normal(4.5, 0.1),
            quirks=1,
            quirk_seed=int(rng.integers(2**32)),
        )

    @property
    def frequency_scale(self) -> float:
        """Ratio of this voice's resonance frequencies to those of a 17.5 cm tract."""
        return REFERENCE_TRACT_CM / self.tract_length_cm

    def draw_factors(self, label: str, log_std: float, *shape: int) -> Doubles:
        """Draw speaker-specific log-normal factors of `shape`, seeded by `quirk_seed` and `label`."""
        z_scores = generator(self.quirk_seed, "quirks", label).standard_normal(shape).clip(-2, 2)
        return np.exp(self.quirks * log_std * z_scores)

    def compute_formants_hz(self, reference_hz: Doubles) -> Doubles:
        """Compute all formants (n_steps, N_FORMANTS) from `reference_hz`, F1-F3 of a 17.5 cm tract."""
        neutral_hz = 500 + 1000.0 * np.arange(N_FORMANTS)
        formants_hz = np.tile(neutral_hz, (len(reference_hz), 1))
        formants_hz[:, :3] = reference_hz
        formants_hz[:, 3] += 0.25 * (reference_hz[:, 2] - neutral_hz[2])  # F4 covaries with F3
        # A shift in Hz rather than a ratio, which would let the high formants overlap.
        shift_hz = np.log(self.draw_factors("formants", 0.04, N_FORMANTS)) * np.minimum(formants_hz, 3000)
        return (formants_hz + shift_hz) * self.frequency_scale
