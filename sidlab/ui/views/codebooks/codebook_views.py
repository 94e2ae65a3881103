"""The Codebooks page's tabs: one codebook with its distortions, every learner, and the Kohonen grid."""

from collections.abc import Sequence

import streamlit as st

from sidlab import plots
from sidlab.analysis.codebook_inspection import Codebook, learn_codebook
from sidlab.corpora import Corpus
from sidlab.errors import attribute_errors
from sidlab.recognition.system import System
from sidlab.ui.corpus_state import get_corpus_cache
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import Job
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import format_label
from sidlab.ui.widgets.job_progress import poll_job_result

_LEARNER_LABELS = {"kohonen": "Kohonen map", "competitive": "No neighbourhood"}


def format_learner(kind: str) -> str:
    return _LEARNER_LABELS.get(kind, format_label(kind))


def ensure_codebooks(
    systems: Sequence[System], corpus: Corpus, speaker: str, other_speaker: str | None, job_name: str
) -> Sequence[Codebook]:
    """Return one codebook of `speaker` per system. While the job runs, return its previous result, if any."""
    cache, previous_job = get_corpus_cache(), jobs.get_job(job_name)
    previous_result = previous_job.result if previous_job else None

    def learn_codebooks(job: Job) -> list[Codebook]:
        job.result, codebooks = previous_result, []
        for index, system in enumerate(systems):
            job.report_progress(index, len(systems))
            with attribute_errors("The speech", overwrite=False):  # a plug-in's error names no recording
                codebooks.append(learn_codebook(system, corpus, speaker, other_speaker, cache))
        return codebooks

    job = jobs.ensure_job(job_name, learn_codebooks, (tuple(systems), corpus, speaker, other_speaker))
    codebooks = poll_job_result(job, "Learning")
    return codebooks if codebooks and job.state in ("running", "done") else ()


def render_codebook(codebook: Codebook) -> None:
    """Render the codewords over the frames, and the distortions of the test speech."""
    codewords_column, distortions_column = st.columns([2, 1])
    with codewords_column:
        render_chart(plots.codewords(codebook, 470), "codebook")
    with distortions_column:
        st.markdown("**Speech that the codebook has not heard**")
        render_chart(plots.frame_distortions(codebook, 310), "codebook-distortions")
        st.markdown(_format_distortions(codebook))
    st.caption(
        f"Each dot is a frame, flattened from {codebook.codewords.shape[1]} features to two; "
        "distortion is measured in all of them. "
        + ("Lines join neighbours on the Kohonen map." if len(codebook.list_neighbour_pairs()) else "")
    )


def render_learners(codebooks: Sequence[Codebook]) -> None:
    """Render `codebooks` side by side, with their codeword usage and mean distortions."""
    for codebook, column in zip(codebooks, st.columns(len(codebooks)), strict=True):
        kind, n_used = codebook.learner.kind, len(set(codebook.enrolment.codeword_indices.tolist()))
        target_mean, *impostor_means = (test.mean_distortion for test in codebook.tests.values())
        lines = [
            f":gray[Codewords in use] {n_used} of {len(codebook.codewords)}",
            f":gray[Enrolled frames] {codebook.enrolment.mean_distortion:.3g}",
            f":gray[Own unseen frames] {target_mean:.3g}",
            *(f":gray[The other's] {mean:.3g} ({mean / target_mean:.2f} ×)" for mean in impostor_means),
        ]
        with column:
            st.markdown(f"**{format_learner(kind)}**")
            render_chart(plots.codewords(codebook, 300, is_small=True), f"learners-{kind}")
            st.markdown("  \n".join(lines))
    st.caption(
        "Every learner gets the same frames (blue) and places its codewords (green). The figures are mean "
        "distortions: a good codebook fits its own speaker better than the other (orange)."
    )


def render_map_grid(codebook: Codebook) -> None:
    """Render the Kohonen map once per test speaker, shaded by codeword usage."""
    for index, (speaker, column) in enumerate(zip(codebook.tests, st.columns(2), strict=False)):
        with column:
            st.markdown(f"**{escape_markdown(speaker)}** on {'the same' if index else 'their own'} map")
            render_chart(plots.map_grid(codebook, speaker, 430), f"map-{index}")
    st.caption(
        "Each tile is a codeword, drawn as its features less the mean codeword; neighbours learn to look "
        "alike. Shading is the share of unseen frames that it wins."
    )


def _format_distortions(codebook: Codebook) -> str:
    means = [(escape_markdown(name), test.mean_distortion) for name, test in codebook.tests.items()]
    (target, target_mean), *impostors = means
    text = f"The mean distortion is **{target_mean:.3g}** for {target}"
    for impostor, mean in impostors:
        text += f" and **{mean:.3g}** for {impostor}: "
        if mean > target_mean:
            text += f"{mean / target_mean:.2f} times as much. That gap tells them apart"
        else:
            text += "the codebook fits the wrong speaker as well or better"
    return f"{text}."
