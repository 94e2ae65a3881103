"""Plot of several time-frequency representations of one sound, with its voicing probability."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from sidlab.plots import theme
from sidlab.plots.axes import build_axis, build_channel_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import build_activity_map, build_line, build_panel_title, downsample_peaks
from sidlab.representations import FeatureMap
from sidlab.speech.frame_selection import VoicedFrames
from sidlab.speech.voicing import Voicing

_DYNAMIC_RANGE_DB = 60
_MAX_COLUMNS = 700


def maps_figure(
    maps: Sequence[FeatureMap], voicing: Voicing, height: int = 450, start_s: float = 0, unit: str = "s"
) -> go.Figure:
    """Plot representations of one sound as heat maps in two columns, followed by the voicing probability.

    Parameters
    ----------
    maps : sequence of Map
        The output of `sidlab.representations.feature_maps` or `stage_maps`. The first sets the time range.
    voicing : Voicing
        The output of `sidlab.speech.voicing.voicing` for the same sound.
    height : int
        Figure height in pixels.
    start_s : float
        An offset in seconds, added to every time.
    unit : {"s", "ms"}
        The unit of the time axes.

    Returns
    -------
    plotly.graph_objects.Figure
        Panels with linked time axes. A map of more than 700 frames is downsampled to its peaks.
    """
    units_per_s = {"s": 1, "ms": 1000}[unit]
    limits = (units_per_s * (start_s + maps[0].times_s[[0, -1]])).tolist()
    # If the maps fill whole rows, the voicing gets a half-height row and is repeated in both columns.
    n_voicing_panels = 2 - len(maps) % 2
    row_heights = np.array([1.0] * (len(maps) // 2) + [1 / n_voicing_panels])
    tops, title_height = 1 - np.append(0, np.cumsum(row_heights)) / row_heights.sum(), 31 / (height - 40)
    panels = [
        (feature_map.name, *_build_map_panel(feature_map, start_s, units_per_s)) for feature_map in maps
    ]
    line = build_line("Probability of voicing", theme.GREEN, 1.5, y=voicing.probability, fill="tozeroy")
    line["x"] = units_per_s * (start_s + voicing.times_s)
    line["hovertemplate"] = "%{x:.2f}: %{y:.2f}<extra></extra>"
    voicing_axis = {"range": [0, 1.05], "tickvals": [0, VoicedFrames().threshold]}
    panels += [(line["name"], line, voicing_axis)] * n_voicing_panels
    layout: Properties = {"annotations": []}
    traces = []
    for index, (title, trace, y_axis) in enumerate(panels):
        row, left, suffix = index // 2, 0.54 * (index % 2), str(index + 1) if index else ""
        top, is_last_row = float(tops[row] - title_height), row == len(row_heights) - 1
        traces.append(trace | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"})
        x_axis = build_axis(f"Time ({unit})" * is_last_row, showticklabels=is_last_row, range=limits)
        x_axis |= {"domain": [left, left + 0.46], "anchor": f"y{suffix}", "matches": "x" if index else None}
        y_axis = y_axis | {"domain": [max(float(tops[row + 1]), 0), top], "anchor": f"x{suffix}"}
        layout[f"xaxis{suffix}"] = x_axis
        layout[f"yaxis{suffix}"] = y_axis | {"fixedrange": True, "tickfont": {"size": 12}}
        layout["annotations"].append(build_panel_title(title, left, top) | {"borderpad": 0})
    return build_figure(traces, height, showlegend=False, margin={"t": 0, "b": 40}, **layout)


def _build_map_panel(
    feature_map: FeatureMap, start_s: float, units_per_s: int
) -> tuple[Properties, Properties]:
    """Return the heat map trace of `feature_map` and its y axis."""
    name, scale, rows, times_s = feature_map.name, feature_map.scale, feature_map.rows, feature_map.times_s
    offset = min(float(feature_map.values.min()), 0) if scale == "decibels" else 0
    values, step = downsample_peaks(feature_map.values - offset, _MAX_COLUMNS)
    values, step_s = values + offset, float(np.ptp(times_s)) / max(len(times_s) - 1, 1)
    if scale == "signed" and step * step_s > 2e-4:  # columns that span several cycles would alias
        values, scale, name = np.abs(values), "magnitude", f"{name}, envelope"
    peak = float(values.max() if scale == "decibels" else np.abs(values).max()) or 1.0
    if scale in ("coefficients", "rate"):  # the first coefficient or an onset would dominate the colour scale
        peak = float(np.percentile(np.abs(values), 99))
    is_signed = scale in ("signed", "coefficients")
    trace = build_activity_map(
        name, np.ascontiguousarray(values.T, np.float32), peak, is_signed, zsmooth="fast"
    )
    trace["x0"] = units_per_s * (start_s + times_s[0] + (step - 1) / 2 * step_s)
    trace |= {"dx": units_per_s * step * step_s, "hovertemplate": "%{x:.2f}: %{z:.3g}<extra></extra>"}
    if scale in ("decibels", "rate"):
        trace["colorscale"] = theme.MAGNITUDE_COLOURS
        trace["zmin"] = peak - _DYNAMIC_RANGE_DB if scale == "decibels" else 0
    if scale not in ("decibels", "coefficients"):
        return trace | {"meta": {"y": rows.tolist()}}, build_channel_axis(rows, "Hz")
    y_axis = build_axis("Hz" if scale == "decibels" else "Coefficient", nticks=4)
    return trace | {"y0": rows[0], "dy": rows[1] - rows[0]}, y_axis
