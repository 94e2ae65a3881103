"""The Boxes page: ranks auditory image regions by speaker discrimination (Iliadi and Bleeck, section 3.5)."""

import streamlit as st

from sidlab.ui.corpus_link import require_speech
from sidlab.ui.corpus_state import render_corpus_notice
from sidlab.ui.page_layout import escape_markdown, render_code, render_heading, render_tabs
from sidlab.ui.views.boxes import ranking_views
from sidlab.ui.views.boxes.box_evaluation import render_box_evaluation
from sidlab.ui.views.boxes.settings import (
    build_ranking_code,
    render_overrides,
    render_ranking_controls,
    run_ranking,
)

RENDERERS = {
    "Groups": ranking_views.render_groups,
    "Movie": ranking_views.render_movie,
    "Each speaker": ranking_views.render_speaker,
    "Women and men": ranking_views.render_sexes,
    "Loudness": ranking_views.render_loudness,
    "Try one box": render_box_evaluation,
}

require_speech()
toolbar = render_heading("Discriminative boxes", "Where the auditory image tells speakers apart")
with st.sidebar:
    render_corpus_notice()
    criterion, n_top = render_ranking_controls()
    overrides = render_overrides()

with st.container(key="beside-tabs"):
    run, lines = run_ranking(overrides), []
title, tab = render_tabs(RENDERERS, "boxes-view")
if run:
    with tab:
        if run.n_finished_groups:
            lines = RENDERERS[title](run, criterion, n_top)
        else:
            ranking_views.render_placeholder(run)
    st.container(key="footnote").caption(escape_markdown(" ".join(run.results.notes)))
render_code(toolbar, *build_ranking_code(overrides), *lines)
