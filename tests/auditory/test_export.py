from io import BytesIO

import numpy as np
import pytest

from sidlab.auditory.export import encode_frame_csv, encode_frame_npz
from tests.auditory.helpers import (
    build_hearing,
    build_vowel,
)


def test_npz_and_csv_contain_frame_values_in_physical_units():
    hearings = [build_hearing(build_vowel()), build_hearing(build_vowel("iy"))]
    expected = hearings[1].image_at(0.2)
    arrays = np.load(BytesIO(encode_frame_npz(hearings, 0.2, start_s=5)))
    assert np.array_equal(arrays["values_b"], expected.values)
    assert arrays["time_s_b"] == pytest.approx(5.2)
    table = np.loadtxt(BytesIO(encode_frame_csv(hearings, 0.2)), delimiter=",", skiprows=1)
    assert table[-1] == pytest.approx([2, 6000, 35.15, expected.values[-1, -1]])
