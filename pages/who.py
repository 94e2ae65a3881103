"""The identification page: enrol speakers, then identify a probe."""

import streamlit as st

from sidlab.embeddings.model_validation import find_model_error
from sidlab.recognition.presets import MODEL_PRESETS
from sidlab.ui.page_layout import render_code, render_erase_button, render_heading, render_tabs, report_errors
from sidlab.ui.views.identification import gallery_actions, result_views, timeline_view
from sidlab.ui.views.identification.enrolment_views import render_enrolment_controls, render_gallery
from sidlab.ui.views.identification.probe_selection import render_probe_input
from sidlab.ui.widgets.audio_input import render_degradation_controls
from sidlab.ui.widgets.controls import render_choice, render_reset_button
from sidlab.ui.widgets.model_prompt import render_model_offer, render_model_prompt

toolbar = render_heading("Who is speaking?", "Not for access control or forensic evidence.")
with st.container(key="who-notices"):
    gallery_actions.merge_pending_speakers()
    gallery_actions.render_notes()
    gallery_set = gallery_actions.get_gallery_set()
    if gallery_set.is_demo:
        st.markdown(
            f":orange-badge[Demo] {len(gallery_set.speakers)} synthetic voices are enrolled. "
            "They go when you enrol somebody or open a gallery."
        )
    else:
        n_synthetic = sum(origin.is_synthetic for origin in gallery_set.origins.values())
        st.markdown(
            f":blue-badge[{len(gallery_set.speakers)} enrolled] "
            + f":orange-badge[{n_synthetic} synthetic] " * bool(n_synthetic)
            + f"{gallery_actions.format_names(gallery_set.speakers, 4)}. "
            + ":gray[The gallery holds their audio; removing a speaker erases theirs.]"
            * gallery_set.gallery.holds_audio
        )
status_area = st.container(key="beside-tabs")
title, tab = render_tabs(["Answer", "Who speaks when", "Gallery"], "who-view")
is_timeline = title == "Who speaks when"

probe = None
with st.sidebar:
    st.subheader("1. Enrol each person", anchor=False)
    render_enrolment_controls(gallery_set)
    st.subheader("2. Test a voice", anchor=False)
    with st.container(), report_errors():
        probe = render_probe_input(gallery_set, is_conversation=is_timeline)
    degradation = render_degradation_controls("who.noise")
    model_error = find_model_error() if gallery_set.gallery.holds_audio else None
    systems = list(dict.fromkeys([*gallery_set.systems, *(MODEL_PRESETS if model_error else ())]))
    system = render_choice("System", systems, "who.system", None, str, help="Whose answer is shown in full.")
    needs_model = system in MODEL_PRESETS and title != "Gallery"
    if model_error and not needs_model:
        render_model_offer(model_error)
    render_reset_button("who.noise", "who.system", "who.voice", "who.clip")
    render_erase_button()

with status_area:
    gallery_actions.ensure_training_job(gallery_set)
if gallery_set.is_demo and system not in gallery_set.finished_systems:
    system = gallery_actions.FALLBACK_SYSTEM
with toolbar:
    gallery_actions.render_file_buttons(gallery_set)
view_code = timeline_view.TIMELINE_CODE if is_timeline else result_views.ANSWER_CODE
probe_code = [*probe.build_code(degradation), *view_code] if probe else []
render_code(toolbar, *gallery_set.build_code(system), *probe_code)

with tab, report_errors():
    if title == "Gallery":
        render_gallery(gallery_set)
    elif model_error and needs_model:
        render_model_prompt(model_error)
    elif not probe:
        st.info(
            "Enrol the next person under **1**, or record or drop a clip under **2**: "
            "a few seconds of anybody's voice, or a whole conversation.",
            icon=":material/arrow_back:",
        )
    elif system not in gallery_set.finished_systems:
        st.info(f"The answer follows once {system} has learnt the voices.", icon=":material/hourglass_top:")
    else:
        render_view = timeline_view.render_timeline if is_timeline else result_views.render_answer
        render_view(gallery_set, system, probe, degradation, status_area)
