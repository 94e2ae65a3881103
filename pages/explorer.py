"""The Explorer page: the output of each stage of the auditory model for one sound."""

import streamlit as st

from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.boxes import Tiling
from sidlab.ui.page_layout import escape_markdown, render_heading, render_tabs
from sidlab.ui.views.explorer import filters, front_ends, image, pitch, size_shape, stages
from sidlab.ui.views.explorer.context import ViewContext
from sidlab.ui.widgets.audio_input import (
    apply_degradation,
    render_degradation_controls,
    render_sound_input,
    render_window_slider,
)
from sidlab.ui.widgets.controls import render_reset_button, render_settings
from sidlab.ui.widgets.model_controls import render_aim_controls

with st.sidebar:
    sound_container, noise_container, model_container = st.container(), st.container(), st.container()
    view_prefixes = "image.", "stages.", "size.", "filters.", "front-ends."
    render_reset_button("sound.", "window.", "noise.", "model.", "tiling.", *view_prefixes)
with model_container:
    st.subheader("Model", anchor=False)
    aim = render_aim_controls()
    with st.expander("Box cutting"):
        tiling = Tiling.from_dict(render_settings(Tiling(), "tiling"))
with noise_container:
    degradation = render_degradation_controls()
with sound_container:
    source = render_sound_input()
    selection = apply_degradation(render_window_slider(source), degradation)

toolbar = render_heading("Explorer", escape_markdown(selection.label))
context = ViewContext(selection, Hearing(selection.audio, aim), toolbar.empty())
views = {
    "Auditory image": lambda: image.render_image(context, tiling),
    "Membrane and nerve": lambda: stages.render_stages(context),
    "Pitch": lambda: pitch.render_pitch(context, source, degradation),
    "Size and shape": lambda: size_shape.render_size_shape(context),
    "Filters": lambda: filters.render_filters(context),
    "Other front ends": lambda: front_ends.render_front_ends(context),
}
title, tab = render_tabs(views, "view")
with tab:
    views[title]()
