"""The "Try one box" tab, which evaluates a single box against the full tiling on held-out speakers."""

from typing import Any

import plotly.graph_objects as go
import streamlit as st

from sidlab import plots
from sidlab.analysis.box_ranking_run import BoxRankingRun
from sidlab.auditory.aim.boxes import Box
from sidlab.errors import CorpusError
from sidlab.experiments import Results, boxes
from sidlab.experiments.engine.plan import format_design_size
from sidlab.frontends.sai import SAI
from sidlab.plots import theme
from sidlab.snippets import SnippetLine
from sidlab.ui.corpus_state import get_corpus, get_talkers, run_experiment
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import register_widget, render_segmented_control
from sidlab.ui.widgets.job_progress import poll_job_result
from sidlab.ui.widgets.widget_sync import set_widget_values

_HEIGHT_PX = 350
_USER_COLOUR = theme.GREEN
_NOISES = {"Quiet": None, "Babble, 0 dB": "babble"}
_SLIDER_KEYS = "boxes.lags_ms", "boxes.channels"
_LAG_STEP = 4  # a box's lag bounds are multiples of this


def render_box_evaluation(run: BoxRankingRun, criterion: boxes.Criterion, n_top: int) -> list[SnippetLine]:
    """Render a box editor over the first group's mean image, and the box's accuracy on the other speakers."""
    ranking, image = boxes.rank_boxes(run.results, criterion, 0), run.compute_mean_image(run.get_speakers(0))
    suggested_box, (paper_box,) = boxes.suggest_box(ranking, n_top), SAI().list_boxes()
    sliders = _BoxSliders(suggested_box, image.values.shape, image.rate_hz)
    row = st.container(horizontal=True, wrap=False)
    with row.container(gap="xsmall"):
        chart_container = st.container()
        box = sliders.render_sliders()
        top_boxes = [ranking.boxes[index] for index in ranking.top(n_top)]
        layers = {"Paper's box": [paper_box], f"Group 1's best {n_top}": top_boxes, "Your box": [box]}
        figure = plots.named_boxes(image, layers, _HEIGHT_PX)
        figure.data[1].update(line_width=8)  # visible under an identical user box
        figure.data[2].update(line_width=1.5, line_dash="solid")
        figure.data[3].update(
            line_width=3, line_color=_USER_COLOUR, fillcolor=theme.format_rgba(_USER_COLOUR, 0.1)
        )
        with chart_container:
            render_chart(figure, "boxes-drawing", on_select=sliders.set_from_rectangle)
    with row.container(width=310, gap="xsmall"):
        noise = _NOISES[render_segmented_control("Test speech", _NOISES, "boxes.noise")]
        accuracy_container = st.container(height=_HEIGHT_PX - 40, border=False)
        st.button(
            "Use the suggested box",
            "boxes-suggest",
            on_click=sliders.set_box,
            args=(suggested_box,),
            disabled=box == suggested_box,
            icon=":material/lightbulb:",
        )
        results = _evaluate_box(run, box, noise)
    subject = "The suggested box, around the best," if box == suggested_box else "Yours"
    caption = f"Drag over the image to draw a box. {subject} covers {box.format_extent(ranking.aim)}"
    caption += ": the very box that the paper chose." if box == paper_box else "."
    if results:
        with accuracy_container:
            render_chart(_plot_accuracies(results, len(ranking.boxes)), "boxes-accuracy")
        notes = [note for note in results.notes if note.startswith("Scaled")]
        caption += f" It is tried on {format_design_size(results.experiment)}, none from group 1; "
        caption += "± is the standard error. " + escape_markdown(" ".join(notes))
    st.caption(caption)
    talkers = ", talkers" * bool(get_talkers())
    return [
        "from sidlab.auditory.aim.boxes import Box",
        f"experiment, test_corpus = boxes.what_if(results, corpus, {box!r})",
        ('experiment = experiment.replace({{"test.noise": {}}})', noise),
        f"plots.curve(sidlab.run(experiment, test_corpus{talkers}, fit=True)).show()",
    ]


class _BoxSliders:
    """Two URL-bound range sliders that edit a box: its lags in ms, and its 1-based inclusive channels."""

    def __init__(self, default: Box, shape: tuple[int, ...], rate_hz: int) -> None:
        self.default, (self.n_channels, self.n_lags), self.lag_ms = default, shape, 1000 / rate_hz

    def get_ranges(self, box: Box) -> tuple[Any, Any]:
        lags_ms = tuple(round(lag * self.lag_ms, 6) for lag in (box.lags.start, box.lags.stop))
        return lags_ms, (box.channels.start + 1, box.channels.stop)

    def set_box(self, box: Box) -> None:
        set_widget_values(dict(zip(_SLIDER_KEYS, self.get_ranges(box), strict=True)))

    def set_from_rectangle(self, rectangle: dict[str, list[float]]) -> None:
        y_min, y_max = sorted(rectangle["y"])
        self.set_box(self._build_box(sorted(rectangle["x"]), (round(y_min + 1.5), round(y_max + 0.5))))

    def render_sliders(self) -> Box:
        state = st.session_state
        lags_ms, channels = default_ranges = self.get_ranges(self.default)
        if default_ranges != state.get("boxes-suggestion") == tuple(map(state.get, _SLIDER_KEYS)):
            self.set_box(self.default)  # an unedited box tracks the suggestion
        state["boxes-suggestion"] = default_ranges
        lag_column, channel_column = st.columns(2, gap="medium")
        lags_ms = lag_column.slider(
            "Time interval",
            0.0,
            round(self.n_lags * self.lag_ms, 6),
            lags_ms,
            round(_LAG_STEP * self.lag_ms, 6),
            "%.1f ms",
            **register_widget(_SLIDER_KEYS[0], lags_ms),
        )
        channels = channel_column.slider(
            "Channels", 1, self.n_channels, channels, **register_widget(_SLIDER_KEYS[1], channels)
        )
        return self._build_box(lags_ms, channels)

    def _build_box(self, lags_ms: Any, channels: Any) -> Box:
        """Convert slider ranges to the nearest non-empty box within the image."""
        start, stop = (_LAG_STEP * round(lag_ms / self.lag_ms / _LAG_STEP) for lag_ms in lags_ms)
        start = min(max(start, 0), self.n_lags - _LAG_STEP)
        first_channel, last_channel = (min(max(channel, 1), self.n_channels) for channel in channels)
        n_lags = max(min(stop, self.n_lags) - start, _LAG_STEP)
        return Box(start, n_lags, first_channel - 1, max(last_channel - first_channel + 1, 1))


def _evaluate_box(run: BoxRankingRun, box: Box, noise: str | None) -> Results | None:
    experiment, test_corpus = boxes.what_if(run.results, get_corpus(), box)
    if len(test_corpus.speakers) < 2:
        raise CorpusError("No speakers are left to try a box on; choose more groups, or smaller ones")
    job = run_experiment(
        "boxes-what-if", experiment.replace({"test.noise": noise}), speakers=test_corpus.speakers
    )
    return poll_job_result(job, "Trying")


def _plot_accuracies(results: Results, n_boxes: int) -> go.Figure:
    labels = [f"{n_boxes} boxes", "Paper's box", "Your box"]
    for row in results.accuracy():  # without axes, a point's index is its system's
        sem_text = "" if row.sem is None else f" ± {100 * row.sem:.0f}"
        labels[row.points[0]] += f"<br><b>{row.accuracy:.0%}</b>{sem_text}"
    figure = plots.curve(results, height=_HEIGHT_PX - 45).update_layout(margin={"t": 8, "l": 48, "r": 0})
    figure.update_traces(
        marker_color=[theme.get_system_colour("sai-boxes"), theme.get_system_colour("sai"), _USER_COLOUR]
    )
    return figure.update_xaxes(tickvals=list(results.experiment.systems), ticktext=labels, tickangle=0)
