from io import BytesIO

import av
import numpy as np
import pytest

from sidlab import AIM, Audio, Hearing
from sidlab.plots.video import FRAMES_PER_S, video
from sidlab.sounds import Vowel


def build_delayed_vowel(delay_s):
    samples = Vowel(duration_s=0.3).render(16_000).samples
    return Hearing(Audio(np.pad(samples, (round(16_000 * delay_s), 0)), 16_000), AIM())


@pytest.mark.parametrize(
    ("delays_s", "options"),
    [
        ([0.3], {}),
        ([0.1, 0.3], {"titles": ["A", "B"], "with_difference": True, "log_lags": True, "audio_index": 1}),
    ],
)
def test_video_encodes_synchronised_h264_and_aac(delays_s, options):
    content = video([build_delayed_vowel(delay_s) for delay_s in delays_s], **options)
    with av.open(BytesIO(content)) as file:
        assert [stream.codec_context.name for stream in file.streams] == ["h264", "aac"]
        frames = list(file.decode(video=0))
    with av.open(BytesIO(content)) as file:
        samples = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert len(frames) == 0.6 * FRAMES_PER_S
    assert frames[0].format.name == "yuv420p"
    centre_x = frames[0].width // 2  # of the only panel, or of the second of three
    brightness = np.array(
        [frame.to_ndarray(format="gray")[100:500, centre_x - 99 : centre_x].mean() for frame in frames]
    )
    assert frames[(brightness > brightness.max() / 3).argmax()].time == pytest.approx(0.3, abs=0.04)
    assert (np.abs(samples) > 0.01).argmax() / 48_000 == pytest.approx(0.3, abs=0.015)
