"""The Sweeps page: accuracy as a function of up to two settings (Iliadi and Bleeck, Figs. 8-11)."""

import streamlit as st

from sidlab.ui.corpus_link import require_speech
from sidlab.ui.corpus_state import persist_settings, render_corpus_notice
from sidlab.ui.page_layout import escape_markdown, render_code, render_heading, report_errors
from sidlab.ui.views.sweeps.design import render_base_selector, render_experiment_controls
from sidlab.ui.views.sweeps.execution import render_run_button, render_sweep
from sidlab.ui.views.sweeps.export import build_sweep_code
from sidlab.ui.views.sweeps.saved_runs import get_run_selection
from sidlab.ui.widgets.controls import render_reset_button

require_speech()
experiment, base_key = None, ""
with st.sidebar, persist_settings("sweep."):
    render_corpus_notice()
    base_container, run_container, settings_container = st.container(), st.container(), st.container()
    with run_container, report_errors():
        with base_container:
            base_experiment, base_key = render_base_selector()
        with settings_container:
            experiment = render_experiment_controls(base_experiment, base_key)
    render_reset_button("sweep.")
with run_container:
    job = render_run_button(experiment, base_key)

subtitle = ""
if open_run := get_run_selection().open_run:
    subtitle = f"{open_run.experiment.name} · {open_run.corpus.name} · a kept run"
elif job:
    subtitle = f"{job.request[0].name} · {job.request[1].name}"
toolbar = render_heading("Sweeps", escape_markdown(subtitle))
if subtitle:
    render_code(toolbar, *build_sweep_code(job))
render_sweep(job)
