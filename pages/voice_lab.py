"""The Voice lab page: change a voice's pitch and vocal-tract length independently."""

import streamlit as st

from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.comparison import compare_hearings
from sidlab.ui.page_layout import escape_markdown, render_code, render_heading, render_tabs
from sidlab.ui.views.compare.comparison_views import render_average
from sidlab.ui.views.voice_lab.controls import apply_change, render_change_controls, render_synthetic_input
from sidlab.ui.views.voice_lab.recognisers import build_recognisers_code, render_recognisers
from sidlab.ui.widgets.audio_input import render_sound_input, render_window_slider
from sidlab.ui.widgets.controls import render_reset_button
from sidlab.ui.widgets.model_controls import render_aim_controls
from sidlab.ui.widgets.player import render_player

TITLES = "Original", "Changed"

with st.sidebar:
    change = render_change_controls()
    st.subheader("Voice", anchor=False)
    voice_area, model_area = st.container(), st.expander("Model of the pictures", type="compact")
    render_reset_button("change.", "voice.", "model.")
with model_area:
    aim = render_aim_controls()
with voice_area:
    source = render_sound_input("voice", render_built_in=render_synthetic_input)
    window = render_window_slider(source, "voice.window")

changed_audio, label, change_line = apply_change(window, change)
comparison = compare_hearings(Hearing(window.audio, aim), Hearing(changed_audio, aim))
toolbar = render_heading("Voice lab", escape_markdown(label))
title, tab = render_tabs(["Auditory image", "Average and profiles", "Recognisers"], "lab-view")
if title == "Recognisers":
    code = build_recognisers_code(source)
else:
    code = [
        "from sidlab.auditory.comparison import compare_hearings",
        "from sidlab.plots.comparison import plot_comparison",
        *window.build_code(),
        change_line,
        ("aim = {}", aim),
        "comparison = compare_hearings(sidlab.Hearing(audio, aim), sidlab.Hearing(changed_audio, aim))",
        ("plot_comparison(comparison, {}).show()  # comparison.b.iterate_images() yields the frames", TITLES),
    ]
render_code(toolbar, ("change = {}", change), *code)

with tab:
    if title == "Auditory image":
        hearings = [comparison.a, comparison.b]
        render_player(
            hearings, "lab", titles=TITLES, start_s=window.start_s, origin=window.origin, audio_index=1
        )
        st.caption(
            "Pitch moves the upright ridges sideways. Size moves the bright formant bands up and down. "
            "The faint profiles are the other voice's."
        )
    elif title == "Average and profiles":
        render_average(comparison, "lab-average", TITLES, height=480)
    else:
        render_recognisers(source, change)
