from itertools import product

import numpy as np
import pytest
from scipy.optimize import curve_fit
from scipy.signal import butter, sosfilt

from sidlab.auditory.cochleas.payton.basilar_membrane import RATE_HZ
from sidlab.auditory.cochleas.payton.synapse import MAX_PERMEABILITY, Synapse, find_threshold_drive

SYNAPSE = Synapse()


def compute_amplitude(level_db):
    return find_threshold_drive(SYNAPSE) * 10 ** (np.asarray(level_db) / 20)


def compute_burst_rates(level_db, frequency_hz=1000, on_s=0.4, off_s=0.0):
    """Compute the rates during a tone with a 1 ms ramp and the silence after it."""
    t = np.arange(round((on_s + off_s) * RATE_HZ)) / RATE_HZ
    drive = (
        compute_amplitude(level_db)
        * np.sin(2 * np.pi * frequency_hz * t)
        * np.minimum(t / 0.001, 1)
        * (t < on_s)
    )
    return SYNAPSE.compute_rates(drive.astype(np.float32)[:, None])[:, 0]


def average_per_ms(rates):
    return rates.reshape(-1, RATE_HZ // 1000).mean(axis=1, dtype=float)


def fit_time_constants(rates):
    """Fit the rapid and short-term time constants in ms."""

    def evaluate_decay(t, rapid_hz, rapid_ms, slow_hz, slow_ms, steady_hz):
        return rapid_hz * np.exp(-t / rapid_ms) + slow_hz * np.exp(-t / slow_ms) + steady_hz

    decay_rates = average_per_ms(rates)[average_per_ms(rates).argmax() + 1 :]
    return curve_fit(evaluate_decay, np.arange(len(decay_rates)), decay_rates, [300, 3, 100, 70, 200])[0][
        [1, 3]
    ]


def test_kernel_matches_reference_equations_across_blocks():
    drive = np.random.default_rng(0).standard_normal((3000, 19)) * np.geomspace(0.001, 100, 19)
    rest_permeability, supply, global_permeability, local_permeability, local_volume, immediate_volume = (
        SYNAPSE.compute_diffusion_constants()
    )
    y = np.maximum(drive + (rest_permeability / (0.6 - rest_permeability)) ** (1 / 0.6), 0) ** 0.6
    low_pass_output = sosfilt(
        butter(4, 2500, fs=RATE_HZ, output="sos"), 0.6 * y / (1 + y) - rest_permeability, axis=0
    )
    immediate_store, local_store, expected = 50 / rest_permeability, supply - 50 / global_permeability, []
    for permeability in np.maximum(rest_permeability + low_pass_output, 0):
        expected.append(permeability * immediate_store)
        refill = local_permeability * (local_store - immediate_store)
        immediate_store = immediate_store + (refill - expected[-1]) / immediate_volume / RATE_HZ
        local_store = (
            local_store + (global_permeability * (supply - local_store) - refill) / local_volume / RATE_HZ
        )
    rates = np.concatenate(list(SYNAPSE.iterate_rates(np.split(drive.astype(np.float32), [1, 700]))))
    np.testing.assert_allclose(rates, expected, rtol=1e-4, atol=0.01)


def test_diffusion_constants_give_set_time_constants_at_all_bounds():
    names = ["spontaneous_hz", "sustained_hz", "onset_ratio", "rapid_ms", "short_term_ms"]
    for values in product([1, 120], [200, 500], [2, 15], [1, 10], [20, 200]):
        constants = Synapse(**dict(zip(names, values, strict=True))).compute_diffusion_constants()
        _, supply, global_permeability, local_permeability, local_volume, immediate_volume = constants
        flows = np.array(
            [
                [MAX_PERMEABILITY + local_permeability, -local_permeability],
                [-local_permeability, local_permeability + global_permeability],
            ]
        )
        decays = np.linalg.eigvals(flows / [[immediate_volume], [local_volume]])
        assert min(constants) > 0
        assert sorted(1000 / decays) == pytest.approx(values[3:])
        assert supply / (
            1 / MAX_PERMEABILITY + 1 / local_permeability + 1 / global_permeability
        ) == pytest.approx(values[1])


def test_rate_level_function_has_expected_threshold_and_range():
    levels_db = np.arange(-40, 81)
    rates = SYNAPSE.measure_tone_rates(compute_amplitude(levels_db))
    spontaneous_hz, saturated_hz = SYNAPSE.measure_tone_rates(np.array([0, 1e6]))
    assert spontaneous_hz == pytest.approx(50, abs=0.1)
    assert 300 < saturated_hz < 330
    assert rates.min() > 42
    range_fractions = (rates[40:] - spontaneous_hz) / (saturated_hz - spontaneous_hz)
    assert (np.diff(range_fractions) > 0).all()
    assert range_fractions[0] == pytest.approx(0.1, abs=0.001)
    assert 48 < np.interp(0.9, range_fractions, levels_db[40:]) < 58


def test_adaptation_increases_with_level():
    bursts = [compute_burst_rates(level_db) for level_db in (20, 40, 60)]
    ratios = [average_per_ms(rates).max() / average_per_ms(rates)[-50:].mean() for rates in bursts]
    assert ratios[0] < ratios[1] < ratios[2]
    assert ratios[1] > 2
    assert all(1 < fit_time_constants(rates)[0] < 10 for rates in bursts)
    assert 40 < fit_time_constants(bursts[1])[1] < 100


def test_rate_drops_after_tone_offset_and_recovers():
    offset_rates = average_per_ms(compute_burst_rates(40, on_s=0.3, off_s=0.5))[302:]
    assert offset_rates.min() < 25
    assert 100 < np.argmax(offset_rates > 45) < 300


@pytest.mark.parametrize(
    ("frequency_hz", "min_strength", "max_strength"), [(1000, 0.6, 1), (3000, 0.2, 0.4), (5000, 0, 0.1)]
)
def test_vector_strength_decreases_with_frequency(frequency_hz, min_strength, max_strength):
    rates = compute_burst_rates(30, frequency_hz)[-3200:]
    phases = np.exp(2j * np.pi * frequency_hz * np.arange(3200) / RATE_HZ)
    assert min_strength < abs(rates @ phases) / rates.sum() < max_strength
