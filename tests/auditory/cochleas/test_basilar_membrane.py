import numpy as np
import pytest
from scipy.signal import fftconvolve

from sidlab.auditory.cochleas.payton.basilar_membrane import (
    LENGTH_CM,
    N_TAPS,
    RATE_HZ,
    Membrane,
    compute_cfs_hz,
    convert_position_to_hz,
    convolve_blocks,
)

CFS_HZ = compute_cfs_hz()
GRID_HZ = np.fft.rfftfreq(16 * N_TAPS, 1 / RATE_HZ)


def convert_to_db(values):
    return 20 * np.log10(np.abs(values) + 1e-30)


def compute_response(membrane, frequencies_hz):
    """Compute the sharpened response at `CFS_HZ` directly, without an FIR filter."""
    return membrane._sample_response(membrane.travelling_wave(frequencies_hz), CFS_HZ, frequencies_hz, True)


def solve_dense_system(membrane, frequency_hz):
    """Solve with the dense fluid kernel, built from its cosine series."""
    x, n = membrane.x_cm, membrane.n_sections
    k = (np.arange(n) + 0.5) * np.pi / LENGTH_CM
    cosines = np.cos(np.outer(x, k))
    fluid = 2 / n * (cosines / (k * np.tanh(k * membrane.height_cm))) @ cosines.T
    s, w = 2j * np.pi * frequency_hz, 2 * np.pi * membrane.resonance_ratio * convert_position_to_hz(x)
    partition = membrane.mass_g_cm2 * (1 + 2 * membrane.damping * w / s + w**2 / s**2)
    return np.linalg.solve(2 * fluid + np.diag(partition), 2 * (LENGTH_CM - x))


@pytest.fixture(scope="module")
def spectra():
    return np.fft.rfft(Membrane().design_filters(CFS_HZ).astype(float), 16 * N_TAPS, axis=0)


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({}, 5e-4),
        ({"n_sections": 200, "height_cm": 0.05, "damping": 0.05, "mass_g_cm2": 0.05}, 5e-3),
        ({"n_sections": 800, "height_cm": 0.2, "damping": 0.05, "mass_g_cm2": 0.05}, 2e-2),
    ],
)
@pytest.mark.parametrize("frequency_hz", [300, 1000, 7000])
def test_banded_solution_matches_dense_solution(settings, tolerance, frequency_hz):
    membrane = Membrane(**settings)
    expected = solve_dense_system(membrane, frequency_hz)
    assert abs(membrane.travelling_wave(frequency_hz)[0] - expected).max() < tolerance * abs(expected).max()


def test_membrane_conserves_fluid_volume():
    membrane = Membrane()
    volumes = membrane.travelling_wave([1000, 4000]).mean(axis=1) * LENGTH_CM / membrane.height_cm
    assert volumes == pytest.approx([1, 1], abs=0.01)


def test_response_converges_with_section_count():
    frequencies_hz = np.geomspace(150, 9000, 150)
    coarse_db, fine_db = (
        convert_to_db(compute_response(Membrane(n_sections=n), frequencies_hz)) for n in (400, 800)
    )
    assert abs(coarse_db - fine_db)[fine_db > fine_db.max(axis=0) - 30].max() < 1


def test_filters_match_response_between_fft_bins(spectra):
    expected_db = convert_to_db(compute_response(Membrane(), GRID_HZ[104:9000:48]))
    assert (
        abs(convert_to_db(spectra[104:9000:48]) - expected_db)[
            expected_db > expected_db.max(axis=0) - 30
        ].max()
        < 0.3
    )


def test_response_peaks_at_characteristic_frequency(spectra):
    peaks_hz = GRID_HZ[abs(spectra).argmax(axis=0)]
    assert CFS_HZ[[0, -1]] == pytest.approx([440, 6600])
    assert peaks_hz == pytest.approx(CFS_HZ, rel=0.03)
    assert (peaks_hz < 4000).sum() == 15
    assert np.ptp(convert_to_db(spectra).max(axis=0)) < 12


@pytest.mark.parametrize("channel", range(20))
def test_tuning_is_within_cat_bounds(spectra, channel):
    levels = convert_to_db(spectra[:, channel]) - convert_to_db(spectra[:, channel]).max()
    peak_hz = GRID_HZ[levels.argmax()]
    cat_q10 = 10 ** (0.4708 * np.log10(CFS_HZ[channel] / 1000) + 0.4664)
    assert 0.65 < peak_hz / np.ptp(GRID_HZ[levels > -10]) / cat_q10 < 1.7
    tail_db, lower_side_db, upper_side_db = np.interp(
        peak_hz * 2 ** np.array([-2, -0.5, 0.5]), GRID_HZ, levels
    )
    assert upper_side_db < lower_side_db - 15
    assert -55 < tail_db < -30


def test_group_delay_decreases_with_characteristic_frequency(spectra):
    bins, channels = np.searchsorted(GRID_HZ, CFS_HZ), np.arange(20)
    delays_ms = (
        -1000 * np.angle(spectra[bins + 1, channels] / spectra[bins, channels]) / (2 * np.pi * GRID_HZ[1])
    )
    assert (np.diff(delays_ms) < 0).all()
    assert delays_ms[[0, -1]] == pytest.approx([7.7, 1.1], abs=0.3)


@pytest.mark.parametrize("n_fft", [2500, 8192, 65536])
def test_blockwise_convolution_matches_fftconvolve(n_fft):
    samples = np.random.default_rng(0).standard_normal(20_000).astype(np.float32)
    filters = Membrane().design_filters(CFS_HZ[::7])
    expected = fftconvolve(samples[:, None], filters.astype(float))[: len(samples)]
    np.testing.assert_allclose(
        np.concatenate(list(convolve_blocks(samples, filters, n_fft))), expected, atol=1e-4
    )
