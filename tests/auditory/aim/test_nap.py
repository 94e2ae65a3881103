import numpy as np
import pytest
from scipy import signal

from sidlab import AIM
from sidlab.auditory.aim.nap import HairCell
from sidlab.auditory.cochleas import CochleaBlock
from tests.auditory.helpers import (
    RATE_HZ,
    SPEECH,
    compute_relative_error,
)


@pytest.mark.parametrize(
    ("compression", "compress"),
    [("none", lambda u: u), ("sqrt", np.sqrt), ("log", lambda u: 20 * np.log10(np.maximum(32768 * u, 1)))],
)
def test_nap_matches_rectification_compression_and_two_pole_low_pass(compression, compress):
    bmm, pole = AIM().bmm(SPEECH)[:, :21], np.exp(-2 * np.pi * 1200 / RATE_HZ)
    expected = signal.lfilter([(1 - pole) ** 2], np.poly([pole, pole]), compress(bmm.clip(min=0)), axis=0)
    assert (
        compute_relative_error(
            next(HairCell(compression=compression)([CochleaBlock(bmm)], RATE_HZ)), expected
        )
        < 1e-5
    )
