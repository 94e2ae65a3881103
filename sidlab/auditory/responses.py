"""Magnitude responses of the model's channels, including the outer and middle ear."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Doubles
from sidlab.auditory.aim.model import AIM
from sidlab.auditory.outer_middle_ear import design_ear_filter


class Responses(NamedTuple):
    """Magnitude responses from sound to basilar membrane motion.

    Attributes
    ----------
    frequencies_hz : ndarray, shape (n_frequencies,)
        Frequencies at which the gains are evaluated.
    centres_hz : ndarray, shape (n_channels,)
        Centre frequencies.
    ear_db : ndarray, shape (n_frequencies,)
        Gain of the outer and middle ear.
    channels_db : ndarray, shape (n_frequencies, n_channels)
        Gain of each channel, including `ear_db`.
    """

    frequencies_hz: Doubles
    centres_hz: Doubles
    ear_db: Doubles
    channels_db: Doubles


def compute_ear_gains(aim: AIM, frequencies_hz: NDArray) -> Doubles:
    """Compute the magnitude response of the ear filter of `aim` at `frequencies_hz`."""
    if aim.ear == "none":
        return np.ones(len(frequencies_hz))
    gains = np.abs(np.fft.rfft(design_ear_filter(aim.ear, aim.rate_hz), aim.rate_hz))  # 1 Hz bins
    return np.interp(frequencies_hz, np.arange(len(gains)), gains)


def responses(aim: AIM, n_frequencies: int = 500) -> Responses:
    """Compute the small-signal magnitude response of each channel.

    Parameters
    ----------
    aim : AIM
        The model.
    n_frequencies : int
        Number of log-spaced frequencies, from an octave below the lowest centre frequency to an octave
        above the highest, or to the Nyquist frequency.

    Returns
    -------
    Responses
    """
    low_hz, high_hz = aim.centres_hz[[0, -1]]
    frequencies_hz = np.geomspace(low_hz / 2, min(2 * high_hz, aim.rate_hz / 2), n_frequencies)
    ear_db = 20 * np.log10(compute_ear_gains(aim, frequencies_hz))
    cochlea_db = 20 * np.log10(np.maximum(aim.filterbank.compute_gains(frequencies_hz, aim.rate_hz), 1e-15))
    return Responses(frequencies_hz, aim.centres_hz, ear_db, cochlea_db + ear_db[:, None])
