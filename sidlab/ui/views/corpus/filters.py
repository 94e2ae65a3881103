"""Controls that filter the speakers of a corpus by metadata."""

from dataclasses import replace

import streamlit as st

from sidlab._runtime.cache import compute_key
from sidlab.corpora import Corpus
from sidlab.ui.corpus_state import get_corpus_selection, set_selection
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.widgets.controls import register_widget
from sidlab.ui.widgets.widget_sync import set_widget_values

_MAX_OPTIONS = 30  # a text column with more distinct values, such as names, is an identifier


def find_grouping_columns(corpus: Corpus) -> dict[str, list[str]]:
    """Map each metadata column that divides the speakers of `corpus` into groups to its sorted values."""
    values_by_column: dict[str, set[str]] = {}
    for row in corpus.metadata.values():
        for column, value in row.items():
            values_by_column.setdefault(column, set()).add(value)
    return {
        column: sorted(values, key=float if _is_numeric(values) else str)
        for column, values in values_by_column.items()
        if len(values) > 1 and (len(values) <= _MAX_OPTIONS or _is_numeric(values))
    }


def render_filters() -> None:
    """Render a filter for each grouping column, and apply them to the client's corpus selection."""
    selection, filters, state = get_corpus_selection(), {}, st.session_state
    is_demo = selection.unfiltered.is_synthetic  # other metadata may be personal, so it is not in the URL
    # After a reload, or a change in another tab, the stored filters override the widgets.
    is_in_url = "filters-rendered-selection" not in state and any(
        name.startswith("keep.") for name in st.query_params
    )
    is_stale = state.get("filters-rendered-selection") is not selection and not (is_demo and is_in_url)
    if columns := find_grouping_columns(selection.unfiltered):
        st.subheader("Keep only", anchor=False)
    for column, values in columns.items():
        key = f"keep.{column}.{compute_key(selection.unfiltered.name, values)[:4]}"
        label = escape_markdown(column.capitalize())
        subset = [value for value in values if value in selection.filters.get(column, ())]
        if _is_numeric(values):
            bounds = values[0], values[-1]
            if is_stale:
                set_widget_values({key: (subset[0], subset[-1]) if subset else bounds})
            binding = register_widget(key, bounds, is_demo)
            minimum, maximum = st.select_slider(label, values, bounds, **binding)
            subset = values[values.index(minimum) : values.index(maximum) + 1]
            subset = [] if subset == values else subset
        else:
            if is_stale:
                set_widget_values({key: subset})
            subset = st.multiselect(label, values, placeholder="Any", **register_widget(key, [], is_demo))
        if subset:
            filters[column] = sorted(subset, key=values.index)
    if not replace(selection, filters=filters).corpus.speakers:
        st.warning("No speaker fits all of these, so none is applied; widen one.")
        filters = {}
    if filters != selection.filters:
        set_selection("corpus", replace(selection, filters=filters))
    state["filters-rendered-selection"] = get_corpus_selection()


def _is_numeric(values: set[str] | list[str]) -> bool:
    return all(value.replace(".", "", 1).isdecimal() for value in values)
