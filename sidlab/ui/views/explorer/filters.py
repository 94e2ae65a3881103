"""The magnitude responses of the filter bank."""

import streamlit as st

from sidlab.auditory.responses import responses
from sidlab.plots.responses import responses_figure
from sidlab.ui.page_layout import define_fragment
from sidlab.ui.views.explorer.context import ViewContext
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import render_segmented_control

_CHANNEL_STRIDES = {"Every fourth channel": 4, "All channels": 1}


@define_fragment("filters")
def render_filters(context: ViewContext) -> None:
    stride = _CHANNEL_STRIDES[render_segmented_control("Channels", _CHANNEL_STRIDES, "filters.channels")]
    render_chart(responses_figure(responses(context.hearing.aim), stride, 430), "filters")
    st.caption(
        "What each place on the membrane passes: higher places are wider in hertz, but narrower in octaves. "
        "Change them under Ear and Basilar membrane."
    )
    context.render_code(
        "from sidlab.auditory.responses import responses",
        "from sidlab.plots.responses import responses_figure",
        f"responses_figure(responses(hearing.aim), every={stride}).show()",
    )
