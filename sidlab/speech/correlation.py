"""Normalised autocorrelation, shared by voicing detection and pitch marking."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import fft

from sidlab._runtime.simd import kernel
from sidlab.audio import Floats


def compute_autocorrelations(frames: Floats, max_lag: int, floors: ArrayLike) -> Floats:
    """Autocorrelate `frames` (n_frames, frame_size) at lags 1 to `max_lag`.

    Returns shape (n_frames, max_lag). Each value is divided by the geometric mean energy of the two
    overlapping segments plus the frame's entry in `floors`, which suppresses low-energy frames.
    """
    n_fft = fft.next_fast_len(frames.shape[1] + max_lag, real=True)
    spectra = fft.rfft(frames, n_fft)
    products = fft.irfft(spectra * spectra.conj(), n_fft)[:, 1 : max_lag + 1].copy()
    _normalise_products(products, frames.copy(), np.full(len(frames), floors, np.float32))
    return products


@kernel
def _normalise_products(products: Floats, frames: Floats, floors: Floats) -> None:
    frame_size = frames.shape[1]
    energy_sums = np.zeros(frame_size + 1, np.float32)  # energy of the first i samples
    for frame in range(len(frames)):
        energy = np.float32(0)
        for i in range(frame_size):
            energy += frames[frame, i] * frames[frame, i]
            energy_sums[i + 1] = energy
        for lag in range(1, products.shape[1] + 1):
            head_energy = energy_sums[np.uint64(frame_size - lag)]
            tail_energy = energy - energy_sums[np.uint64(lag)]
            products[frame, np.uint64(lag - 1)] /= np.sqrt(head_energy * tail_energy) + floors[frame]
