"""Previews the speakers that a path pattern assigns, and selects among candidate patterns."""

import streamlit as st

from sidlab.corpora import AmbiguousLayoutError, Corpus
from sidlab.corpora.layout import summarise_speakers
from sidlab.ui.page_layout import escape_markdown

PATTERN_HELP = (
    "Where the speaker is in each path: `{speaker}`, `{session}/{speaker}`, `*/{speaker}` or `{speaker}-*`. "
    "A manifest.csv with the columns file, speaker and session works too."
)


def render_pattern_candidates(error: AmbiguousLayoutError, key: str) -> str:
    """Render the candidate patterns of `error` with their speakers. Returns the selected pattern, or ""."""
    selected_pattern = st.radio(
        f"Who are the speakers in **{escape_markdown(error.corpus_name)}**?",
        list(error.candidates),
        None,
        lambda pattern: escape_markdown(summarise_speakers(error.candidates[pattern])),
        key,
        captions=[f"`{pattern}`" for pattern in error.candidates],
    )
    return selected_pattern or ""


def describe_layout(corpus: Corpus) -> str:
    """Format the speakers and the path layout of `corpus` as Markdown."""
    layout = f"`{corpus.layout.replace('`', '')}`" if "{" in corpus.layout else escape_markdown(corpus.layout)
    return f"{escape_markdown(summarise_speakers(corpus.speakers))} (read as {layout})"
