"""Low-latency auditory images from a live audio stream."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from sidlab.audio import Floats
from sidlab.auditory.aim.image import Image
from sidlab.auditory.aim.model import AIM


def stream_images(blocks: Iterable[Floats], rate_hz: int, aim: AIM) -> Iterator[Image]:
    """Compute the frames of `aim.sai` as their input arrives, in constant memory.

    Parameters
    ----------
    blocks : iterable of ndarray of float32, shape (n_samples,)
        Consecutive blocks of sound.
    rate_hz : int
        Sample rate of `blocks`.
    aim : AIM
        The model.

    Returns
    -------
    iterator of Image
        Values of shape (n_frames, n_channels, n_lags).
    """

    def resample_blocks() -> Iterator[Floats]:
        resampler = soxr.ResampleStream(rate_hz, aim.rate_hz, 1, np.float32)
        for block in blocks:
            samples = resampler.resample_chunk(block)
            # Strobing lags by one block, so a final one-sample block minimises the latency.
            yield from (part for part in (samples[:-1], samples[-1:]) if len(part))

    return (Image(frames, aim.centres_hz, aim.rate_hz) for frames in aim.image_blocks(resample_blocks()))
