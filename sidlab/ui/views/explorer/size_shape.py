"""The size-shape and Mellin images of one frame."""

import streamlit as st

from sidlab.auditory.size import size_shape
from sidlab.plots.image import plot_size_shape
from sidlab.ui.page_layout import create_row, define_fragment
from sidlab.ui.views.explorer.context import ViewContext
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import render_slider
from sidlab.ui.widgets.widget_sync import reset_on_change


@define_fragment("size")
def render_size_shape(context: ViewContext) -> None:
    hearing, start_s = context.hearing, context.selection.start_s
    duration_s = round(hearing.audio.duration_s, 2)
    peak_time_s = round(min(max(float(hearing.peak_energy_time_s), 0.0), duration_s), 2)
    # The time persists when a setting changes, and resets to the energy peak when the source does.
    source_key = context.selection.origin, start_s, duration_s
    reset_on_change("size-source", source_key, {"size.time_s": peak_time_s})
    label = f"Moment, after {start_s:g} s" if start_s else "Moment"
    with create_row():
        st.markdown(label, width="content")
        time_s = render_slider(
            label, 0.0, duration_s, peak_time_s, "size.time_s", 0.01, label_visibility="collapsed"
        )
    render_chart(plot_size_shape(size_shape(hearing.image_at(time_s)), 420), "size")
    st.caption(
        "One pitch period, timed in each channel's own cycles. A shorter vocal tract only lifts the left "
        "picture, so the right one hardly changes; another vowel changes both."
    )
    context.render_code(
        "from sidlab.auditory.size import size_shape",
        "from sidlab.plots.image import plot_size_shape",
        f"plot_size_shape(size_shape(hearing.image_at({time_s:g}))).show()",
    )
