import numpy as np
import pytest
import soundfile

from sidlab import read
from sidlab.errors import SettingError


@pytest.mark.parametrize("suffix", ["wav", "mp3"])
def test_max_rate_equals_resampling_after_decoding_and_never_upsamples(tmp_path, suffix):
    samples = np.random.default_rng(0).normal(0, 0.1, (7 * 44_100, 2))  # several decoder blocks
    soundfile.write(path := tmp_path / f"noise.{suffix}", samples, 44_100)
    audio, expected = read(path, channel=2, max_rate_hz=16_000), read(path, channel=2).resample(16_000)
    assert (audio.rate_hz, audio.note) == (16_000, "")
    np.testing.assert_allclose(audio.samples, expected.samples, atol=1e-5)
    assert read(path, channel=1, max_rate_hz=48_000).rate_hz == 44_100
    with pytest.raises(SettingError, match="max_rate_hz cannot be 16"):
        read(path, max_rate_hz=16)
