"""The live auditory image and pitchogram of the microphone."""

import streamlit as st

from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.model import AIM
from sidlab.plots.live import SPAN_S, LiveDisplay
from sidlab.sounds import Syllables, Vowel
from sidlab.ui.server.serialisation import pack_arrays
from sidlab.ui.server.state import DeferredDownload
from sidlab.ui.views.live.stream import validate_model_cost
from sidlab.ui.widgets.components import mount_component
from sidlab.ui.widgets.player import DEFAULT_HEIGHT_CSS


def render_live_display(aim: AIM, has_log_lags: bool) -> None:
    """Mount the live component, which shows a synthetic example until the microphone starts."""
    validate_model_cost(aim)
    if st.session_state.get("live-example", [None])[0] != aim:
        st.session_state["live-example"] = aim, DeferredDownload(lambda: _encode_example(aim))
    url = st.session_state["live-example"][1].url
    data = {"aim": aim.to_dict(), "example": url, "logLags": has_log_lags, "height": DEFAULT_HEIGHT_CSS}
    mount_component("live", "live", data)


def _encode_example(aim: AIM) -> bytes:
    display = LiveDisplay(aim)
    for sound in Syllables(duration_s=SPAN_S - 1), Vowel():
        for frames in Hearing(sound.render(aim.rate_hz), aim).iterate_images():
            display.add_frames(frames)
    return pack_arrays(display.build_snapshot())
