"""The summary of a corpus: totals, per-speaker statistics, skipped files and playback."""

from collections.abc import Sequence

import streamlit as st

from sidlab.corpora import Corpus, SkippedFile, SpeakerRow, Survey, equipment_warning, survey
from sidlab.plots.corpus import plot_speech_by_speaker
from sidlab.ui.corpus_state import CorpusSelection
from sidlab.ui.page_layout import escape_markdown, get_page, report_errors
from sidlab.ui.server import jobs
from sidlab.ui.widgets.audio_input import set_explorer_input
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.job_progress import render_job_progress
from sidlab.ui.widgets.widget_sync import set_widget_values, sync_widget

_N_VISIBLE_NOTES = 2


def render_summary(selection: CorpusSelection) -> None:
    """Render the file counts of `selection` immediately, and its audio statistics once they are computed."""
    # The unfiltered corpus is measured, so that changing a filter needs no new job.
    unfiltered = selection.unfiltered
    job = jobs.ensure_job("contents", lambda job: survey(unfiltered, job.report_progress), unfiltered)
    statistics: Survey | None = job.result
    corpus, speakers = statistics.corpus if statistics else unfiltered, set(selection.corpus.speakers)
    corpus = corpus.filter(speakers & set(corpus.speakers))
    rows = [row for row in statistics.speakers if row.speaker in speakers] if statistics else []

    _render_totals(corpus, len(unfiltered.speakers), rows)
    with st.container():
        if statistics and (
            warning := equipment_warning(map(statistics.measurements.__getitem__, corpus.utterances))
        ):
            st.warning(escape_markdown(warning), icon=":material/mic_external_on:")
        _render_notes(corpus.notes)
        if not corpus.speakers:
            st.error("None of these recordings can be used; the reasons are below.")
    chart_column, playback_column = st.columns([5, 2], gap="medium")
    with playback_column, report_errors():
        speaker = ""
        if corpus.speakers:
            speaker = st.selectbox("Listen to", corpus.speakers, key=sync_widget("contents-speaker"))
            _render_playback(corpus, speaker)
    with chart_column:
        if statistics:
            render_chart(
                plot_speech_by_speaker(rows, speaker, 230),
                "contents-speech",
                on_click=lambda event: set_widget_values({"contents-speaker": rows[event["x"]].speaker}),
            )
            st.caption("Experiments use the speech and drop the pauses. Click a bar to choose its speaker.")
        else:
            with st.container(height=250, border=False, vertical_alignment="center"):
                render_job_progress(job, "Measuring the speech")
                if not job.is_active:
                    st.button("Measure again", on_click=jobs.discard_job, args=("contents",))
    tabs = st.tabs(["Speakers", f"Skipped ({len(corpus.skipped)})"] if corpus.skipped else ["Speakers"])
    with tabs[0]:
        _render_speaker_table(corpus, rows)
    if corpus.skipped:
        with tabs[1]:
            render_skipped_files(corpus.skipped)


def render_skipped_files(files: Sequence[SkippedFile]) -> None:
    st.dataframe([{"Left out": name, "Because it": reason} for name, reason in files], hide_index=True)


def _render_totals(corpus: Corpus, n_unfiltered: int, rows: Sequence[SpeakerRow]) -> None:
    n_speakers = len(corpus.speakers)
    with st.container(horizontal=True):
        st.metric("Speakers", f"{n_speakers:,}" + f" of {n_unfiltered:,}" * (n_speakers < n_unfiltered))
        st.metric("Sessions", f"{sum(len(corpus.get_sessions(speaker)) for speaker in corpus.speakers):,}")
        st.metric("Recordings", f"{len(corpus.utterances):,}")
        st.metric("Speech, without pauses", f"{sum(row.speech_s for row in rows):,.0f} s" if rows else "…")
        st.metric("Skipped", f"{len(corpus.skipped):,}")


def _render_notes(notes: Sequence[str]) -> None:
    sentences = [note.removesuffix(".") + "." for note in notes]
    for sentence in sentences[:_N_VISIBLE_NOTES]:
        st.info(escape_markdown(sentence))
    if overflow := sentences[_N_VISIBLE_NOTES:]:
        st.expander(f"{len(overflow)} more", type="compact").text("\n".join(overflow))


def _render_playback(corpus: Corpus, speaker: str) -> None:
    utterances = corpus.get_utterances(speaker)
    options = {utterance.name.rpartition(f"{speaker}/")[2]: utterance for utterance in utterances}
    if len(options) < len(utterances):  # the short names collide
        options = {utterance.name: utterance for utterance in utterances}
    utterance = options[st.selectbox("Recording", list(options), key="contents-recording")]
    audio = utterance.load()
    st.audio(audio.normalise().to_wav())
    if st.button("Open in the explorer", "contents-explore", icon=":material/graphic_eq:", width="stretch"):
        set_explorer_input(audio, utterance.name + ", synthetic" * corpus.is_synthetic)
        st.switch_page(get_page("explorer"))


def _render_speaker_table(corpus: Corpus, rows: Sequence[SpeakerRow]) -> None:
    measurements = {
        row.speaker: {
            "Speech (s)": round(row.speech_s, 1),
            "With pauses (s)": round(row.duration_s, 1),
            "Sample rate (kHz)": ", ".join(f"{rate_hz / 1000:g}" for rate_hz in row.rates_hz),
            "Bandwidth (kHz)": round(row.bandwidth_hz / 1000, 1),
        }
        for row in rows
    }
    table = []
    for name in corpus.speakers:
        counts = {
            "Speaker": name,
            "Sessions": len(corpus.get_sessions(name)),
            "Recordings": len(corpus.get_utterances(name)),
        }
        metadata = {column.capitalize(): value for column, value in corpus.metadata[name].items()}
        cells = counts | measurements.get(name, {})
        table.append(cells | metadata | cells)  # computed columns come first, and override metadata
    st.dataframe(table, hide_index=True, placeholder="")
