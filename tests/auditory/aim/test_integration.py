import numpy as np
import pytest

from sidlab import AIM, Audio
from sidlab.auditory.aim.integration import Integration
from sidlab.sounds import Clicks
from tests.auditory.helpers import (
    RATE_HZ,
    SPEECH,
    compute_relative_error,
)


def test_integration_matches_sample_by_sample_reference():
    aim = AIM().replace({"n_channels": 3, "n_lags": 150, "strobing": "parabola", "hop_ms": 3.3})
    strobed_nap, expected = aim.strobes(SPEECH.crop(0.1, 0.15)), []
    for channel, centre_hz in enumerate(aim.centres_hz):
        image, frames, strobes, weights = np.zeros(150), [], [], []
        for sample_index, value in enumerate(strobed_nap.nap[:, channel]):
            if sample_index in strobed_nap.of(channel):
                strobes = [
                    (start, base_weight) for start, base_weight in strobes if sample_index - start <= 151
                ]
                strobes.append(
                    (
                        sample_index,
                        min(1, centre_hz * (sample_index - strobes[-1][0]) / (10 * RATE_HZ))
                        if strobes
                        else 1,
                    )
                )
                weights = [
                    base_weight * (len(strobes) - j) ** -0.5 for j, (_, base_weight) in enumerate(strobes)
                ]
            image *= 0.5 ** (1 / (0.030 * RATE_HZ))
            for (start, _), weight in zip(strobes, weights, strict=True):
                if sample_index - start < 150:
                    image[sample_index - start] += weight / sum(weights) * value
            frames += [image.copy()] * ((sample_index + 1) % 66 == 0)
        expected.append(frames)
    (actual,) = aim.integration([strobed_nap], aim.centres_hz, RATE_HZ)
    assert compute_relative_error(actual, np.swapaxes(expected, 0, 1)) < 1e-5


def test_image_decays_with_half_life_and_is_zero_before_first_lag():
    burst = Audio(np.pad(Clicks(duration_s=0.1).render(RATE_HZ).samples, (0, 6000)), RATE_HZ)
    frames = AIM(integration=Integration(first_lag=10)).sai(burst).values
    assert frames[28].sum() / frames[25].sum() == pytest.approx(0.5, abs=1e-3)
    assert frames[..., 10].any()
    assert not frames[..., :10].any()


def test_truncated_lags_match_full_image():
    truncated_frames = next(AIM().image_blocks([SPEECH.samples], n_output_lags=250))
    np.testing.assert_array_equal(truncated_frames, AIM().sai(SPEECH).values[..., :250])
