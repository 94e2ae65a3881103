"""A lesson on how strobed temporal integration stabilises the auditory image."""

from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.model import AIM
from sidlab.auditory.aim.strobe_averaging import stack_segments
from sidlab.plots.lessons import plot_strobe_averages
from sidlab.sounds import Hiss, Vowel
from sidlab.spec import generator
from sidlab.ui.lessons import LessonSummary, register_lesson
from sidlab.ui.lessons.layout import HEIGHT_PX, RATE_HZ, render_figure
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.widgets.controls import render_segmented_control, render_slider

_SPAN_S = 0.1, 0.9
_SOUNDS = {"vowel": Vowel(), "noise": Hiss()}


@register_lesson(
    2,
    "Strobes",
    "Why does the auditory image stand still?",
    "A vowel’s nerve activity flickers a hundred times a second, yet you hear one steady sound. So cut the "
    "NAP into pieces (grey) and average them. On the left, cut anywhere. On the right, wait for a big peak: "
    "a **strobe**.",
)
def render_lesson(panel: Container) -> LessonSummary:
    with panel:
        n_segments = render_slider("Pieces averaged", 1, 40, 24, "lesson.strobes.n_pieces")
        kind = render_segmented_control("Sound", _SOUNDS, "lesson.strobes.sound")
    sound = _SOUNDS[kind]
    stages = Hearing(sound.render(RATE_HZ), AIM()).compute_stages(*_SPAN_S)
    random_stack, strobed_stack = stack_segments(stages, n_segments, generator(0, "moments"))
    render_figure(plot_strobe_averages(random_stack, strobed_stack, HEIGHT_PX), "lesson-strobes")

    random_ratio = random_stack.compute_modulation_ratio(strobed_stack.strongest_channel)
    strobed_ratio = strobed_stack.compute_modulation_ratio(strobed_stack.strongest_channel)
    if n_segments == 1:
        conclusion = (
            "**One piece is sharp wherever you cut it.** But on the right, every channel now starts on a "
            "peak. Add more pieces, and see which side survives."
        )
    elif kind == "vowel":
        conclusion = (
            f"**Strobes line the repeats up.** Cut at random, peaks land on troughs, and the average of "
            f"{n_segments} pieces keeps **{random_ratio:.0%}** of their swing. Cut at strobes, peaks land "
            f"on peaks and it keeps **{strobed_ratio:.0%}**. That steady average is the auditory image."
        )
    else:
        conclusion = (
            f"**Strobes cannot line up what never repeats.** Even cut at strobes, {n_segments} pieces of "
            f"noise keep only **{strobed_ratio:.0%}** of their swing (at random, **{random_ratio:.0%}**). "
            "They agree at the strobe itself, and soon drift apart."
        )
    return LessonSummary(
        conclusion,
        f"{sound.label}. Both sides cut the same NAP. The full model also lets old pieces fade.",
        [
            "from sidlab.auditory.aim.strobe_averaging import stack_segments",
            "from sidlab.plots.lessons import plot_strobe_averages",
            "from sidlab.spec import generator",
            ("audio = {}.render({})", sound, RATE_HZ),
            f"stages = sidlab.Hearing(audio, sidlab.AIM()).compute_stages{_SPAN_S}",
            f'random_stack, strobed_stack = stack_segments(stages, {n_segments}, generator(0, "moments"))',
            "plot_strobe_averages(random_stack, strobed_stack).show()",
        ],
    )
