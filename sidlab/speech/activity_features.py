"""The per-frame measurements that voice activity detection decides on.

All come from one short-time Fourier transform of the band below 3.75 kHz, so they depend little on the sample
rate. Frame `i` is centred at `i * HOP_S`. Gain affects only `level_db`.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
lazy from scipy import fft

from sidlab._runtime.simd import kernel
from sidlab.audio import Audio, Floats

_RATE_HZ, _WINDOW_SAMPLES, _FRAMES_PER_S = 8000, 512, 50
HOP_S = 1 / _FRAMES_PER_S
BLOCK_S = 30
_CONTEXT_S = 2  # covers the longest filter, so that block boundaries do not affect the values
_WINDOW = np.hanning(_WINDOW_SAMPLES).astype(np.float32)
_N_BINS = 240  # of 15.6 Hz each
_EMPHASIS = np.minimum(np.arange(_N_BINS, dtype=np.float32) / 64, 1)  # 6 dB per octave below 1 kHz
_BAND_EDGE_BINS = np.array([6, 13, 20, 28, 38, 50, 66, 86, 110, 140, 180, 230])  # about 2 ERB apart
_BAND_FLOOR = 1e-4  # relative to the frame's power; excludes bands that hold only leakage
_EPSILON = np.float32(1e-12)

_STATIONARY_FRAMES, _NOTE_FRAMES = 64, 8  # powers of 2
_MIN_TONE_BIN = 22  # signalling tones are above it, and a nearly sinusoidal voice is usually below
_COHERENCE_LAG_FRAMES = 2
_REPETITION_LAGS_FRAMES = range(3, 13)  # the longest exceeds one period of vibrato
_MODULATION_LAG_FRAMES = 6  # half a syllable
_WHITENING_RADIUS_FRAMES = 32
_GLIDE_BINS = np.geomspace(10, 160, 280, dtype=np.float32)  # 156 Hz to 2.5 kHz in steps of 1%
_GLIDE_LAG_FRAMES, _MIN_GLIDE_STEPS, _MAX_GLIDE_STEPS = 2, 2, 10
_CHANCE_CORRELATION = 0.3  # noise seldom exceeds it at any shift


def _design_combs() -> Floats:
    """Design unit-norm combs (80 bins, 100 pitches) over the first six harmonics of 80 to 400 Hz."""
    harmonics = np.arange(80)[:, None] * _RATE_HZ / _WINDOW_SAMPLES / np.geomspace(80, 400, 100)
    combs = np.cos(2 * np.pi * harmonics) * (harmonics > 0.75) * (harmonics < 6.25)
    return (combs / np.linalg.norm(combs, axis=0)).astype(np.float32)


_COMBS = _design_combs()


class ActivityFeatures(NamedTuple):
    """Measurements of each frame, each of shape (n_frames,).

    Attributes
    ----------
    level_db
        Power from 94 Hz to 3.6 kHz.
    modulation_db
        Change in the shape of the spectral envelope over 120 ms.
    harmonicity
        Response of the best-fitting harmonic comb to the whitened spectrum; about 0.75 in steady noise.
    stationarity
        Fraction of the power that is in spectral lines lasting 1.3 s or more.
    purity
        Fraction of the remaining power that is in its two highest spectral peaks above 340 Hz.
    coherence
        Fraction of the remaining power whose frequency is constant over 80 ms.
    repetition
        Highest correlation of the remaining fine structure with that of a frame 60 to 240 ms away.
    glide
        Gain in the correlation of fine structure over 40 ms when frequency is scaled by 2% to 10%.
    """

    level_db: Floats
    modulation_db: Floats
    harmonicity: Floats
    stationarity: Floats
    purity: Floats
    coherence: Floats
    repetition: Floats
    glide: Floats


def compute_activity_features(audio: Audio) -> ActivityFeatures:
    """Measure non-empty `audio` in blocks, so that working memory does not grow with its duration."""
    blocks = []
    for start_s in range(0, int(audio.duration_s) + 1, BLOCK_S):
        context_s = min(start_s, _CONTEXT_S)
        block = _measure_block(audio.crop(start_s - context_s, context_s + BLOCK_S + _CONTEXT_S))
        blocks.append(block[:, context_s * _FRAMES_PER_S : (context_s + BLOCK_S) * _FRAMES_PER_S])
    return ActivityFeatures(*np.hstack(blocks))


def compute_running_maximum(values: NDArray, radius: int) -> NDArray:
    """Compute the maximum of `values` (n_frames,) within `radius` frames of each frame."""
    maxima, size = _repeat_edges(values, radius), 1
    while shift := min(size, 2 * radius + 1 - size):  # each pass at most doubles the window's size
        maxima, size = np.maximum(maxima[shift:], maxima[:-shift]), size + shift
    return maxima


def _repeat_edges(values: NDArray, n_rows: int) -> NDArray:
    return values.take(np.arange(-n_rows, len(values) + n_rows), axis=0, mode="clip")


def _smooth_rows(values: Floats) -> Floats:
    """Average each row of `values` with its four nearest rows."""
    rows = _repeat_edges(values, 2)
    pairs = rows[1:] + rows[:-1]
    return (pairs[:-3] + pairs[2:-1] + rows[4:]) / 5


def _measure_block(audio: Audio) -> Floats:
    """Return the fields of `ActivityFeatures` as rows, shape (n_fields, n_frames)."""
    peak = float(np.abs(audio.samples).max()) or 1.0
    samples = audio.samples / peak
    samples = Audio(samples - samples.mean(), audio.rate_hz).resample(_RATE_HZ).samples
    padded_samples = np.pad(samples, _WINDOW_SAMPLES // 2, "reflect" if len(samples) else "constant")
    frames = sliding_window_view(padded_samples, _WINDOW_SAMPLES)[:: _RATE_HZ // _FRAMES_PER_S]
    spectra = fft.rfft(frames * _WINDOW)[:, :_N_BINS]
    magnitudes = np.abs(spectra) + np.float32(1e-6)
    band_powers = np.add.reduceat(magnitudes**2, _BAND_EDGE_BINS, axis=1)[:, :-1]
    emphasised = magnitudes * _EMPHASIS
    # Without the stationary lines, speech over hum is not tonal. The factor allows for their fluctuation.
    foreground = np.maximum(emphasised - 1.5 * _extract_sustained_lines(emphasised, _STATIONARY_FRAMES), 0)
    return np.array([
        10 * np.log10(band_powers.sum(axis=1)) + 20 * np.log10(peak),
        _compute_modulation_db(band_powers),
        _compute_harmonicity(magnitudes[:, : len(_COMBS)]),
        1 - _dot_rows(foreground, foreground) / _dot_rows(emphasised, emphasised),
        _compute_purity(foreground),
        _compute_coherence(spectra * (1 / magnitudes), foreground),
        _compute_repetition(foreground),
        _compute_glide(foreground - _extract_sustained_lines(foreground, _NOTE_FRAMES)),
    ], np.float32)  # fmt: skip


def _dot_rows(left: Floats, right: Floats) -> Floats:
    return np.einsum("fn,fn->f", left, right)  # vecdot would hold the GIL


def _extract_sustained_lines(magnitudes: Floats, n_frames: int) -> Floats:
    """Open each bin of `magnitudes` morphologically over `n_frames`, which keeps a tone's edges exact."""
    if len(magnitudes) < n_frames:
        return np.zeros_like(magnitudes)
    shifts = [2**exponent for exponent in range(n_frames.bit_length() - 1)]
    for shift in shifts:
        magnitudes = np.minimum(magnitudes[shift:], magnitudes[:-shift])
    padding = np.zeros((n_frames - 1, _N_BINS), np.float32)
    magnitudes = np.concatenate([padding, magnitudes, padding])
    for shift in shifts:
        magnitudes = np.maximum(magnitudes[shift:], magnitudes[:-shift])
    return magnitudes


def _compute_modulation_db(band_powers: Floats) -> Floats:
    """Compute the standard deviation over bands of the change in level, which ignores a change of gain."""
    powers = _smooth_rows(band_powers)
    levels_db = 10 * np.log10(powers + _BAND_FLOOR * powers.sum(axis=1, keepdims=True))
    lag = _MODULATION_LAG_FRAMES
    if len(levels_db) <= 2 * lag:
        return np.zeros(len(levels_db), np.float32)
    changes_db = (levels_db[lag:] - levels_db[:-lag]).std(axis=1)
    # With the lesser of the backward and forward changes, a step between two steady sounds gives 0.
    return np.minimum(np.append(changes_db[:lag], changes_db), np.append(changes_db, changes_db[-lag:]))


def _compute_harmonicity(magnitudes: Floats) -> Floats:
    """Find harmonics that last 100 ms, which remain measurable in noise that hides the envelope."""
    whitened = _divide_by_running_sum(magnitudes.copy(), _WHITENING_RADIUS_FRAMES)
    whitened = whitened / whitened[:, 3:].mean(axis=1, keepdims=True) - 1  # bins 0 to 2 hold the DC offset
    whitened[:2] = whitened[-2:] = 0  # the reflection at each end of the signal resembles a comb
    return (_smooth_rows(whitened) @ _COMBS).max(axis=1)


@kernel
def _divide_by_running_sum(values: Floats, radius: int) -> Floats:
    sums, ratios = np.zeros(values.shape[1]), np.empty_like(values)
    for row in range(-radius, len(values)):
        for i in range(len(sums) if row + radius < len(values) else 0):
            sums[i] += values[row + radius, i]
        for i in range(len(sums) if row >= 0 else 0):
            ratios[row, i] = values[row, i] / sums[i]
        for i in range(len(sums) if row >= radius else 0):
            sums[i] -= values[row - radius, i]
    return ratios


def _compute_purity(magnitudes: Floats) -> Floats:
    powers, rows = magnitudes**2, np.arange(len(magnitudes))[:, None]
    totals = powers.sum(axis=1) + _EPSILON
    for _ in range(2):
        peak_bins = _MIN_TONE_BIN + powers[:, _MIN_TONE_BIN:].argmax(axis=1, keepdims=True)
        powers[rows, (peak_bins + np.arange(-2, 3)).clip(0, _N_BINS - 1)] = 0
    return 1 - (powers.sum(axis=1) + _EPSILON) / totals


def _compute_coherence(phasors: NDArray[np.complex64], magnitudes: Floats) -> Floats:
    """Average the cosine of the second difference of phase, which is 1 for a constant frequency."""
    lag = _COHERENCE_LAG_FRAMES
    advances = phasors[lag:] * phasors[:-lag].conj()
    cosines = (advances[lag:] * advances[:-lag].conj()).real
    centre = magnitudes[lag:-lag]
    sustained = np.minimum(np.minimum(magnitudes[2 * lag :], magnitudes[: -2 * lag]), centre)
    coherence = np.zeros(len(magnitudes), np.float32)
    coherence[lag:-lag] = _dot_rows(cosines * sustained, sustained) / (_dot_rows(centre, centre) + _EPSILON)
    return coherence


def _compute_repetition(magnitudes: Floats) -> Floats:
    fine_structure = 2 * magnitudes[:, 3:-3] - magnitudes[:, :-6] - magnitudes[:, 6:]
    fine_structure /= np.sqrt(_dot_rows(fine_structure, fine_structure) + _EPSILON)[:, None]
    repetition = np.zeros(len(magnitudes), np.float32)
    for lag in _REPETITION_LAGS_FRAMES:
        correlations = _dot_rows(fine_structure[lag:], fine_structure[:-lag])
        np.maximum(repetition[lag:], correlations, out=repetition[lag:])
        np.maximum(repetition[:-lag], correlations, out=repetition[:-lag])
    return repetition


def _compute_glide(magnitudes: Floats) -> Floats:
    """Detect harmonics that rise or fall together, as a shift along a logarithmic frequency axis."""
    warped = _warp_fine_structure(np.sqrt(magnitudes[:, : int(_GLIDE_BINS[-1]) + 10]), _GLIDE_BINS)
    warped /= np.sqrt(_dot_rows(warped, warped) + _EPSILON)[:, None]
    lag, max_shift = _GLIDE_LAG_FRAMES, _MAX_GLIDE_STEPS
    shifted = sliding_window_view(warped[:-lag], len(_GLIDE_BINS) - 2 * max_shift, axis=1)
    correlations = np.einsum("fsn,fn->sf", shifted, warped[lag:, max_shift:-max_shift])
    n_shifts = max_shift - _MIN_GLIDE_STEPS + 1
    peaks = np.array([correlations[:n_shifts].max(axis=0), correlations[-n_shifts:].max(axis=0)])
    gains = peaks - np.maximum(correlations[max_shift], _CHANCE_CORRELATION)
    glide = np.zeros(len(magnitudes), np.float32)
    # Two consecutive frames must move in the same direction, which a change of note seldom does.
    glide[1:-lag] = np.minimum(gains[:, 1:], gains[:, :-1]).max(axis=0, initial=0)
    return glide


@kernel
def _warp_fine_structure(spectra: Floats, bins: Floats) -> Floats:
    """Subtract the mean of 11 bins from each bin of `spectra`, and interpolate at the fractional `bins`."""
    warped, fine_structure = np.empty((len(spectra), len(bins)), np.float32), np.empty_like(spectra[0])
    for frame in range(len(spectra)):
        spectrum = spectra[frame]
        for i in range(len(spectrum) - 10):
            total = np.float32(0)
            for offset in range(11):
                total += spectrum[i + offset]
            fine_structure[i + 5] = spectrum[i + 5] - total * np.float32(1 / 11)
        for i in range(len(bins)):
            index = np.uint32(bins[i])
            lower, upper = fine_structure[index], fine_structure[index + np.uint32(1)]
            warped[frame, i] = lower + (bins[i] - np.float32(index)) * (upper - lower)
    return warped
