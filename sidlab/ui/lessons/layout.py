"""The layout of the Lessons page, and helpers that several lessons share."""

from collections.abc import Mapping

import plotly.graph_objects as go
import streamlit as st

from sidlab.experiments import Results
from sidlab.ui.corpus_state import get_corpus
from sidlab.ui.lessons import Lesson
from sidlab.ui.page_layout import escape_markdown, render_code, render_heading, report_errors
from sidlab.ui.server.job_queue import Job
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import render_reset_button, render_segmented_control
from sidlab.ui.widgets.job_progress import poll_job_result
from sidlab.ui.widgets.widget_sync import set_widget_values

HEIGHT_PX = 430  # of a figure, so that the page fits a 720-pixel screen
RATE_HZ = 20_000
DESIGN = {"n_groups": 1, "n_speakers": 10, "n_trials": 4, "train.duration_s": 4, "test.duration_s": 1}
_FONT = {"size": 17}


def render_lesson_page(lessons: Mapping[str, Lesson]) -> None:
    page = st.container(key="lesson-page", gap="xsmall")
    with st.container(horizontal=True, horizontal_alignment="distribute", key="lesson-steps"):
        selected_name = _render_navigation(list(lessons))
    # One slot per lesson, so that the previous lesson's elements are cleared before this one has finished.
    containers = {
        name: page.container(key=f"lesson-{name}", gap="xsmall") if name == selected_name else page.empty()
        for name in lessons
    }
    lesson, summary = lessons[selected_name], None
    with containers[selected_name]:
        toolbar = render_heading(lesson.question, "")
        with st.container(horizontal=True, wrap=False, gap="medium", key="lesson-body"):
            panel, figure_container = st.container(width=300, key="lesson-side", gap="small"), st.container()
        panel.markdown(lesson.introduction)
        with figure_container, report_errors():
            summary = lesson.renderer(panel)
        with toolbar:
            render_reset_button(f"lesson.{selected_name.lower()}.")
        if summary:
            render_code(toolbar, *summary.code)
            panel.caption(summary.caption)
            st.container(key="lesson-takeaway").markdown(summary.conclusion)


def _render_navigation(names: list[str]) -> str:
    left_container, centre_container, right_container = (st.container(width="content") for _ in range(3))
    with centre_container:
        index = names.index(render_segmented_control("Lesson", names, "lesson", format_option=str))
    buttons = (left_container, "Previous", -1, "back"), (right_container, "Next", 1, "forward")
    for container, label, step, icon in buttons:
        container.button(
            label,
            f"lesson-{label}",
            icon=f":material/arrow_{icon}:",
            disabled=index + step not in range(len(names)),
            on_click=lambda step=step: set_widget_values({"lesson": names[index + step]}),
        )
    return names[index]


def render_figure(figure: go.Figure, key: str) -> None:
    render_chart(enlarge_fonts(figure), key)


def enlarge_fonts(figure: go.Figure) -> go.Figure:
    """Set the fonts of `figure` to a size that is legible on a projector."""
    return figure.update_layout(font=_FONT).update_xaxes(title_font=_FONT).update_yaxes(title_font=_FONT)


def poll_results(job: Job) -> Results | None:
    """Render the progress of an experiment's `job`, and return its results once they are complete."""
    results = poll_job_result(job, "Enrolling and testing")
    return results if results and results.is_complete else None


def describe_corpus() -> str:
    """Return the name of the current corpus as Markdown."""
    if (corpus := get_corpus()).is_synthetic:
        return "Synthetic voices (the Corpus page takes real ones)"
    return escape_markdown(corpus.name)


def describe_trials(results: Results) -> str:
    """Return the corpus, speaker count, trial count and trial duration of `results` as Markdown."""
    row = results.compute_point_accuracy(0)
    return f"{describe_corpus()}: {row.n_speakers} speakers, {row.n_trials} tests of {row.test_s:.0f} s."
