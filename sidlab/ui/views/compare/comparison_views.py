"""Views of a `Comparison`: an animation and a time average."""

from collections.abc import Sequence

import streamlit as st

from sidlab.auditory.comparison import Comparison
from sidlab.plots.comparison import plot_comparison
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.player import render_player


def render_movie(comparison: Comparison, origin: str) -> None:
    """Render both auditory images and their difference in one player. `origin` identifies the sounds."""
    hearings, height = [comparison.a, comparison.b], "clamp(300px, 100vh - 340px, 600px)"
    render_player(hearings, "pair", titles=["A", "B"], with_difference=True, height=height, origin=origin)
    hint = "One colour scale and one clock. At the right, blue is more in A and orange more in B."
    st.caption(" ".join([hint, *comparison.notes]))


def render_average(comparison: Comparison, key: str, titles: Sequence[str], height: int) -> None:
    """Render both time-averaged auditory images, labelled by `titles`, and their difference."""
    render_chart(plot_comparison(comparison, titles, height), key)
    hint = (
        "Averages over the whole sound, on one colour scale. "
        f"In the difference, blue is more in {titles[0]} and orange more in {titles[1]}."
    )
    st.caption(" ".join([hint, *comparison.notes]))
