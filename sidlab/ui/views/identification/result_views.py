"""The result for a probe: the decision, with its ranking and evidence."""

from collections.abc import Callable

import streamlit as st

from sidlab._runtime.parallel import scale_progress
from sidlab.audio import Audio
from sidlab.errors import AudioError
from sidlab.names import format_speaker
from sidlab.noise import Degradation
from sidlab.plots.identification import plot_evidence, plot_ranking
from sidlab.recognition.gallery import Identification
from sidlab.timeline import evidence
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import Job
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.views.identification.gallery_state import GallerySet
from sidlab.ui.views.identification.plugin_errors import capture_plugin_error, render_plugin_errors
from sidlab.ui.views.identification.probe_selection import Probe
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.components import mount_component
from sidlab.ui.widgets.job_progress import poll_job_result

_MAX_FULL_RATE_S = 120  # longer audio is played at 8 kHz, to limit the browser's memory

ANSWER_CODE = (
    "from sidlab.plots.identification import plot_evidence, plot_ranking",
    "from sidlab.timeline import evidence",
    "result = gallery.identify(audio)  # .speaker is None for an unknown voice; see also .confidence",
    "plot_ranking(result).show()",
    "plot_evidence(evidence(gallery, audio), result, audio).show()",
)


def render_answer(
    gallery_set: GallerySet, system: str, probe: Probe, degradation: Degradation, status_area: Container
) -> None:
    """Render the full result of `system`, then every system's decision. Progress goes in `status_area`."""

    def identify_probe(job: Job) -> tuple:
        source, errors = probe.load_audio(degradation)[0], dict[str, str]()
        with capture_plugin_error(system, errors):
            gallery, audio = gallery_set.get_gallery(system), source.audio
            support = evidence(gallery, audio, progress=scale_progress(job.report_progress, 0, 0.5))
            result = gallery.identify(audio)
            return (
                system,
                source,
                errors,
                result,
                plot_evidence(support, result, audio),
                encode_playback_wav(audio),
            )
        return system, source, errors, None, None, None

    request = probe, system, degradation
    if not (output := poll_probe_job("who-answer", identify_probe, request, status_area, "Listening")):
        return
    result_system, source, errors, result, figure, wav = output
    if result:
        with st.container(key="who-sounding"):
            decision_column, audio_column = st.columns([2, 3], gap="medium")
            with decision_column.container(key="who-verdict", gap=None):
                st.header(_format_heading(result), anchor=False)
                st.markdown(_format_confidence(result, result_system))
            with audio_column.container(gap="xxsmall"):
                st.audio(wav)
                st.caption(escape_markdown(source.label))
            ranking_column, evidence_column = st.columns([2, 3], gap="medium")
            with ranking_column:
                render_chart(plot_ranking(result), "who-ranking")
            with evidence_column:
                render_chart(figure, "who-evidence")
            mount_component("playhead", "who-answer-playhead", {})
    if len(gallery_set.systems) > 1:
        errors = errors | _render_decisions(gallery_set, source.audio, probe)
    else:
        st.caption(f"Only {result_system} can answer: this gallery holds no audio to train other systems on.")
    render_plugin_errors(errors)
    if result:
        st.caption(
            "Above the line, bars speak for the best match and dots for the runner-up; click one to listen. "
            + "Confidence is the probability that the best match is the speaker."
            * (result.confidence is not None)
        )


def _render_decisions(gallery_set: GallerySet, audio: Audio, probe: Probe) -> dict[str, str]:
    """Render every system's decision on `audio`, one per column. Return the plug-ins' error messages."""
    finished_systems, previous_job = gallery_set.finished_systems, jobs.get_job("who-systems")
    cached_output: tuple[dict[str, Identification], dict[str, str]] = {}, {}
    if previous_job and previous_job.result and previous_job.request[0] is audio:
        cached_output = previous_job.result

    def identify_audio(job: Job) -> tuple:
        results, errors = cached_output[0].copy(), dict[str, str]()
        for index, system in enumerate(finished_systems):
            job.report_progress(index, len(finished_systems))
            with capture_plugin_error(system, errors):
                results[system] = results.get(system) or gallery_set.get_gallery(system).identify(audio)
        return results, errors

    job = jobs.ensure_job("who-systems", identify_audio, (audio, finished_systems))
    systems = gallery_set.systems
    columns = st.container(key="who-systems").columns(len(systems))
    results, errors = poll_job_result(job, "Asking every system") or cached_output
    for system, column in zip(systems, columns, strict=True):
        text = f":gray[{'listening' if system in finished_systems else 'not trained yet'}…]"
        if system in errors:
            text = ":red[failed]"
        elif result := results.get(system):
            text = f"**{escape_markdown(format_speaker(result.speaker))}**" if result.speaker else "*unknown*"
            if probe.segments:
                text = (":green[✓] " if result.speaker == probe.true_speakers[0] else ":red[✗] ") + text
            if result.is_speech and not result.speaker:
                text += f"  \n:small[nearest: {escape_markdown(result.ranking[0].speaker)}]"
        column.markdown(f":gray[{system}]  \n{text}")
    return errors


def poll_probe_job(
    name: str, function: Callable, request: tuple, status_area: Container, label: str
) -> tuple | None:
    """Return the result of job `name`. While it runs, return the previous one for the probe `request[0]`."""
    previous_job, job = jobs.get_job(name), jobs.ensure_job(name, function, request)
    if isinstance(job.error, AudioError):
        raise AudioError(job.error.reason, job.error.name or request[0].label)
    if job.error:
        raise job.error
    stale_result = None
    if job.is_active and previous_job and previous_job.request[0] == request[0]:
        stale_result = previous_job.result
    with status_area:
        return poll_job_result(job, label) or stale_result  # avoids flicker


def encode_playback_wav(audio: Audio) -> bytes:
    if audio.duration_s > _MAX_FULL_RATE_S:
        audio = audio.resample(min(audio.rate_hz, 8000))
    return audio.to_wav()


def _format_heading(result: Identification) -> str:
    if result.speaker:
        return f":green[:material/person:] {escape_markdown(format_speaker(result.speaker))}"
    return f":gray[:material/help:] {'Unknown voice' if result.is_speech else 'Not speech'}"


def _format_confidence(result: Identification, system: str) -> str:
    best_match = escape_markdown(result.ranking[0].speaker)
    if not result.is_speech:
        return "No voice was heard, so nobody is named."
    if result.confidence is None:
        return f"Named by {system}, which always names its best match."
    percent = 100 * result.confidence
    probability = "over 99%" if percent > 99 else "under 1%" if percent < 1 else f"{percent:.0f}%"
    if result.speaker:
        return f"Named by {system}, with **{probability}** confidence."
    return f"Nearest is {best_match}, but {system} has only **{probability}** confidence in that."
