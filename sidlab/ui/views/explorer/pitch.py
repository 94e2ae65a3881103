"""The pitchogram of the complete audio."""

from dataclasses import replace

import streamlit as st

from sidlab.auditory.pitchogram import Pitchogram, pitchogram
from sidlab.noise import Degradation
from sidlab.plots.pitchogram import plot_pitchogram
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import Job
from sidlab.ui.views.explorer.context import ViewContext
from sidlab.ui.widgets.audio_input import AudioSelection, apply_degradation
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.job_progress import render_restartable_job


def render_pitch(context: ViewContext, source: AudioSelection, degradation: Degradation) -> None:
    """Render the pitchogram of the uncropped `source` after `degradation`, as a job if `source` is long."""
    replace(context, selection=replace(source, degradation=degradation)).render_code(
        "from sidlab.auditory.pitchogram import pitchogram",
        "from sidlab.plots.pitchogram import plot_pitchogram",
        "plot_pitchogram(pitchogram(hearing)).show()",
    )
    if not context.selection.is_window:
        _render_pitchogram(pitchogram(context.hearing))
        return
    hearing = replace(context.hearing, audio=source.audio)

    def compute_pitchogram(job: Job) -> Pitchogram:
        audio = apply_degradation(source, degradation).audio
        return pitchogram(replace(hearing, audio=audio), progress=job.report_progress)

    job = jobs.ensure_job("pitch", compute_pitchogram, (hearing.digest, degradation))
    render_restartable_job(job, "Listening to the whole recording", _render_pitchogram)


def _render_pitchogram(result: Pitchogram) -> None:
    render_chart(plot_pitchogram(result, 470), "pitch")
    summary = "No clear pitch."
    if percentiles_hz := result.pitch.percentiles_hz:
        low_hz, median_hz, high_hz = percentiles_hz
        range_text = f", mostly {low_hz:.0f}–{high_hz:.0f} Hz" if high_hz - low_hz > 2 else ""
        summary = f"**Median pitch {median_hz:.0f} Hz**{range_text}."
    st.caption(
        f"{summary} Each column is one frame's temporal profile. Dots mark the pitch; "
        "the ridges below them are its repeats. Drag to zoom."
    )
