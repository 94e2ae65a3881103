import numpy as np
import pytest

from sidlab.auditory.aim.strobes import LocalMax, Parabola
from tests.auditory.helpers import (
    RATE_HZ,
)


def detect_strobes(rule, peaks, centre_hz=1000.0):
    nap = np.zeros((1000, 1), np.float32)
    nap[list(peaks), 0] = list(peaks.values())
    return next(rule([nap], np.array([centre_hz]), RATE_HZ, with_thresholds=True))


def test_local_max_applies_threshold_decay_lockout_and_strict_peaks():
    in_lockout, below_threshold, flat_top = {60: 1.0}, {200: 0.6}, {900: 1.0, 901: 1.0}
    strobed_nap = detect_strobes(LocalMax(), {10: 1.0, 300: 0.5} | in_lockout | below_threshold | flat_top)
    assert strobed_nap.of(0).tolist() == [10, 300]
    assert strobed_nap.thresholds[260, 0] == pytest.approx(0.5, abs=1e-4)


def test_parabola_threshold_rejects_ringing():
    strobed_nap = detect_strobes(Parabola(), {10: 1.0, 25: 1.1, 80: 1.1})
    assert strobed_nap.of(0).tolist() == [10, 80]
    assert strobed_nap.thresholds[:60].max() == pytest.approx(1.2, abs=0.002)
