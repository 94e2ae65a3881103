"""The Compare page: two sounds, or one sound under two models."""

import streamlit as st

from sidlab.auditory.comparison import compare_hearings
from sidlab.ui.page_layout import escape_markdown, render_code, render_heading, render_tabs
from sidlab.ui.views.compare.comparison_views import render_average, render_movie
from sidlab.ui.views.compare.input_selection import COMPARISON_PRESETS, render_inputs
from sidlab.ui.widgets.controls import (
    render_reset_button,
    render_segmented_control,
    render_toggle,
)

with (toolbar := render_heading("A against B", "")):
    preset_name = render_segmented_control(
        "Starting point", COMPARISON_PRESETS, "start", None, lambda name: COMPARISON_PRESETS[name].title
    )
with st.sidebar:
    inputs_area = st.container()
    help_text = "Divide each side by its own mean activity. Across compressions this is always done."
    match_levels = render_toggle("Match activity", "ab.match", help=help_text)
    render_reset_button("a.", "b.", "ab.")
with inputs_area:
    input_a, input_b = render_inputs(preset_name)

render_code(
    toolbar,
    "from sidlab.auditory.comparison import compare_hearings",
    "from sidlab.plots.comparison import plot_comparison",
    *input_a.source.build_code("audio_a"),
    *input_b.source.build_code("audio_b"),
    ("hearings = sidlab.Hearing(audio_a, {}), sidlab.Hearing(audio_b, {})", input_a.aim, input_b.aim),
    ("comparison = compare_hearings(*hearings, {})", match_levels),
    "plot_comparison(comparison).show()  # comparison.a.iterate_images() yields the frames of A",
)

comparison = compare_hearings(input_a.hearing, input_b.hearing, match_levels)
st.markdown(
    f":blue[**A**] &nbsp; {escape_markdown(input_a.format_differences(input_b))}  \n"
    f":orange[**B**] &nbsp; {escape_markdown(input_b.format_differences(input_a))}"
)
title, tab = render_tabs(["Movie", "Average"], "ab-view")
with tab:
    if title == "Movie":
        render_movie(comparison, input_a.source.origin + input_b.source.origin)
    else:
        render_average(comparison, "average", ("A", "B"), height=420)
