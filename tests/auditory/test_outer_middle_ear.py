import numpy as np
import pytest

from sidlab.auditory.outer_middle_ear import apply_ear_filter
from tests.auditory.helpers import (
    RATE_HZ,
    build_sine,
    compute_relative_error,
)


@pytest.mark.parametrize(
    ("curve", "frequency_hz", "gain_db"),
    [
        ("gm2002", 200, -7.9),
        ("gm2002", 4000, 8.5),
        ("elc", 1000, -3.9),
        ("maf", 250, -11.4),
        ("map", 2000, -16),
    ],
)
@pytest.mark.parametrize("n_blocks", [1, 37])
def test_ear_filter_has_published_gain_and_zero_delay(curve, frequency_hz, gain_db, n_blocks):
    sound = build_sine(frequency_hz).samples
    output = np.concatenate(list(apply_ear_filter(np.array_split(sound, n_blocks), curve, RATE_HZ)))
    assert len(output) == len(sound)
    assert compute_relative_error(output[1000:-1000], 10 ** (gain_db / 20) * sound[1000:-1000]) < 0.03
