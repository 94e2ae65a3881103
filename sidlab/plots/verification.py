"""Plots of verification results: ROC curves, DET curves and score histograms."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import plotly.graph_objects as go
from scipy.special import ndtri

from sidlab.experiments import Point, Results
from sidlab.plots import theme
from sidlab.plots.accuracy import assign_colours
from sidlab.plots.axes import build_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import (
    build_diagonal,
    build_histogram,
    build_line,
    build_markers,
    build_vertical_line,
)

type RateTransform = Callable[[np.ndarray], np.ndarray]

_DET_TICKS_PERCENT = np.array([0.1, 1, 5, 20, 50, 80, 99])
_MAX_VERTICES = 2000


def _compute_probit(rate: np.ndarray) -> np.ndarray:
    return ndtri(np.clip(rate, 0.0005, 0.9995))


# For each kind of curve, the maps from false acceptance rate to x and from false rejection rate to y.
RATE_TRANSFORMS: dict[str, tuple[RateTransform, RateTransform]] = {
    "roc": (lambda rate: 100 * rate, lambda rate: 100 - 100 * rate),
    "det": (_compute_probit, _compute_probit),
}


def roc(
    results: Results,
    normalised: bool = False,
    points: Sequence[Point] | None = None,
    threshold: float | None = None,
    height: int = 420,
) -> go.Figure:
    """Plot receiver operating characteristic (ROC) curves: true against false acceptance rate.

    Parameters
    ----------
    results : Results
        The run to plot.
    normalised : bool
        Use cohort-normalised scores instead of raw scores.
    points : sequence of Point, optional
        The sweep points to plot, one curve each. The default is all finished points.
    threshold : float, optional
        The score threshold to mark on each curve. By default, the equal error rate is marked.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        Rates in percent. The `customdata` of a vertex is [point index, threshold].

    References
    ----------
    Colombi et al., "Auditory Model Representation for Speaker Recognition" (1993), Figs. 3-4.
    """
    return build_figure(
        _iterate_curve_traces("roc", results, normalised, points, threshold),
        height,
        xaxis={"title": "False alarms (%)", "range": [-1, 101]},
        yaxis={"title": "Detections (%)", "range": [-1, 102]},
        shapes=[build_diagonal(0, 100)],
        legend={"orientation": "v", "x": 0.98, "xanchor": "right", "y": 0.03},
        margin={"t": 8},
    )


def det(
    results: Results,
    normalised: bool = False,
    points: Sequence[Point] | None = None,
    threshold: float | None = None,
    height: int = 420,
) -> go.Figure:
    """Plot detection error trade-off (DET) curves: false rejection against false acceptance rate.

    Parameters
    ----------
    results : Results
        The run to plot.
    normalised : bool
        Use cohort-normalised scores instead of raw scores.
    points : sequence of Point, optional
        The sweep points to plot, one curve each. The default is all finished points.
    threshold : float, optional
        The score threshold to mark on each curve. By default, the equal error rate is marked.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        Rates on normal-deviate axes, clipped to 0.05-99.95%. The `customdata` of a vertex is
        [point index, threshold].
    """
    limits, labels = list(ndtri([0.0003, 0.9997])), [f"{tick:g}" for tick in _DET_TICKS_PERCENT]
    axis = {"tickvals": ndtri(_DET_TICKS_PERCENT / 100), "ticktext": labels, "range": limits}
    return build_figure(
        _iterate_curve_traces("det", results, normalised, points, threshold),
        height,
        xaxis=axis | {"title": "False alarms (%)"},
        yaxis=axis | {"title": "Misses (%)"},
        shapes=[build_diagonal(*limits)],
    )


def score_histogram(
    results: Results,
    point: Point | int = 0,
    normalised: bool = False,
    threshold: float | None = None,
    height: int = 320,
) -> go.Figure:
    """Plot overlaid histograms of the target and impostor scores.

    Parameters
    ----------
    results : Results
        The run to plot.
    point : Point or int
        A point of the sweep, or its index.
    normalised : bool
        Use cohort-normalised scores instead of raw scores.
    threshold : float, optional
        The score to mark with a dashed line. The default is the threshold of the equal error rate.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        Two histograms over the same 36 bins, each summing to 100%.
    """
    claims = results.claims(point, normalised)
    edges = np.histogram_bin_edges(np.concatenate(claims), 36)
    traces = [
        build_histogram(f"{name} ({len(scores)})", scores, edges, {"color": colour, "opacity": 0.65})
        for name, scores, colour in (
            ("Impostors", claims.impostors, theme.ORANGE),
            ("Targets", claims.targets, theme.BLUE),
        )
    ]
    threshold = claims.roc.eer_threshold if threshold is None else threshold
    return build_figure(
        traces,
        height,
        barmode="overlay",
        bargap=0.05,
        xaxis=build_axis("Cohort-normalised score" if normalised else "Raw score"),
        yaxis={"title": "Claims (%)"},
        shapes=[build_vertical_line(threshold, theme.GREY)],
    )


def _iterate_curve_traces(
    kind: str, results: Results, normalised: bool, points: Sequence[Point] | None, threshold: float | None
) -> Iterator[Properties]:
    """Yield a curve and an operating-point marker for each of `points`. `kind` is "roc" or "det"."""
    transform_x, transform_y = RATE_TRANSFORMS[kind]
    points = results.finished_points if points is None else points
    colours = assign_colours([point.label for point in points])
    for point in points:
        rates, colour = results.claims(point, normalised).roc, colours[point.label]
        indices = np.unique(np.linspace(0, len(rates.false_rejection_rates) - 1, _MAX_VERTICES).astype(int))
        false_alarms, misses = rates.false_acceptance_rates[indices], rates.false_rejection_rates[indices]
        marker, group = {"color": colour, "size": 10}, str(point.index)
        name = theme.escape_text(f"{point.label}, EER {rates.eer:.1%}")
        yield build_line(name, colour, 2.5, marker=marker, legendgroup=group, hoverinfo="text") | {
            "x": transform_x(false_alarms),
            "y": transform_y(misses),
            "customdata": [[point.index, score] for score in rates.thresholds[indices].tolist()],
            "hovertext": list(
                map("{:.1%} false alarms, {:.1%} misses".format, false_alarms, misses, strict=True)
            ),
        }
        far, frr = (rates.eer, rates.eer) if threshold is None else rates.get_error_rates(threshold)
        x, y = transform_x(np.array([far])), transform_y(np.array([frr]))
        yield build_markers(None, marker, x=x, y=y, legendgroup=group, showlegend=False, hoverinfo="skip")
