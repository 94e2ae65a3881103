"""The features of the other front ends, beside those of AIM."""

import streamlit as st

from sidlab.auditory.spectrogram import NARROW_BAND_S, WIDE_BAND_S
from sidlab.plots.maps import maps_figure
from sidlab.representations import feature_maps
from sidlab.speech.voicing import voicing
from sidlab.ui.page_layout import define_fragment
from sidlab.ui.views.explorer.context import ViewContext
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import render_segmented_control

PAYTON_NOTE = "The Payton-structured reconstruction has Colombi's stages and places; its constants are ours."
PAYTON_DETAILS = """
**From Colombi et al.:** the order of the stages, 8 kHz input (so little reaches the places above 4 kHz),
20 places from 440 to 6600 Hz, the level of 47 dB, and frames of 32 ms every 10.6 ms.

**Ours**, since Payton's constants were not available: the middle ear, the membrane's size, mass and damping,
the sharpening filter, the hair cell, and the synapse's rates and time constants. The voicing model is ours
too. The sidebar's model settings change AIM alone.
"""
_WINDOWS_S = {"Narrow-band spectrogram": NARROW_BAND_S, "Wide-band": WIDE_BAND_S}


@define_fragment("front-ends")
def render_front_ends(context: ViewContext) -> None:
    hearing, start_s = context.hearing, context.selection.start_s
    window_s = _WINDOWS_S[render_segmented_control("Spectrogram", _WINDOWS_S, "front-ends.band", None, str)]
    figure = maps_figure(feature_maps(hearing, window_s), voicing(hearing.audio), 440, start_s)
    render_chart(figure, "front-ends")
    st.caption(f"One sound on one clock; drag to zoom. {PAYTON_NOTE}", help=PAYTON_DETAILS)
    context.render_code(
        "from sidlab.representations import feature_maps",
        f"maps = feature_maps(hearing, window_s={window_s:g})",
        *build_maps_code(start_s),
    )


def build_maps_code(start_s: float, arguments: str = "") -> list[str]:
    """Return snippet lines that plot the variable `maps`. `arguments` is appended to the call."""
    start_argument = f", start_s={start_s:g}" if start_s else ""
    return [
        "from sidlab.plots.maps import maps_figure",
        "from sidlab.speech.voicing import voicing",
        f"maps_figure(maps, voicing(audio){start_argument}{arguments}).show()",
    ]
