"""Side-by-side representations of one sound, as maps of time against frequency or coefficient index."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import seconds_to_samples
from sidlab.auditory.aim.analysis import Hearing, Stages
from sidlab.auditory.cochleas.payton.basilar_membrane import N_PLACES, RATE_HZ, compute_cfs_hz
from sidlab.auditory.spectrogram import NARROW_BAND_S, spectrogram
from sidlab.errors import AudioError
from sidlab.features import Features
from sidlab.frontends.lpcc import LPCC
from sidlab.frontends.mfcc import MFCC
from sidlab.frontends.payton import Payton
from sidlab.speech import framing

_PAYTON = "Payton-structured reconstruction"


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """One representation of a sound, for `sidlab.plots.maps.maps_figure`.

    Attributes
    ----------
    name : str
        Title of the panel.
    values : ndarray, shape (n_times, n_rows)
        Values in the unit that `name` gives.
    times_s : ndarray, shape (n_times,)
        Time axis.
    rows : ndarray, shape (n_rows,)
        Frequencies in Hz, or coefficient indices if `scale` is "coefficients".
    scale : {"magnitude", "signed", "decibels", "rate", "coefficients"}
        Selects the colour scale.
    """

    name: str
    values: NDArray
    times_s: NDArray
    rows: NDArray
    scale: Literal["magnitude", "signed", "decibels", "rate", "coefficients"]


def feature_maps(hearing: Hearing, window_s: float = NARROW_BAND_S) -> list[FeatureMap]:
    """Compute the frame-level representations of a sound.

    Parameters
    ----------
    hearing : Hearing
        The sound, and the model for the spectral profiles.
    window_s : float
        Window length of the spectrogram, in seconds.

    Returns
    -------
    list of Map
        The spectrogram, AIM's spectral profiles, the LPC envelope, Payton's mean rates and the MFCCs.

    Raises
    ------
    AudioError
        If the audio is shorter than two 32 ms windows.
    """
    audio, aim = hearing.audio, hearing.aim
    if audio.duration_s < 2 * framing.WINDOW_SAMPLES / framing.RATE_HZ:
        raise AudioError(f"is too short ({audio.duration_s:.3f} s) to compare front ends; use 0.1 s or more")
    stft = spectrogram(audio.resample(12_000), window_s, window_s / 3)
    profiles = np.concatenate([block.spectral_profile for block in hearing.iterate_images()])
    frame_times_s = (np.arange(len(profiles)) + 1) * aim.hop_s
    times_s, frequencies_hz, envelope_db = LPCC().envelope(audio)
    payton = Payton(n_channels=N_PLACES, zero_mean=False)
    rates = Features.from_blocks(payton.blocks(audio))
    cepstra = Features.from_blocks(MFCC().blocks(audio))
    return [
        FeatureMap("Spectrogram (dB)", stft.levels_db, stft.times_s, stft.frequencies_hz, "decibels"),
        FeatureMap("AIM: spectral profile", profiles, frame_times_s, aim.centres_hz, "magnitude"),
        FeatureMap("LPC envelope (dB)", envelope_db, times_s, frequencies_hz, "decibels"),
        FeatureMap(
            f"{_PAYTON}: mean rate (spikes/s)", rates.values[:, 0], rates.times_s, payton.cfs_hz, "rate"
        ),
        FeatureMap("MFCC", cepstra.values[:, 0], cepstra.times_s, np.arange(1, 41), "coefficients"),
    ]


def stage_maps(hearing: Hearing, stages: Stages) -> list[FeatureMap]:
    """Compute the sample-level stages of the Payton-structured model beside those of AIM.

    Parameters
    ----------
    hearing : Hearing
        The sound.
    stages : Stages
        The result of `hearing.compute_stages`, which sets the time interval.

    Returns
    -------
    list of Map
        AIM's BMM, Payton's displacement, AIM's NAP and Payton's firing rates.
    """
    times_s = stages.start_s + np.arange(len(stages.sound)) / stages.rate_hz
    payton = Payton()  # runs on the whole audio, which sets its level and adaptation state
    motion, rates = payton.displacement(hearing.audio), payton.firing_rates(hearing.audio)
    first_index, last_index = (seconds_to_samples(time_s, RATE_HZ) for time_s in times_s[[0, -1]])
    indices = np.arange(first_index, min(last_index + 1, len(motion)))
    return [
        FeatureMap("AIM: membrane motion", stages.bmm, times_s, stages.centres_hz, "signed"),
        FeatureMap(
            f"{_PAYTON}: displacement", motion[indices], indices / RATE_HZ, compute_cfs_hz(), "signed"
        ),
        FeatureMap("AIM: neural activity", stages.nap, times_s, stages.centres_hz, "magnitude"),
        FeatureMap(
            f"{_PAYTON}: firing rate (spikes/s)", rates[indices], indices / RATE_HZ, compute_cfs_hz(), "rate"
        ),
    ]
