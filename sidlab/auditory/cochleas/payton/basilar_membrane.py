"""The linear stages of the Payton-structured model: middle ear, basilar membrane and sharpening filter.

This is a reconstruction. Colombi et al. (section 2.2) give the stages and the frequency range, but no
equation or constant, so every value is our choice unless noted. Units are cgs, and x is the distance from
the stapes. A place is a point on the membrane, identified by its characteristic frequency (CF).
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
lazy from scipy import fft
lazy from scipy.linalg.lapack import zgbsv

from sidlab.audio import Doubles, Floats
from sidlab.spec import Spec

type ComplexArray = NDArray[np.complex128]

RATE_HZ = 32_000
N_TAPS = 2048
LENGTH_CM = 2.5
DENSITY_G_CM3 = 1.0
MIN_CF_HZ, MAX_CF_HZ, N_PLACES = 440.0, 6600.0, 20  # from Colombi et al.
CF_CORRECTION = 1.015  # map frequency of a place divided by the frequency at which its response peaks
FLUID_POLES = np.geomspace(1.0, 16.0, 4)  # wavenumbers in units of pi / height, where the exact poles begin


def convert_position_to_hz(x_cm: ArrayLike) -> Doubles:
    """Convert the position `x_cm` to frequency: F(x) = 456 (10^(2.1 (1 - x / L)) - 0.8) Hz.

    This is Greenwood's frequency-position function with the constants for the cat, as coded in the
    zilany2014 model of the `cochlea` package (github.com/mrkrd/cochlea). L is `LENGTH_CM`.
    """
    return 456 * (10 ** (2.1 * (1 - np.asarray(x_cm) / LENGTH_CM)) - 0.8)


def convert_hz_to_position(frequency_hz: ArrayLike) -> Doubles:
    """Convert `frequency_hz` to position; the inverse of `convert_position_to_hz`."""
    return LENGTH_CM * (1 - np.log10(np.asarray(frequency_hz) / 456 + 0.8) / 2.1)


def compute_cfs_hz(n_places: int = N_PLACES) -> Doubles:
    """Compute the CFs of `n_places` evenly spaced places from 440 to 6600 Hz."""
    apical_cm, basal_cm = convert_hz_to_position(MIN_CF_HZ), convert_hz_to_position(MAX_CF_HZ)
    return convert_position_to_hz(np.linspace(apical_cm, basal_cm, n_places))


class Membrane(Spec):
    """A linear, passive basilar membrane in a two-dimensional fluid duct, driven through the middle ear.

    The middle ear is 1 / (1 + j f / middle_ear_hz). `travelling_wave` gives the mechanics. The sharpening
    filter is (p^2 + p / (4 Q) + 1/4) / (p^2 + p / Q + 1), with p = j f / Fd, Q = 1.5 (1 + Fd / 1000) and
    Fd = 1.015 CF.

    Parameters
    ----------
    middle_ear_hz : float
        Corner frequency of the middle ear.
    height_cm : float
        Height H of the duct.
    mass_g_cm2, damping : float
        Mass m per unit area and damping ratio zeta of the membrane.
    resonance_ratio : float
        Resonance frequency of a section divided by its frequency on the cochlear map.
    n_sections : int
        Number of grid points along the membrane.

    References
    ----------
    Allen and Sondhi (1979) for the two-dimensional method; Kates (1991) for the sharpening filter.
    """

    middle_ear_hz: float = Field(
        1000, ge=200, le=16000, title="Middle ear", description="The stapes moves less above this frequency."
    )
    height_cm: float = Field(
        0.1, ge=0.05, le=0.2, title="Duct height", description="Depth of the fluid over the membrane."
    )
    mass_g_cm2: float = Field(
        0.1,
        ge=0.05,
        le=0.3,
        title="Membrane mass",
        description="A heavier membrane depends less on the fluid.",
    )
    damping: float = Field(
        0.08, ge=0.05, le=0.5, title="Damping", description="Damping ratio; more of it broadens the tuning."
    )
    resonance_ratio: float = Field(
        1.15,
        ge=1,
        le=1.5,
        title="Stiffness",
        description="Each point's own resonance over its map frequency.",
    )
    n_sections: int = Field(
        400, ge=200, le=800, title="Sections", description="Points at which the membrane is solved."
    )

    @property
    def x_cm(self) -> Doubles:
        """Position of the centre of each section, shape (n_sections,)."""
        return (np.arange(self.n_sections) + 0.5) * LENGTH_CM / self.n_sections

    def travelling_wave(self, frequencies_hz: ArrayLike) -> ComplexArray:
        """Solve for the steady-state displacement xi of the membrane under pure tones.

        The equation is (2 rho G + Z) xi = 2 rho (L - x). Z = m (1 + 2 zeta w / s + w^2 / s^2) is diagonal,
        with w the angular resonance frequency and s = 2 pi j f. The fluid kernel G is dense, but is
        approximated by P / Q with banded P and Q. Solving (2 rho P + Z Q) y = 2 rho (L - x) for xi = Q y
        takes linear instead of cubic time in `n_sections`.

        Parameters
        ----------
        frequencies_hz : float or array_like, shape (n_frequencies,)
            Tone frequencies, above 0.

        Returns
        -------
        ndarray of complex, shape (n_frequencies, n_sections)
            Displacement per unit of stapes displacement.
        """
        numerator, denominator = _fit_fluid_kernel(self.n_sections, self.height_cm)
        bandwidth = len(FLUID_POLES) + 1
        # LAPACK band storage, with b = bandwidth spare rows: entry (r, j) comes from row j + r - 2 b.
        columns = np.arange(self.n_sections)[:, None]
        rows = (columns + np.arange(-2 * bandwidth, bandwidth + 1)).clip(0, self.n_sections - 1)
        p_bands, q_bands = 2 * DENSITY_G_CM3 * numerator[rows, columns], denominator[rows, columns]
        forcing = 2 * DENSITY_G_CM3 * (LENGTH_CM - self.x_cm) + 0j
        resonances_hz = self.resonance_ratio * convert_position_to_hz(self.x_cm)
        ratios = resonances_hz / (1j * np.atleast_1d(frequencies_hz)[:, None])
        impedances = self.mass_g_cm2 * (1 + 2 * self.damping * ratios + ratios**2)
        systems = ((p_bands + impedance[rows] * q_bands).T for impedance in impedances)
        solutions = np.array([zgbsv(bandwidth, bandwidth, system, forcing)[2] for system in systems])
        return solutions.real @ denominator + 1j * (solutions.imag @ denominator)

    def design_filters(self, cfs_hz: ArrayLike, is_sharpened: bool = True) -> Floats:
        """Compute the impulse responses at the places with CFs `cfs_hz`, (N_TAPS, n_places) at RATE_HZ."""
        frequencies_hz, wave = _solve_fft_bins(self)
        spectra = np.pad(self._sample_response(wave, cfs_hz, frequencies_hz, is_sharpened), ((1, 0), (0, 0)))
        return np.fft.irfft(spectra, axis=0).astype(np.float32)

    def _sample_response(
        self, wave: ComplexArray, cfs_hz: ArrayLike, frequencies_hz: Doubles, is_sharpened: bool
    ) -> ComplexArray:
        design_hz, frequencies_hz = CF_CORRECTION * np.atleast_1d(cfs_hz), frequencies_hz[:, None]
        position = np.interp(convert_hz_to_position(design_hz), self.x_cm, np.arange(self.n_sections))
        index = position.astype(int).clip(max=self.n_sections - 2)
        motion = wave[:, index] + (position - index) * (wave[:, index + 1] - wave[:, index])
        motion /= 1 + 1j * frequencies_hz / self.middle_ear_hz
        if is_sharpened:  # Kates's second filter: poles at the place's frequency, zeros an octave lower
            p, quality = 1j * frequencies_hz / design_hz, 1.5 * (1 + design_hz / 1000)
            motion *= (p**2 + p / (4 * quality) + 1 / 4) / (p**2 + p / quality + 1)
        return motion


@lru_cache(maxsize=4)
def _solve_fft_bins(membrane: Membrane) -> tuple[Doubles, ComplexArray]:
    frequencies_hz = np.linspace(0, RATE_HZ / 2, N_TAPS // 2 + 1)[1:]
    return frequencies_hz, membrane.travelling_wave(frequencies_hz)


def _fit_fluid_kernel(n_sections: int, height_cm: float) -> tuple[Doubles, Doubles]:
    """Fit banded, symmetric matrices P and Q such that P / Q approximates the fluid kernel.

    The kernel scales a cosine of wavenumber k by 1 / (k tanh kH). These cosines are also the eigenvectors of
    the second difference D, so the kernel is a rational function of D, fitted to those scales.
    """
    step_cm = LENGTH_CM / n_sections
    wavenumbers = (np.arange(n_sections) + 0.5) * np.pi / LENGTH_CM
    scales = 1 / (wavenumbers * np.tanh(wavenumbers * height_cm))
    eigenvalues = (2 * np.sin(wavenumbers * step_cm / 2)) ** 2
    poles = np.append(0, (FLUID_POLES * np.pi / height_cm * step_cm) ** 2)
    fractions = np.column_stack([np.ones(n_sections), 1 / (eigenvalues[:, None] + poles)])
    weights = scales**-1 / (1 + (wavenumbers * step_cm) ** 4)  # the shortest waves are heavily damped
    constant, *residues = np.linalg.lstsq(fractions * weights[:, None], scales * weights)[0]

    def apply_shifted_difference(matrix: Doubles, pole: float) -> Doubles:
        """Return (D + pole) @ matrix, with a rigid wall at the stapes and zero pressure at the apex."""
        extended_rows = np.vstack([matrix[:1], matrix, -matrix[-1:]])
        return (2 + pole) * matrix - extended_rows[:-2] - extended_rows[2:]

    denominator = np.eye(n_sections)
    numerator = constant * denominator
    for pole, residue in zip(poles, residues, strict=True):
        numerator = apply_shifted_difference(numerator, pole) + residue * denominator
        denominator = apply_shifted_difference(denominator, pole)
    return numerator, denominator


def convolve_blocks(samples: Floats, filters: Floats, n_fft: int = 4 * N_TAPS) -> Iterator[Floats]:
    """Convolve `samples` with `filters` (n_taps, n_places) by overlap-save.

    Yields blocks (n_samples, n_places). `n_fft` must exceed n_taps, and affects only the block size.
    """
    n_taps = len(filters)
    spectra = np.ascontiguousarray(fft.rfft(filters, n_fft, axis=0))
    for start in range(0, len(samples), n_fft - n_taps):
        n_overlap = min(start, n_taps)
        segment = samples[start - n_overlap : start + n_fft - n_taps]
        yield fft.irfft(spectra * fft.rfft(segment, n_fft)[:, None], n_fft, axis=0)[n_overlap : len(segment)]
