import numpy as np

from sidlab import AIM, Hearing
from tests.auditory.helpers import (
    SPEECH,
)


def test_stages_and_frame_match_slices_of_full_run():
    hearing, strobed_nap = Hearing(SPEECH, AIM()), AIM().strobes(SPEECH)
    stages, interval = hearing.compute_stages(0.19, 0.42), slice(3800, 8401)
    np.testing.assert_array_equal(stages.bmm, AIM().bmm(SPEECH)[interval])
    np.testing.assert_array_equal(stages.nap, strobed_nap.nap[interval])
    np.testing.assert_array_equal(stages.strobes, strobed_nap.to_mask()[interval])
    np.testing.assert_array_equal(hearing.image_at(0.37).values, AIM().sai(SPEECH).values[36])
