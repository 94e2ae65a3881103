"""A lesson on how a same-session test overestimates accuracy."""

import streamlit as st

from sidlab import plots
from sidlab.experiments import Experiment, Results, run
from sidlab.experiments.microphone_simulation import simulate_microphones
from sidlab.ui.corpus_state import get_corpus, get_corpus_cache, get_corpus_selection
from sidlab.ui.lessons import LessonSummary, register_lesson
from sidlab.ui.lessons.layout import DESIGN, HEIGHT_PX, describe_trials, poll_results, render_figure
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import Job
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.widgets.controls import render_slider

_SESSION_AXIS = {"sessions": ["same", "cross"]}
_TITLES = "Same session", "Another session"
_MIN_DIFFERENCE = 0.1  # a smaller difference in accuracy is only a few trials


@register_lesson(
    7,
    "Sessions",
    "Did it learn the voice, or the microphone?",
    "Give every recording **session** its own microphone. Teach a recogniser each voice, then test it twice: "
    "on new speech from the same session, and from another. Right answers lie on the diagonal.",
)
def render_lesson(panel: Container) -> LessonSummary | None:
    with panel:
        spread_db = render_slider(
            "Microphones colour the sound by", 0, 15, 6, "lesson.sessions.spread_db", step=3
        )
    corpus, cache = get_corpus(), get_corpus_cache()
    experiment = Experiment(systems=["mfcc"]).replace(DESIGN).sweep(_SESSION_AXIS)

    def compute_results(job: Job) -> Results:
        filtered_corpus = simulate_microphones(corpus, spread_db)
        return run(experiment, filtered_corpus, cache=cache, progress=job.report_progress, fit=True)

    job = jobs.ensure_job("lesson-sessions", compute_results, (corpus, spread_db))
    if not (results := poll_results(job)):
        return None
    accuracies = [row.accuracy for row in results.accuracy()]
    for index, column in enumerate(st.columns(2)):
        with column.container(gap="xxsmall"):
            st.markdown(f"**{_TITLES[index]}: {accuracies[index]:.0%} right**")
            figure = plots.confusion(results, index, height=HEIGHT_PX - 34)
            figure.update_xaxes(title="Who was named", showticklabels=False)
            figure.update_yaxes(title="Who spoke", showticklabels=False)
            render_figure(figure.update_layout(margin_t=4, margin_l=36), f"lesson-sessions-{index + 1}")

    summary = "**{:.0%}** in the session that it learnt from and **{:.0%}** in another".format(*accuracies)
    if accuracies[0] - accuracies[1] > _MIN_DIFFERENCE:
        conclusion = (
            f"**A same-session test flatters.** The recogniser scores {summary}. It learnt the recording "
            "along with the voice, and only a new session gives that away. Always ask how a system "
            "was tested."
        )
    else:
        conclusion = (
            f"**Here a new session costs little or nothing:** the recogniser scores "
            f"{summary}. Turn up the colouring, and see which score gives way."
        )
    has_split_session = any(len(corpus.get_sessions(name)) < 2 for name in results.get_groups()[0].speakers)
    return LessonSummary(
        conclusion,
        f"{describe_trials(results)} The features are MFCCs. The microphones are simulated"
        + ", and so is the second session of a speaker who has one" * has_split_session
        + ".",
        [
            "from sidlab import plots",
            "from sidlab.experiments.microphone_simulation import simulate_microphones",
            *get_corpus_selection().build_code(),
            ('experiment = sidlab.Experiment(systems=["mfcc"]).replace({})', DESIGN),
            ("corpus = simulate_microphones(corpus, {})", spread_db),
            ("results = sidlab.run(experiment.sweep({}), corpus, fit=True)", _SESSION_AXIS),
            "for point in results.points:\n    plots.confusion(results, point).show()",
        ],
    )
