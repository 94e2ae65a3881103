"""Synthetic non-speech sounds and whispered speech, for measuring and testing voice activity detection."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import signal

from sidlab.audio import Doubles
from sidlab.speech.linear_prediction import solve_levinson

RATE_HZ = 16_000
_MAJOR_SCALE_SEMITONES = np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16])

type Synthesiser = Callable[[Doubles, Generator], Doubles]  # from sample times in seconds to samples


def _sum_sines(times_s: Doubles, frequencies_hz: tuple[float, ...]) -> Doubles:
    return np.sin(2 * np.pi * np.outer(times_s, frequencies_hz)).sum(axis=1)


def _synthesise_ring(
    times_s: Doubles, _rng: Generator, frequencies_hz: tuple[float, ...], on_s: float, off_s: float
) -> Doubles:
    return _sum_sines(times_s, frequencies_hz) * (times_s % (on_s + off_s) < on_s)


def _synthesise_keys(times_s: Doubles, rng: Generator) -> Doubles:
    on_s, off_s = rng.uniform(0.07, 0.2), rng.uniform(0.05, 0.25)
    key_indices = (times_s / (on_s + off_s)).astype(int)
    groups_hz = (697, 770, 852, 941), (1209, 1336, 1477)
    frequencies_hz = np.array([rng.choice(group, key_indices[-1] + 1)[key_indices] for group in groups_hz])
    return np.sin(2 * np.pi * frequencies_hz * times_s).sum(axis=0) * (times_s % (on_s + off_s) < on_s)


def _synthesise_music(
    times_s: Doubles,
    rng: Generator,
    *,
    n_harmonics: int = 8,
    chord_ratios: tuple[float, ...] = (1,),
    decay_per_s: float = 2,
    vibrato_depth: float = 0,
    drum_gain: float = 0,
) -> Doubles:
    note_s, tonic_hz = rng.uniform(0.18, 0.5), rng.uniform(130, 330)
    note_indices, note_times_s = (times_s / note_s).astype(int), times_s % note_s
    pitches_hz = tonic_hz * 2 ** (rng.choice(_MAJOR_SCALE_SEMITONES, note_indices[-1] + 1) / 12)
    vibrato = 1 + vibrato_depth * np.sin(2 * np.pi * rng.uniform(5, 6.5) * times_s)
    phases = 2 * np.pi * np.cumsum(pitches_hz[note_indices] * vibrato) / RATE_HZ
    samples = np.zeros(len(times_s))
    for harmonic in range(1, n_harmonics + 1):
        envelope = np.exp(-decay_per_s * harmonic**0.5 * note_times_s) / harmonic
        samples += envelope * sum(np.sin(harmonic * ratio * phases) for ratio in chord_ratios)
    samples *= np.minimum(1, np.minimum(note_times_s, note_s - note_times_s) / 0.01)
    kick = np.sin(2 * np.pi * 5 * (1 - np.exp(-25 * note_times_s)) + 2 * np.pi * 50 * note_times_s)
    drums = np.where(note_indices % 2, rng.standard_normal(len(times_s)), kick) * np.exp(-20 * note_times_s)
    return samples / samples.std() + drum_gain * drums / drums.std()


def _synthesise_hum(times_s: Doubles, rng: Generator, n_harmonics: int, slope: float) -> Doubles:
    phases = 2 * np.pi * rng.choice([50, 60]) * times_s
    harmonics = np.arange(1, n_harmonics + 1)
    return np.sin(np.outer(phases, harmonics) + rng.uniform(0, 1, n_harmonics)) @ harmonics**-slope


def _synthesise_hiss(times_s: Doubles, rng: Generator, pole: float) -> Doubles:
    return signal.lfilter([1], [1, -pole], rng.standard_normal(len(times_s)))


def _synthesise_rain(times_s: Doubles, rng: Generator) -> Doubles:
    impacts = (rng.random(len(times_s)) < rng.uniform(20, 200) / RATE_HZ) * rng.lognormal(size=len(times_s))
    drops = signal.fftconvolve(impacts, rng.standard_normal(160) * np.exp(-np.arange(160) / 30), "same")
    return drops / drops.std() + 0.3 * _synthesise_hiss(times_s, rng, 0.6)


def _synthesise_wind(times_s: Doubles, rng: Generator) -> Doubles:
    gusts_db = 4 * np.sin(2 * np.pi * np.outer(times_s, rng.uniform(0.1, 0.9, 3)) + rng.uniform(0, 6, 3))
    return _synthesise_hiss(times_s, rng, 0.98) * 10 ** (gusts_db.sum(axis=1) / 20)


SYNTHESISERS: dict[str, Synthesiser] = {
    "425 Hz tone": partial(_synthesise_ring, frequencies_hz=(425,), on_s=1, off_s=0),
    "440+480 Hz ring": partial(_synthesise_ring, frequencies_hz=(440, 480), on_s=2, off_s=4),
    "400+450 Hz ring": partial(_synthesise_ring, frequencies_hz=(400, 450), on_s=0.4, off_s=0.2),
    "busy tone": partial(_synthesise_ring, frequencies_hz=(480, 620), on_s=0.25, off_s=0.25),
    "DTMF keys": _synthesise_keys,
    "melody": _synthesise_music,
    "chords": partial(_synthesise_music, n_harmonics=5, chord_ratios=(1, 1.26, 1.5)),
    "plucked melody": partial(_synthesise_music, decay_per_s=6),
    "melody with vibrato": partial(_synthesise_music, vibrato_depth=0.015),
    "chords with drums": partial(_synthesise_music, n_harmonics=5, chord_ratios=(0.5, 1, 1.5), drum_gain=0.6),
    "mains hum": partial(_synthesise_hum, n_harmonics=6, slope=1.5),
    "mains buzz": partial(_synthesise_hum, n_harmonics=40, slope=0.5),
    "white noise": partial(_synthesise_hiss, pole=0),
    "room tone": partial(_synthesise_hiss, pole=0.9),
    "rain": _synthesise_rain,
    "wind": _synthesise_wind,
}


def synthesise_sound(name: str, duration_s: float, rng: Generator) -> Doubles:
    """Synthesise the sound `name` at `RATE_HZ` with an RMS of 1, over a noise floor 45 dB down."""
    samples = SYNTHESISERS[name](np.arange(round(duration_s * RATE_HZ)) / RATE_HZ, rng)
    return samples / samples.std() + 10 ** (-45 / 20) * rng.standard_normal(len(samples))


def convert_to_whisper(samples: Doubles, rng: Generator) -> Doubles:
    """Replace the excitation of speech at `RATE_HZ` with noise, keeping its pre-emphasised LPC envelope."""
    transform = signal.ShortTimeFFT(signal.get_window("hann", 400), 100, RATE_HZ, mfft=512)
    powers = np.abs(transform.stft(np.diff(samples, prepend=0)).T) ** 2 + 1e-12
    polynomials, errors = solve_levinson(np.fft.irfft(powers)[:, :15].copy())
    envelopes = np.sqrt(errors)[:, None] / np.abs(np.fft.rfft(polynomials, 512))
    return transform.istft(transform.stft(rng.standard_normal(len(samples))) * envelopes.T, k1=len(samples))
