"""Builders of Plotly traces, shapes and annotations. Extra keyword arguments are Plotly properties."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidlab.auditory.aim.boxes import Box
from sidlab.auditory.aim.image import Image
from sidlab.plots import theme
from sidlab.plots.theme import Properties

NO_EXPORT_META = {"is_data": False}  # the `meta` that excludes a label or click-target trace from CSV export


def _build_root_scale(colours: Sequence[str], is_signed: bool) -> list[tuple[float, str]]:
    """Build a square-root colour scale, which shows weak activity without transforming the data."""
    roots = np.linspace(-is_signed, 1, 33)
    stops = (np.sign(roots) * roots**2 + is_signed) / (1 + is_signed)
    table = theme.build_colour_table(colours)[np.linspace(0, 255, len(roots)).round().astype(int)]
    return [(float(stop), "rgb({},{},{})".format(*rgba)) for stop, rgba in zip(stops, table, strict=True)]


MAGNITUDE_SCALE = _build_root_scale(theme.MAGNITUDE_COLOURS, is_signed=False)
SIGNED_SCALE = _build_root_scale(theme.SIGNED_COLOURS, is_signed=True)


def build_scatter(name: str | None, mode: str, **properties: Any) -> Properties:
    return {"type": "scatter", "name": name, "mode": mode, **properties}


def build_line(name: str, colour: str, width: float, **properties: Any) -> Properties:
    return build_scatter(name, "lines", line={"color": colour, "width": width}, **properties)


def build_markers(name: str | None, marker: Properties, **properties: Any) -> Properties:
    return build_scatter(name, "markers", marker=marker, **properties)


def build_bars(name: str, marker: Properties, **properties: Any) -> Properties:
    return {"type": "bar", "name": name, "marker": marker, **properties}


def build_histogram(name: str, values: NDArray, edges: NDArray, marker: Properties) -> Properties:
    """Build bars of the percentage of `values` in each bin between `edges`."""
    percentages = 100 * np.histogram(values, edges)[0] / len(values)
    return build_bars(name, marker, x=(edges[1:] + edges[:-1]) / 2, y=percentages)


def build_heatmap(name: str | None, values: NDArray, **properties: Any) -> Properties:
    return {"type": "heatmap", "name": name, "z": values, "showscale": False, **properties}


def build_activity_map(
    name: str, values: NDArray, peak: float | None = None, is_signed: bool = False, **properties: Any
) -> Properties:
    """Build a heat map on a square-root colour scale from 0 (-`peak` if `is_signed`) to `peak`."""
    minimum, scale = (peak and -peak, SIGNED_SCALE) if is_signed else (0, MAGNITUDE_SCALE)
    return build_heatmap(name, values, zmin=minimum, zmax=peak, colorscale=scale) | properties


def build_box_outlines(name: str, boxes: Iterable[Box], image: Image, **properties: Any) -> Properties:
    """Outline `boxes` on the axes of `image` as one NaN-separated path, which renders faster than shapes."""
    first_lags, n_lags, first_channels, n_channels = np.reshape(list(boxes), (-1, 4)).T[..., None]
    is_right, is_top = np.array([[0, 1, 1, 0, 0, np.nan], [0, 0, 1, 1, 0, np.nan]])
    lags, edges = first_lags + n_lags * is_right, first_channels - 0.5 + n_channels * is_top
    edges_hz = np.interp((edges + 0.5 - is_top).ravel(), range(len(image.centres_hz)), image.centres_hz)
    path = {"x": 1000 * lags.ravel() / image.rate_hz, "y": edges.ravel(), "meta": {"y": edges_hz.tolist()}}
    return build_scatter(name, "lines", hoverinfo="skip", **path, **properties)


def build_vertical_line(x: float, colour: str) -> Properties:
    """Build a dashed line shape at `x` that spans the height of the plot."""
    style = {"color": colour, "dash": "dash", "width": 2}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": style}


def build_diagonal(start: float, stop: float) -> Properties:
    """Build a dotted line shape along y = x from `start` to `stop`."""
    style = {"color": theme.GREY, "dash": "dot", "width": 1}
    return {"type": "line", "x0": start, "y0": start, "x1": stop, "y1": stop, "line": style}


def build_panel_title(title: str, x: float, y: float = 1, colour: str | None = None) -> Properties:
    """Build an annotation above a panel's top left corner (`x`, `y`), in fractions of the figure."""
    position = {"x": x, "y": y, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
    return position | {"text": title, "showarrow": False, "font": {"color": colour}}


def downsample_peaks(values: NDArray, max_length: int) -> tuple[NDArray, int]:
    """Reduce axis 0 of `values` to at most `max_length` signed peaks. Return them and the block length."""
    step = -(-len(values) // max_length)
    blocks = values[: len(values) // step * step].reshape(-1, step, *values.shape[1:])
    maxima, minima = blocks.max(axis=1), blocks.min(axis=1)
    return np.where(maxima >= -minima, maxima, minima), step
