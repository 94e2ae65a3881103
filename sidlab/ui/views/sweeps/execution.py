"""Starts a sweep, and renders its progress and partial results."""

import streamlit as st

from sidlab.experiments import DesignTooLarge, Experiment, Results
from sidlab.ui.corpus_state import get_corpus, get_talkers, run_experiment
from sidlab.ui.page_layout import escape_markdown, render_tabs
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import Job
from sidlab.ui.server.state import get_client
from sidlab.ui.views.sweeps.accuracy import AUTOPLAY_KEY, render_accuracy
from sidlab.ui.views.sweeps.export import render_export
from sidlab.ui.views.sweeps.result_tables import render_result_tables
from sidlab.ui.views.sweeps.saved_runs import (
    SHOW_CHART_KEY,
    add_overlays,
    compute_file_name,
    get_run_selection,
    render_saved_runs,
)
from sidlab.ui.widgets.job_progress import render_job_progress
from sidlab.ui.widgets.widget_sync import set_widget_values


def _start_sweep(experiment: Experiment, fit: bool) -> Job:
    """Replace the displayed run with a run of `experiment`, which is saved on completion."""
    directory = get_client().get_directory("runs")
    if (job := jobs.get_job("sweep")) and not job.is_active:
        jobs.discard_job("sweep")
    get_run_selection().open_run = None
    st.session_state.pop(AUTOPLAY_KEY, None)
    return run_experiment("sweep", experiment, fit, lambda run: run.save(directory / compute_file_name(run)))


def render_run_button(experiment: Experiment | None, base_key: str) -> Job | None:
    """Render the Run button and return the job to display. `experiment` is None if the settings are invalid.

    A change of `base_key` also starts a run. So does loading the page, with `fit=True`, if no run is active.
    """
    job, previous_key = jobs.get_job("sweep"), st.session_state.get("sweep-start")
    st.session_state["sweep-start"] = base_key
    is_stale = job is None or job.request[1:3] != (get_corpus(), get_talkers())
    is_new_link = job and previous_key is None and job.request[0] != experiment and not job.is_active
    if experiment and (is_stale or is_new_link):
        job = _start_sweep(experiment, fit=True)
    is_displayed = job and job.request[0] == experiment and not get_run_selection().open_run
    can_resume = job and is_displayed and job.state == "cancelled"
    is_clicked = st.button(
        "Resume" if can_resume else "Run",
        "sweep-run",
        type="primary" if can_resume or (job and not is_displayed) else "secondary",
        icon=":material/play_arrow:",
        width="stretch",
        disabled=experiment is None,
    )
    if experiment and (is_clicked or previous_key not in (None, base_key)):
        _start_sweep(experiment, fit=False)
        st.session_state[SHOW_CHART_KEY] = True
        st.rerun()
    if experiment and not is_displayed:
        st.caption("The chart is not of these settings yet.")
    return job


def render_sweep(job: Job | None) -> None:
    """Render the open saved run if there is one, and otherwise the progress and results of `job`."""
    selection = get_run_selection()
    if selection.open_run:
        if job and st.button("Back to the latest run", icon=":material/arrow_back:"):
            selection.open_run = None
            st.rerun()
        _render_results(selection.open_run)
    elif not job:
        render_saved_runs(None)
    elif isinstance(job.error, DesignTooLarge):
        st.warning(escape_markdown(job.error) + ".")
        if st.button("Run what fits", type="primary"):
            _start_sweep(job.request[0], fit=True)
            st.rerun()
    else:
        render_job_progress(job, "Sweeping", lambda results: _render_results(results, job.is_active))
        if job.result is None and not job.is_active:
            render_saved_runs(None)


def _render_results(results: Results, is_running: bool = False) -> None:
    """Render the warnings and the tabs for `results`."""
    with st.container():
        for note in results.notes:
            if note.startswith(("Scaled down", "Speakers differ")):
                st.caption(f":material/warning: {escape_markdown(note)}")
    if st.session_state.pop(SHOW_CHART_KEY, False):
        set_widget_values({"sweep-tab": "Accuracy"})
    renderers = {
        "Accuracy": lambda run: render_accuracy(add_overlays(run), is_running),
        "Numbers": render_result_tables,
        "Kept runs": render_saved_runs,
        "Export": render_export,
    }
    title, tab = render_tabs(renderers, "sweep-tab")
    with tab:
        renderers[title](results)
