"""Source-filter speech synthesis: glottal pulses and aspiration through a formant cascade, plus frication.

The internal sample rate is chosen so that the tract's `N_FORMANTS` resonances span the Nyquist band. The
cascade then needs no higher-pole correction, and tract length scales its response exactly. The output is
resampled, so it is independent of the requested rate.
"""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from sidlab._runtime.simd import inline, kernel
from sidlab.audio import Doubles, Floats
from sidlab.sounds.voice import N_FORMANTS, Voice

STEP_S = 0.004  # update interval of the articulation parameters
_TABLE_SIZE = 2048  # samples in one tabulated glottal cycle
_TABLES_PER_OCTAVE = 6
_BANDWIDTHS_HZ = np.array([80.0, 90, 130, 170, 240, 340, 460, 600, 800, 1000])
# Side branches, each a pole and a zero at one frequency: a broad peak or notch. The first is nasal.
_BRANCHES_HZ = np.array([270.0, 250, 1300, 3600])
_BRANCH_WIDTHS_HZ = np.array([120.0, 350, 1200, 2500])
_BRANCH_PEAKS = np.array([1, 1.15, 1, 2.2])
_N_ZEROS = len(_BRANCHES_HZ)
_N_POLES = _N_ZEROS + N_FORMANTS


@dataclass(frozen=True, eq=False)
class Articulation:
    """Synthesis parameters sampled every `STEP_S`, with the meanings of the fields of `Phone`.

    `formants_hz` has shape (n_steps, N_FORMANTS), and the other fields have shape (n_steps,).
    """

    pitch_hz: Doubles
    formants_hz: Doubles
    voicing: Doubles
    aspiration: Doubles
    frication: Doubles
    frication_hz: Doubles
    frication_width_hz: Doubles
    nasality: Doubles
    extra_tilt_db: Doubles


def count_steps(duration_s: float) -> int:
    """Return the number of steps that covers `duration_s`, with a margin for rounding and resampling."""
    return int(duration_s / STEP_S) + 4


def synthesise_speech(voice: Voice, articulation: Articulation, rate_hz: int, rng: Generator) -> Floats:
    """Synthesise `articulation` with `voice` at `rate_hz`, at an arbitrary level."""
    step_size = round(2000 * N_FORMANTS * voice.frequency_scale * STEP_S)
    tract_rate_hz = step_size / STEP_S
    n_steps = len(articulation.pitch_hz)

    zeros, poles = _design_tract(voice, articulation, tract_rate_hz)
    band_scale = voice.frequency_scale * voice.draw_factors("frication", 0.08, 1)
    centres_hz = articulation.frication_hz * band_scale
    bandpass = _design_resonators(centres_hz, articulation.frication_width_hz * band_scale, tract_rate_hz)

    tables, table_indices = _build_wavetables(voice.open_quotient, articulation.pitch_hz, tract_rate_hz)
    aspiration = 0.035 * (articulation.aspiration + voice.breathiness * articulation.voicing)
    power_gain = (1 + bandpass[:, 1]) / 4  # approximate power gain of the frication filter
    frication = articulation.frication * voice.draw_factors("sibilance", 0.45, 1) / np.sqrt(power_gain)
    amplitudes = np.column_stack([articulation.voicing, aspiration, frication])
    cycle_std = np.array([voice.jitter_percent, voice.shimmer_percent]) / 100
    n_cycles = int(1.5 * articulation.pitch_hz.sum() * STEP_S) + 2
    # Uniform noise is faster to generate, and is nearly Gaussian after filtering.
    noise = (rng.random((n_steps, step_size), np.float32) - np.float32(0.5)) * np.float32(12**0.5)
    cycle_factors = 1 + cycle_std * rng.standard_normal((n_cycles, 2)).clip(-3, 3)
    tilt = _compute_tilt_pole(voice.tilt_db + articulation.extra_tilt_db, tract_rate_hz)
    source = tables, table_indices, articulation.pitch_hz / tract_rate_hz, cycle_factors, amplitudes
    cascade_output, frication_output = _run_source_filter(*source, tilt, zeros, poles, bandpass, noise)
    vowel_level = np.sqrt(np.mean(cascade_output**2) / np.mean(articulation.voicing**2))
    samples = (cascade_output / np.float32(vowel_level) + frication_output).ravel()
    return soxr.resample(samples, tract_rate_hz, rate_hz)


def _design_tract(voice: Voice, articulation: Articulation, rate_hz: float) -> tuple[Doubles, Doubles]:
    """Compute the cascade's zero (n_steps, _N_ZEROS, 2) and pole (n_steps, _N_POLES, 2) coefficients."""
    branches_hz = _BRANCHES_HZ * voice.frequency_scale * voice.draw_factors("branches", 0.15, _N_ZEROS)
    zeros_hz = np.tile(branches_hz, (len(articulation.nasality), 1))
    branch_widths_hz = _BRANCH_WIDTHS_HZ * voice.frequency_scale
    branches = _design_resonators(zeros_hz, branch_widths_hz, rate_hz)
    zeros_hz[:, 0] *= 1 + 0.35 * articulation.nasality
    zero_widths_hz = branch_widths_hz * _BRANCH_PEAKS * voice.draw_factors("branch widths", 0.4, _N_ZEROS)

    widths_hz = _BANDWIDTHS_HZ * voice.frequency_scale * voice.draw_factors("bandwidths", 0.2, N_FORMANTS)
    damping = 1 + articulation.nasality + 2 * articulation.aspiration * (articulation.voicing < 0.1)
    formants = _design_resonators(articulation.formants_hz, damping[:, None] * widths_hz, rate_hz)
    # The low formants vary most, so they come last: higher sections would amplify their steps into clicks.
    poles = np.concatenate([branches, formants[:, ::-1]], axis=1)
    return _design_resonators(zeros_hz, zero_widths_hz, rate_hz), poles


def _design_resonators(frequencies_hz: Doubles, widths_hz: Doubles, rate_hz: float) -> Doubles:
    """Compute b and c of y[n] = x[n] + b y[n-1] + c y[n-2], stacked along a new last axis."""
    radius = np.exp(-np.pi / rate_hz * widths_hz)
    cosine = np.cos((2 * np.pi / rate_hz * frequencies_hz).astype(np.float32))
    return np.stack(np.broadcast_arrays(2 * radius * cosine, -(radius**2)), axis=-1)


def _compute_tilt_pole(tilt_db: Doubles, rate_hz: float) -> Doubles:
    """Compute the pole of the first-order low-pass filter that attenuates 3 kHz by `tilt_db`."""
    excess = 10 ** (np.maximum(tilt_db, 1e-3) / 10) - 1
    ratio = 1 + (1 - np.cos(2 * np.pi * 3000 / rate_hz)) / excess
    return ratio - np.sqrt(ratio**2 - 1)


def _build_wavetables(
    open_quotient: float, pitch_hz: Doubles, rate_hz: float
) -> tuple[Floats, NDArray[np.intp]]:
    """Return band-limited wavetables (n_tables, _TABLE_SIZE + 1) and each step's table index.

    A cycle is the derivative (lip radiation) of Rosenberg's glottal flow, t^2 - t^3 in the open phase.
    """
    t = np.arange(_TABLE_SIZE) / (_TABLE_SIZE * open_quotient)
    spectrum = fft.rfft(np.where(t < 1, 2 * t - 3 * t**2, 0).astype(np.float32))
    spectrum[0] = 0
    table_indices = np.ceil(_TABLES_PER_OCTAVE * np.log2(pitch_hz / pitch_hz.min())).astype(np.intp)
    max_pitches_hz = pitch_hz.min() * 2 ** (np.arange(table_indices.max() + 1) / _TABLES_PER_OCTAVE)
    cycles = fft.irfft(spectrum * (max_pitches_hz[:, None] * np.arange(len(spectrum)) < rate_hz / 2))
    return np.column_stack([cycles, cycles[:, 0]]), table_indices


@inline
def _push_sample(history: Doubles, row: int, value: float) -> None:
    history[row, 1] = history[row, 0]
    history[row, 0] = value


@kernel
def _run_source_filter(
    tables: Floats,
    table_indices: NDArray[np.intp],
    cycles_per_sample: Doubles,
    cycle_factors: Doubles,
    amplitudes: Doubles,
    tilt: Doubles,
    zeros: Doubles,
    poles: Doubles,
    bandpass: Doubles,
    noise: Floats,
) -> tuple[Floats, Floats]:
    """Return the cascade output and the frication, each with the shape of `noise`, (n_steps, step_size)."""
    n_steps, step_size = noise.shape
    cascade_output, frication_output = np.empty_like(noise), np.empty_like(noise)
    inputs, outputs = np.zeros((_N_ZEROS, 2)), np.zeros((_N_POLES, 2))  # two-sample history per section
    noise_history = np.zeros((3, 2))
    phase = pulse = 0.0
    cycle_index = 0
    for i in range(n_steps):
        table, start, end = tables[table_indices[i]], amplitudes[max(i - 1, 0)], amplitudes[i]
        gain = 1.0  # compensates the zeros' DC gain
        for k in range(_N_ZEROS):
            gain /= 1 - zeros[i, k, 0] - zeros[i, k, 1]
        for j in range(step_size):
            phase += cycles_per_sample[i] * cycle_factors[cycle_index, 0]
            if phase >= 1:
                phase -= 1
                cycle_index += 1
            index, fraction = int(phase * _TABLE_SIZE), j / step_size
            flow = table[index] + (phase * _TABLE_SIZE - index) * (table[index + 1] - table[index])
            flow *= cycle_factors[cycle_index, 1] * (start[0] + fraction * (end[0] - start[0]))
            pulse = (1 - tilt[i]) * flow + tilt[i] * pulse
            # Aspiration peaks in the open phase. The 1e-9 floor prevents denormals in pauses.
            aspiration = (start[1] + fraction * (end[1] - start[1])) * (1 + abs(flow)) + 1e-9
            x = gain * (pulse + aspiration * (noise[i, j] + noise_history[0, 0]) / 2)
            for k in range(_N_POLES):
                if k < _N_ZEROS:
                    feedforward = zeros[i, k, 0] * inputs[k, 0] + zeros[i, k, 1] * inputs[k, 1]
                    _push_sample(inputs, k, x)
                    x -= feedforward
                b, c = poles[i, k, 0], poles[i, k, 1]
                x = (1 - b - c) * x + (b * outputs[k, 0] + c * outputs[k, 1])
                _push_sample(outputs, k, x)
            cascade_output[i, j] = x

            x = noise[i, j]
            for k in range(2):  # two band-pass sections, each with a gain of 1 at its centre
                feedback = bandpass[i, 0] * noise_history[k + 1, 0] + bandpass[i, 1] * noise_history[k + 1, 1]
                y = (1 + bandpass[i, 1]) / 2 * (x - noise_history[k, 1]) + feedback
                _push_sample(noise_history, k, x)
                x = y
            _push_sample(noise_history, 2, x)
            frication_output[i, j] = x * (start[2] + fraction * (end[2] - start[2]))
    return cascade_output, frication_output
