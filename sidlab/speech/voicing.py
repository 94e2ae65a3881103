"""Per-frame voicing probability.

Colombi et al. (section 2.1) use a tracker like Secrest and Doddington's and give no constants. This model is
our choice: the log odds rise with periodicity, with penalties for low level and for high-frequency power. Its
constants are not fitted to data.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sidlab._runtime.simd import kernel
from sidlab.audio import Audio, Doubles, Floats, seconds_to_samples
from sidlab.speech import framing
from sidlab.speech.correlation import compute_autocorrelations

MIN_LAG, MAX_LAG = 16, 133  # 500 to 60 Hz
HIGH_PASS_HZ = 160  # removes mains hum, which is periodic
LOW_BAND_HZ = 1200  # lower harmonics remain coherent during a pitch glide
# Noise in that band reaches a periodicity of 0.3 to 0.5 by chance, and a vowel 0.8 or more.
PERIODICITY_MIDPOINT = 0.6
ODDS_PER_PERIODICITY = 16.0  # probability 0.1 at 0.46, and 0.9 at 0.74
MIN_LEVEL_DB = -25.0  # relative to the speech level; excludes echoes and distant voices
MIN_LOW_BAND_DB = -10.0  # low-band power relative to total power; lower in fricatives
ODDS_PER_DB = 0.5


@dataclass(frozen=True, eq=False)
class Voicing:
    """A voicing track.

    Attributes
    ----------
    probability : ndarray, shape (n_frames,)
        Probability that each frame is voiced.
    times_s : ndarray, shape (n_frames,)
        Frame centres in seconds.
    """

    probability: Doubles
    times_s: Doubles

    def interpolate_probability(self, times_s: Doubles) -> Doubles:
        """Linearly interpolate the probability at `times_s`. An empty track gives zeros."""
        if not len(self.times_s):
            return np.zeros(len(times_s))
        return np.interp(times_s, self.times_s, self.probability)


def voicing(audio: Audio) -> Voicing:
    """Estimate the probability that each frame is voiced.

    Parameters
    ----------
    audio : Audio
        Signal at any sample rate and level.

    Returns
    -------
    Voicing
        One value per 32 ms frame, at a hop of 10.6 ms. Empty if `audio` is shorter than one frame.

    Raises
    ------
    AudioError
        If `audio` is silent.

    References
    ----------
    Colombi et al., section 2.1, for the frame grid. The estimator is our choice.
    """
    samples = audio.resample(framing.RATE_HZ).normalise().samples
    if len(samples) < framing.WINDOW_SAMPLES:
        return Voicing(np.empty(0), np.empty(0))
    samples = samples - _apply_low_pass(samples, HIGH_PASS_HZ, 161)
    low_band = _apply_low_pass(samples, LOW_BAND_HZ, 11)
    power, low_power = (_map_frames(_compute_energies, band) + 1e-12 for band in (samples, low_band))
    periodicity = _map_frames(_compute_periodicity, low_band)
    speech_power = np.percentile(low_power[low_power > low_power.mean() / 10], 90)
    level_deficit_db = np.maximum(MIN_LEVEL_DB - 10 * np.log10(low_power / speech_power), 0)
    band_deficit_db = np.maximum(MIN_LOW_BAND_DB - 10 * np.log10(low_power / power), 0)
    penalty = ODDS_PER_DB * (level_deficit_db + band_deficit_db)
    log_odds = ODDS_PER_PERIODICITY * (periodicity - PERIODICITY_MIDPOINT) - penalty
    # Smooth over adjacent frames. Clipping limits the influence of a silent frame.
    log_odds = np.convolve(np.pad(log_odds.clip(min=-12), 1, "edge"), [0.25, 0.5, 0.25], "valid")
    return Voicing(1 / (1 + np.exp(-log_odds)), framing.compute_frame_times_s(0, len(log_odds)))


def _map_frames(function: Callable[[Floats], Floats], samples: Floats) -> Floats:
    return np.concatenate([function(frames) for frames, _ in framing.iterate_frame_blocks(samples)])


def _apply_low_pass(samples: Floats, cutoff_hz: float, n_taps: int) -> Floats:
    taps = np.sinc(2 * cutoff_hz / framing.RATE_HZ * (np.arange(n_taps) - n_taps // 2)) * np.hamming(n_taps)
    return np.convolve(samples, (taps / taps.sum()).astype(np.float32), "same")


def _compute_energies(frames: Floats) -> Floats:
    return np.einsum("fn,fn->f", frames, frames)  # vecdot would hold the GIL


def _compute_periodicity(frames: Floats) -> Floats:
    """Compute 1 minus the minimum cumulative-mean-normalised difference of each of `frames`.

    The normalisation, as in YIN, prevents low-frequency noise from appearing periodic.
    """
    frames = frames - frames.mean(axis=1, keepdims=True)
    # The floor suppresses correlated rounding error where part of the window is digital silence.
    floors = 1e-5 * _compute_energies(frames) + 1e-12
    return _compute_peak_gains(compute_autocorrelations(frames, MAX_LAG, floors))


@kernel
def _compute_peak_gains(correlations: Floats) -> Floats:
    gains = np.zeros(len(correlations), np.float32)
    for frame in range(len(gains)):
        total = peak_gain = 0.0
        for lag in range(1, MAX_LAG + 1):
            difference = max(1.0 - correlations[frame, lag - 1], 1e-6)
            total += difference
            if lag >= MIN_LAG:
                peak_gain = max(peak_gain, 1 - difference * lag / total)
        gains[frame] = peak_gain
    return gains


def most_voiced_stretch(audio: Audio, duration_s: float = 15.0) -> Audio:
    """Extract the contiguous segment with the highest total voicing probability.

    Parameters
    ----------
    audio : Audio
        Input signal.
    duration_s : float, default 15
        Length of the segment in seconds.

    Returns
    -------
    Audio
        The segment, or `audio` itself if it is no longer than `duration_s`.

    References
    ----------
    Colombi et al., section 2.1.
    """
    n_samples = seconds_to_samples(duration_s, audio.rate_hz)
    if len(audio) <= n_samples:
        return audio
    hop_s = framing.HOP_SAMPLES / framing.RATE_HZ
    cumulative_sums = np.append(0, np.cumsum(voicing(audio).probability))
    n_frames = max(1, int((duration_s - framing.WINDOW_SAMPLES / framing.RATE_HZ) / hop_s) + 1)
    totals = cumulative_sums[n_frames:] - cumulative_sums[:-n_frames]
    start_s = int(totals.argmax()) * hop_s if len(totals) else 0.0
    start = min(seconds_to_samples(start_s, audio.rate_hz), len(audio) - n_samples)
    return Audio(audio.samples[start : start + n_samples], audio.rate_hz)
