"""The "Who speaks when" tab: a probe's speaker turns as a plot, a table and downloads."""

from functools import partial
from pathlib import PurePath

import streamlit as st

from sidlab.noise import Degradation
from sidlab.plots.identification import plot_timeline
from sidlab.timeline import timeline
from sidlab.timeline.export import TURN_FORMATS, Diarisation
from sidlab.ui.page_layout import create_row, escape_markdown
from sidlab.ui.server.job_queue import Job
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.views.identification.gallery_state import GallerySet
from sidlab.ui.views.identification.probe_selection import Probe
from sidlab.ui.views.identification.result_views import encode_playback_wav, poll_probe_job
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.components import mount_component

TIMELINE_CODE = (
    "from sidlab.plots.identification import plot_timeline",
    "from sidlab.timeline import save_turns, timeline",
    "turns = timeline(gallery, audio)  # each has start_s, end_s, speaker, best_match and confidence",
    "plot_timeline(turns, audio).show()",
    '# save_turns(turns, "turns.csv", audio.duration_s)  # or .rttm, .TextGrid, .txt',
)


def render_timeline(
    gallery_set: GallerySet, system: str, probe: Probe, degradation: Degradation, status_area: Container
) -> None:
    """Render the speaker turns that `system` finds in `probe`. Progress goes in `status_area`."""

    def find_turns(job: Job) -> tuple:
        (source, reference_turns), gallery = probe.load_audio(degradation), gallery_set.get_gallery(system)
        turns = timeline(gallery, audio := source.audio, job.report_progress)
        name = PurePath(probe.label).stem if probe.recording else "conversation"
        result = Diarisation(turns, audio.duration_s, name, gallery.speakers)
        figure = plot_timeline(turns, audio, reference_turns)
        return system, source.label, figure, encode_playback_wav(audio), result

    request = probe, system, degradation
    if not (output := poll_probe_job("who-timeline", find_turns, request, status_area, "Finding the turns")):
        return
    result_system, label, figure, wav, result = output
    with st.container(key="who-sounding"):
        render_chart(figure, "who-timeline")
        st.audio(wav)
        mount_component("playhead", "who-timeline-playhead", {})
    st.caption(
        f"{escape_markdown(label)}. Bars are the turns that {result_system} finds, one voice at a time"
        f"{', and thin lines are the truth' * bool(probe.segments)}. Click a moment to hear it."
    )
    if result.turns:
        _render_downloads(result)
        _render_table(result)
    else:
        st.info("No speech was found in this recording.", icon=":material/voice_over_off:")


def _render_downloads(result: Diarisation) -> None:
    with create_row():
        for turn_format in TURN_FORMATS:
            st.download_button(
                turn_format.name,
                partial(turn_format.encode, result),
                result.recording_name + turn_format.suffix,
                key=f"who-turns-{turn_format.suffix[1:]}",
                on_click="ignore",
                icon=":material/download:",
            )


def _render_table(result: Diarisation) -> None:
    labels = result.assign_labels()
    rows = [
        {
            "Start, s": turn.start_s,
            "End, s": turn.end_s,
            "Speaker": labels[turn.speaker],
            "Best match": labels[turn.best_match],
            "Confidence": turn.confidence and 100 * turn.confidence,
        }
        for turn in result.turns
    ]
    formats = {"Start, s": "%.1f", "End, s": "%.1f", "Confidence": "%.0f%%"}
    columns = {name: st.column_config.NumberColumn(format=text) for name, text in formats.items()}
    st.dataframe(rows, hide_index=True, row_height=28, placeholder="", column_config=columns)
    st.caption("Confidence is the probability that the best match is the speaker.")
