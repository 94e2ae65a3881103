"""Reverberation from simulated or measured impulse responses."""

# ruff: noqa: ARG002  (not every subclass uses every argument of the interface)

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import fft

from sidlab.audio import Floats, seconds_to_samples
from sidlab.noise import file_cache
from sidlab.noise.base import Room

_BANDS_HZ = np.array([250, 1000, 4000, 16000])  # centres of overlapping bands with separate decay rates
_N_REFLECTIONS = 10
_EARLY_DELAY_RANGE_S = (0.003, 0.04)
_EARLY_FRACTION = 0.3  # of the reverberant energy


class SimulatedRoom(Room):
    """A direct path, ten early reflections and a diffuse tail with frequency-dependent decay.

    The reflection delays and the tail are random, so each seed gives a different room.

    Parameters
    ----------
    rt60_s : float, default 0.5
        Time for a 60 dB decay at 1 kHz.
    direct_to_reverberant_db : float, default 0
        Energy of the direct path relative to the rest of the impulse response.
    damping : float, default 0.15
        Fractional decrease in reverberation time per octave.
    """

    rt60_s: float = Field(
        0.5, ge=0.1, le=5, title="Reverberation time", description="Time for a 60 dB decay at 1 kHz."
    )
    direct_to_reverberant_db: float = Field(
        0, ge=-20, le=30, title="Direct-to-reverberant ratio", description="Lower for a more distant speaker."
    )
    damping: float = Field(
        0.15, ge=0, le=0.4, title="Damping", description="Fractional drop in reverberation time per octave."
    )

    def create_impulse_response(self, rate_hz: int, rng: Generator) -> tuple[Floats, int]:
        delays_s = rng.uniform(*_EARLY_DELAY_RANGE_S, _N_REFLECTIONS)
        signs = rng.choice([-1, 1], _N_REFLECTIONS)
        rt60s_s = (self.rt60_s * (1 - self.damping) ** np.log2(_BANDS_HZ / 1000)).astype(np.float32)
        n_taps = fft.next_fast_len(seconds_to_samples(self.rt60_s * 1.2, rate_hz), real=True)
        times_s = np.arange(n_taps, dtype=np.float32) / rate_hz

        octaves = np.log2(np.maximum(fft.rfftfreq(n_taps, 1 / rate_hz), 1))
        band_weights = [np.interp(octaves, np.log2(_BANDS_HZ), band) for band in np.eye(len(_BANDS_HZ))]
        spectrum = fft.rfft(rng.standard_normal(n_taps, np.float32))
        bands = fft.irfft(spectrum * np.array(band_weights, np.float32), n_taps)
        decays = np.exp(np.maximum(-float(np.log(1000)) * times_s / rt60s_s[:, None], -30))
        tail = (bands * decays).sum(axis=0) * np.clip((times_s - _EARLY_DELAY_RANGE_S[0]) / 0.02, 0, 1)

        reflections = np.zeros(n_taps, np.float32)
        reflections[np.rint(delays_s * rate_hz).astype(int)] = signs / (delays_s + 0.01)  # spreading loss
        taps = _scale_to_energy(reflections, _EARLY_FRACTION) + _scale_to_energy(tail, 1 - _EARLY_FRACTION)
        taps = _scale_to_energy(taps, 10 ** (-self.direct_to_reverberant_db / 10))
        taps[0] = 1
        return taps, 0


class RecordedRoom(Room):
    """A measured impulse response, aligned at its direct sound so that it adds no delay.

    Parameters
    ----------
    path : str
        Audio file of the impulse response. `apply` raises `SettingError` if it is unreadable or silent.
    """

    path: str = Field("", title="Room file", description="Audio file of a room impulse response.")

    def compute_external_key(self) -> str:
        return file_cache.compute_content_digest(self.path)

    def create_impulse_response(self, rate_hz: int, rng: Generator) -> tuple[Floats, int]:
        taps = file_cache.load_audio(self.path, rate_hz).samples
        magnitudes, n_margin = np.abs(taps), seconds_to_samples(0.001, rate_hz) + 1
        # Search from the onset, because a reflection may be stronger than the direct sound.
        onset_index = int(np.argmax(magnitudes >= magnitudes.max() / 4))
        direct_index = onset_index + int(np.argmax(magnitudes[onset_index : onset_index + n_margin]))
        start = max(0, direct_index - n_margin)
        return taps[start:], direct_index - start


def _scale_to_energy(taps: Floats, energy: float) -> Floats:
    return taps * float(np.sqrt(energy / np.sum(taps**2)))
