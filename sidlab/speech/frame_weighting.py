"""Frame weighting that favours frames with a high local SNR."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from sidlab.audio import Audio, Doubles, Floats, seconds_to_samples
from sidlab.spec import Spec

_WINDOW_S, _HOP_S, _MAX_FRAMES = 0.03, 0.02, 1000
_NOISE_PERCENTILE = 20
_MIN_WEIGHT = 1e-3  # keeps the sum of weights positive for a stationary signal


class FramePowers:
    """Positive short-time `powers` (n_frames,). Their 20th percentile estimates the noise power."""

    def __init__(self, powers: Floats) -> None:
        self.powers, self.noise_power = powers, float(np.percentile(powers, _NOISE_PERCENTILE))

    @classmethod
    def from_audio(cls, audio: Audio, times_s: Doubles) -> FramePowers:
        """Measure the power of `audio` in 30 ms windows centred at `times_s`."""
        window_size = min(seconds_to_samples(_WINDOW_S, audio.rate_hz), len(audio))
        starts = (times_s * audio.rate_hz - window_size / 2).astype(int).clip(0, len(audio) - window_size)
        return cls(sliding_window_view(audio.samples, window_size)[starts].var(axis=1) + 1e-30)

    @property
    def noisiness(self) -> float:
        """Noise index: 0 if the noise power is 12 dB or more below the mean power, 1 if they are equal."""
        return float(np.clip(1 + 10 * np.log10(self.noise_power / self.powers.mean()) / 12, 0, 1))


class FrameWeighting(Spec):
    """Wiener-like frame weights: the fraction of a frame's power above the noise, raised to `exponent`.

    The exponent is scaled down as `noisiness` falls below 0.5, so clean speech has uniform weights.
    """

    kind = "emphasis"

    exponent: float = Field(2, ge=0, le=8, title="Emphasis", description="Higher favours high-SNR frames.")

    def __call__(self, frame_powers: FramePowers) -> Floats:
        """Compute weights (n_frames,) in the range 0 to 1 from `frame_powers`."""
        wiener_gains = np.maximum(1 - frame_powers.noise_power / frame_powers.powers, _MIN_WEIGHT)
        return (wiener_gains ** (self.exponent * min(1, 2 * frame_powers.noisiness))).astype(np.float32)


def measure_noise_level(speech: Audio) -> float:
    """Measure the `noisiness` of `speech`, whose pauses are removed, on at most 1,000 frames."""
    n_frames = np.clip(round(speech.duration_s / _HOP_S), 1, _MAX_FRAMES)
    return FramePowers.from_audio(
        speech, (np.arange(n_frames) + 0.5) * speech.duration_s / n_frames
    ).noisiness
