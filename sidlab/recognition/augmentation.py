"""Data augmentation for enrolment: segments of speech in random rooms, noises and channels.

Conventions: speech is pause-free samples at RATE_HZ with an RMS of 1. Every range here is our choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field
lazy from scipy import fft

from sidlab._runtime.parallel import map_in_threads
from sidlab.audio import Audio, Floats, seconds_to_samples
from sidlab.spec import Spec, generator
lazy from sidlab.noise import SimulatedRoom, create_synthetic_talkers
lazy from sidlab.noise.filters import convolve

RATE_HZ = 16_000
_SNR_WINDOW = 320  # samples over which a local SNR is measured
_N_ROOMS, _N_SYNTHETIC, _N_TALKERS, _N_BABBLE_MIXES, _N_RIPPLES = 24, 8, 60, 150, 24
_TALKER_S, _BABBLE_S = 10, 2


class AugmentedSpeech(NamedTuple):
    """Degraded speech, and its SNR in each 20 ms."""

    audio: Audio
    snr_db: Floats

    def compute_speech_weights(self, times_s: NDArray[np.float64]) -> Floats:
        """Map the local SNR at `times_s` to weights from 0 to 1. The weight is 0.5 at -3 dB."""
        steps = (times_s * RATE_HZ / _SNR_WINDOW).astype(int).clip(0, len(self.snr_db) - 1)
        return 0.5 + 0.5 * np.tanh((self.snr_db[steps] + 3) / 6)


class Augmentation(Spec):
    """Enrols on many short segments of a speaker's speech, each with a different random degradation."""

    requires_enrolment_audio: ClassVar[bool] = True

    copies_s: float = Field(
        160, ge=5, le=2000, title="Degraded speech", description="Seconds of it made for each speaker."
    )
    piece_s: float = Field(
        0.5, ge=0.1, le=5, title="Piece", description="With long pieces, a noise is mistaken for a speaker."
    )
    noisy: float = Field(0.72, ge=0, le=1, title="Noisy", description="Share of pieces in babble or noise.")
    least_snr_db: float = Field(
        -6, ge=-30, le=30, title="Least SNR", description="Noisy pieces lie up to 18 dB above it."
    )
    reverberant: float = Field(
        0.25, ge=0, le=1, title="Reverberant", description="Share of pieces in a simulated room."
    )
    narrow: float = Field(
        0.22, ge=0, le=1, title="Narrow-band", description="Share of pieces in a telephone-like band."
    )
    colour_db: float = Field(
        2.5, ge=0, le=12, title="Colouring", description="How much simulated microphones differ."
    )

    def __call__(self, speech: Floats, sources: AugmentationSources, rng: Generator) -> AugmentedSpeech:
        size = round(self.piece_s * RATE_HZ / _SNR_WINDOW) * _SNR_WINDOW
        sampler = _SegmentSampler(rng, max(1, round(self.copies_s / self.piece_s)), size)
        segments, is_reverberant = sampler.cut_segments(speech), sampler.draw_mask(self.reverberant)[:, 0]
        if is_reverberant.any():
            n_rooms = min(8, int(is_reverberant.sum()))
            wet = sources.reverberate(speech, max(2.5, self.piece_s + 1), n_rooms, rng)
            segments[is_reverberant] = sampler.cut_segments(wet)[is_reverberant]
        voice_power = _compute_energy(segments) / size
        colouring_db = sampler.draw_responses_db(self.colour_db) * sampler.draw_mask(0.7)
        voice = fft.rfft(segments) * _convert_to_gain(colouring_db)

        is_babble = sampler.draw_mask(0.6)
        babble, white_noise = sampler.cut_segments(sources.babble), sampler.cut_segments(sources.white_noise)
        noise = fft.rfft(np.where(is_babble, babble, white_noise))
        slopes_db = sampler.draw_uniform(-8, 0) * np.maximum(
            np.log2(sampler.frequencies_hz / 500), sampler.draw_uniform(-3, 1)
        )
        noise *= _convert_to_gain(sampler.draw_responses_db(3) + ~is_babble * slopes_db)
        snr_db = np.where(sampler.draw_mask(self.noisy), self.least_snr_db + sampler.draw_uniform(0, 18), 60)

        is_narrow = sampler.draw_mask(self.narrow)
        snr_db += 30 * (is_narrow & sampler.draw_mask(0.5))
        noise_power = _convert_to_gain(-2 * snr_db)
        voice *= np.sqrt(voice_power / _compute_energy(voice))
        noise *= np.sqrt(noise_power / _compute_energy(noise))
        band_gains = _SegmentSampler(rng, int(is_narrow.sum()), size).draw_band_gains()
        voice[is_narrow[:, 0]] *= band_gains
        noise[is_narrow[:, 0]] *= band_gains

        voice, noise = fft.irfft(voice), fft.irfft(noise)
        local_snr_db = 10 * np.log10(
            _compute_energy(voice.reshape(-1, _SNR_WINDOW)) / _compute_energy(noise.reshape(-1, _SNR_WINDOW))
        )
        # Each segment gets the level that it would have in a whole recording under the same noise.
        mixed, power = voice + noise, (voice_power + noise_power) / (1 + noise_power)
        level_gain = _convert_to_gain(sampler.draw_uniform(-3, 3))
        mixed *= np.sqrt(power * size / _compute_energy(mixed)) * level_gain
        return AugmentedSpeech(Audio(mixed.ravel(), RATE_HZ), local_snr_db.ravel())


@dataclass(frozen=True, eq=False)
class AugmentationSources:
    """The rooms and noises that all speakers share, so that none of them identifies a speaker."""

    rooms: Sequence[Floats]
    babble: Floats
    white_noise: Floats

    @classmethod
    def from_speech(cls, voices: Sequence[Floats], rng: Generator) -> AugmentationSources:
        """Simulate rooms, and mix babble from synthetic talkers and speed-perturbed `voices`."""
        talkers = _list_synthetic_talkers()
        changes = [
            (sample_excerpt(voices[index], _TALKER_S, rng), rng.uniform(-0.33, 0.33))
            for index in np.resize(rng.permutation(len(voices)), _N_TALKERS).tolist()
        ]
        talkers += map_in_threads(lambda change: change_speed(*change), changes)
        babble = _mix_babble(talkers, _N_BABBLE_MIXES, rng)
        rooms = list(map_in_threads(_simulate_room, rng.spawn(_N_ROOMS)))
        return cls(rooms, babble, rng.standard_normal(60 * RATE_HZ, np.float32))

    @classmethod
    def from_talkers(cls, talkers: Sequence[Floats], rng: Generator) -> AugmentationSources:
        """Mix a little babble from `talkers`, for one speaker's copies. The rooms and noise are fixed."""
        rooms, white_noise = _create_fixed_sources()
        return cls(rooms, _mix_babble([*talkers, *_list_synthetic_talkers()[:4]], 20, rng), white_noise)

    def reverberate(self, speech: Floats, duration_s: float, n_rooms: int, rng: Generator) -> Floats:
        """Concatenate `n_rooms` excerpts of `duration_s`, each convolved with a random room response."""
        dry = [sample_excerpt(speech, duration_s, rng) for _ in range(n_rooms)]
        wet = [convolve(part, self.rooms[int(rng.integers(len(self.rooms)))]) for part in dry]
        return np.concatenate(
            [
                output * np.sqrt(_compute_energy(source) / _compute_energy(output))
                for source, output in zip(dry, wet, strict=True)
            ]
        )


def _list_synthetic_talkers() -> list[Floats]:
    talkers = create_synthetic_talkers(0, RATE_HZ, _N_SYNTHETIC)
    return list(map_in_threads(lambda index: talkers[index].normalise(1).samples, range(_N_SYNTHETIC)))


def _mix_babble(talkers: Sequence[Floats], n_mixes: int, rng: Generator) -> Floats:
    mixes = np.zeros((n_mixes, _BABBLE_S * RATE_HZ), np.float32)
    for mix in mixes:
        for index in rng.choice(len(talkers), rng.integers(3, 12)):
            mix += sample_excerpt(talkers[index], _BABBLE_S, rng)
    return mixes.ravel()


def _simulate_room(rng: Generator) -> Floats:
    return SimulatedRoom(
        rt60_s=0.25 * 10 ** rng.random(),
        direct_to_reverberant_db=rng.uniform(-12, 6),
        damping=rng.uniform(0, 0.3),
    ).create_impulse_response(RATE_HZ, rng)[0]


@lru_cache(maxsize=1)
def _create_fixed_sources() -> tuple[list[Floats], Floats]:
    rng = generator(0, "fixed sources")
    return list(map(_simulate_room, rng.spawn(8))), rng.standard_normal(10 * RATE_HZ, np.float32)


def sample_excerpt(speech: Floats, duration_s: float, rng: Generator) -> Floats:
    """Cut `duration_s` from a random offset. Shorter `speech` is repeated."""
    size = seconds_to_samples(duration_s, RATE_HZ)
    if len(speech) <= size:
        return np.resize(speech, size)
    start = rng.integers(len(speech) - size)
    return speech[start : start + size]


def change_speed(speech: Floats, log_speed: float) -> Floats:
    """Scale speed, pitch and formants by exp(`log_speed`). From about 0.1 the speaker sounds different.

    For slower speech the top of the spectrum is repeated, because an empty band would identify it.
    """
    size = fft.next_fast_len(len(speech), real=True)
    spectrum, new_size = fft.rfft(speech, size), fft.next_fast_len(round(size * np.exp(-log_speed)))
    n_missing = max(0, new_size // 2 + 1 - len(spectrum))
    filled = np.concatenate([spectrum, spectrum[len(spectrum) - n_missing :]])
    return fft.irfft(filled, new_size)[: len(speech) * new_size // size] * (new_size / size)


def synthesise_impostor(
    speech: Floats, rng: Generator, log_speeds: tuple[float, float] = (0.1, 0.3)
) -> Floats:
    """Make a synthetic impostor by a speed change whose magnitude is in the range `log_speeds`."""
    return change_speed(speech, rng.choice([-1, 1]) * rng.uniform(*log_speeds))


def create_test_signal(duration_s: float) -> Audio:
    """Create a fixed 125 Hz sawtooth in noise, which every system treats as voiced speech."""
    n_samples = round(duration_s * RATE_HZ)
    noise = generator(0, "gallery probe").normal(0, 0.01, n_samples)
    return Audio((np.arange(n_samples) % 128 / 1280 + noise).astype(np.float32), RATE_HZ)


class _SegmentSampler:
    """Draws random parameters for `n_segments` segments of `size` samples, with one row per segment."""

    def __init__(self, rng: Generator, n_segments: int, size: int) -> None:
        self.rng, self.n_segments, self.size = rng, n_segments, size
        self.frequencies_hz = _compute_frequencies_hz(size)

    def draw_uniform(self, low: float, high: float) -> Floats:
        return self.rng.uniform(low, high, (self.n_segments, 1)).astype(np.float32)

    def draw_mask(self, probability: float) -> NDArray[np.bool_]:
        return self.draw_uniform(0, 1) < probability

    def cut_segments(self, sound: Floats) -> Floats:
        looped = np.resize(sound, 2 * self.size) if len(sound) < self.size else sound
        windows = sliding_window_view(looped, self.size)
        return windows[self.rng.integers(len(windows), size=self.n_segments)]

    def draw_responses_db(self, spread_db: float) -> Floats:
        """Draw smooth frequency responses in dB, (n_segments, n_frequencies)."""
        amplitudes_db = spread_db * self.rng.standard_normal((self.n_segments, _N_RIPPLES), np.float32)
        return amplitudes_db @ _compute_ripples(self.size)

    def draw_band_gains(self) -> Floats:
        """Draw band-pass gains with random edges and slopes. 60% also cut off at 3.9 kHz."""
        order = self.draw_uniform(2, 6)
        low_hz = self.draw_uniform(100, 450)
        high_hz = self.draw_uniform(2800, 4500)
        high_pass_loss = 1 + (low_hz / self.frequencies_hz) ** (2 * order)
        low_pass_loss = 1 + (self.frequencies_hz / high_hz) ** (4 * order)
        return ((self.frequencies_hz < 3900) | self.draw_mask(0.4)) / np.sqrt(high_pass_loss * low_pass_loss)


@lru_cache(maxsize=4)
def _compute_frequencies_hz(size: int) -> Floats:
    return np.maximum(np.fft.rfftfreq(size, 1 / RATE_HZ), 10).astype(np.float32)


@lru_cache(maxsize=4)
def _compute_ripples(size: int) -> Floats:
    """Compute cosines over log frequency, with amplitudes falling by order, (_N_RIPPLES, n_frequencies)."""
    log_frequencies = np.log((_compute_frequencies_hz(size) + 150) / 160) / np.log((RATE_HZ / 2 + 150) / 160)
    orders = np.arange(1, _N_RIPPLES + 1)[:, None]
    return (np.cos(np.pi * orders * log_frequencies) / orders**0.8).astype(np.float32)


def _convert_to_gain(level_db: NDArray) -> Floats:
    return np.exp(level_db * np.float32(np.log(10) / 20))


def _compute_energy(rows: NDArray) -> Floats:
    """Compute the energy of each row of samples or spectrum, as a column. It is never zero."""
    return np.vecdot(rows, rows).real[..., None] + np.float32(1e-12)
