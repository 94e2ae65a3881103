import numpy as np
import pytest
from scipy import signal

from sidlab.auditory.cochleas import Cochlea
from sidlab.auditory.cochleas.base import compute_erb_hz
from sidlab.auditory.cochleas.gammatone import Gammatone
from tests.auditory.helpers import (
    RATE_HZ,
)


def test_centres_are_evenly_spaced_in_erb_number():
    assert Gammatone().centres_hz[[0, 16, 31, 32, 63]].round().tolist() == [100, 465, 1169, 1236, 6000]


@pytest.mark.parametrize(("rate_hz", "low_hz"), [(8000, 20), (20_000, 50), (44_100, 100), (96_000, 20)])
def test_filters_have_unit_gain_and_one_erb_bandwidth(rate_hz, low_hz):
    filterbank = Gammatone(n_channels=5, low_hz=low_hz, high_hz=2500)
    ((response, _),) = filterbank.filter_blocks([signal.unit_impulse(rate_hz)], rate_hz)
    gains = np.abs(np.fft.rfft(response, axis=0))
    np.testing.assert_allclose(gains[filterbank.centres_hz.round().astype(int), range(5)], 1, atol=0.01)
    np.testing.assert_allclose(
        (gains**2).sum(axis=0)[1:], compute_erb_hz(filterbank.centres_hz)[1:], rtol=0.02
    )
    np.testing.assert_allclose(gains, filterbank.compute_gains(np.arange(len(gains)), rate_hz), atol=2e-3)
    assert not response[-100:].any()


def test_measured_gains_match_analytic_gains():
    filterbank, frequencies_hz = Gammatone(n_channels=8), np.arange(0, 10_001, 50)
    measured_gains = Cochlea.compute_gains(filterbank, frequencies_hz, RATE_HZ)
    np.testing.assert_allclose(measured_gains, filterbank.compute_gains(frequencies_hz, RATE_HZ), atol=2e-3)
