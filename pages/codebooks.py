"""The Codebooks page: one speaker's codewords and the frames that they quantise."""

import streamlit as st

from sidlab.analysis.codebook_inspection import build_codebook_system
from sidlab.errors import CorpusError
from sidlab.frontends import FrontEnd
from sidlab.plugins import load_plugins
from sidlab.recognition.codebooks import Learner
from sidlab.ui.corpus_link import require_speech
from sidlab.ui.corpus_state import build_corpus_code, get_corpus, render_corpus_notice
from sidlab.ui.page_layout import render_code, render_heading, render_tabs
from sidlab.ui.views.codebooks import codebook_views
from sidlab.ui.widgets.controls import (
    render_choice,
    render_reset_button,
    render_seed_input,
    render_selectbox,
    render_settings,
    render_slider,
    render_toggle,
)

require_speech()
load_plugins()  # adds their front ends to `FrontEnd.get_kinds()`
corpus, learners = get_corpus(), Learner.get_kinds()
toolbar = render_heading("Codebooks", "A speaker as a few typical frames")
with st.sidebar:
    render_corpus_notice()
    if not (names := corpus.speakers):
        raise CorpusError("The corpus has no speakers; widen its filter")
    speaker = render_selectbox("Speaker", names, "codebook.speaker", in_url=False)
    other_speaker, other_names = None, [name for name in names if name != speaker]
    if other_names and render_toggle("Lay another speaker over", "codebook.overlay", True):
        other_speaker = render_selectbox(
            "Other speaker", other_names, "codebook.other", in_url=False, label_visibility="collapsed"
        )
    front_end = render_choice("Front end", FrontEnd.get_kinds(), "codebook.front_end", "mfcc")
    kind = render_choice("Learner", learners, "codebook.learner", "kohonen", codebook_views.format_learner)
    n_codewords = render_slider("Codewords", 1, 256, 64, "codebook.n_codewords")
    with st.expander("More", type="compact"):
        field_names = [name for name in learners[kind].model_fields if name != "n_codewords"]
        settings = render_settings(learners[kind](), f"codebook.{kind}", names=field_names)
        seed = render_seed_input("codebook.seed")
    render_reset_button("codebook.")

kinds_by_tab = {"Codewords": [kind], "Every learner": list(learners), "Kohonen grid": ["kohonen"]}
status_area = st.container(key="beside-tabs")
title, tab = render_tabs(kinds_by_tab, "codebooks-view")
systems, code = [], build_corpus_code()
for name in kinds_by_tab[title]:
    learner = learners[name].from_dict((settings if name == kind else {}) | {"n_codewords": n_codewords})
    overrides = {"learner": learner, "seed": seed}
    systems.append(build_codebook_system(front_end).replace(overrides))
    code += [
        ("system = build_codebook_system({}).replace({})", front_end, overrides),
        ("codebook = learn_codebook(system, corpus, {}, {})", speaker, other_speaker),
        f"plots.{'map_grid' if title == 'Kohonen grid' else 'codewords'}(codebook).show()",
    ]
import_line = "from sidlab.analysis.codebook_inspection import build_codebook_system, learn_codebook"
render_code(toolbar, "from sidlab import plots", import_line, *code)
with status_area:
    codebooks = codebook_views.ensure_codebooks(systems, corpus, speaker, other_speaker, f"codebook-{title}")
if codebooks:
    with tab:
        if title == "Codewords":
            codebook_views.render_codebook(codebooks[0])
        elif title == "Every learner":
            codebook_views.render_learners(codebooks)
        else:
            codebook_views.render_map_grid(codebooks[0])
