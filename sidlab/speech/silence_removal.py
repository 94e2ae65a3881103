"""Silence removal by a level gate. Neither paper specifies its method, so this one is our choice."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sidlab.audio import Audio, Doubles, Floats, seconds_to_samples
from sidlab.errors import AudioError
from sidlab.spec import Spec

STEP_S = 0.010


@dataclass(frozen=True, eq=False)
class GatedSpeech:
    """The output of `PauseGate`: `audio`, and the input indices of its steps of `step_s` seconds.

    `is_speech` is whether `VoiceActivity` found any speech. A plain `PauseGate` leaves it None.
    """

    audio: Audio
    step_indices: NDArray[np.intp]
    step_s: float
    is_speech: bool | None = None

    def validate_speech(self) -> None:
        """Raise `AudioError` if voice activity detection found no speech."""
        if self.is_speech is False:
            raise AudioError("contains no speech, only tones, music or noise; use a recording of the voice")

    def restore_times_s(self, times_s: Doubles) -> Doubles:
        """Map `times_s` in the gated audio to times in the original recording."""
        indices = (np.ceil(times_s / self.step_s - 1e-6).astype(int) - 1).clip(0, len(self.step_indices) - 1)
        return times_s + (self.step_indices[indices] - indices) * self.step_s


class PauseGate(Spec):
    """A level gate that removes 10 ms steps more than `depth_db` below the speech level.

    Steps within `margin_ms` of speech are retained, to preserve onsets and offsets.
    """

    depth_db: float = Field(30, ge=6, le=120, title="Depth", description="Threshold below the speech level.")
    margin_ms: float = Field(20, ge=0, le=500, title="Margin", description="Audio retained around speech.")

    def __call__(self, audio: Audio) -> GatedSpeech:
        """Remove the pauses from `audio`. Raises `AudioError` if it is silent or shorter than one step."""
        steps = split_steps(audio)
        return join_steps(steps, self._select_steps(measure_powers(steps)), audio.rate_hz)

    def _select_steps(self, powers: Doubles) -> NDArray[np.bool_]:
        """Mark the steps to retain, given their `powers`, of which at least one is positive."""
        # Cap the loudest 0.1 s and skip quiet steps, so that neither transients nor silence set the level.
        capped_powers = np.minimum(powers, np.sort(powers[powers > 0])[-10:][0])
        speech_power = np.percentile(capped_powers[capped_powers > capped_powers.mean() / 10], 90)
        is_active = powers > speech_power * 10 ** (-self.depth_db / 10)
        margin_steps = round(self.margin_ms / 1000 / STEP_S)
        return np.convolve(is_active, np.ones(2 * margin_steps + 1))[margin_steps:][: len(powers)] > 0


def split_steps(audio: Audio) -> Floats:
    """Return a view (n_steps, step_size) of the complete steps of `audio`."""
    step_size = max(2, seconds_to_samples(STEP_S, audio.rate_hz))
    return audio.samples[: len(audio) // step_size * step_size].reshape(-1, step_size)


def measure_powers(steps: Floats) -> Doubles:
    """Measure the power of each of `steps`. Raises `AudioError` if there are none or all are silent."""
    powers = np.einsum("ij,ij->i", steps, steps, dtype=np.float64) / steps.shape[1]
    powers -= steps.mean(axis=1, dtype=np.float64) ** 2  # exclude the DC offset
    if not (steps != steps[:, :1]).any() or powers.max() <= 0:
        raise AudioError("contains only silence" if len(steps) else "is too short to hold speech")
    return powers


def join_steps(
    steps: Floats, is_retained: NDArray[np.bool_], rate_hz: int, is_speech: bool | None = None
) -> GatedSpeech:
    """Concatenate the `steps` that `is_retained` marks."""
    indices = np.flatnonzero(is_retained)
    return GatedSpeech(Audio(steps[indices].ravel(), rate_hz), indices, steps.shape[1] / rate_hz, is_speech)
