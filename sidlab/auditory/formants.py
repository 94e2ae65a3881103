"""Formant estimation from the spectral profile of the auditory image."""

import numpy as np

from sidlab.audio import Doubles, Floats
from sidlab.auditory.aim.model import AIM
from sidlab.auditory.cochleas.base import compute_erb_hz
from sidlab.auditory.responses import compute_ear_gains
from sidlab.speech import linear_prediction

N_FORMANTS = 3
MIN_HZ, MAX_HZ = 200, 5000
MAX_F1_HZ, MIN_SPAN_RATIO = 1600, 1.5  # speech has no higher F1, and no lower ratio of the last formant to F1
TILT_DB_PER_OCTAVE = 9  # compensates for the slope of the glottal source spectrum
FLOOR_DB = -35  # a resonance this far below the strongest, after the tilt, is not marked

_N_BINS = 256
# Exponents that make the profile roughly proportional to amplitude. That of "log" is valid near 50 dB.
_EXPANSION_EXPONENTS = {"none": 1, "sqrt": 2, "log": 6}


def find_formants(spectral_profiles: Floats, aim: AIM) -> Doubles:
    """Estimate the lowest three formants from spectral profiles.

    Low channels resolve single harmonics, so the peaks of a profile are not formants. As in perceptual linear
    prediction, an all-pole model is fitted to the profile, after undoing the compression and the ear filter.

    Parameters
    ----------
    spectral_profiles : ndarray, shape (..., n_channels)
        Values of `Image.spectral_profile`.
    aim : AIM
        The model that computed the profiles.

    Returns
    -------
    ndarray, shape (..., 3)
        Frequencies in Hz, ascending; NaN where no formant is found.

    References
    ----------
    Iliadi and Bleeck mark formants in Fig. 1 but give no method. The method and all constants are ours.
    """
    centres_hz = aim.centres_hz
    max_hz = min(MAX_HZ, centres_hz[-1])
    order = 2 * max(round(max_hz / 1000), 1) + 2
    bins_hz = (np.arange(_N_BINS) + 0.5) * max_hz / _N_BINS
    profiles = np.asarray(spectral_profiles, float).reshape(-1, len(centres_hz))
    profiles = profiles / np.maximum(profiles.max(axis=-1, keepdims=True), 1e-30)
    amplitudes = profiles ** _EXPANSION_EXPONENTS[aim.nap_compression] / compute_ear_gains(aim, centres_hz)
    interpolation_matrix = np.array([np.interp(bins_hz, centres_hz, row) for row in np.eye(len(centres_hz))])
    power = (amplitudes**2 / compute_erb_hz(centres_hz)) @ interpolation_matrix
    power *= np.hypot(bins_hz, MIN_HZ) ** (TILT_DB_PER_OCTAVE / 3)
    power += 1e-6 * power.max(axis=-1, keepdims=True) + 1e-30

    autocorrelations = power @ np.cos(np.pi / max_hz * np.outer(bins_hz, np.arange(order + 1)))
    poles = linear_prediction.compute_poles(linear_prediction.solve_levinson(autocorrelations)[0])
    poles_hz = np.angle(poles) * max_hz / np.pi
    widths_hz = -np.log(np.maximum(np.abs(poles), 1e-9)) * 2 * max_hz / np.pi
    levels = np.take_along_axis(power, (poles_hz / max_hz * _N_BINS).astype(int).clip(0, _N_BINS - 1), -1)
    is_formant = (poles_hz > max(MIN_HZ, centres_hz[0])) & (poles_hz < 0.99 * max_hz)
    is_formant &= widths_hz < 200 + 0.15 * poles_hz  # the cochlear filters widen every resonance
    is_formant &= levels > 10 ** (FLOOR_DB / 10) * power.max(axis=-1, keepdims=True)
    formants_hz = np.sort(np.where(is_formant, poles_hz, np.nan))[:, :N_FORMANTS]
    # The tilt also gives poles to a tone or a flat spectrum.
    f1_hz = formants_hz[:, 0]
    formants_hz[(f1_hz > MAX_F1_HZ) | (np.fmax.reduce(formants_hz, 1) < MIN_SPAN_RATIO * f1_hz)] = np.nan
    return formants_hz.reshape(*np.shape(spectral_profiles)[:-1], N_FORMANTS)
