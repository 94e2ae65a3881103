"""Box cutting (Iliadi and Bleeck, section 2.2): rectangles of the image, reduced to their marginal means."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sidlab._runtime.simd import (
    LANES,
    allocate_aligned,
    fma,
    inline,
    kernel,
    load,
    pad_last_axis,
    round_up_to_lanes,
    splat,
    store,
    transpose_block,
)
from sidlab.audio import Floats
from sidlab.auditory.aim.model import AIM
from sidlab.errors import SettingError
from sidlab.spec import Spec

MAX_BOXES = 2000


class Box(NamedTuple):
    """A rectangle of the auditory image, in lag and channel indices."""

    first_lag: int
    n_lags: int
    first_channel: int
    n_channels: int

    @property
    def lags(self) -> slice:
        return slice(self.first_lag, self.first_lag + self.n_lags)

    @property
    def channels(self) -> slice:
        return slice(self.first_channel, self.first_channel + self.n_channels)

    def get_lag_range_ms(self, rate_hz: int) -> tuple[float, float]:
        """Return the lags of the left and right edges in milliseconds, at the sample rate `rate_hz`."""
        return 1000 * self.lags.start / rate_hz, 1000 * self.lags.stop / rate_hz

    def format_extent(self, aim: AIM) -> str:
        """Format the lag and frequency ranges under `aim`, for example "0–12.8 ms, 100–6000 Hz"."""
        (start_ms, stop_ms), centres_hz = self.get_lag_range_ms(aim.rate_hz), aim.centres_hz[self.channels]
        return f"{start_ms:.3g}–{stop_ms:.3g} ms, {centres_hz[0]:.0f}–{centres_hz[-1]:.0f} Hz"


class Cutting(Spec):
    """Base class of box layouts.

    Each box is averaged down to (base_channels, base_lags). Its features are the row means and the column
    means of that reduced box.

    References
    ----------
    Iliadi and Bleeck, section 2.2.
    """

    base_lags: int = Field(
        16, ge=1, le=256, title="Base width", description="Lags across the smallest box, and a reduced one."
    )
    base_channels: int = Field(
        32, ge=1, le=256, title="Base height", description="Channels up the smallest box, and a reduced one."
    )

    def list_boxes(self, n_channels: int, n_lags: int) -> tuple[Box, ...]:
        """Lay out the boxes of an image.

        Parameters
        ----------
        n_channels, n_lags : int
            Size of the image.

        Returns
        -------
        tuple of Box

        Raises
        ------
        SettingError
            If a box exceeds the image, or there are more than `MAX_BOXES` boxes.
        """
        boxes = tuple(self._iterate_boxes(n_channels, n_lags))
        if not boxes or any(box.lags.stop > n_lags or box.channels.stop > n_channels for box in boxes):
            raise SettingError(
                f"the box does not fit in the image of {n_channels} channels x {n_lags} lags; "
                "make the box smaller or the image larger"
            )
        if len(boxes) > MAX_BOXES:
            raise SettingError(f"the tiling has {len(boxes)} boxes, over {MAX_BOXES}; use a larger base box")
        return boxes

    @abstractmethod
    def _iterate_boxes(self, n_channels: int, n_lags: int) -> Iterator[Box]: ...

    def reduce_box(self, frame: Floats, box: Box) -> Floats:
        """Average `box` of `frame` (n_channels, n_lags) down to (base_channels, base_lags)."""
        row_weights = compute_area_weights(box.n_channels, self.base_channels)
        column_weights = compute_area_weights(box.n_lags, self.base_lags)
        return row_weights @ frame[box.channels, box.lags] @ column_weights.T

    def compute_margins(self, frames: Floats, boxes: Sequence[Box]) -> Floats:
        """Compute the features of each box in each frame.

        Parameters
        ----------
        frames : ndarray, shape (n_frames, n_channels, n_lags)
            Auditory image frames.
        boxes : sequence of Box
            Boxes that lie within the frames.

        Returns
        -------
        ndarray, shape (n_frames, n_boxes, base_channels + base_lags)
            The reduced box's means over lags, lowest channel first, then its means over channels, shortest
            lag first.
        """
        n_frames, n_channels, n_lags = frames.shape
        shape = n_frames, len(boxes), self.base_channels + self.base_lags
        features = np.empty(math.prod(shape) + LANES, np.float32)  # the last SIMD store may overrun
        height, width = round_up_to_lanes(n_channels), round_up_to_lanes(n_lags)
        plan = _build_plan(tuple(boxes), height, width, self.base_channels, self.base_lags)
        transposed_frame = allocate_aligned(width, height)
        transposed_frame[:, n_channels:] = 0
        _compute_margins(pad_last_axis(frames), (*plan,), transposed_frame, features)
        return features[:-LANES].reshape(shape)


class Tiling(Cutting):
    """Boxes at every scale, starting at lag 0 and the lowest channel.

    The defaults give the 154 boxes of the paper on an image of 64 channels and 704 lags.

    Parameters
    ----------
    base_lags, base_channels : int
        Size of the smallest box, and of every box after reduction.
    doubling : {"together", "separately", "none"}
        Whether width and height double jointly, independently or not at all from one scale to the next.
    lag_shift, channel_shift : float
        Step between boxes, in box widths and box heights.

    References
    ----------
    Iliadi and Bleeck, sections 2.2 and 3.1.
    """

    doubling: Literal["together", "separately", "none"] = Field(
        "together", title="Doubling", description="How width and height grow from one scale to the next."
    )
    lag_shift: float = Field(
        1, ge=0.25, le=4, title="Shift along lags", description="Step between boxes, in box widths."
    )
    channel_shift: float = Field(
        0.5, ge=0.25, le=4, title="Shift along channels", description="Step between boxes, in box heights."
    )

    def _iterate_boxes(self, n_channels: int, n_lags: int) -> Iterator[Box]:
        widths = [self.base_lags << i for i in range((n_lags // self.base_lags).bit_length())]
        heights = [self.base_channels << i for i in range((n_channels // self.base_channels).bit_length())]
        sizes = (product if self.doubling == "separately" else zip)(widths, heights)
        for width, height in islice(sizes, 1 if self.doubling == "none" else None):
            for channel in range(0, n_channels - height + 1, max(1, round(height * self.channel_shift))):
                for lag in range(0, n_lags - width + 1, max(1, round(width * self.lag_shift))):
                    yield Box(lag, width, channel, height)


class SingleBox(Cutting):
    """One box at any position. The default is the paper's: all channels, lags up to 12.8 ms.

    Parameters
    ----------
    base_lags, base_channels : int
        Size of the box after reduction.
    box_first_lag, box_lags : int
        Left edge and width, in samples.
    box_first_channel, box_channels : int
        Lowest channel and height. A height of 0 extends the box to the highest channel.

    References
    ----------
    Iliadi and Bleeck, section 4.1.
    """

    box_first_lag: int = Field(
        0, ge=0, le=4095, title="Box from lag", description="Its left edge, in samples."
    )
    box_lags: int = Field(256, ge=1, le=4096, title="Box width", description="In samples: 256 is 12.8 ms.")
    box_first_channel: int = Field(0, ge=0, le=255, title="Box from channel", description="0 is the lowest.")
    box_channels: int = Field(
        0, ge=0, le=256, title="Box height", description="In channels; 0 reaches the top."
    )

    def _iterate_boxes(self, n_channels: int, _n_lags: int) -> Iterator[Box]:
        height = self.box_channels or max(1, n_channels - self.box_first_channel)
        yield Box(self.box_first_lag, self.box_lags, self.box_first_channel, height)


def compute_area_weights(n_inputs: int, n_outputs: int) -> Floats:
    """Compute the (n_outputs, n_inputs) matrix that resamples equal cells by area-weighted averaging."""
    input_starts, output_starts = np.arange(n_inputs) * n_outputs, np.arange(n_outputs)[:, None] * n_inputs
    stops = np.minimum(input_starts + n_outputs, output_starts + n_inputs)
    overlap = stops - np.maximum(input_starts, output_starts)
    return (overlap.clip(min=0) / n_inputs).astype(np.float32)


class _MarginPlan(NamedTuple):
    """Precomputed indices, so that each distinct channel band and lag span is summed once per frame.

    The sums are stored in one flat array, bands first. A margin is a slice of it times a weight matrix.
    """

    bands: NDArray[np.int64]  # start, stop
    spans: NDArray[np.int64]
    margins: NDArray[np.int64]  # first sum, number of sums, first row of weights, number of features
    weights: Floats


@lru_cache(maxsize=16)
def _build_plan(
    boxes: tuple[Box, ...], height: int, width: int, base_channels: int, base_lags: int
) -> _MarginPlan:
    bands = sorted({(box.channels.start, box.channels.stop) for box in boxes})
    spans = sorted({(box.lags.start, box.lags.stop) for box in boxes})
    margins, first_rows = [], {}
    weights = np.zeros((0, round_up_to_lanes(max(base_channels, base_lags))), np.float32)
    for box in boxes:
        span_offset = len(bands) * width + spans.index((box.lags.start, box.lags.stop)) * height
        band_offset = bands.index((box.channels.start, box.channels.stop)) * width
        for first_sum, n_inputs, n_outputs, n_terms in (
            (span_offset + box.first_channel, box.n_channels, base_channels, box.n_lags),
            (band_offset + box.first_lag, box.n_lags, base_lags, box.n_channels),
        ):
            if (n_inputs, n_outputs, n_terms) not in first_rows:
                first_rows[n_inputs, n_outputs, n_terms] = len(weights)
                weights = np.pad(weights, ((0, n_inputs), (0, 0)))
                weights[-n_inputs:, :n_outputs] = compute_area_weights(n_inputs, n_outputs).T / n_terms
            margins.append((first_sum, n_inputs, first_rows[n_inputs, n_outputs, n_terms], n_outputs))
    return _MarginPlan(
        np.array(bands), np.array(spans), np.array(margins), allocate_aligned(*weights.shape, fill=weights)
    )


@inline
def _sum_rows(image: Floats, ranges: NDArray[np.int64], sums: Floats, offset: int) -> None:
    width = image.shape[1]
    for i in range(len(ranges)):
        for column in range(0, width, LANES):
            running_sum = splat(0.0)
            for row in range(ranges[i, 0], ranges[i, 1]):
                running_sum = running_sum + load(image, (row, column))
            store(sums, (offset + i * width + column,), running_sum)


@kernel
def _compute_margins(frames: Floats, plan: tuple, transposed_frame: Floats, features: Floats) -> None:
    bands, spans, margins, weights = plan
    width = frames.shape[2]
    sums = np.empty(len(bands) * width + len(spans) * transposed_frame.shape[1] + LANES, np.float32)
    feature_offset = 0
    for frame in range(len(frames)):
        image = frames[frame]
        transpose_block(image, (0, 0), image.shape, transposed_frame, (0, 0))
        _sum_rows(image, bands, sums, 0)
        _sum_rows(transposed_frame, spans, sums, len(bands) * width)
        for j in range(len(margins)):
            first_sum, n_inputs = margins[j, 0], margins[j, 1]
            first_row, n_outputs = margins[j, 2], margins[j, 3]
            for feature in range(0, n_outputs, LANES):
                if n_inputs == n_outputs:  # the common case, a base-size box: its weights are diagonal
                    margin = load(sums, (first_sum + feature,)) * weights[first_row, 0]
                else:
                    margin = splat(0.0)
                    for i in range(n_inputs):
                        row = load(weights, (first_row + i, feature))
                        margin = fma(sums[np.uint64(first_sum + i)], row, margin)
                store(features, (feature_offset + feature,), margin)
            feature_offset += n_outputs
