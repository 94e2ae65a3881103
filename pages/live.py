"""The Live page: the auditory image of the microphone in real time."""

import streamlit as st

from sidlab.ui.page_layout import render_code, render_heading
from sidlab.ui.views.live.view import render_live_display
from sidlab.ui.widgets.controls import render_choice, render_reset_button
from sidlab.ui.widgets.model_controls import render_aim_controls

with st.sidebar:
    lag_scale = render_choice("Lag axis of the image", ["linear", "log"], "live.lags")
    st.subheader("Model", anchor=False)
    model_area = st.container()
    render_reset_button("live.", "model.")
with model_area:
    aim = render_aim_controls()

render_code(
    render_heading("Live", "Your voice as you speak. Nothing is recorded."),
    "import numpy as np",
    "from sidlab.auditory.aim.streaming import stream_images",
    "from sidlab.auditory.pitch import find_pitch",
    "from sidlab.auditory.pitchogram import compute_ridge_heights",
    ("aim = {}", aim),
    'audio = sidlab.read("speech.wav")',
    "blocks = np.array_split(audio.samples, 100)  # or blocks from a microphone",
    "for image in stream_images(blocks, audio.rate_hz, aim):",
    "    columns = compute_ridge_heights(image.temporal_profile, aim.rate_hz)  # of the pitchogram",
    "    pitch = find_pitch(image.temporal_profile, aim.rate_hz)",
    "    print(pitch.hz[pitch.is_clear].round())",
)
render_live_display(aim, has_log_lags=lag_scale == "log")
st.caption(
    "Sing one vowel up and down: the ridges slide sideways. Hold a note and go from “ee” to “ah”: "
    "the bright bands move. Colours follow the loudest recent sound."
)
