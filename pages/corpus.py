"""The Corpus page: selects, filters and summarises the corpus that experiments use."""

import streamlit as st

from sidlab.ui.corpus_link import warn_if_corpus_missing
from sidlab.ui.corpus_state import build_corpus_code, get_corpus_selection, get_talkers, persist_settings
from sidlab.ui.page_layout import escape_markdown, render_code, render_erase_button, render_heading
from sidlab.ui.views.corpus.filters import render_filters
from sidlab.ui.views.corpus.source_selection import render_corpus_selector, render_layout
from sidlab.ui.views.corpus.summary_view import render_summary
from sidlab.ui.widgets.controls import render_reset_button

KEY_PREFIXES = "corpus.", "keep.", "talkers."

with st.sidebar, persist_settings(*KEY_PREFIXES):
    render_corpus_selector("corpus")
    render_filters()
    with st.expander("Babble talkers"):
        render_corpus_selector("talkers")
    render_reset_button(*KEY_PREFIXES)
    render_erase_button()

selection, talkers = get_corpus_selection(), get_talkers()
subtitle = f"Experiments run on **{escape_markdown(selection.unfiltered.name)}**"
if selection.unfiltered.is_synthetic:
    subtitle = "Experiments run on **synthetic voices**; choose real speech in the sidebar"
if talkers:
    subtitle += f", with babble from {escape_markdown(talkers.name)} ({len(talkers.speakers)} speakers)"
render_code(
    render_heading("Corpus", subtitle),
    "from sidlab.corpora import survey",
    "from sidlab.plots.corpus import plot_speech_by_speaker",
    *build_corpus_code(),
    "summary = survey(corpus)",
    "print(summary.equipment_warning, *summary.corpus.notes, *summary.corpus.skipped, sep='\\n')",
    "plot_speech_by_speaker(summary.speakers).show()",
)

with st.container():
    warn_if_corpus_missing(show_link=False)
    is_pending = render_layout("corpus")
    render_layout("talkers")
if not is_pending:
    render_summary(selection)
