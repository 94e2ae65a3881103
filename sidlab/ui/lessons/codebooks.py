"""A lesson on box features, codebooks and distortion."""

import streamlit as st

from sidlab import plots
from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.boxes import SingleBox
from sidlab.auditory.aim.model import AIM
from sidlab.errors import CorpusError
from sidlab.plots import theme
from sidlab.recognition.presets import preset
from sidlab.recognition.system import System
from sidlab.ui.corpus_state import get_corpus, get_corpus_selection
from sidlab.ui.lessons import LessonSummary, register_lesson
from sidlab.ui.lessons.layout import HEIGHT_PX, describe_corpus, render_figure
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.server import jobs
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.views.codebooks.codebook_views import ensure_codebooks
from sidlab.ui.widgets.controls import register_widget, render_choice

_BOXES = {
    "Whole height": SingleBox(),
    "Low": SingleBox(box_channels=32),
    "High": SingleBox(box_first_channel=32),
}
_EXCERPT_S = 3


@register_lesson(
    4,
    "Codebooks",
    "How does a computer remember a voice?",
    "Cut a **box** out of the image and boil it down to a few numbers. Each moment of speech is now a dot. "
    "Keep a few typical dots, the **codewords**, and ask how far new speech falls from the nearest: its "
    "**distortion**.",
)
def render_lesson(panel: Container) -> LessonSummary | None:
    with panel:
        arguments = register_widget("lesson.codebooks.n_codewords", 32)
        n_codewords = st.select_slider("Codewords", (1, 2, 4, 8, 16, 32, 64), 32, **arguments)
        cutting = _BOXES[render_choice("Box", _BOXES, "lesson.codebooks.box")]
    corpus = get_corpus()
    if len(corpus.speakers) < 2:
        raise CorpusError("This lesson needs two speakers; choose more on the Corpus page")
    speaker, impostor = corpus.speakers[:2]
    system = preset("sai").replace({"cutting": cutting, "n_codewords": n_codewords})
    assert isinstance(system, System)
    codebooks = ensure_codebooks([system], corpus, speaker, impostor, "lesson-codebook")
    if not codebooks or ((job := jobs.get_job("lesson-codebook")) and job.is_active):
        return None
    codebook = codebooks[0]
    hearing = Hearing(corpus.get_utterances(speaker)[0].load().crop(0, _EXCERPT_S), AIM())
    frame = hearing.image_at(hearing.peak_energy_time_s)
    image = plots.image_figure(frame, boxes=cutting.list_boxes(*frame.values.shape), height=HEIGHT_PX)
    image.update_traces(line={"color": theme.SKY, "width": 4}, selector={"name": "Boxes"})
    image_column, codebook_column = st.columns([4, 5])
    with image_column:
        render_figure(image, "lesson-box")
    with codebook_column.container(gap=None):
        scatter = plots.codewords(codebook, HEIGHT_PX - 170).update_traces(marker_size=13, selector=-1)
        scatter.update_layout(xaxis_title=None, yaxis_title=None, margin_b=8)
        render_figure(scatter, "lesson-codewords")
        histogram = plots.frame_distortions(codebook, 170)
        render_figure(histogram.update_layout(showlegend=False, margin_t=8), "lesson-distortions")

    ratio = codebook.tests[impostor].mean_distortion / codebook.tests[speaker].mean_distortion
    codebook_size = len(codebook.codewords)
    headline = "**This codebook cannot tell these two apart.**"
    if ratio > 1:
        headline = "**A codebook fits its own speaker better.**"
    return LessonSummary(
        f"{headline} Here **{codebook_size}** codeword{'s stand' if codebook_size > 1 else ' stands'} for "
        f"**{len(codebook.enrolment.frames):,}** moments of speech by {escape_markdown(speaker)}. "
        f"New speech by {escape_markdown(impostor)} (orange) has **{ratio:.2f} times** the mean "
        "distortion (dashes) of the owner’s (blue).",
        f"{describe_corpus()}. Each dot is {codebook.codewords.shape[1]} numbers, flattened to two.",
        [
            "from sidlab import plots",
            "from sidlab.analysis.codebook_inspection import learn_codebook",
            *get_corpus_selection().build_code(),
            ("box = {}", cutting),
            ("audio = corpus.get_utterances({})[0].load().crop(0, {})", speaker, _EXCERPT_S),
            "hearing = sidlab.Hearing(audio, sidlab.AIM())",
            "frame = hearing.image_at(hearing.peak_energy_time_s)",
            "plots.image_figure(frame, boxes=box.list_boxes(*frame.values.shape)).show()",
            f'system = sidlab.preset("sai").replace({{"cutting": box, "n_codewords": {n_codewords}}})',
            ("codebook = learn_codebook(system, corpus, {}, {})", speaker, impostor),
            "plots.codewords(codebook).show()",
            "plots.frame_distortions(codebook).show()",
        ],
    )
