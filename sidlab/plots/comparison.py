"""Plot of two sounds' mean auditory images, their difference and their profiles."""

from collections.abc import Sequence

import plotly.graph_objects as go

from sidlab.auditory.comparison import Comparison
from sidlab.plots import theme
from sidlab.plots.axes import build_axis, build_channel_axis, build_tickless_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import build_activity_map, build_line, build_panel_title


def plot_comparison(
    comparison: Comparison, titles: Sequence[str] = ("A", "B"), height: int = 470
) -> go.Figure:
    """Plot both mean images and their difference on one colour scale, above their overlaid profiles."""
    images = comparison.a.mean_image, comparison.b.mean_image
    names = [*map(theme.escape_text, titles), theme.escape_text(f"{titles[1]} − {titles[0]}")]
    lags_ms, peak = 1000 * images[0].lags_s, max(1e-30, *(float(image.values.max()) for image in images))
    channel_axis, lag_axis = build_channel_axis(images[0].centres_hz), build_axis("Time interval (ms)")
    traces = []
    layout: Properties = {"annotations": []}
    for index, image in enumerate((*images, comparison.difference)):
        suffix, left, is_signed = str(index + 1) if index else "", 0.34 * index, index == 2
        heatmap = build_activity_map(names[index], image.values, peak, is_signed, x0=0, dx=lags_ms[1])
        heatmap["hovertemplate"] = "%{x:.1f} ms, channel %{y}: %{z:.3g}<extra></extra>"
        traces.append(heatmap | {"zsmooth": "fast", "xaxis": f"x{suffix}"})
        position = {"domain": [left, left + 0.32], "matches": "x" if index else None}
        layout[f"xaxis{suffix}"] = lag_axis | position
        title_colour = None if is_signed else theme.PALETTE[index]
        layout["annotations"].append(build_panel_title(f"<b>{names[index]}</b>", left, 1, title_colour))
    for image, name, colour in zip(images, names, theme.PALETTE, strict=False):
        traces += [
            build_line(f"{name}, temporal", colour, 2, y=image.temporal_profile, xaxis="x4", yaxis="y4")
            | {"x": lags_ms, "hovertemplate": "%{x:.1f} ms: %{y:.3g}"},
            build_line(f"{name}, spectral", colour, 2, y=image.spectral_profile, xaxis="x5", yaxis="y5")
            | {"customdata": image.centres_hz, "hovertemplate": "%{customdata:.0f} Hz: %{y:.3g}"},
        ]
    return build_figure(
        traces,
        height,
        showlegend=False,
        margin={"t": 24, "b": 44},
        yaxis=channel_axis | {"domain": [0.47, 1]},
        xaxis4=lag_axis | {"domain": [0, 0.47], "anchor": "y4", "matches": "x"},
        yaxis4=build_tickless_axis("Temporal profile", domain=[0, 0.32], rangemode="tozero", anchor="x4"),
        xaxis5=channel_axis | {"domain": [0.53, 1], "anchor": "y5"},
        yaxis5=build_tickless_axis("Spectral profile", domain=[0, 0.32], rangemode="tozero", anchor="x5"),
        **layout,
    )
