"""Plots of identification accuracy: curves, surfaces and confusion matrices."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go

from sidlab.errors import SettingError
from sidlab.experiments import Accuracy, Point, Results
from sidlab.experiments.design import format_value
from sidlab.papers.published import PublishedResults
from sidlab.plots import theme
from sidlab.plots.axes import build_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import build_heatmap, build_markers, build_scatter

type Runs = Results | Sequence[Results] | Mapping[str, Results]

_DASH_STYLES = ("solid", "dash", "longdashdot", "longdash", "dashdot")
_MARKER_SYMBOLS = ("circle", "square", "triangle-up", "x", "star", "hexagon")
_HOVER_TEMPLATE = (
    "%{y:.1f}% (95% interval %{customdata[2]:.0f}–%{customdata[3]:.0f})<br>"
    "enrolled on %{customdata[4]:.1f} s, tested on %{customdata[5]:.1f} s<extra>%{fullData.name}</extra>"
)
_ACCURACY_AXIS = {"title": "Accuracy (%)", "range": [-2, 104], "dtick": 20}
_CHANCE_STYLE = {"name": "chance", "line": {"color": theme.GREY, "dash": "dot", "width": 1.5}}


def curve(
    runs: Runs, x: str | None = None, published: PublishedResults | None = None, height: int = 420
) -> go.Figure:
    """Plot identification accuracy, with its standard error, against a swept setting.

    There is one series for each run, system and value of any other sweep axis. A numeric setting is drawn as
    lines, and any other as bars.

    Parameters
    ----------
    runs : Results, sequence of Results, or mapping of str to Results
        The runs to overlay. The keys of a mapping are used in the legend.
    x : str, optional
        The path of a swept setting, or "system". The default is the first run's first sweep axis, or
        "system" if it has none.
    published : PublishedResults, optional
        A paper's accuracies, drawn as open diamonds if they have the same x axis.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        Accuracy in percent. The `customdata` of a measured point starts with [index in `runs`, point index].

    Raises
    ------
    SettingError
        If a run does not sweep `x`.
    """
    runs = _label_runs(runs)
    experiments = [results.experiment for results in runs.values()]
    path = x or next(iter(experiments[0].axes), "system")
    if path != "system":
        path = experiments[0].resolve_path(path)
    for run_name, results in runs.items():
        if path not in ("system", *results.experiment.axes):
            raise SettingError(f"{run_name} does not sweep {path}; overlay runs that share an axis")
    systems = list(dict.fromkeys(*experiment.systems for experiment in experiments))
    values = systems if path == "system" else [*experiment.axes[path] for experiment in experiments]
    is_numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    colours = assign_colours(systems)

    def get_coordinate(value: Any) -> Any:
        return value if is_numeric else theme.escape_text(format_value(value))

    traces: list[Properties] = []
    series_counts: Counter[str] = Counter()
    for run_index, name, rows in _iterate_series(runs, path):
        rows = sorted(rows, key=lambda row: row.labels[path]) if is_numeric else rows
        trace: Properties = {
            "name": theme.escape_text(name),
            "x": [get_coordinate(row.labels[path]) for row in rows],
            "y": [100 * row.accuracy for row in rows],
            "error_y": _build_error_bars([row.sem and 100 * row.sem for row in rows]),
            "customdata": [
                [run_index, row.points[0], 100 * row.ci_low, 100 * row.ci_high, row.train_s, row.test_s]
                for row in rows
            ],
            "hovertemplate": _HOVER_TEMPLATE,
        }
        system = rows[0].labels["system"]
        style_index = series_counts[system]
        series_counts[system] += 1
        if is_numeric:
            dash = _DASH_STYLES[style_index % len(_DASH_STYLES)]
            line = {"color": colours[system], "width": 2.5, "dash": dash}
            marker = {"size": 9, "symbol": _MARKER_SYMBOLS[style_index % len(_MARKER_SYMBOLS)]}
            trace |= {"type": "scatter", "mode": "lines+markers", "line": line, "marker": marker}
        else:
            trace |= {"type": "bar", "marker": {"color": colours[system], "opacity": 0.7**style_index}}
        if path == "system":
            trace["marker"]["color"] = [colours[row.labels["system"]] for row in rows]
            trace["showlegend"] = len(runs) > 1
        traces.append(trace)
    if published and (published.axis or "system") == path:
        traces += _iterate_published_traces(published, colours)

    shapes = []
    if path == "protocol.n_speakers":
        sizes = sorted(set(map(int, values)))
        traces.append(build_scatter(None, "lines", x=sizes, y=[100 / size for size in sizes]) | _CHANCE_STYLE)
    else:
        chances = {round(100 * row.chance, 6) for results in runs.values() for row in results.accuracy()}
        label = {"text": "chance", "textposition": "end", "font": {"size": 12, "color": theme.GREY}}
        shape = _CHANCE_STYLE | {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "label": label}
        shapes = [shape | {"y0": chance, "y1": chance} for chance in sorted(chances)]
    title = "" if path == "system" else theme.escape_text(experiments[0].format_axis_title(path))
    x_axis = _build_sweep_axis(title, list(dict.fromkeys(map(get_coordinate, values))), is_numeric)
    return build_figure(
        traces, height, xaxis=x_axis, yaxis=_ACCURACY_AXIS, shapes=shapes, showlegend=True, bargap=0.4
    )


def surface(results: Results, system: str | None = None, height: int = 420) -> go.Figure:
    """Plot one system's accuracy over a two-axis sweep as a labelled heat map.

    Parameters
    ----------
    results : Results
        A run with two sweep axes. The first is horizontal.
    system : str, optional
        The name of a system in the run. The default is the first.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        Accuracy in percent. The `customdata` of a cell is [0, point index].

    Raises
    ------
    SettingError
        If the run does not have exactly two sweep axes.
    """
    experiment = results.experiment
    if (n_axes := len(experiment.axes)) != 2:
        raise SettingError(f"a surface needs a sweep of two axes, but this run has {n_axes}; plot a curve")
    system = results.get_point(system).system_name
    (x_path, x_values), (y_path, y_values) = experiment.axes.items()
    rows = [row for row in results.accuracy() if row.labels["system"] == system]
    cells = [(y_values.index(row.labels[y_path]), x_values.index(row.labels[x_path])) for row in rows]
    percentages = np.full((len(y_values), len(x_values)), np.nan)
    for cell, row in zip(cells, rows, strict=True):
        percentages[cell] = 100 * row.accuracy
    labels, click_data = [f"{row.accuracy:.0%}" for row in rows], [[0, row.points[0]] for row in rows]
    return build_figure(
        _build_table_traces(percentages, 100, cells, labels, labels, click_data),
        height,
        xaxis=_build_category_axis(experiment.format_axis_title(x_path), list(map(format_value, x_values))),
        yaxis=_build_category_axis(experiment.format_axis_title(y_path), list(map(format_value, y_values))),
    )


def confusion(
    results: Results, point: Point | int = 0, group: int | None = 0, height: int = 460
) -> go.Figure:
    """Plot a confusion matrix: trial counts by true speaker (rows) and predicted speaker (columns).

    Parameters
    ----------
    results : Results
        The run to plot.
    point : Point or int
        A point of the sweep, or its index.
    group : int or None
        The index of a speaker group, or None for all groups.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        The `customdata` of a non-zero cell is its [row, column] in `results.confusions(point, group)`.
    """
    speakers, counts = results.confusions(point, group)
    cells = np.argwhere(counts).tolist()
    hover_texts = [f"{speakers[i]} named as {speakers[j]}: {counts[i, j]}" for i, j in cells]
    labels = [str(counts[i, j]) if len(speakers) <= 20 else "" for i, j in cells]
    return build_figure(
        _build_table_traces(counts, int(counts.max()), cells, labels, hover_texts, cells),
        height,
        xaxis=_build_category_axis("Named", speakers),
        yaxis=_build_category_axis("Spoke", speakers) | {"range": [len(speakers) - 0.5, -0.5]},
    )


def assign_colours(systems: Sequence[str]) -> dict[str, str]:
    """Map each preset in `systems` to its fixed colour, and every other name to an unused palette colour."""
    colours = {name: theme.SYSTEM_COLOURS[name] for name in systems if name in theme.SYSTEM_COLOURS}
    # Beside presets, prefer green and pink: the other colours form similar pairs.
    palette = dict.fromkeys((theme.GREEN, theme.PINK, *theme.PALETTE) if colours else theme.PALETTE)
    unused_colours = [colour for colour in palette if colour not in colours.values()] or list(palette)
    return colours | dict(zip([name for name in systems if name not in colours], cycle(unused_colours)))


def _label_runs(runs: Runs) -> Mapping[str, Results]:
    if isinstance(runs, Results):
        return {runs.experiment.name: runs}
    if isinstance(runs, Mapping):
        return runs
    return {f"{number}. {results.experiment.name}": results for number, results in enumerate(runs, 1)}


def _iterate_series(runs: Mapping[str, Results], path: str) -> Iterator[tuple[int, str, list[Accuracy]]]:
    """Yield (run index, legend name, rows) for each set of rows that differ only in the setting `path`."""
    for run_index, (run_name, results) in enumerate(runs.items()):
        series: dict[str, list[Accuracy]] = {}
        for row in results.accuracy():
            labels = [
                value if name == "system" else f"{name.rpartition('.')[2]} {format_value(value)}"
                for name, value in row.labels.items()
                if name != path
            ]
            series.setdefault(", ".join([*labels, run_name] if len(runs) > 1 else labels), []).append(row)
        yield from ((run_index, name, rows) for name, rows in series.items())


def _iterate_published_traces(
    published: PublishedResults, colours: Mapping[str, str]
) -> Iterator[Properties]:
    """Yield marker traces of `published`. Lines would imply values that the paper does not state."""
    averages = [value for value in published.values if value.system in colours and value.fold is None]
    for system in colours if published.axis else [None]:  # a bar chart has one trace for all systems
        if values := [value for value in averages if system in (None, value.system)]:
            colour = colours[system] if system else theme.GREY
            error_bars = _build_error_bars([value.error_percent for value in values])
            yield build_markers(
                theme.escape_text(f"{system}: {published.label}" if system else published.label),
                {"symbol": "diamond-open", "size": 11, "color": colour, "line": {"width": 2}},
                x=[value.axis_value if system else theme.escape_text(value.system) for value in values],
                y=[value.percent for value in values],
                error_y=error_bars | {"color": theme.format_rgba(colour, 0.4), "width": 0},
                hovertemplate="%{y}%<extra>%{fullData.name}</extra>",
            )


def _build_error_bars(errors: list[float | None]) -> Properties:
    return {"array": errors, "thickness": 1.3, "width": 4}


def _build_sweep_axis(title: str, values: list[Any], is_numeric: bool) -> Properties:
    """Build an axis that spans all `values`, so that its range is constant while a run is in progress."""
    if not is_numeric:
        return build_axis(title, type="category", categoryarray=values, range=[-0.5, len(values) - 0.5])
    is_log = min(values) > 0 and max(values) >= 8 * min(values) and np.median(values) < 0.4 * max(values)
    start, stop = np.log10([min(values), max(values)]) if is_log else (min(values), max(values))
    margin = 0.06 * (stop - start) or 1
    limits, ticks = [start - margin, stop + margin], values if len(values) <= 12 else None
    return build_axis(title, type="log" if is_log else "linear", range=limits, tickvals=ticks)


def _build_table_traces(
    values: np.ndarray,
    maximum: float,
    cells: list,
    labels: list[str],
    hover_texts: list[str],
    click_data: list,
) -> list[Properties]:
    """Build a heat map of `values`, and transparent click targets at the (row, column) pairs in `cells`."""
    heatmap = build_heatmap(
        None, values, zmin=0, zmax=maximum, colorscale=theme.TABLE_COLOURS, xgap=1, ygap=1
    )
    targets = build_scatter(None, "markers+text", marker={"size": 24, "opacity": 0}, showlegend=False)
    targets |= {"x": [column for _, column in cells], "y": [row for row, _ in cells], "text": labels}
    targets |= {"hovertext": list(map(theme.escape_text, hover_texts)), "hoverinfo": "text"}
    return [heatmap | {"hoverinfo": "skip"}, targets | {"customdata": click_data}]


def _build_category_axis(title: str, names: Sequence[str]) -> Properties:
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(map(theme.escape_text, names))}
    limits = [-0.5, len(names) - 0.5]
    return build_axis(theme.escape_text(title), showticklabels=len(names) <= 30, range=limits, **ticks)
