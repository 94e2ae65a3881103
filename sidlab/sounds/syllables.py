"""Continuous nonsense speech: phrases of stressed and unstressed syllables. All rules are our choice."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np
from pydantic import Field

from sidlab.audio import Audio, Doubles
from sidlab.sounds.base import Sound
from sidlab.sounds.phones import CONSONANTS, SCHWA, VOWELS, Phone
from sidlab.sounds.synthesiser import STEP_S, Articulation, count_steps, synthesise_speech
from sidlab.sounds.voice import Voice
from sidlab.spec import generator

_SEGMENTS = [segments for _, segments in CONSONANTS.values()]
_CUMULATIVE_WEIGHTS = np.array(list(accumulate(weight for weight, _ in CONSONANTS.values())))
_PAUSE = SCHWA._replace(voicing=0)
_SYLLABLE_S = 0.225  # mean syllable duration before scaling by the speaking rate

Gesture = tuple[Phone, float, float]  # phone, level in dB, pitch offset in units of intonation_semitones


class Syllables(Sound):
    """Nonsense speech with intonation, stress, stops, fricatives, nasals, glides and pauses.

    Parameters
    ----------
    duration_s : float, default 3
        Length in seconds.
    voice : Voice, optional
        The synthetic speaker.
    seed : int, default 0
        Random seed of the syllable sequence and the source noise.
    """

    duration_s: float = Field(3, ge=0.05, le=600, title="Duration", description="Length of the sound.")
    voice: Voice = Field(default_factory=Voice, title="Voice", description="The synthetic speaker.")
    seed: int = Field(0, ge=0, le=2**32, title="Seed", description="Random seed of the syllable sequence.")

    @property
    def description(self) -> str:
        return f"syllables at about {self.voice.pitch_hz:g} Hz"

    def render(self, rate_hz: int) -> Audio:
        n_steps = count_steps(self.duration_s)
        articulation = _generate_articulation(self.voice, n_steps, generator(self.seed, "syllables"))
        samples = synthesise_speech(self.voice, articulation, rate_hz, generator(self.seed, "breath"))
        return self._finalise_audio(samples, rate_hz)


def _generate_phrase(vowels: list[Phone], rng: np.random.Generator, is_first: bool) -> Iterator[Gesture]:
    """Yield the gestures of 5 to 14 syllables with declining pitch and level, then a pause."""
    n_syllables = int(rng.integers(5, 15))
    base_pitch, effort_db = rng.normal(0, 0.2), rng.normal(0, 1.0)
    consonants = np.searchsorted(_CUMULATIVE_WEIGHTS, rng.random((n_syllables, 2)) * _CUMULATIVE_WEIGHTS[-1])
    nuclei = rng.integers(len(vowels), size=(n_syllables, 2)).tolist()
    uniform_draws = rng.random((n_syllables, 5)).tolist()
    normal_draws = rng.standard_normal((n_syllables, 3)).tolist()
    for i in range(n_syllables):
        stress, onset, coda, glide, reduction = uniform_draws[i]
        pitch_z, level_z, length_z = normal_draws[i]
        is_stressed, is_final, position = stress < 0.4, i == n_syllables - 1, i / (n_syllables - 1)
        pitch = base_pitch + 0.3 - 1.2 * position + (1.1 + 0.6 * pitch_z if is_stressed else 0.3 * pitch_z)
        level_db = effort_db - 4 * position + (2 if is_stressed else -2.5) + 2 * level_z
        length_s = (0.135 if is_stressed else 0.07) * (1.6 if is_final else 1) * 1.25**length_z
        nucleus = SCHWA if not is_stressed and reduction < 0.4 else vowels[nuclei[i][0]]
        offglide = vowels[nuclei[i][1]] if is_stressed and glide < 0.3 else nucleus
        pitch_change = (-1.5 if glide < 0.8 else 1.5) if is_final else -0.3

        if onset < 0.85 and not (is_first and i == 0):  # the shortest sound must contain a vowel
            yield from ((phone, level_db, pitch - 0.3) for phone in _SEGMENTS[consonants[i][0]])
        yield nucleus._replace(duration_s=length_s / 2), level_db, pitch
        yield offglide._replace(duration_s=length_s / 2), level_db - 1 - 4 * is_final, pitch + pitch_change
        if coda < 0.45:
            yield from ((phone, level_db - 2, pitch + pitch_change) for phone in _SEGMENTS[consonants[i][1]])
    yield _PAUSE._replace(duration_s=rng.uniform(0.12, 0.45)), 0, 0


def _generate_articulation(voice: Voice, n_steps: int, rng: np.random.Generator) -> Articulation:
    """Generate `n_steps` of smoothed synthesis parameters for random phrases spoken by `voice`."""
    accent = voice.draw_factors("accent", 0.035, len(VOWELS), 3).tolist()
    vowels = [
        Phone(f1 * phone.f1_hz, f2 * phone.f2_hz, f3 * phone.f3_hz)
        for (f1, f2, f3), (_, phone) in zip(accent, VOWELS.values(), strict=True)
    ]
    steps_per_s = 1 / (STEP_S * _SYLLABLE_S * voice.syllables_per_s)
    rows: list[tuple[float, ...]] = []
    end_steps = [0.0]
    while end_steps[-1] < n_steps:
        for phone, level_db, pitch in _generate_phrase(vowels, rng, is_first=not rows):
            rows.append((*phone, level_db, pitch))
            end_steps.append(end_steps[-1] + phone.duration_s * steps_per_s)
    table = np.array(rows, dtype=float)
    table[:, :3] *= np.exp(rng.normal(0, (0.06, 0.05, 0.025), (len(rows), 3)))  # per-token variability
    *columns, levels_db, pitches = table[np.searchsorted(end_steps, np.arange(n_steps), side="right") - 1].T
    targets = dict(zip(Phone._fields, columns, strict=True))

    # Coarticulation: formants are smoothed over a longer window than the source amplitudes.
    formants_hz = np.column_stack([_smooth_track(targets[name], 0.08) for name in Phone._fields[:3]])
    levels_db = _smooth_track(levels_db, 0.06)
    gain = 10 ** (levels_db / 20)
    tremor = _smooth_track(rng.standard_normal(n_steps), 0.06) * 0.3
    semitones = voice.intonation_semitones * (_smooth_track(pitches, 0.16) + tremor)
    return Articulation(
        pitch_hz=voice.pitch_hz * 2 ** (semitones / 12),
        formants_hz=voice.compute_formants_hz(formants_hz),
        voicing=gain * _smooth_track(targets["voicing"] ** 0.5, 0.04) ** 2,
        aspiration=gain * _smooth_track(targets["aspiration"], 0.02),
        frication=np.sqrt(gain) * _smooth_track(targets["frication"], 0.016),
        frication_hz=targets["frication_hz"],
        frication_width_hz=targets["frication_width_hz"],
        nasality=_smooth_track(targets["nasality"], 0.04),
        extra_tilt_db=_smooth_track(targets["extra_tilt_db"], 0.03) - 0.6 * levels_db,  # more at low levels
    )


def _smooth_track(track: Doubles, width_s: float) -> Doubles:
    """Smooth `track` with a Hann window of `width_s`, repeating its edge values."""
    half_width = round(width_s / STEP_S / 2)
    window = np.hanning(2 * half_width + 3)[1:-1]
    return np.convolve(np.pad(track, half_width, "edge"), window / window.sum(), "valid")
