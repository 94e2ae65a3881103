"""The sidebar of the Boxes page, and the job that ranks the boxes."""

from typing import Any

import streamlit as st

from sidlab.analysis.box_ranking_run import BoxRankingRun, stream_box_ranking
from sidlab.experiments.boxes import N_TOP_BOXES, Criterion
from sidlab.papers.iliadi import TABLE_1
from sidlab.snippets import SnippetLine
from sidlab.ui.corpus_state import build_corpus_code, get_corpus, get_corpus_cache
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import Job
from sidlab.ui.widgets.controls import register_widget, render_reset_button, render_seed_input, render_slider
from sidlab.ui.widgets.job_progress import poll_job_result

CRITERION_LABELS: dict[Criterion, str] = {
    "distortion": "Distortion",
    "ratio": "Ratio",
    "accuracy": "Accuracy",
}
_CRITERION_CAPTIONS = (
    "The paper's: how badly others' codebooks fit. Louder boxes have larger errors, so it mostly measures "
    "loudness.",
    "That distortion over the speaker's own, so a box's level cancels.",
    "How often the box alone names the speaker.",
)


def render_ranking_controls() -> tuple[Criterion, int]:
    """Return the selected ranking criterion, and the number of top-ranked boxes to highlight."""
    criterion = st.radio(
        "Rank boxes by",
        list(CRITERION_LABELS),
        format_func=CRITERION_LABELS.__getitem__,
        captions=_CRITERION_CAPTIONS,
        **register_widget("boxes.criterion", "distortion"),
    )
    n_top = render_slider(
        "Best boxes", 1, 30, N_TOP_BOXES, "boxes.n_top", help="Fig. 5 shows 6, and Fig. 6 shows 18."
    )
    return criterion, n_top


def render_overrides() -> dict[str, Any]:
    """Return overrides of `TABLE_1`. Trials are short by default, since long ones give few errors."""
    with st.expander("Speakers and speech"):
        overrides = {
            "systems": ["sai-boxes"],
            "n_groups": render_slider("Groups", 1, 6, 3, "boxes.n_groups"),
            "n_speakers": render_slider(
                "Speakers a group", 2, 60, 10, "boxes.n_speakers", help="Fig. 5 has 10, and Fig. 6 has 60."
            ),
            "train.duration_s": render_slider("Enrolment", 2.0, 25.0, 10, "boxes.train_s", step=1),
            "test.duration_s": render_slider("Each trial", 1.0, 25.0, 2, "boxes.test_s", step=1),
            "n_trials": render_slider(
                "Trials a speaker", 1, 10, 4, "boxes.n_trials", help="The paper has one, of 15 s or more."
            ),
            "seed": render_seed_input("boxes.seed", "Fixes who is in each group."),
        }
    render_reset_button("boxes.")
    return overrides


def run_ranking(overrides: dict[str, Any]) -> BoxRankingRun | None:
    """Rank the boxes on the selected corpus in a job. Renders its progress and returns its partial result."""
    experiment = TABLE_1.replace(overrides)
    corpus, cache = get_corpus(), get_corpus_cache()

    def compute_ranking(job: Job) -> BoxRankingRun:
        runs = stream_box_ranking(experiment, corpus, cache, job.report_progress, job.cancel_event)
        return job.publish_results(runs)

    job = jobs.ensure_job("boxes", compute_ranking, (experiment, corpus))
    return poll_job_result(job, "Ranking the boxes")


def build_ranking_code(overrides: dict[str, Any]) -> list[SnippetLine]:
    """Return snippet lines that define `corpus` and `results`."""
    return [
        "from sidlab import plots",
        "from sidlab.experiments import boxes, portraits",
        *build_corpus_code(),
        ("experiment = sidlab.papers.iliadi.TABLE_1.replace({})", overrides),
        "results = sidlab.run(experiment, corpus, fit=True)",
    ]
