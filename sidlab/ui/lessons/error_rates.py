"""A lesson on the trade-off between false rejections and false acceptances."""

from sidlab.experiments import Experiment
from sidlab.ui.corpus_state import get_corpus_selection, run_experiment
from sidlab.ui.lessons import LessonSummary, register_lesson
from sidlab.ui.lessons.layout import DESIGN, describe_trials, enlarge_fonts, poll_results
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.views.verification.threshold import render_threshold_charts, render_threshold_input


@register_lesson(
    6,
    "Errors",
    "Can a voice lock make no mistakes?",
    "A lock scores each voice against its owner’s, and opens above a **threshold**. Turning the owner "
    "(the target) away is a **miss**. Letting an impostor in is a **false alarm**. Drag the dashed line, "
    "and try to get rid of both.",
)
def render_lesson(panel: Container) -> LessonSummary | None:
    job = run_experiment("lesson-errors", Experiment(systems=["mfcc"]).replace(DESIGN))
    if not (results := poll_results(job)):
        return None
    roc, key = results.claims().roc, "lesson.errors"
    with panel.container(horizontal=True, vertical_alignment="center"):
        threshold = render_threshold_input(roc, key)
    lines = render_threshold_charts(results, False, "roc", threshold, key, enlarge_fonts)

    far, frr = roc.get_error_rates(roc.eer_threshold if threshold is None else threshold)
    rates_text = f"This threshold gives **{frr:.1%}** misses and **{far:.1%}** false alarms."
    if frr_at_zero_far := roc.frr_at_zero_far:
        conclusion = (
            f"**A threshold only trades one mistake for the other,** because the two heaps overlap. "
            f"{rates_text} To keep every impostor out, you must turn the owner away "
            f"**{frr_at_zero_far:.0%}** of the time."
        )
    else:
        conclusion = (
            f"**These few voices are easy: the heaps do not overlap,** so a threshold between them makes no "
            f"mistake. {rates_text} With more voices, expect the gap to close."
        )
    return LessonSummary(
        conclusion,
        f"{describe_trials(results)} Each also poses as the others. A detection is an owner let in.",
        [
            *get_corpus_selection().build_code(),
            ('experiment = sidlab.Experiment(systems=["mfcc"]).replace({})', DESIGN),
            "results = sidlab.run(experiment, corpus, fit=True)",
            *lines,
        ],
    )
