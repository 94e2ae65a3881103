"""The Accuracy tab: a sweep's chart, and the confusion matrix and misclassified trials of one point."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from sidlab.experiments import Experiment, Point, Results, Trial, trial_audio
from sidlab.experiments.design import format_value
from sidlab.papers import iliadi
from sidlab.plots.accuracy import confusion, curve, surface
from sidlab.plots.theme import escape_text
from sidlab.ui.corpus_state import get_corpus, get_corpus_cache, get_talkers
from sidlab.ui.page_layout import create_row, escape_markdown, report_errors
from sidlab.ui.server import jobs
from sidlab.ui.views.sweeps.result_tables import find_published_name, format_published_caption
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import render_choice, render_toggle
from sidlab.ui.widgets.job_progress import render_job_progress
from sidlab.ui.widgets.widget_sync import set_widget_values, sync_widget

AUTOPLAY_KEY = "sweep-autoplay"  # set once the user has selected a point or a trial
_HEIGHT_PX, _LEGEND_ROW_PX = 390, 19
_LINE_CHART = "Lines"


def render_accuracy(runs: Mapping[str, Results], is_running: bool) -> None:
    """Render the first of `runs` with the others overlaid, beside the details of the selected point."""
    results = next(iter(runs.values()))
    experiment = results.experiment
    reference = iliadi.PUBLISHED.get(find_published_name(experiment))
    labels = {
        (run_index, point.index): _format_point(run.experiment, point) + f" · {name}" * bool(run_index)
        for run_index, (name, run) in enumerate(runs.items())
        for point in run.points
    }

    def select_point(event: dict[str, Any]) -> None:
        if label := labels.get(tuple(event.get("customdata") or ())[:2]):
            _select_option("sweep-point", label)

    chart_column, detail_column = st.columns([5, 3], gap="medium")
    with chart_column:
        chart_container = st.container()
        with create_row():
            map_systems = {f"Map of {name}": name for name in experiment.systems}
            chart_type = _LINE_CHART
            if len(experiment.axes) == 2:
                options = [_LINE_CHART, *map_systems]
                chart_type = render_choice(
                    "As", options, "sweep.as", format_option=str, label_visibility="collapsed"
                )
            can_overlay = reference and chart_type == _LINE_CHART
            if not (can_overlay and render_toggle("Published values", "sweep.published")):
                reference = None
        caption = " Click a point to see its confusions and hear a mistake. "
        if chart_type == _LINE_CHART:
            caption = "Error bars are the standard error over groups." + caption
            figure = curve(runs, None, reference, _HEIGHT_PX)
            # Extra legend rows must not reduce the plot area.
            figure.layout.height += _LEGEND_ROW_PX * max(0, len(figure.data) - 6 + 3 * (len(runs) > 1))
        else:
            figure = surface(results, map_systems[chart_type], _HEIGHT_PX)
        if reference:
            caption += escape_markdown(format_published_caption(experiment, reference))
        st.caption(caption)
        with chart_container:
            render_chart(figure, "sweep-accuracy", on_click=select_point)
    with detail_column, report_errors():
        indices = {label: index_pair for index_pair, label in labels.items()}
        run_index, point_index = _render_selector("Point", indices, "sweep-point")
        run = list(runs.values())[run_index]
        if point_index in run.outcomes:
            _render_point(run, run.points[point_index], is_running)
        else:
            st.caption("This point has not been computed yet.")


def _render_point(results: Results, point: Point, is_running: bool) -> None:
    """Render the accuracy at `point`, and the confusion matrix of the selected misclassification's group."""
    row = results.compute_point_accuracy(point)
    st.markdown(
        f"**{row.percent_text}%** right, of {row.n_trials} trials  \n"
        f":small[95% interval {row.interval_text}. "
        f"Used {row.train_s:.1f} s to enrol, {row.test_s:.1f} s to test.]"
    )
    chart_container, group_index = st.container(), 0
    errors = {
        f"{number}. {error.trial.speaker} taken for {error.predicted_speaker}": error
        for number, error in enumerate(results.mistakes(point), 1)
    }
    if errors:
        group_index, trial, _ = _render_selector("Mistake", errors, "sweep-mistake")
        autoplay = st.session_state.get(AUTOPLAY_KEY, False)
        if autoplay or not is_running:  # rebuilding the audio competes with the sweep for the CPU
            _render_trial_audio(results, trial, autoplay)
    else:
        st.caption("No trial was mistaken here.")
    speakers = results.confusions(point, group_index)[0]

    def select_error(event: dict[str, Any]) -> None:
        speaker_pair = [speakers[index] for index in event.get("customdata") or ()]
        for label, error in errors.items():
            if error.group == group_index and [error.trial.speaker, error.predicted_speaker] == speaker_pair:
                _select_option("sweep-mistake", label)

    figure = confusion(results, point, group_index, 270)
    axis_style: dict[str, Any] = {"tickfont_size": 10, "title": {"font_size": 12, "standoff": 12}}
    axis_style["showticklabels"] = len(speakers) <= 20
    figure.update_layout(margin={"l": 8, "r": 0, "t": 0, "b": 8}, xaxis=axis_style, yaxis=axis_style)
    figure.layout.yaxis.title.text += f" ({escape_text(results.get_groups(point)[group_index].name)})"
    with chart_container:
        render_chart(figure, "sweep-confusions", on_click=select_error)


def _render_selector[T](label: str, options: Mapping[str, T], key: str) -> T:
    """Render a selectbox of the keys of `options`, and return the selected key's value."""
    name = st.selectbox(
        label, list(options), key=sync_widget(key), on_change=_enable_autoplay, label_visibility="collapsed"
    )
    return options[name]


def _enable_autoplay() -> None:
    st.session_state[AUTOPLAY_KEY] = True


def _select_option(key: str, label: str) -> None:
    set_widget_values({key: label})
    _enable_autoplay()


def _render_trial_audio(results: Results, trial: Trial, autoplay: bool) -> None:
    corpus, cache = get_corpus(), get_corpus_cache()
    talkers = get_talkers() if results.talkers else None
    if corpus.name != results.corpus.name:
        st.caption(f"To hear it, choose {escape_markdown(results.corpus.name)} on the Corpus page.")
        return
    job = jobs.ensure_job(
        "sweep-trial",
        lambda _: trial_audio(results, trial, corpus, talkers, cache).normalise().to_wav(),
        (trial.key, corpus, talkers),
    )
    if job.state == "done":
        st.audio(job.result, autoplay=autoplay)
    else:
        render_job_progress(job, "Making the trial again")


def _format_point(experiment: Experiment, point: Point) -> str:
    axis_values = (
        f"{experiment.format_axis_title(path)}: {format_value(value)}" for path, value in point.values.items()
    )
    return ", ".join([point.system_name, *axis_values])
