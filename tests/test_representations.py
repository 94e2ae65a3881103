import numpy as np
import pytest

from sidlab import AIM, Audio, Hearing
from sidlab.errors import AudioError
from sidlab.representations import feature_maps, stage_maps
from tests.auditory.helpers import (
    RATE_HZ,
    build_sine,
)


def test_every_map_locates_tone_frequency_and_onset():
    hearing = Hearing(Audio(np.pad(build_sine(1000, 0.05).samples, (RATE_HZ // 5, 0)), RATE_HZ), AIM())
    *spectra, cepstra = feature_maps(hearing)
    assert cepstra.values.shape[1] == len(cepstra.rows) == 40
    for feature_map in spectra:
        before_onset, after_onset = (
            feature_map.values[np.abs(feature_map.times_s - time_s).argmin()] for time_s in (0.1, 0.5)
        )
        assert feature_map.rows[after_onset.argmax()] == pytest.approx(1000, rel=0.12), feature_map.name
        assert after_onset.max() > before_onset.max()
    for feature_map in stage_maps(hearing, hearing.compute_stages(0.15, 0.3)):
        spread = feature_map.values.std(axis=1)
        assert feature_map.times_s[(spread > spread.max() / 4).argmax()] == pytest.approx(0.203, abs=0.004), (
            feature_map.name
        )
    with pytest.raises(AudioError, match="too short"):
        feature_maps(Hearing(build_sine(1000).crop(0, 0.03), AIM()))
