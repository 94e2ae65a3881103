import numpy as np
import pytest

from sidlab import AIM
from sidlab.auditory.responses import responses
from tests.auditory.helpers import (
    build_sine,
)


@pytest.mark.parametrize("ear", ["none", "gm2002"])
def test_responses_match_measured_tone_gains(ear):
    aim = AIM(ear=ear)
    model_responses = responses(aim)
    for index in (100, 250, 400):
        measured_db = 10 * np.log10(
            2 * aim.bmm(build_sine(model_responses.frequencies_hz[index], 1))[3000:8000].var(axis=0)
        )
        is_in_band = model_responses.channels_db[index] > -50
        assert measured_db[is_in_band] == pytest.approx(
            model_responses.channels_db[index, is_in_band], abs=0.2
        )
