"""The Verification page: the identification and verification experiments of Colombi et al."""

import streamlit as st

from sidlab.papers import colombi
from sidlab.snippets import SnippetLine
from sidlab.ui.corpus_link import require_speech
from sidlab.ui.corpus_state import build_corpus_code, get_corpus, render_corpus_notice, run_experiment
from sidlab.ui.page_layout import render_code, render_heading, render_tabs
from sidlab.ui.views.verification.design import EXPERIMENT_NAMES, render_overrides
from sidlab.ui.views.verification.sections import render_run_notes, render_section
from sidlab.ui.views.verification.threshold import render_threshold
from sidlab.ui.widgets.job_progress import poll_job_result
from sidlab.ui.widgets.model_prompt import check_models

require_speech()
toolbar = render_heading("Verification", "Is this who they claim to be, on another day?")
title, tab = render_tabs(EXPERIMENT_NAMES, "verification-view")
with st.sidebar:
    render_corpus_notice()
    overrides = render_overrides(title)

name = EXPERIMENT_NAMES[title]
lines: list[SnippetLine] = []
corpus, experiment = get_corpus(), colombi.EXPERIMENTS[name].replace(overrides)
with tab:
    if (
        name == "cross-session"
        and sum(len(corpus.get_sessions(speaker)) > 1 for speaker in corpus.speakers) < 2
    ):
        st.info("This needs speakers with two sessions; choose a corpus laid out as speaker/session/file.")
    elif check_models(experiment) and (
        results := poll_job_result(run_experiment("verification", experiment), "Enrolling and testing")
    ):
        if title == "Threshold":
            lines = render_threshold(results) if results.is_complete else []
            with st.container(key="footnote" if lines else None):
                render_run_notes(results)
        else:
            lines = render_section(name, results)
render_code(
    toolbar,
    *build_corpus_code(),
    ("experiment = sidlab.papers.colombi.EXPERIMENTS[{}].replace({})", name, overrides),
    "results = sidlab.run(experiment, corpus, fit=True)",
    *lines,
)
