"""Plotly charts that preserve their zoom, report clicks and export PNG, SVG or CSV."""

from collections.abc import Callable, Mapping
from typing import Any

import plotly.graph_objects as go

from sidlab.auditory.export import encode_npz
from sidlab.ui.server.state import DeferredDownload
from sidlab.ui.widgets.components import get_component_state, mount_component


def render_chart(
    figure: go.Figure,
    key: str,
    on_click: Callable[[dict[str, Any]], None] | None = None,
    on_zoom: Callable[[list[float]], None] | None = None,
    on_select: Callable[[dict[str, list[float]]], None] | None = None,
    arrays: Mapping[str, Any] | None = None,
) -> None:
    """Render `figure`. `key` is also the file name of its exports.

    Parameters
    ----------
    on_click
        Receives the clicked point: `x`, `y`, `customdata` and `trace` (an index).
    on_zoom
        Receives the new x-axis range, or [] after a double click. The caller then sets the figure's range.
    on_select
        Receives the `x` and `y` ranges of a dragged rectangle. If given, dragging does not zoom.
    arrays
        The full-resolution data of a downsampled figure, for export as NPZ.

    Notes
    -----
    A trace whose y values are channel indices gives the values for the CSV export as `meta={"y": [...]}`.
    """
    data = {"figure": figure.to_json(validate=False), "name": key, "height": figure.layout.height}
    if arrays:
        # The URL is stable across reruns, so that an unchanged chart is not sent again.
        download: DeferredDownload = get_component_state(key).setdefault("arrays", DeferredDownload(bytes))
        download.create_content, data["npz"] = lambda: encode_npz(arrays), download.url
    mount_component("chart", key, data, click=on_click, zoom=on_zoom, select=on_select)
