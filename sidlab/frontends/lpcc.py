"""The linear-prediction cepstral coefficient (LPCC) front end."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from sidlab.audio import Audio, Doubles
from sidlab.features import Features
from sidlab.frontends.base import FrontEnd
from sidlab.speech import framing
from sidlab.speech.linear_prediction import compute_cepstra, solve_levinson


class LPCC(FrontEnd):
    """Linear-prediction cepstra of 32 ms Hamming-windowed frames every 10.6 ms, at 8 kHz.

    The predictor A(z) = 1 + sum a_k z^-k is fitted by the autocorrelation method. The cepstrum of 1 / A(z)
    is c_n = -a_n - sum (k / n) c_k a_(n - k), over k from 1 to n - 1.

    Parameters
    ----------
    order : int
        Order of the predictor, and number of coefficients.
    pre_emphasis : float
        Coefficient b of the filter 1 - b z^-1. The paper names none.

    References
    ----------
    Colombi et al. (1993), section 2.1.
    """

    order: int = Field(
        10, ge=2, le=32, title="Order", description="Poles of the predictor, and cepstral coefficients kept."
    )
    pre_emphasis: float = Field(
        0, ge=0, le=1, title="Pre-emphasis", description="Lifts high frequencies first; the paper names none."
    )

    def blocks(self, audio: Audio) -> Iterator[Features]:
        """Yield coefficients 1 to `order` of `audio` in blocks of shape (n_frames, 1, order)."""
        for polynomials, _, times_s in self._iterate_predictors(audio):
            yield Features(compute_cepstra(polynomials).astype(np.float32)[:, None], times_s)

    def envelope(self, audio: Audio, n_frequencies: int = 129) -> tuple[Doubles, Doubles, Doubles]:
        """Compute the all-pole spectrum of each frame, on the scale of the frame's power spectrum.

        Parameters
        ----------
        audio : Audio
            The sound, at any sample rate and level.
        n_frequencies : int
            Number of evenly spaced frequencies from 0 to 4 kHz.

        Returns
        -------
        times_s : ndarray, shape (n_frames,)
        frequencies_hz : ndarray, shape (n_frequencies,)
        levels_db : ndarray, shape (n_frames, n_frequencies)
        """
        frequencies_hz = np.linspace(0, framing.RATE_HZ / 2, n_frequencies)
        delays = np.exp(-2j * np.pi / framing.RATE_HZ * np.outer(np.arange(self.order + 1), frequencies_hz))
        times, levels = [np.empty(0)], [np.empty((0, n_frequencies))]
        for polynomials, errors, times_s in self._iterate_predictors(audio):
            times.append(times_s)
            levels.append(10 * np.log10(errors[:, None] / np.abs(polynomials @ delays) ** 2))
        return np.concatenate(times), frequencies_hz, np.concatenate(levels)

    def _iterate_predictors(self, audio: Audio) -> Iterator[tuple[Doubles, Doubles, Doubles]]:
        """Yield blocks of predictor polynomials, residual energies and frame times."""
        samples = audio.resample(framing.RATE_HZ).normalise().samples
        samples[1:] -= np.float32(self.pre_emphasis) * samples[:-1]
        for frames, times_s in framing.iterate_frame_blocks(samples):
            windowed_frames = frames * np.hamming(framing.WINDOW_SAMPLES)
            padded_frames = np.pad(windowed_frames, ((0, 0), (0, self.order)))
            shifted_frames = sliding_window_view(padded_frames, framing.WINDOW_SAMPLES, axis=1)
            autocorrelations = np.vecdot(shifted_frames, windowed_frames[:, None])
            # Regularise lag 0, so that pure tones and silence have a solution.
            autocorrelations[:, 0] = autocorrelations[:, 0] * (1 + 1e-9) + 1e-12
            yield *solve_levinson(autocorrelations), times_s
