"""Loads an experiment file. Running it on a corpus other than the recorded one requires confirmation."""

from contextlib import suppress
from dataclasses import dataclass

import streamlit as st

from sidlab.errors import CorpusError
from sidlab.experiments import Experiment
from sidlab.experiments.origin import Origin
from sidlab.experiments.saved_design import SavedDesign, parse_design
from sidlab.ui.corpus_state import (
    DEMO,
    DIRECTORY,
    CorpusSelection,
    Role,
    get_corpus_selection,
    get_selection,
    set_selection,
)
from sidlab.ui.server.state import get_client


@dataclass
class ExperimentUpload:
    """A client's latest uploaded experiment file."""

    file_id: str = ""
    design: SavedDesign | None = None


def render_experiment_uploader() -> Experiment | None:
    """Return the uploaded experiment, if any. Raises `CorpusError` if its recorded corpus is not selected."""
    upload = get_client().state[ExperimentUpload]
    file = st.file_uploader("Exported JSON", "json", key="sweep-file")
    if file and upload.file_id != file.file_id:
        upload.design, upload.file_id = parse_design(file.getvalue(), file.name), file.file_id
    design = upload.design
    if not (design and design.corpus):
        return design and design.experiment
    talkers = design.talkers if design.experiment.needs_talkers else None
    origins: dict[Role, Origin | None] = {"corpus": design.corpus}
    origins |= {"talkers": talkers} if design.experiment.needs_talkers else {}
    if all(_is_selected(role, origin) for role, origin in origins.items()):
        return design.experiment
    is_reopening = st.button("Open the speech that it used", type="primary", width="stretch")
    if st.button("Use the current speech", width="stretch"):
        upload.design = SavedDesign(design.experiment)
    elif is_reopening:
        # Every corpus is opened before any is selected, so that an error changes nothing.
        selections = {role: origin and _reopen_corpus(role, origin) for role, origin in origins.items()}
        for role, selection in selections.items():
            set_selection(role, selection)
    else:
        size = f" ({len(design.corpus.sexes)} speakers)" * bool(design.corpus.sexes)
        babble = f", with babble from {talkers.name}" if talkers else ""
        raise CorpusError(
            f"This file was run on {design.corpus.name}{size}{babble}; other speech is open now"
        )
    return st.rerun()


def _is_selected(role: Role, origin: Origin | None) -> bool:
    selection = get_corpus_selection() if role == "corpus" else get_selection(role)
    if not (origin and selection):
        return not (origin or selection)
    if origin.digest:
        return selection.corpus.digest == origin.digest
    unfiltered = selection.unfiltered
    is_same_source = unfiltered.demo_settings == origin.demo and unfiltered.path == origin.folder
    return is_same_source and set(selection.corpus.speakers) == set(origin.sexes or unfiltered.speakers)


def _reopen_corpus(role: Role, origin: Origin) -> CorpusSelection:
    """Open `origin` as a subset of the selection for `role` if possible, and otherwise from its path."""
    if (selection := get_selection(role)) and origin.digest:
        with suppress(CorpusError):
            return CorpusSelection(
                origin.select_speakers(selection.unfiltered), selection.display_path, source=selection.source
            )
    try:
        if get_client().is_guest and not origin.is_synthetic:  # guests may not open server paths
            raise CorpusError(f"{origin.name} is not open")
        return CorpusSelection(
            origin.open_corpus(), origin.folder, source=DEMO if origin.is_synthetic else DIRECTORY
        )
    except CorpusError as error:
        raise CorpusError(f"{error}; open or upload it on the Corpus page") from None
