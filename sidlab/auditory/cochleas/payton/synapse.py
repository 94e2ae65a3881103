"""The non-linear stages of the Payton-structured model: the inner hair cell and its adapting synapse.

Like `basilar_membrane`, this is a reconstruction. The drive is the sharpened membrane motion.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from pydantic import Field

from sidlab._runtime.simd import LANES, fma, kernel, load, pad_last_axis, round_up_to_lanes, store
from sidlab.audio import Doubles, Floats
from sidlab.auditory.cochleas.payton.basilar_membrane import RATE_HZ
from sidlab.spec import Spec

MAX_PERMEABILITY = 0.6
RAPID_FRACTION = 6 / 7  # of the adaptation; the remainder is short-term
REFERENCE_HZ = 1000.0  # frequency of the tone and of the fibre that define 0 dB
THRESHOLD_FRACTION = 0.1  # of the range from spontaneous to saturated rate, reached at 0 dB


class DiffusionConstants(NamedTuple):
    """Constants of transmitter diffusion from a global supply through a local to an immediate store."""

    rest_permeability: float
    supply: float
    global_permeability: float
    local_permeability: float
    local_volume: float
    immediate_volume: float


class Synapse(Spec):
    """An inner hair cell and synapse, which convert the drive u to an auditory-nerve firing rate.

    The permeability P is Pmax y / (1 + y) with y = max(u + u0, 0)^exponent, followed by a fourth-order
    Butterworth low-pass. The firing rate is P CI, where the immediate and local concentrations follow
    VI dCI/dt = PL (CL - CI) - P CI and VL dCL/dt = PG (CG - CL) - PL (CL - CI). The defaults are typical
    of the cat.

    Parameters
    ----------
    exponent : float
        Our addition to Meddis's hair cell, which has an exponent of 1.
    cutoff_hz : float
        Corner frequency of the low-pass.
    spontaneous_hz, sustained_hz : float
        Steady-state firing rates in silence and at maximum permeability, in spikes/s.
    onset_ratio : float
        Maximum onset rate divided by `sustained_hz`.
    rapid_ms, short_term_ms : float
        Time constants of adaptation.

    References
    ----------
    Meddis for the offset rectifier and hyperbola; Westerman and Smith (1988) for the three-store synapse.
    """

    exponent: float = Field(
        0.6, ge=0.3, le=1, title="Hair-cell exponent", description="Lower values widen the dynamic range."
    )
    cutoff_hz: float = Field(
        2500,
        ge=500,
        le=8000,
        title="Hair-cell cutoff",
        description="Phase locking fades above this frequency.",
    )
    spontaneous_hz: float = Field(
        50, ge=1, le=120, title="Spontaneous rate", description="Spikes a second in silence."
    )
    sustained_hz: float = Field(
        350, ge=200, le=500, title="Sustained rate", description="Spikes a second with the synapse held open."
    )
    onset_ratio: float = Field(
        8.6, ge=2, le=15, title="Onset ratio", description="The highest onset rate over the sustained rate."
    )
    rapid_ms: float = Field(
        2,
        ge=1,
        le=10,
        title="Rapid adaptation",
        description="Time constant of the first fall after an onset.",
    )
    short_term_ms: float = Field(
        60, ge=20, le=200, title="Short-term adaptation", description="Time constant of the slower fall."
    )

    def compute_diffusion_constants(self) -> DiffusionConstants:
        """Derive the diffusion constants whose step response has the set rates and time constants."""
        rest_hz, steady_hz = self.spontaneous_hz, self.sustained_hz
        onset_hz = self.onset_ratio * steady_hz
        rapid_rate, slow_rate = 1000 / self.rapid_ms, 1000 / self.short_term_ms
        rest_permeability = MAX_PERMEABILITY * rest_hz / onset_hz
        resistance = (onset_hz - steady_hz) / MAX_PERMEABILITY / (steady_hz - rest_hz)  # of both inlets
        mean_rate = RAPID_FRACTION * rapid_rate + (1 - RAPID_FRACTION) * slow_rate
        immediate_volume = MAX_PERMEABILITY * (onset_hz - rest_hz) / ((onset_hz - steady_hz) * mean_rate)
        # The two decay rates multiply to the system's determinant and add to its trace.
        determinant, trace = rapid_rate * slow_rate, rapid_rate + slow_rate
        refill_rate = determinant * immediate_volume * resistance / (1 + MAX_PERMEABILITY * resistance)
        local_permeability = immediate_volume * (trace - refill_rate) - MAX_PERMEABILITY
        global_permeability = 1 / (resistance - 1 / local_permeability)
        supply = rest_hz * (1 / rest_permeability + resistance)
        local_volume = (local_permeability + global_permeability) / refill_rate
        return DiffusionConstants(
            rest_permeability, supply, global_permeability, local_permeability, local_volume, immediate_volume
        )

    def iterate_rates(self, drives: Iterable[Floats]) -> Iterator[Floats]:
        """Convert consecutive blocks of drive (n_samples, n_places) at RATE_HZ to spikes/s, from rest."""
        p0, supply, global_permeability, local_permeability, *volumes = self.compute_diffusion_constants()
        offset = np.float32((p0 / (MAX_PERMEABILITY - p0)) ** (1 / self.exponent))
        flows = supply, global_permeability, local_permeability, *(1 / (RATE_HZ * np.array(volumes)))
        constants = np.array([*_design_butterworth(self.cutoff_hz), *flows], np.float32)
        resting_stores = supply - self.spontaneous_hz / global_permeability, self.spontaneous_hz / p0
        state = None
        for drive in drives:
            n_places = drive.shape[1]
            if state is None:
                resting_state = np.array([*[p0] * 6, *resting_stores], np.float32)
                state = resting_state[:, None].repeat(round_up_to_lanes(n_places), 1)
            # NumPy vectorises exp(log) on more processors than power; the clip avoids log(0).
            buffer = pad_last_axis(drive) + offset
            np.log(buffer.clip(np.float32(1e-20), np.float32(1e20), out=buffer), out=buffer)
            np.exp(np.multiply(buffer, np.float32(-self.exponent), out=buffer), out=buffer)
            np.divide(np.float32(MAX_PERMEABILITY), np.add(buffer, 1, out=buffer), out=buffer)
            _release_transmitter(buffer, constants, state)
            yield buffer[:, :n_places]

    def compute_rates(self, drive: Floats) -> Floats:
        """Convert `drive` (n_samples, n_places) at RATE_HZ to spikes/s, from rest."""
        return next(self.iterate_rates([drive]))

    def measure_tone_rates(self, amplitudes: Doubles) -> Doubles:
        """Measure the mean rate from 0.3 to 0.5 s into a 1 kHz sine of each of `amplitudes`."""
        tone = np.sin(2 * np.pi * REFERENCE_HZ / RATE_HZ * np.arange(RATE_HZ // 2))
        rates = self.compute_rates(np.outer(tone, amplitudes).astype(np.float32))
        return rates[round(0.3 * RATE_HZ) :].mean(axis=0, dtype=np.float64)


@lru_cache(maxsize=32)
def find_threshold_drive(synapse: Synapse) -> float:
    """Find the drive amplitude of 0 dB (Colombi et al., section 2.2), with saturation measured at 1e6."""
    saturated_hz = synapse.measure_tone_rates(np.array([1e6]))[0]
    target_hz = synapse.spontaneous_hz + THRESHOLD_FRACTION * (saturated_hz - synapse.spontaneous_hz)
    min_drive, max_drive = 1e-9, 1e3
    for _ in range(4):  # 16 amplitudes fill the SIMD lanes, so they cost as much as one
        amplitudes = np.geomspace(min_drive, max_drive, 16)
        upper_index = int(np.clip((synapse.measure_tone_rates(amplitudes) < target_hz).sum(), 1, 15))
        min_drive, max_drive = amplitudes[upper_index - 1 : upper_index + 1]
    return float(np.sqrt(min_drive * max_drive))


def _design_butterworth(cutoff_hz: float) -> list[float]:
    """Design a fourth-order low-pass as two sections of (gain, weight of y[n - 1], weight of y[n - 2])."""
    omega, sections = np.tan(np.pi * cutoff_hz / RATE_HZ), []
    for damping in 2 * np.cos([np.pi / 8, 3 * np.pi / 8]):
        scale = 1 + damping * omega + omega**2
        sections += [omega**2 / scale, 2 * (1 - omega**2) / scale, 2 * damping * omega / scale - 1]
    return sections


@kernel
def _release_transmitter(values: Floats, constants: Floats, state: Floats) -> None:
    """Convert permeabilities to rates in place: the low-pass, then one Euler step of the stores."""
    gain_a, a1, a2, gain_b, b1, b2 = constants[:6]
    supply, global_permeability, local_permeability, local_step, step = constants[6:]
    for c in range(0, values.shape[1], LANES):
        x1, x2, y1, y2 = load(state, (0, c)), load(state, (1, c)), load(state, (2, c)), load(state, (3, c))
        z1, z2 = load(state, (4, c)), load(state, (5, c))
        local_store, immediate_store = load(state, (6, c)), load(state, (7, c))
        for t in range(len(values)):
            x = load(values, (t, c))
            y = fma(y1, a1, fma(y2, a2, (x + x1 + x1 + x2) * gain_a))
            z = fma(z1, b1, fma(z2, b2, (y + y1 + y1 + y2) * gain_b))
            x1, x2, y1, y2, z1, z2 = x, x1, y, y1, z, z1
            rate, refill = max(z, 0.0) * immediate_store, (local_store - immediate_store) * local_permeability
            immediate_store = fma(refill - rate, step, immediate_store)
            local_store = fma((supply - local_store) * global_permeability - refill, local_step, local_store)
            store(values, (t, c), rate)
        for row, lanes in enumerate((x1, x2, y1, y2, z1, z2, local_store, immediate_store)):
            store(state, (row, c), lanes)
