"""The frame grid shared by LPC cepstra, Payton's firing rates and voicing (Colombi et al., section 2.1)."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sidlab.audio import Doubles, Floats

RATE_HZ = 8000
WINDOW_SAMPLES = 256  # 32 ms
HOP_SAMPLES = 85  # 10.6 ms
BLOCK_FRAMES = 512


def compute_frame_times_s(start_index: int, n_frames: int) -> Doubles:
    """Compute the centre times in seconds of `n_frames` frames, starting at `start_index`."""
    return (np.arange(start_index, start_index + n_frames) * HOP_SAMPLES + WINDOW_SAMPLES / 2) / RATE_HZ


def iterate_frame_blocks(samples: Floats) -> Iterator[tuple[Floats, Doubles]]:
    """Yield views (n_frames, WINDOW_SAMPLES) of the complete frames in `samples`, and their times."""
    if len(samples) >= WINDOW_SAMPLES:
        frames = sliding_window_view(samples, WINDOW_SAMPLES)[::HOP_SAMPLES]
        for start_index in range(0, len(frames), BLOCK_FRAMES):
            block = frames[start_index : start_index + BLOCK_FRAMES]
            yield block, compute_frame_times_s(start_index, len(block))
