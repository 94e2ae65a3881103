"""Linear prediction by the autocorrelation method, for many frames at once.

Conventions: a frame is a row. Its polynomial A(z) has a leading 1, and 1 / A(z) is its all-pole model.
"""

import numpy as np

from sidlab._runtime.simd import kernel
from sidlab.audio import Doubles


@kernel
def solve_levinson(autocorrelations: Doubles) -> tuple[Doubles, Doubles]:
    """Solve for LPC polynomials (n_frames, order + 1) and prediction errors (n_frames,).

    `autocorrelations` holds lags 0 to the order. SciPy's Toeplitz solver handles only one frame per call.
    """
    polynomials, errors = np.zeros(autocorrelations.shape), np.empty(len(autocorrelations))
    for frame in range(len(errors)):
        lags, a = autocorrelations[frame], polynomials[frame]
        a[0], error = 1, lags[0]
        for i in range(1, len(a)):
            reflection = 0.0
            for k in range(i):
                reflection -= a[k] * lags[i - k] / error
            for k in range(i // 2 + 1):
                a[k], a[i - k] = a[k] + reflection * a[i - k], a[i - k] + reflection * a[k]
            error *= 1 - reflection**2
        errors[frame] = error
    return polynomials, errors


@kernel
def compute_cepstra(polynomials: Doubles) -> Doubles:
    """Convert `polynomials` to cepstral coefficients 1 to the order of 1 / A(z), (n_frames, order)."""
    values = np.empty((len(polynomials), polynomials.shape[1] - 1))
    for frame in range(len(values)):
        a, c = polynomials[frame], values[frame]
        for i in range(1, len(a)):
            c[i - 1] = -a[i]
            for k in range(1, i):
                c[i - 1] -= k / i * c[k - 1] * a[i - k]
    return values


def compute_poles(polynomials: Doubles) -> np.ndarray:
    """Compute the complex roots (n_frames, order) of `polynomials`."""
    companions = np.tile(np.eye(polynomials.shape[1] - 1, k=-1), (len(polynomials), 1, 1))
    companions[:, 0] = -polynomials[:, 1:]
    return np.linalg.eigvals(companions)
