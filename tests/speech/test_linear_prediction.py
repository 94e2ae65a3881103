import numpy as np
import pytest
from scipy.linalg import solve_toeplitz

from sidlab.speech.correlation import compute_autocorrelations
from sidlab.speech.linear_prediction import compute_poles, solve_levinson

FRAMES = np.random.default_rng(0).standard_normal((3, 200), np.float32)


@pytest.mark.parametrize("order", [1, 2, 7, 12])
def test_polynomials_and_poles_match_scipy_and_numpy(order):
    lags = np.array([np.correlate(frame, frame, "full")[199 : 200 + order] for frame in FRAMES], float)
    polynomials, errors = solve_levinson(lags)
    for row, polynomial, error, roots in zip(
        lags, polynomials, errors, compute_poles(polynomials), strict=True
    ):
        np.testing.assert_allclose(polynomial, [1, *-solve_toeplitz(row[:-1], row[1:])])
        assert error == pytest.approx(polynomial @ row)
        np.testing.assert_allclose(np.poly(roots).real, polynomial)


def test_autocorrelations_match_the_direct_formula():
    floors = [0, 1, 50]
    expected = [
        [x[k:] @ x[:-k] / (np.linalg.norm(x[k:]) * np.linalg.norm(x[:-k]) + floor) for k in range(1, 151)]
        for x, floor in zip(FRAMES, floors, strict=True)
    ]
    np.testing.assert_allclose(compute_autocorrelations(FRAMES, 150, floors), expected, atol=1e-5)
