"""Plots of AIM's stages before the auditory image, and of the features of one box."""

from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from sidlab.auditory.aim.analysis import Stages
from sidlab.auditory.aim.boxes import Box, Cutting
from sidlab.auditory.aim.image import Image
from sidlab.plots import theme
from sidlab.plots.axes import build_axis, build_channel_axis, build_tickless_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import build_activity_map, build_bars, build_line, build_markers, downsample_peaks

_MAX_STROBES = 4000  # more markers would obscure the NAP
_MAX_COLUMNS = {"image": 1400, "traces": 700}


def plot_stages(
    stages: Stages, style: Literal["image", "traces"] = "image", height: int = 520, with_strobes: bool = True
) -> go.Figure:
    """Plot the waveform, the BMM and the NAP with its strobes, as heat maps or as stacked traces."""
    traces = [_build_signal_line(stages, stages.sound, "Sound", theme.BLUE, "y")]
    bmm, step = downsample_peaks(stages.bmm, _MAX_COLUMNS[style])
    nap, _ = downsample_peaks(stages.nap, _MAX_COLUMNS[style])
    with_strobes = with_strobes and has_plottable_strobes(stages)
    samples, channels = stages.strobes.nonzero() if with_strobes else np.zeros((2, 0), int)
    heights = channels.astype(np.float32)
    if style == "image":
        is_signed = step <= 4  # columns that span several cycles would alias, so they show the envelope
        name, bmm = ("BMM", bmm) if is_signed else ("BMM envelope", np.abs(bmm))
        traces.append(_build_stage_map(stages, bmm, step, name, "y2", is_signed))
        traces.append(_build_stage_map(stages, nap, step, "NAP", "y3", is_signed=False))
    else:
        bmm_gain, nap_gain = 5 / max(np.abs(bmm).max(), 1e-30), 8 / max(np.abs(nap).max(), 1e-30)
        traces.append(_build_stacked_lines(stages, bmm, bmm_gain, step, "BMM", "y2"))
        traces.append(_build_stacked_lines(stages, nap, nap_gain, step, "NAP", "y3"))
        heights += stages.nap[samples, channels] * nap_gain
    marker = {"size": 4, "color": "#7fe7ff" if style == "image" else theme.RED}
    meta = {"y": stages.centres_hz[channels].tolist()}
    traces.append(_build_strobe_markers(stages, samples, marker, y=heights, meta=meta))
    y_axes = [build_channel_axis(stages.centres_hz, f"{name} (Hz)") for name in ("BMM", "NAP")]
    return _build_stage_figure(stages, traces, y_axes, height, has_legend=False)


def has_plottable_strobes(stages: Stages) -> bool:
    """Return whether `stages` has few enough strobes for `plot_stages` to mark them."""
    return int(np.count_nonzero(stages.strobes)) <= _MAX_STROBES


def plot_channel(stages: Stages, channel: int, height: int = 520) -> go.Figure:
    """Plot the BMM, NAP, strobe threshold and strobes of the channel with index `channel`."""
    samples = np.flatnonzero(stages.strobes[:, channel])
    traces = [
        _build_signal_line(stages, stages.sound, "Sound", theme.BLUE, "y"),
        _build_signal_line(stages, stages.bmm[:, channel], "BMM", theme.GREEN, "y2"),
        _build_signal_line(stages, stages.nap[:, channel], "NAP", theme.PINK, "y3") | {"fill": "tozeroy"},
        _build_signal_line(stages, stages.thresholds[:, channel], "Strobe threshold", theme.ORANGE, "y3"),
        _build_strobe_markers(
            stages, samples, {"size": 8, "color": theme.RED}, y=stages.nap[samples, channel]
        ),
    ]
    y_axes = [{"title": f"{name} at {stages.centres_hz[channel]:.0f} Hz"} for name in ("BMM", "NAP")]
    return _build_stage_figure(stages, traces, y_axes, height, has_legend=True)


def plot_box_features(image: Image, cutting: Cutting, box: Box, height: int = 380) -> go.Figure:
    """Plot `box` of one frame, downsampled to the base size of `cutting`, with its two marginal means."""
    features = cutting.compute_margins(image.values[None], [box])[0, 0]
    channel_means, lag_means = np.split(features, [cutting.base_channels])
    n_rows, n_columns = len(channel_means), len(lag_means)
    lags_ms = (box.first_lag + (np.arange(n_columns) + 0.5) * box.n_lags / n_columns) * 1000 / image.rate_hz
    channels = box.first_channel + (np.arange(n_rows) + 0.5) * box.n_channels / n_rows - 0.5
    centres_hz = np.interp(channels, range(len(image.centres_hz)), image.centres_hz)
    rows: Properties = {"y": channels, "meta": {"y": centres_hz.tolist()}}
    marker = {"color": theme.BLUE, "line": {"width": 0}}
    heatmap = build_activity_map("Reduced box", cutting.reduce_box(image.values, box), x=lags_ms, **rows)
    traces = [
        heatmap | {"colorscale": theme.MAGNITUDE_COLOURS, "hovertemplate": "%{z:.3g}<extra></extra>"},
        build_bars("Means over lags", marker, x=channel_means, xaxis="x2", orientation="h", **rows),
        build_bars("Means over channels", marker, x=lags_ms, y=lag_means, yaxis="y2"),
    ]
    limits = [box.channels.start - 0.5, box.channels.stop - 0.5]
    return build_figure(
        traces,
        height,
        showlegend=False,
        margin={"l": 40, "r": 0, "t": 4, "b": 40},
        xaxis=build_axis("Interval (ms)", domain=[0, 0.68], anchor="y2", nticks=4),
        yaxis=build_channel_axis(image.centres_hz, "", domain=[0.24, 1], range=limits),
        xaxis2=build_tickless_axis(domain=[0.71, 1], fixedrange=True),
        yaxis2=build_tickless_axis(domain=[0, 0.22], fixedrange=True),
    )


def _compute_time_grid(stages: Stages, step: int) -> Properties:
    """Return Plotly's `x0` and `dx`, in ms, for columns of `step` samples."""
    start_ms = 1000 * (stages.start_s + (step - 1) / 2 / stages.rate_hz)
    return {"x0": start_ms, "dx": 1000 * step / stages.rate_hz}


def _build_signal_line(stages: Stages, values: NDArray, name: str, colour: str, y_axis: str) -> Properties:
    peaks, step = downsample_peaks(values, 4000)
    line = build_line(name, colour, 1.3, y=peaks, yaxis=y_axis, hovertemplate="%{x:.2f} ms: %{y:.3g}")
    return line | _compute_time_grid(stages, step)


def _build_strobe_markers(
    stages: Stages, samples: NDArray, marker: Properties, **properties: Any
) -> Properties:
    times_ms = 1000 * (stages.start_s + samples / stages.rate_hz)
    return build_markers("Strobes", marker, x=times_ms, yaxis="y3", hoverinfo="skip", **properties)


def _build_stage_map(
    stages: Stages, values: NDArray, step: int, name: str, y_axis: str, is_signed: bool
) -> Properties:
    peak = float(np.abs(values).max()) or 1.0
    heatmap = build_activity_map(name, np.ascontiguousarray(values.T), peak, is_signed, zsmooth="fast")
    heatmap["hovertemplate"] = "%{x:.2f} ms, channel %{y}: %{z:.3g}<extra></extra>"
    heatmap |= {"meta": {"y": stages.centres_hz.tolist()}, "yaxis": y_axis}
    return heatmap | _compute_time_grid(stages, step)


def _build_stacked_lines(
    stages: Stages, values: NDArray, gain: float, step: int, name: str, y_axis: str
) -> Properties:
    """Draw all channels of `values` as one NaN-separated line, which renders faster than one trace each."""
    grid, (n_columns, n_channels) = _compute_time_grid(stages, step), values.shape
    heights = np.pad(values * gain + np.arange(n_channels), ((0, 1), (0, 0)), constant_values=np.nan)
    times_ms = np.tile(grid["x0"] + grid["dx"] * np.arange(n_columns + 1), n_channels)
    line = build_line(name, theme.BLUE, 0.8, x=times_ms, y=heights.T.ravel().astype("f4"), hoverinfo="skip")
    return line | {"meta": {"y": stages.centres_hz.tolist(), "stacked": float(gain)}, "yaxis": y_axis}


def _build_stage_figure(
    stages: Stages, traces: list[Properties], y_axes: list[Properties], height: int, has_legend: bool
) -> go.Figure:
    """Lay out the waveform, BMM and NAP rows on one time axis. `y_axes` are those of the last two."""
    limits_ms = [1000 * (stages.start_s + sample / stages.rate_hz) for sample in (0, len(stages.sound) - 1)]
    return build_figure(
        traces,
        height,
        showlegend=has_legend,
        margin={"t": 30 if has_legend else 4, "b": 40},
        xaxis=build_axis("Time (ms)", anchor="y3", range=limits_ms, tickformat="~f"),
        yaxis=build_tickless_axis("Sound", domain=[0.87, 1], fixedrange=True),
        yaxis2=y_axes[0] | {"domain": [0.44, 0.85], "fixedrange": True},
        yaxis3=y_axes[1] | {"domain": [0, 0.41], "fixedrange": True},
    )
