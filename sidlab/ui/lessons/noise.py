"""A lesson on how compression makes MFCCs and the auditory image sensitive to noise."""

import operator

import streamlit as st

from sidlab.auditory.aim.model import AIM
from sidlab.auditory.masking import compute_masking
from sidlab.experiments import Experiment
from sidlab.noise import Degradation
from sidlab.plots.lessons import plot_accuracy_loss, plot_masking
from sidlab.recognition.presets import preset
from sidlab.sounds import Vowel
from sidlab.spec import generator
from sidlab.ui.corpus_state import get_corpus_selection, run_experiment
from sidlab.ui.lessons import LessonSummary, register_lesson
from sidlab.ui.lessons.layout import DESIGN, HEIGHT_PX, RATE_HZ, describe_trials, poll_results, render_figure
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.widgets.controls import format_label, render_choice, render_slider

_NOISE_AXIS = {"test.noise": [None, "white"]}


@register_lesson(
    5,
    "Noise",
    "Why does noise hurt MFCCs more?",
    "Noise barely touches a voice’s strong frequencies, but it buries the weak ones. **MFCCs**, the classic "
    "features, **compress** with a logarithm, which magnifies whatever is weak. The auditory image (**SAI**) "
    "need not. What if it did?",
)
def render_lesson(panel: Container) -> LessonSummary | None:
    with panel:
        snr_db = render_slider("Speech above the hiss", 0, 30, 10, "lesson.noise.snr_db", step=5)
        compression = render_choice("Compression", ["log", "sqrt"], "lesson.noise.compression")
    clean_audio, noise = Vowel().render(RATE_HZ), Degradation(noise="white", snr_db=snr_db)
    noisy_audio = noise(clean_audio, generator(0))
    aim_changes = {"compression": compression}
    models = {"No compression": AIM(), f"{format_label(compression)} compression": AIM().replace(aim_changes)}
    profiles_by_model = {
        title: compute_masking(clean_audio, noisy_audio, aim) for title, aim in models.items()
    }
    masking_column, accuracy_column = st.columns(2)
    with masking_column:
        render_figure(plot_masking(profiles_by_model, HEIGHT_PX), "lesson-valleys")

    changes = DESIGN | {"n_trials": 2, "test.duration_s": 2, "test.snr_db": snr_db}
    systems = {"SAI": "sai", f"SAI, {compression}": preset("sai").replace(aim_changes), "MFCC": "mfcc"}
    experiment = Experiment(systems=systems).replace(changes).sweep(_NOISE_AXIS)
    with accuracy_column:
        if not (results := poll_results(run_experiment("lesson-noise", experiment))):
            return None
        render_figure(plot_accuracy_loss(results, HEIGHT_PX), "lesson-losses")

    linear_increase, compressed_increase = (profiles.max_increase for profiles in profiles_by_model.values())
    percentages = [round(100 * row.accuracy) for row in results.accuracy()]
    sai_loss, compressed_loss, mfcc_loss = map(operator.sub, percentages[::2], percentages[1::2], strict=True)
    headline = "**Here the uncompressed image has no clear lead.**"
    if sai_loss < min(compressed_loss, mfcc_loss):
        headline = "**Compression lets the noise in.**"
    return LessonSummary(
        f"{headline} Hiss adds up to **{linear_increase:.0%}** of the peak without compression, but "
        f"**{compressed_increase:.0%}** with it. In accuracy, MFCCs {_format_loss(mfcc_loss)} and plain "
        f"images {_format_loss(sai_loss)}; compressed images {_format_loss(compressed_loss)}.",
        f"The curves are a synthetic vowel’s. {describe_trials(results)}",
        [
            "from sidlab.auditory.masking import compute_masking",
            "from sidlab.plots.lessons import plot_accuracy_loss, plot_masking",
            "from sidlab.spec import generator",
            ("clean_audio = {}.render({})", Vowel(), RATE_HZ),
            ("noisy_audio = {}(clean_audio, generator(0))", noise),
            ("models = {}", models),
            "profiles = {name: compute_masking(clean_audio, noisy_audio, aim) "
            "for name, aim in models.items()}",
            "plot_masking(profiles).show()",
            *get_corpus_selection().build_code(),
            ("systems = {}", systems),
            ("experiment = sidlab.Experiment(systems=systems).replace({})", changes),
            ("plot_accuracy_loss(sidlab.run(experiment.sweep({}), corpus, fit=True)).show()", _NOISE_AXIS),
        ],
    )


def _format_loss(loss: int) -> str:
    return f"{'lose' if loss >= 0 else 'gain'} **{abs(loss)} points**"
