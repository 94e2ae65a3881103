"""The Recognisers tab: every system's result for the changed voice."""

from collections.abc import Mapping

import streamlit as st

from sidlab._runtime.parallel import split_progress
from sidlab.analysis.disguise_evaluation import (
    NONTARGET_VOICES,
    TARGET_NAME,
    DisguiseEvaluation,
    DisguiseResult,
    TargetSpeaker,
)
from sidlab.disguise import VoiceChange
from sidlab.embeddings.model_validation import find_model_error
from sidlab.plots.disguise_evaluation import plot_disguise_results
from sidlab.recognition.presets import PRESETS
from sidlab.snippets import SnippetLine
from sidlab.sounds import Syllables, Voice, Vowel
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import Job
from sidlab.ui.views.identification.plugin_errors import capture_plugin_error, render_plugin_errors
from sidlab.ui.widgets.audio_input import AudioSelection
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.job_progress import render_restartable_job
from sidlab.ui.widgets.model_prompt import list_usable_systems, render_model_prompt

_ENROLMENT_JOB, _SCORING_JOB = "lineup-enrol", "lineup-score"


def render_recognisers(source: AudioSelection, change: VoiceChange) -> None:
    """Enrol the uncropped `source` once, then score it after each `change` and render the results."""
    with st.container():
        _render_evaluation(source, change)
    if model_error := find_model_error():
        render_model_prompt(model_error)


def _render_evaluation(source: AudioSelection, change: VoiceChange) -> None:
    voice, systems = _get_voice(source), list_usable_systems()
    source_key = voice or source.audio.compute_digest(), systems

    def enrol_speakers(job: Job) -> tuple:
        target = TargetSpeaker.from_voice(voice) if voice else TargetSpeaker.from_audio(source.audio)
        # The presets share their synthesised speech. The others are separate, so that each can fail alone.
        groups = [list(PRESETS), *([name] for name in systems if name not in PRESETS)]
        evaluations, errors = {}, dict[str, str]()
        progress_callbacks = split_progress(job.report_progress, [*map(len, groups)])
        for group, progress in zip(groups, progress_callbacks, strict=True):
            with capture_plugin_error(group[0], errors):
                evaluations[group[0]] = DisguiseEvaluation.from_target(target, group, progress)
        return target, evaluations, errors

    if (enrolment_job := jobs.ensure_job(_ENROLMENT_JOB, enrol_speakers, source_key)).state != "done":
        render_restartable_job(enrolment_job, "Enrolling the voices with each recogniser")
        return
    target, evaluations, enrolment_errors = enrolment_job.result

    def score_change(job: Job) -> tuple:
        results, errors = dict[str, DisguiseResult](), enrolment_errors.copy()
        for system, evaluation in evaluations.items():
            with capture_plugin_error(system, errors):
                results |= evaluation.evaluate_disguise(change, job.report_progress)
        return results, errors

    previous_job = jobs.get_job(_SCORING_JOB)
    job = jobs.ensure_job(_SCORING_JOB, score_change, (source_key, change))
    is_done, output = job.state == "done", job.result
    if not output and job.is_active and previous_job and previous_job.request[0] == source_key:
        output = previous_job.result  # avoids flicker
    if output:
        _render_results(output[0], target, is_recording=voice is None)
        render_plugin_errors(output[1])
    if not is_done:
        render_restartable_job(job, "Scoring the change")


def build_recognisers_code(source: AudioSelection) -> list[SnippetLine]:
    """Return the snippet lines that evaluate `change`, which earlier lines must define."""
    voice = _get_voice(source)
    return [
        "from sidlab.analysis.disguise_evaluation import DisguiseEvaluation, TargetSpeaker",
        "from sidlab.plots.disguise_evaluation import plot_disguise_results",
        *([] if voice else source.build_code()),
        ("target = TargetSpeaker.from_voice({})", voice)
        if voice
        else "target = TargetSpeaker.from_audio(audio)",
        "evaluation = DisguiseEvaluation.from_target(target, sidlab.list_systems())",
        "plot_disguise_results(evaluation.evaluate_disguise(change)).show()",
    ]


def _get_voice(source: AudioSelection) -> Voice | None:
    return source.sound.voice if isinstance(source.sound, Vowel | Syllables) else None


def _render_results(results: Mapping[str, DisguiseResult], target: TargetSpeaker, is_recording: bool) -> None:
    n_accepted = sum(result.disguised.speaker == TARGET_NAME for result in results.values())
    n_top_ranked = sum(result.disguised.ranking[0].speaker == TARGET_NAME for result in results.values())
    st.markdown(
        f"**The changed voice is recognised by {n_accepted} of {len(results)} systems.** "
        + f"For {n_top_ranked - n_accepted} more it is the best match, but too weak a one to name: unknown."
        * (n_top_ranked > n_accepted)
    )
    render_chart(plot_disguise_results(results, 80 + 50 * len(results)), "lineup")
    enrolment_s, test_s = target.enrolment.duration_s, target.test.duration_s
    speech = "your speech" if is_recording else "syllables in this voice"
    st.caption(
        f"Each row ranks the speakers; 1 is the best match. Enrolled on {enrolment_s:.1f} s of {speech} "
        f"beside {len(NONTARGET_VOICES)} synthetic speakers, and tested on another {test_s:.1f} s. "
        + "A real voice and microphone stand out among synthetic ones, which flatters every recogniser."
        * is_recording
    )
