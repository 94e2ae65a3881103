"""A draggable verification threshold on the score histogram, linked to the ROC or DET curve."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from sidlab import plots
from sidlab._runtime.cache import compute_key
from sidlab.experiments import Results
from sidlab.metrics import ROC
from sidlab.plots import theme
from sidlab.plots.verification import RATE_TRANSFORMS
from sidlab.snippets import SnippetLine
from sidlab.ui.page_layout import create_row
from sidlab.ui.widgets.components import mount_component
from sidlab.ui.widgets.controls import register_widget, render_segmented_control
from sidlab.ui.widgets.widget_sync import reset_on_change, set_widget_values

_SCORE_NAMES = {"raw": "Raw scores", "cohort": "Cohort-normalised"}


def render_threshold(results: Results) -> list[SnippetLine]:
    """Render the threshold controls and charts for the first point of `results`, and return their code."""
    with create_row():
        score_type = render_segmented_control(
            "Scores", _SCORE_NAMES, "threshold.scores", format_option=_SCORE_NAMES.__getitem__
        )
        normalised = score_type == "cohort"
        curve_type = render_segmented_control(
            "Curve", RATE_TRANSFORMS, "threshold.curve", format_option=str.upper
        )
        st.space("stretch")
        user_threshold = render_threshold_input(results.claims(0, normalised).roc, "threshold")
    lines = render_threshold_charts(results, normalised, curve_type, user_threshold, "threshold")
    raw_eer, normalised_eer = results.claims().roc.eer, results.claims(normalised=True).roc.eer
    st.caption(
        f"Drag the line: claims to its right are accepted. The equal error rate (EER) is {raw_eer:.1%} on "
        f"raw scores, and {normalised_eer:.1%} when cohort-normalised: set against the other targets' scores."
    )
    return lines


def render_threshold_input(rates: ROC, key: str) -> float | None:
    """Render the URL-bound threshold input, which dragging also sets. Returns None for the EER threshold."""
    # New scores invalidate the threshold.
    reset_on_change(f"{key}-digest", compute_key(rates.thresholds.tolist()), {f"{key}.at": None})
    st.markdown("Threshold", width="content")
    user_threshold = st.number_input(
        "Threshold",
        value=None,
        step=float(np.ptp(rates.thresholds) / 100) or None,
        format="%.4g",
        placeholder=f"{rates.eer_threshold:.4g}",
        label_visibility="collapsed",
        width=150,
        **register_widget(f"{key}.at", None),
    )
    reset_threshold = partial(set_widget_values, {f"{key}.at": None})
    st.button("Equal errors", f"{key}-equal", on_click=reset_threshold, disabled=user_threshold is None)
    return user_threshold


def render_threshold_charts(
    results: Results,
    normalised: bool,
    curve_type: str,
    user_threshold: float | None,
    key: str,
    style_figure: Callable[[go.Figure], go.Figure] = lambda figure: figure,
) -> list[SnippetLine]:
    """Render the first point's histogram and "roc" or "det" curve at `user_threshold`. Return their code."""
    point = results.points[0]
    claims = results.claims(point, normalised)
    rates = claims.roc
    threshold = rates.eer_threshold if user_threshold is None else user_threshold
    margin = 0.03 * np.ptp(rates.thresholds)
    score_range = [rates.thresholds[0] - margin, rates.thresholds[-1] + margin]
    histogram = plots.score_histogram(results, point, normalised, threshold, 295)
    _mark_acceptance_region(histogram, threshold, score_range)
    curve_figure = getattr(plots, curve_type)(results, normalised, [point], threshold, 375)
    curve_figure.data[-1].marker.update(size=14, line_color="white", line_width=2)
    far, frr = rates.false_acceptance_rates, rates.false_rejection_rates
    error_counts = np.round([frr * len(claims.targets), far * len(claims.impostors)])
    transform_x, transform_y = RATE_TRANSFORMS[curve_type]
    payload: dict[str, Any] = {
        "id": st.session_state[f"{key}-digest"],
        "at": threshold,
        "range": score_range,
        "thresholds": rates.thresholds.tolist(),
        "outcomes": np.column_stack([*error_counts, transform_x(far), transform_y(frr)]).tolist(),
        "n_targets": len(claims.targets),
        "n_impostors": len(claims.impostors),
        "figures": [style_figure(figure).to_json(validate=False) for figure in (histogram, curve_figure)],
        "names": [f"{key}-scores", f"{key}-{curve_type}"],
    }
    mount_component(
        "threshold", key, payload, rest=lambda event: set_widget_values({f"{key}.at": float(event["at"])})
    )
    arguments = f"normalised={normalised}, threshold={user_threshold}"
    return [
        "from sidlab import plots",
        f"point = results.points[{point.index}]",
        f"plots.score_histogram(results, point, {arguments}).show()",
        f"plots.{curve_type}(results, points=[point], {arguments}).show()",
    ]


def _mark_acceptance_region(histogram: go.Figure, threshold: float, score_range: list[float]) -> None:
    """Shade and label the acceptance region. static/threshold.js moves the shapes and labels."""
    region = {"x0": threshold, "x1": score_range[1], "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    histogram.add_shape(region, type="rect", fillcolor=theme.format_rgba(theme.GREEN, 0.1), line_width=0)
    position = {"x": threshold, "yref": "paper", "y": 1, "yanchor": "top"}
    for text, anchor in ("◂ rejected ", "right"), (" accepted ▸", "left"):
        histogram.add_annotation(position, text=text, xanchor=anchor, showarrow=False)
    max_height = max(max(bars.y) for bars in histogram.data)
    histogram.update_xaxes(range=score_range, automargin=False, fixedrange=True)
    histogram.update_yaxes(range=[0, 1.15 * max_height], automargin=False, fixedrange=True)
