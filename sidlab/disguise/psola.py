"""Pitch and vocal-tract length modification by pitch-synchronous overlap-add (PSOLA)."""

import numpy as np
from pydantic import Field

from sidlab._runtime.simd import kernel
from sidlab.audio import Audio, Doubles, Floats
from sidlab.disguise.pitch_marks import find_pitch_marks
from sidlab.io.decoding import AudioLike, as_audio
from sidlab.sounds import Syllables, Vowel
from sidlab.spec import Spec, generator

SyntheticSpeech = Vowel | Syllables

_UNVOICED_STEP_S = 0.008
_LEVEL_STEP_S = 0.02
# Oversampling factors: for linear interpolation of the input, and to raise formants without aliasing.
_INPUT_OVERSAMPLING, _OUTPUT_OVERSAMPLING = 4, 2


class VoiceChange(Spec):
    """A change of pitch and vocal-tract length that preserves timing. The default is the identity.

    Parameters
    ----------
    pitch_semitones : float, default 0
        Pitch shift. The formants are unchanged.
    tract_length_percent : float, default 100
        Vocal-tract length relative to the original. Formants scale inversely, and the pitch is unchanged.

    References
    ----------
    Moulines and Charpentier (1990), for pitch-synchronous overlap-add.
    """

    pitch_semitones: float = Field(0, ge=-12, le=12, title="Pitch", description="Preserves the formants.")
    tract_length_percent: float = Field(
        100, ge=60, le=140, title="Vocal-tract length", description="Below 100, formants rise but not pitch."
    )

    @property
    def pitch_ratio(self) -> float:
        """Ratio of the output pitch to the input pitch."""
        return float(2 ** (self.pitch_semitones / 12))

    @property
    def formant_ratio(self) -> float:
        """Ratio of the output formant frequencies to the input formant frequencies."""
        return 100 / self.tract_length_percent

    def modify_sound(self, sound: SyntheticSpeech) -> SyntheticSpeech:
        """Apply the change to the voice settings of a synthetic sound, without pitch estimation.

        Parameters
        ----------
        sound : Vowel or Syllables
            The sound to modify.

        Returns
        -------
        Vowel or Syllables
            A copy with new `voice.pitch_hz` and `voice.tract_length_cm`.
        """
        pitch_hz = round(sound.voice.pitch_hz * self.pitch_ratio, 1)
        length_cm = round(sound.voice.tract_length_cm / self.formant_ratio, 2)
        return sound.replace({"voice.pitch_hz": pitch_hz, "voice.tract_length_cm": length_cm})

    def __call__(self, audio: AudioLike) -> Audio:
        """Apply the change to a recording by PSOLA.

        Each glottal cycle is windowed into a grain. The grain spacing sets the pitch, and the grain playback
        speed scales the formants.

        Parameters
        ----------
        audio : Audio or path-like
            Speech of one speaker.

        Returns
        -------
        Audio
            Output with the same length, sample rate and level contour.
        """
        audio = as_audio(audio)
        if self.pitch_ratio == self.formant_ratio == 1:
            return audio
        source = audio.resample(_INPUT_OVERSAMPLING * audio.rate_hz)
        output = np.zeros(_OUTPUT_OVERSAMPLING * len(audio), np.float32)
        rate_hz = _OUTPUT_OVERSAMPLING * audio.rate_hz
        speed = self.formant_ratio * _INPUT_OVERSAMPLING / _OUTPUT_OVERSAMPLING
        origins_s, *windows_s = self._plan_grains(audio)
        _overlap_add(source.samples, origins_s * source.rate_hz, np.array(windows_s) * rate_hz, speed, output)
        return _match_level_contour(Audio(output, rate_hz).resample(audio.rate_hz), audio)

    def _plan_grains(self, audio: Audio) -> Doubles:
        """Return (4, n_grains) in seconds: source time, output time, left width and right width."""
        rng, parts, last_s = generator(0, "unvoiced grains"), [], 0.0
        for marks_s in [*find_pitch_marks(audio), np.array([audio.duration_s])]:
            # Unvoiced grains are not moved. Random spacing avoids an artificial pitch.
            steps = rng.uniform(0.5, 1.5, 1 + int((marks_s[0] - last_s) / _UNVOICED_STEP_S))
            edges_s = last_s + np.append(0, steps.cumsum()) / steps.sum() * (marks_s[0] - last_s)
            gaps_s = np.diff(edges_s)
            parts.append([edges_s[1:-1], edges_s[1:-1], gaps_s[:-1], gaps_s[1:]])
            if len(marks_s) > 1:
                cycles = np.arange(0, len(marks_s) - 1 + 1e-6, 1 / self.pitch_ratio)
                indices = cycles.round().astype(int)
                targets_s = np.interp(cycles, np.arange(len(marks_s)), marks_s)
                widths_s = np.pad(np.diff(marks_s), 1, "edge") / self.formant_ratio
                parts.append([marks_s[indices], targets_s, widths_s[indices], widths_s[indices + 1]])
                last_s = targets_s[-1]
        return np.concatenate(parts, axis=1)


@kernel
def _overlap_add(source: Floats, origins: Doubles, windows: Doubles, speed: float, output: Floats) -> None:
    for grain in range(len(origins)):
        centre, left_width, right_width = windows[:, grain]
        for i in range(max(int(centre - left_width) + 1, 0), min(int(centre + right_width) + 1, len(output))):
            position = origins[grain] + (i - centre) * speed
            if 0 <= position < len(source) - 1:
                x = (centre - i) / left_width if i < centre else (i - centre) / right_width
                j = int(position)
                value = source[j] + (position - j) * (source[j + 1] - source[j])
                output[i] += value * (1 - x * x * (3 - 2 * x))  # approximate Hann window


def _match_level_contour(output: Audio, original: Audio) -> Audio:
    """Match the level contour of `output` to `original`, since grain density changes voiced levels."""
    starts = np.arange(0, len(original), round(_LEVEL_STEP_S * original.rate_hz))
    target_energy, output_energy = (
        np.convolve(np.add.reduceat(audio.samples**2, starts), [1, 2, 2, 2, 1])[2:-2]
        for audio in (original, output)
    )
    gains = np.sqrt(target_energy / (output_energy + 1e-20)).clip(max=4)
    centres = starts + _LEVEL_STEP_S * original.rate_hz / 2
    return Audio(output.samples * np.interp(np.arange(len(output)), centres, gains), output.rate_hz)
