"""Simulated telephone channels, which resample to 8 kHz and back to the input's rate."""

# ruff: noqa: ARG002  (not every subclass uses every argument of the interface)

import numpy as np
from numpy.random import Generator
from pydantic import Field

from sidlab.audio import SPEECH_RMS, Audio, Doubles, Floats
from sidlab.noise.base import Telephone
from sidlab.noise.filters import convolve, design_filter, resample_to_length

LINE_RATE_HZ = 8000
_MU, _N_LEVELS = 255, 127  # 8-bit mu-law: a sign and 127 steps


class TelephoneBand(Telephone):
    """A zero-phase band-pass filter from 300 to 3400 Hz, without noise or coding."""

    def apply(self, audio: Audio, rng: Generator) -> Audio:
        return _restore_rate(_filter_line(audio, 300, 3400), audio)


class TelephoneLine(Telephone):
    """A telephone line with random band edges, tilt and level, line noise and 8-bit mu-law coding.

    The line's parameters are the generator's first draws, so a seed gives the same line for any audio. The
    band edges are uniform in 200-400 Hz and 3000-3600 Hz. All ranges are our choice.

    Parameters
    ----------
    tilt_db_per_octave : float, default 3
        Maximum magnitude of the spectral slope.
    level_db : float, default 6
        Maximum deviation from the nominal speech level.
    line_snr_db : float, default 35
        Mean ratio of speech to line noise. Each line deviates by up to 5 dB.
    """

    tilt_db_per_octave: float = Field(3, ge=0, le=12, title="Tilt", description="Maximum spectral slope.")
    level_db: float = Field(6, ge=0, le=20, title="Level", description="Maximum deviation from nominal.")
    line_snr_db: float = Field(35, ge=0, le=80, title="Line SNR", description="Mean speech-to-noise ratio.")

    def apply(self, audio: Audio, rng: Generator) -> Audio:
        low_hz, high_hz = rng.uniform(200, 400), rng.uniform(3000, 3600)
        tilt, level, snr_offset = rng.uniform(-1, 1, 3).tolist()
        speech = _filter_line(audio, low_hz, high_hz, tilt * self.tilt_db_per_octave)
        speech_rms = Audio(speech, LINE_RATE_HZ).rms
        if not speech_rms:
            return Audio(np.zeros_like(audio.samples), audio.rate_hz)
        noise_rms = 10 ** (-(self.line_snr_db + 5 * snr_offset) / 20)
        line_noise = rng.standard_normal(len(speech), np.float32) * noise_rms
        line_signal = (speech / speech_rms + line_noise) * (SPEECH_RMS * 10 ** (level * self.level_db / 20))
        return _restore_rate(_quantise_mu_law(line_signal), audio)


def _filter_line(audio: Audio, low_hz: float, high_hz: float, tilt_db_per_octave: float = 0) -> Floats:
    """Resample `audio` to 8 kHz and band-pass filter it, with -3 dB points at `low_hz` and `high_hz`."""

    def compute_gain(frequencies_hz: Doubles) -> Doubles:
        frequencies_hz = np.maximum(frequencies_hz, 1)
        band_gain = ((1 + (low_hz / frequencies_hz) ** 12) * (1 + (frequencies_hz / high_hz) ** 48)) ** -0.5
        return band_gain * 10 ** (tilt_db_per_octave * np.log2(frequencies_hz / 1000) / 20)

    taps, origin = design_filter(compute_gain, LINE_RATE_HZ, span_s=0.064)
    return convolve(audio.resample(LINE_RATE_HZ).samples, taps, origin)


def _restore_rate(samples: Floats, original: Audio) -> Audio:
    """Resample `samples` from 8 kHz to the rate and length of `original`."""
    samples = resample_to_length(Audio(samples, LINE_RATE_HZ), original.rate_hz, len(original))
    return Audio(samples, original.rate_hz)


def _quantise_mu_law(samples: Floats) -> Floats:
    """Encode and decode `samples` as 8-bit mu-law."""
    step = float(np.log1p(_MU)) / _N_LEVELS
    codes = np.rint(np.log1p(_MU * np.minimum(np.abs(samples), 1)) / step)
    return np.copysign(np.expm1(codes * step) / _MU, samples)
