"""A lesson on basilar membrane motion and the neural activity pattern."""

import streamlit as st

from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.model import AIM
from sidlab.plots.auditory import plot_stages
from sidlab.sounds import Tone, Vowel
from sidlab.ui.lessons import LessonSummary, register_lesson
from sidlab.ui.lessons.layout import HEIGHT_PX, RATE_HZ, render_figure
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.widgets.controls import register_widget, render_segmented_control

_SPAN_S = 0.2, 0.22
_TONES_HZ = 150, 250, 500, 1000, 2000, 4000, 5000


@register_lesson(
    1,
    "Ear",
    "What does the ear do to a sound?",
    "Sound shakes a membrane in the inner ear, and each place on it is tuned to one frequency. That is "
    "**basilar membrane motion** (BMM). Hair cells turn it into a **neural activity pattern** (NAP).",
)
def render_lesson(panel: Container) -> LessonSummary:
    with panel:
        is_tone = render_segmented_control("Sound", ["tone", "vowel"], "lesson.ear.sound") == "tone"
        arguments = register_widget("lesson.ear.tone_hz", 500)
        tone_hz = st.select_slider(
            "Frequency of the tone (Hz)", _TONES_HZ, 500, disabled=not is_tone, **arguments
        )
        sound = Tone(frequency_hz=tone_hz) if is_tone else Vowel()
        st.audio((audio := sound.render(RATE_HZ)).to_wav())
    stages = Hearing(audio, AIM()).compute_stages(*_SPAN_S)
    render_figure(plot_stages(stages, height=HEIGHT_PX, with_strobes=False), "lesson-ear")

    channel = stages.strongest_channel
    cf_hz, depth = stages.centres_hz[channel], stages.compute_modulation_depth(channel)
    if not is_tone:
        conclusion = (
            f"**The ear takes a sound apart.** A vowel shakes many places at once, most of all the one tuned "
            f"to **{cf_hz:.0f} Hz**. The bright bands are the resonances of the mouth and throat, and "
            "each burst along them is one pulse of the vocal folds."
        )
    else:
        conclusion = (
            f"**Frequency becomes place:** this tone moves the place tuned to **{cf_hz:.0f} Hz** most. "
        )
        conclusion += (
            f"The nerve keeps only the upward swings, and falls by **{depth:.0%}** between them, so it also "
            "marks *when* each cycle comes. Try a high tone."
            if depth > 0.5
            else f"But the swings are too quick for the nerve, which falls by only **{depth:.0%}** between "
            "them. It still says *where* the membrane moves, but hardly *when*."
        )
    return LessonSummary(
        conclusion,
        f"{sound.label}. In the BMM, orange is up and blue is down.",
        [
            "from sidlab.plots.auditory import plot_stages",
            ("audio = {}.render({})", sound, RATE_HZ),
            f"stages = sidlab.Hearing(audio, sidlab.AIM()).compute_stages{_SPAN_S}",
            "plot_stages(stages, with_strobes=False).show()",
        ],
    )
