"""A script that runs a minimal cochlea with its own NAP through every consumer of `Cochlea`.

Do not import it in a test: that would register the class for the rest of the process.
"""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from sidlab import AIM, SAI, Audio, Features, Hearing, Tiling
from sidlab.auditory.cochleas import Cochlea, CochleaBlock
from sidlab.auditory.comparison import compare_hearings
from sidlab.auditory.formants import find_formants
from sidlab.auditory.pitchogram import pitchogram
from sidlab.auditory.responses import responses
from sidlab.frontends.cochleagram import Cochleagram

GAINS = np.arange(1, 6, dtype=np.float32)  # of the 5 channels at 20 kHz
CLICKS = Audio(np.arange(6000) % 200 == 100, 20_000)


class GainBank(Cochlea):
    """Channel c scales the input by c + 1. It has no fields, and its channel count depends on the rate."""

    has_hair_cell = True

    def validate_rate(self, rate_hz):
        pass

    def get_centres_hz(self, rate_hz):
        return 500.0 * np.arange(1, rate_hz // 4000 + 1)

    def filter_blocks(self, pressure_pa, rate_hz):
        for samples in pressure_pa:
            bmm = np.outer(samples, GAINS[: rate_hz // 4000])
            yield CochleaBlock(bmm, 2 * bmm - 0.5)


def check_stages(aim: AIM):
    expected_bmm = np.outer(CLICKS.samples, GAINS)
    expected_nap = np.maximum(2 * expected_bmm - 0.5, 0)
    assert aim.n_channels == 5
    assert_array_equal(aim.bmm(CLICKS), expected_bmm)
    assert_array_equal(aim.nap(CLICKS), expected_nap)
    assert_array_equal(aim.strobes(CLICKS).of(4), range(100, 6000, 200))
    assert_array_equal(np.flatnonzero(aim.sai(CLICKS)[-1].temporal_profile), [0, 200, 400, 600])
    stages = Hearing(CLICKS, aim).compute_stages(0.1, 0.2)
    assert_array_equal(stages.bmm, expected_bmm[2000:4001])
    assert_array_equal(stages.nap, expected_nap[2000:4001])


def check_front_ends(aim: AIM):
    features = Features.from_blocks(SAI(aim=aim, cutting=Tiling(base_channels=5)).blocks(CLICKS))
    assert features.values.shape == (30, 44, 5 + 16)
    assert (np.diff(features.values[-1, 0, :5]) > 0).all()
    levels = Features.from_blocks(Cochleagram(filterbank=aim.filterbank).blocks(CLICKS)).values  # at 16 kHz
    assert_allclose(levels[5, 0] - levels[5, 0, 0], 2 * np.log(GAINS[:4]), atol=1e-4)


def check_analyses(aim: AIM):
    hearing = Hearing(CLICKS, aim)
    assert_allclose(pitchogram(hearing).pitch.hz[-1], 100, rtol=0.01)
    assert_allclose(responses(aim, 1).channels_db[0], 20 * np.log10(GAINS), atol=1e-3)
    assert find_formants(hearing.image_at(0.2).spectral_profile, aim).shape == (3,)
    assert not compare_hearings(hearing, hearing).difference.values.any()
    comparison = compare_hearings(hearing, Hearing(CLICKS, AIM()))
    assert "The cochlea changes the unit" in comparison.notes[0]
    assert_allclose(comparison.difference.centres_hz[[0, -1]], [500, 2500])
    assert comparison.difference.values.shape == (5, 704)


if __name__ == "__main__":
    custom_aim = AIM().replace({"filterbank": "gain-bank", "compression": "log"})  # "log" must be ignored
    check_stages(custom_aim)
    check_front_ends(custom_aim)
    check_analyses(custom_aim)
