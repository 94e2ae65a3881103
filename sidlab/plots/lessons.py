"""Plots used only by the app's lessons."""

from collections.abc import Mapping

import plotly.graph_objects as go

from sidlab.auditory.aim.strobe_averaging import SegmentStack
from sidlab.auditory.masking import MaskingProfiles
from sidlab.experiments import Results
from sidlab.plots import theme
from sidlab.plots.axes import build_axis, build_channel_axis, build_tickless_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import build_activity_map, build_bars, build_line, build_panel_title


def plot_strobe_averages(
    random_stack: SegmentStack, strobed_stack: SegmentStack, height: int = 430
) -> go.Figure:
    """Plot randomly aligned and strobe-aligned NAP segments of one channel, above all channels' means."""
    channel, centres_hz = strobed_stack.strongest_channel, strobed_stack.centres_hz
    peak, segment_colour = float(strobed_stack.average.max()), theme.format_rgba(theme.GREY, 0.35)
    traces, titles = [], []
    for stack, name, title, x_axis, left, colour in (
        (random_stack, "Random", "Cut at random moments", "x", 0, theme.RED),
        (strobed_stack, "Strobed", "Cut at strobes", "x2", 0.52, theme.BLUE),
    ):
        grid: Properties = {"x0": 0, "dx": 1000 / strobed_stack.rate_hz, "xaxis": x_axis}
        upper_panel = grid | {"yaxis": "y2", "hoverinfo": "skip"}
        for number, segment in enumerate(stack.segments[:, channel], 1):
            traces.append(build_line(f"{name} piece {number}", segment_colour, 1, y=segment, **upper_panel))
        traces.append(build_line(f"{name} average", colour, 3, y=stack.average[channel], **upper_panel))
        heatmap = build_activity_map(f"{name} image", stack.average, peak, zsmooth="fast", **grid)
        traces.append(heatmap | {"meta": {"y": centres_hz.tolist()}})
        titles.append(build_panel_title(f"<b>{title}</b>", left, 1, colour))
    return build_figure(
        traces,
        height,
        showlegend=False,
        annotations=titles,
        xaxis=build_axis("Time into the piece (ms)", domain=[0, 0.48]),
        xaxis2=build_axis("Time into the piece (ms)", domain=[0.52, 1], matches="x"),
        yaxis=build_channel_axis(centres_hz, "All channels (Hz)", domain=[0, 0.6]),
        yaxis2=build_tickless_axis(f"At {centres_hz[channel]:.0f} Hz", domain=[0.63, 1]),
    )


def plot_masking(maskings: Mapping[str, MaskingProfiles], height: int = 430) -> go.Figure:
    """Plot one row per title in `maskings`: the spectral profiles in quiet and in noise, shaded between."""
    traces, layout, titles, row_height = [], {}, [], 1 / len(maskings)
    for index, (title, masking) in enumerate(maskings.items()):
        suffix, top = str(index + 1) if index else "", 1 - index * row_height - 0.06
        panel: Properties = {"yaxis": f"y{suffix}", "showlegend": not index, "hovertemplate": "%{y:.0f}%"}
        panel["meta"] = {"x": masking.centres_hz.tolist()}
        traces += [
            build_line("Vowel", theme.GREY, 3, y=100 * masking.clean_profile, **panel),
            build_line("With noise", theme.RED, 2, y=100 * masking.noisy_profile, **panel)
            | {"fill": "tonexty", "fillcolor": theme.format_rgba(theme.RED, 0.3)},
        ]
        limits = [0, 105 * max(1, float(masking.noisy_profile.max()))]
        domain = [max(0, top - row_height + 0.1), top]
        layout[f"yaxis{suffix}"] = {"title": "Activity (%)", "domain": domain, "range": limits, "dtick": 50}
        titles.append(build_panel_title(f"<b>{theme.escape_text(title)}</b>", 0, top))
    layout["xaxis"] = build_channel_axis(masking.centres_hz, "Frequency (Hz)", anchor=f"y{suffix}")
    return build_figure(traces, height, annotations=titles, legend={"y": 1, "traceorder": "normal"}, **layout)


def plot_accuracy_loss(results: Results, height: int = 430) -> go.Figure:
    """Plot each system's accuracy in a two-point sweep whose points are quiet and noise, in that order."""
    names, rows = list(map(theme.escape_text, results.experiment.systems)), results.accuracy()
    traces = [
        build_bars(name, {"color": colour}, x=names, y=[100 * row.accuracy for row in rows[index::2]])
        | {"texttemplate": "%{y:.0f}", "textposition": "outside"}
        for index, (name, colour) in enumerate((("In quiet", theme.GREY), ("In noise", theme.RED)))
    ]
    y_axis = {"title": "Speakers named correctly (%)", "range": [0, 109], "dtick": 20}
    return build_figure(traces, height, yaxis=y_axis, xaxis={"tickangle": 0}, legend={"y": 1})
