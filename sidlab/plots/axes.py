"""Builders of Plotly axes, including the channel axis of the auditory plots."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sidlab.plots.theme import Properties

FREQUENCY_TICKS_HZ = (25, 50, 100, 250, 500, 1000, 2000, 4000, 8000, 16000)


def build_axis(title: str | None = None, **properties: Any) -> Properties:
    """Build an axis without grid lines."""
    return {"title": title, "showgrid": False, **properties}


def build_tickless_axis(title: str | None = None, **properties: Any) -> Properties:
    """Build an axis without grid lines or tick labels."""
    return build_axis(title, showticklabels=False, **properties)


def build_channel_axis(
    centres_hz: NDArray, title: str = "Centre frequency (Hz)", **properties: Any
) -> Properties:
    """Build an axis whose coordinates are channel indices and whose tick labels are in Hz."""
    positions, labels = zip(*compute_frequency_ticks(centres_hz), strict=True)
    limits = [-0.5, len(centres_hz) - 0.5]
    return build_axis(title, tickvals=positions, ticktext=labels, range=limits) | properties


def convert_hz_to_channels(frequencies_hz: ArrayLike, centres_hz: NDArray) -> NDArray[np.float64]:
    """Convert `frequencies_hz` to fractional indices into `centres_hz`."""
    return np.interp(np.asarray(frequencies_hz, float), centres_hz, np.arange(len(centres_hz)))


def compute_frequency_ticks(centres_hz: NDArray) -> list[tuple[float, str]]:
    """Return (fractional channel index, label in Hz) for at least three ticks spanning `centres_hz`."""
    min_hz, max_hz = centres_hz[0], centres_hz[-1]
    ticks_hz = [tick_hz for tick_hz in FREQUENCY_TICKS_HZ if min_hz - 0.5 <= tick_hz <= max_hz + 0.5]
    if len(ticks_hz) < 3:
        ticks_hz = [round(tick_hz) for tick_hz in np.geomspace(min_hz, max_hz, 3)]
    return [(float(convert_hz_to_channels(tick_hz, centres_hz)), str(tick_hz)) for tick_hz in ticks_hz]
