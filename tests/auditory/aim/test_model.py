import numpy as np
import pytest

from sidlab import AIM, Audio
from tests.auditory.helpers import (
    RATE_HZ,
    SPEECH,
    build_sine,
    compute_relative_error,
)


@pytest.mark.parametrize("sound", ["click_125hz", "vowel_ae_110hz"])
@pytest.mark.parametrize(("compression", "nap"), [("none", "lin"), ("log", "log")])
@pytest.mark.parametrize("rule", ["local-max", "parabola"])
def test_every_stage_matches_aim_c(shared_directory, sound, compression, nap, rule):
    reference, case_name = (
        np.load(shared_directory / "reference" / f"{sound}.npz"),
        f"{nap}_{rule.replace('-', '')}",
    )
    audio, rows = Audio(reference["input"], RATE_HZ), reference["channels"]
    # AIM-C's hop is one sample short, and it decays the image as if it were not.
    aim_c_settings = {"hop_ms": 9.95, "half_life_ms": 29.85, "n_lags": 640}
    aim = AIM().replace({"compression": compression, "strobing": rule, **aim_c_settings})
    assert compute_relative_error(aim.bmm(audio).T[rows], reference["bmm"]) < 1e-3
    assert compute_relative_error(aim.nap(audio).T[rows], reference[f"nap_{nap}"]) < 1e-3
    assert np.argwhere(aim.strobes(audio).to_mask().T).tolist() == sorted(
        reference[f"strobes_{case_name}"].tolist()
    )
    assert compute_relative_error(aim.sai(audio).values[-1], reference[f"sai_{case_name}"][:, :640]) < 3e-3


@pytest.mark.parametrize("changes", [{}, {"compression": "log", "strobing": "parabola", "n_channels": 21}])
@pytest.mark.parametrize("block_length", [1, 7, 199, 1024])
def test_image_is_independent_of_block_size(changes, block_length):
    aim, samples = AIM().replace(changes), np.pad(SPEECH.samples[2000:3500], (100, 1500))
    blocks = aim.image_blocks(np.split(samples, range(block_length, len(samples), block_length)))
    np.testing.assert_array_equal(np.concatenate(list(blocks)), next(aim.image_blocks([samples])))


def test_spectral_profile_peaks_in_channel_of_tone():
    image = AIM().sai(build_sine(1236))[-1]
    assert image.spectral_profile.argmax() == 32
