"""Plots of box rankings. The `customdata` of a clickable box is [its index in `ranking.boxes`]."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from sidlab._runtime.grouping import group_by
from sidlab.auditory.aim.boxes import Box
from sidlab.auditory.aim.image import Image
from sidlab.experiments.boxes import CRITERIA, N_TOP_BOXES, Explanation, Ranking
from sidlab.plots import theme
from sidlab.plots.axes import build_axis, build_channel_axis, build_tickless_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import (
    NO_EXPORT_META,
    build_activity_map,
    build_box_outlines,
    build_diagonal,
    build_heatmap,
    build_markers,
    build_scatter,
)

_OVERLAY_COLOURS = (theme.SKY, theme.GREEN, theme.YELLOW, theme.PINK, theme.ORANGE)  # visible on a dark image
_ZOOM_STEP_MS = 13  # just over the paper's 12.8 ms box; a coarse step makes the axis range change rarely


def top_boxes(
    image: Image, ranking: Ranking, n_top: int = N_TOP_BOXES, selected: int | None = None, height: int = 380
) -> go.Figure:
    """Outline the highest-ranked boxes on an auditory image.

    Parameters
    ----------
    image : Image
        The background: one frame or a mean image, of shape (n_channels, n_lags).
    ranking : Ranking
        The output of `sidlab.experiments.boxes.rank_boxes`.
    n_top : int
        The number of boxes to outline. Up to 20 are labelled with their ranks.
    selected : int, optional
        The index in `ranking.boxes` of a box to highlight.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        Hovering shows the rank of any box. Its `customdata` is [its index in `ranking.boxes`].
    """
    indices = ranking.top(n_top)
    boxes = [ranking.boxes[index] for index in indices]
    traces = [_build_box_layer(image, boxes, f"The best {len(boxes)}", theme.SKY)]
    traces += _build_selection_traces(image, ranking, selected, indices)
    if n_top <= 20:
        x, y = _compute_label_positions(boxes, image)
        font = {"color": "white", "size": 15, "weight": 700, "shadow": "0 0 2px black, 0 0 3px black"}
        ranks = [str(index + 1) for index in range(len(boxes))]
        labels = build_scatter(None, "text", x=x, y=y, text=ranks, textfont=font, hoverinfo="skip")
        traces.append(labels | {"meta": NO_EXPORT_META})
    return _plot_overlay(image, traces, height, showlegend=False, margin={"t": 8})


def agreed_boxes(
    image: Image,
    ranking: Ranking,
    groups_by_box: Mapping[int, Sequence[int]],
    n_groups: int,
    height: int = 380,
    selected: int | None = None,
) -> go.Figure:
    """Outline the groups' highest-ranked boxes, coloured by whether all groups, some or one selected them.

    Parameters
    ----------
    image : Image
        The background: one frame or a mean image, of shape (n_channels, n_lags).
    ranking : Ranking
        The ranking whose boxes `groups_by_box` indexes.
    groups_by_box : mapping of int to sequence of int
        For each box index, the indices of the speaker groups that rank it among their best.
    n_groups : int
        The number of speaker groups in the run.
    height : int
        Figure height in pixels.
    selected : int, optional
        The index in `ranking.boxes` of a box to highlight.

    Returns
    -------
    plotly.graph_objects.Figure
        Hovering shows the rank of any box. Its `customdata` is [its index in `ranking.boxes`].

    References
    ----------
    Iliadi and Bleeck, "Speaker Identification Using Auditory Modelling and Vector Quantization", Figs. 5-6.
    """
    layers: dict[str, list[Box]] = {"In every group": [], "In some": [], "In one": []}
    for index, groups in groups_by_box.items():
        name = "In every group" if len(groups) == n_groups else "In one" if len(groups) == 1 else "In some"
        layers[name].append(ranking.boxes[index])
    styles = (theme.SKY, "solid", 0.3), (theme.GREEN, "solid", 0.15), (theme.YELLOW, "dot", 0.04)
    outlines = [
        _build_box_layer(image, boxes, name, *style)
        for (name, boxes), style in zip(layers.items(), styles, strict=True)
        if boxes
    ]
    traces = outlines[::-1] + _build_selection_traces(image, ranking, selected, groups_by_box)
    return _plot_overlay(image, traces, height, legend={"traceorder": "reversed"})


def named_boxes(image: Image, layers: Mapping[str, Iterable[Box]], height: int = 380) -> go.Figure:
    """Outline named sets of boxes on an auditory image, one colour per set.

    Parameters
    ----------
    image : Image
        The background: one frame or a mean image, of shape (n_channels, n_lags).
    layers : mapping of str to iterable of Box
        The boxes of each legend entry.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        The image, with lag in ms on the x axis, and one trace per entry of `layers`.
    """
    traces = []
    for index, (name, boxes) in enumerate(layers.items()):
        colour = _OVERLAY_COLOURS[2 * index % len(_OVERLAY_COLOURS)]
        traces.append(_build_box_layer(image, boxes, name, colour, "dash" if index % 2 else "solid"))
    return _plot_overlay(image, traces, height)


def zoom_to_boxes(*figures: go.Figure) -> go.Figure:
    """End the lag axes of `figures` just after their last outlined box, in place. Return the first figure."""
    outlines_ms = [trace.x for figure in figures for trace in figure.select_traces({"fill": "toself"})]
    last_ms, max_ms = np.nanmax(np.concatenate(outlines_ms)), figures[0].layout.xaxis.range[1]
    stop_ms = min(_ZOOM_STEP_MS * np.ceil(1.02 * last_ms / _ZOOM_STEP_MS), max_ms)
    for figure in figures:
        figure.update_xaxes(range=[0, stop_ms])
    return figures[0]


def box_merits(ranking: Ranking, height: int = 300) -> go.Figure:
    """Plot each box's value of the ranking criterion against its centre lag.

    Parameters
    ----------
    ranking : Ranking
        The output of `sidlab.experiments.boxes.rank_boxes`.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        One line per band of channels, with lag in ms. A point's `customdata` is [index in `ranking.boxes`].
    """
    bands = group_by(range(len(ranking.boxes)), lambda index: ranking.boxes[index].channels)
    traces = [
        build_scatter(
            ranking.boxes[indices[0]].format_extent(ranking.aim).partition(", ")[2],
            "lines+markers",
            x=[_compute_centre_ms(ranking.boxes[index], ranking.aim.rate_hz) for index in indices],
            y=ranking.values[indices],
            marker={"size": 5},
            customdata=[[index] for index in indices],
        )
        for indices in bands.values()
    ]
    y_axis = _build_criterion_axis(ranking) | {"title": CRITERIA[ranking.criterion]}
    return build_figure(traces, height, xaxis={"title": "Time interval (ms)"}, yaxis=y_axis)


def merit_against_loudness(
    image: Image, ranking: Ranking, n_top: int = N_TOP_BOXES, height: int = 300
) -> go.Figure:
    """Plot each box's value of the ranking criterion against its mean activity.

    Parameters
    ----------
    image : Image
        The mean image in which activity is measured, of shape (n_channels, n_lags).
    ranking : Ranking
        The output of `sidlab.experiments.boxes.rank_boxes`.
    n_top : int
        The number of highest-ranked boxes to draw in blue.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A scatter plot with the Pearson correlation in its title.
    """
    loudness, values = ranking.compute_box_means(image), ranking.values
    traces = [
        build_markers(name, marker, x=loudness[indices], y=values[indices], hoverinfo="text")
        | {"hovertext": [ranking.boxes[index].format_extent(ranking.aim) for index in indices]}
        for name, indices, marker in (
            ("The rest", ranking.order[n_top:].tolist(), {"color": theme.GREY, "size": 5, "opacity": 0.6}),
            ("The best", ranking.top(n_top), {"color": theme.BLUE, "size": 8}),
        )
    ]
    correlation = f"r = {np.corrcoef(loudness, values)[0, 1]:.2f}" if np.ptp(values) else "all equal"
    return build_figure(
        traces,
        height,
        showlegend=False,
        title={"text": f"<b>{ranking.criterion.capitalize()}</b>: {correlation}", "font": {"size": 15}},
        margin={"l": 44, "t": 28, "b": 40},
        xaxis={"title": "Loudness (mean activity)"},
        yaxis=_build_criterion_axis(ranking),
    )


def box_trials(explanation: Explanation, height: int = 300) -> go.Figure:
    """Plot one box's distortion in each trial: the nearest non-target codebook's against the target's.

    Parameters
    ----------
    explanation : Explanation
        The output of `sidlab.experiments.boxes.explain_box`.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A scatter plot. The box identifies the speaker correctly in trials above the diagonal.
    """
    target, non_target = explanation.target_distortions, explanation.min_nontarget_distortions
    speakers = np.array(list(map(theme.escape_text, explanation.speakers)))
    traces = [
        build_markers(f"{mask.sum()} {name}", {"color": colour, "symbol": symbol, "size": 6, "opacity": 0.75})
        | {"x": target[mask], "y": non_target[mask], "hovertext": speakers[mask], "hoverinfo": "text"}
        for name, mask, colour, symbol in (
            ("right", target < non_target, theme.BLUE, "circle"),
            ("wrong", target >= non_target, theme.ORANGE, "x"),
        )
    ]
    limits = [0.9 * np.min([target, non_target]), 1.05 * np.max([target, non_target])]
    return build_figure(
        traces,
        height,
        showlegend=True,
        margin={"l": 28, "r": 4, "t": 28, "b": 28},
        shapes=[build_diagonal(*limits)],
        xaxis=build_tickless_axis("A trial's distortion: own codebook", range=limits, showline=True),
        yaxis=build_tickless_axis("Nearest other", range=limits, showline=True),
    )


def _build_criterion_axis(ranking: Ranking) -> Properties:
    return {"tickformat": ".0%" if ranking.criterion == "accuracy" else ""}


def _plot_overlay(image: Image, traces: list[Properties], height: int, **layout: Any) -> go.Figure:
    """Plot `traces` over a heat map of `image`."""
    step_ms = 1000 / image.rate_hz
    peak = 1.6 * float(np.quantile(image.values, 0.998)) or 1  # headroom keeps the outlines visible
    heatmap = build_activity_map(
        "Mean image", image.values, peak, x0=step_ms / 2, dx=step_ms, hoverinfo="skip"
    )
    heatmap["meta"] = {"y": image.centres_hz.tolist()}
    lag_axis = build_axis("Time interval (ms)", range=[0, image.values.shape[1] * step_ms])
    layout = {"showlegend": True, "xaxis": lag_axis, "yaxis": build_channel_axis(image.centres_hz), **layout}
    return build_figure([heatmap, *traces], height, **layout)


def _build_box_layer(
    image: Image, boxes: Iterable[Box], name: str, colour: str, dash: str = "solid", opacity: float = 0.08
) -> Properties:
    outlines = build_box_outlines(theme.escape_text(name), boxes, image, cliponaxis=False, fill="toself")
    line = {"color": colour, "width": 2, "dash": dash}
    return outlines | {"line": line, "fillcolor": theme.format_rgba(colour, opacity)}


def _build_selection_traces(
    image: Image, ranking: Ranking, selected_index: int | None, outlined_indices: Collection[int]
) -> list[Properties]:
    """Build the selected box's highlight, if any, and a transparent heat map that maps clicks to boxes.

    Among overlapping boxes, prefer those in `outlined_indices`, then the smallest, then the most central.
    """
    first_lags, n_lags, first_channels, n_channels = np.array(ranking.boxes).T
    lags = np.union1d(first_lags, first_lags + n_lags)
    channels = np.union1d(first_channels, first_channels + n_channels)
    # The centre of each cell as a fraction of each box, broadcasting to (n_rows, n_columns, n_boxes).
    x = ((lags[1:] + lags[:-1])[None, :, None] / 2 - first_lags) / n_lags
    y = ((channels[1:] + channels[:-1])[:, None, None] / 2 - first_channels) / n_channels
    offsets, areas = np.maximum(abs(x - 0.5), abs(y - 0.5)), n_lags * n_channels
    costs = areas + offsets + areas.max() * ~np.isin(range(len(areas)), list(outlined_indices))
    box_indices = np.where(offsets < 0.5, costs, np.inf).argmin(axis=-1)
    ranks = np.argsort(ranking.order) + 1
    labels = [
        f"Rank {ranks[index]}<br>{box.format_extent(ranking.aim)}" for index, box in enumerate(ranking.boxes)
    ]
    targets = build_heatmap("Rank", ranks[box_indices], x=1000 * lags / image.rate_hz, y=channels - 0.5)
    targets |= {"opacity": 0, "meta": NO_EXPORT_META, "customdata": box_indices[..., None].tolist()}
    targets |= {"hovertext": np.array(labels)[box_indices].tolist(), "hoverinfo": "text"}
    if selected_index is None:
        return [targets]
    highlight = _build_box_layer(image, [ranking.boxes[selected_index]], "Selected", "#ffffff", "dot", 0.25)
    return [highlight | {"showlegend": False}, targets]


def _compute_label_positions(boxes: Iterable[Box], image: Image) -> tuple[list[float], list[float]]:
    """Return label lags (ms) and channels: at the top of each box, moved down to avoid earlier labels."""
    n_channels, n_lags = image.values.shape
    width_ms, line_height = 0.045 * 1000 * n_lags / image.rate_hz, n_channels / 16
    xs: list[float] = []
    ys: list[float] = []
    for box in boxes:
        x, y = _compute_centre_ms(box, image.rate_hz), box.channels.stop - 0.75 * line_height
        nearby_ys = [label_y for label_x, label_y in zip(xs, ys, strict=True) if abs(label_x - x) < width_ms]
        min_y = box.first_channel
        while y - line_height > min_y and any(abs(label_y - y) < line_height for label_y in nearby_ys):
            y -= line_height
        xs.append(x)
        ys.append(y)
    return xs, ys


def _compute_centre_ms(box: Box, rate_hz: int) -> float:
    return 1000 * (box.first_lag + box.n_lags / 2) / rate_hz
