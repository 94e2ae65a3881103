"""Controls for the corpus source: the demo, a hosted corpus, a directory, an upload or a download."""

import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import streamlit as st

from sidlab.corpora import SUBSETS, AmbiguousLayoutError, Corpus, download, is_downloaded
from sidlab.corpora.archives import UnpackedUpload, unpack_upload
from sidlab.ui.corpus_state import (
    DEMO,
    DIRECTORY,
    DOWNLOAD,
    HOSTED,
    UPLOAD,
    CorpusSelection,
    Role,
    get_corpus_selection,
    get_selection,
    set_selection,
)
from sidlab.ui.page_layout import create_row
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import Job
from sidlab.ui.server.state import get_client, get_server
from sidlab.ui.views.corpus.layout_choice import PATTERN_HELP, describe_layout, render_pattern_candidates
from sidlab.ui.widgets.audio_input import collect_uploads
from sidlab.ui.widgets.controls import (
    register_widget,
    render_seed_input,
    render_segmented_control,
    render_selectbox,
    render_slider,
)
from sidlab.ui.widgets.job_progress import render_job_progress
from sidlab.ui.widgets.widget_sync import set_widget_values

DEMO_SPEAKERS, MAX_DEMO_SPEAKERS = 60, 200
NO_TALKERS = "Speakers outside the group"
_SOURCE_HELP = "One folder a speaker, or a published corpus as it comes. Other layouts are previewed first."


@dataclass
class _OpenRequest:
    """A request to open `target`. `open_corpus` takes a path pattern, or "" to infer the layout."""

    target: str | Path
    open_corpus: Callable[[str], CorpusSelection]
    layout_error: AmbiguousLayoutError | None = None  # retained, so that another pattern can be tried
    opened_corpus: Corpus | None = None


def render_corpus_selector(role: Role) -> None:
    """Render the source controls for `role`, and update its selection once a new corpus has opened."""
    sources: dict[str, Callable[[Role], CorpusSelection | None]]
    sources = {DEMO: _render_demo_source} if role == "corpus" else {NO_TALKERS: lambda _: None}
    sources |= {HOSTED: _render_hosted_source} if get_server().hosted_corpora else {}
    sources |= {UPLOAD: _render_upload_source}
    if not get_client().is_guest:
        sources |= {DIRECTORY: _render_directory_source, DOWNLOAD: _render_download_source}
    _sync_widgets(role, list(sources))
    label = "Speech" if role == "corpus" else "Babble is made of"
    source = st.radio(label, list(sources), **register_widget(f"{role}.from", next(iter(sources))))
    new_selection, selection = sources[source](role), get_selection(role)
    # A source's result is applied once, so that it cannot overwrite a later selection from another tab.
    corpus = new_selection and new_selection.unfiltered
    is_new = corpus not in (
        None,
        st.session_state.get(f"{role}-applied-corpus"),
        selection and selection.unfiltered,
    )
    if is_new or (source == NO_TALKERS and selection):
        set_selection(role, new_selection)
    st.session_state[f"{role}-applied-corpus"] = corpus
    st.session_state[f"{role}-rendered-corpus"] = (selection := get_selection(role)) and selection.unfiltered


def render_layout(role: Role) -> bool:
    """Render the path layout for `role` and a form to change it. Returns whether it is still ambiguous."""
    job_name = f"{role}-{st.session_state.get(f'{role}.from')}"
    job, selection = jobs.get_job(job_name), get_selection(role)
    if not (job and isinstance(request := job.request, _OpenRequest)):
        return False
    error = request.layout_error if job.state == "failed" else None
    if isinstance(job.error, AmbiguousLayoutError):
        error = request.layout_error = job.error
    if error:
        with st.container(border=True):
            st.caption("The paths can be read in more than one way. The corpus is used once you choose.")
            candidate = render_pattern_candidates(error, f"{job_name}-candidate-{id(request)}")
            _render_pattern_form(job_name, request, candidate)
    elif selection and role == "corpus" and selection.unfiltered is request.opened_corpus:
        with create_row():
            st.caption(describe_layout(selection.unfiltered), width="content")
            with st.popover("Wrong speakers?", type="tertiary", key=f"{job_name}-menu-{id(job)}"):
                _render_pattern_form(job_name, request, "")
    return bool(error)


def _render_pattern_form(job_name: str, request: _OpenRequest, candidate: str) -> None:
    with st.form(f"{job_name}-pattern", border=False).container(horizontal=True, vertical_alignment="bottom"):
        pattern = st.text_input(
            "Path pattern",
            candidate,
            200,
            f"{job_name}-pattern-{candidate}",
            help=PATTERN_HELP,
            placeholder="{session}/{speaker}",
            width=320,
        )
        if st.form_submit_button("Use these speakers", type="primary") and pattern.strip():
            _start_open_job(job_name, request, pattern)
            st.rerun()


def _sync_widgets(role: Role, sources: list[str]) -> None:
    """Set the widgets to a selection made in another tab or session, unless the URL sets them."""
    state, selection = st.session_state, get_corpus_selection() if role == "corpus" else get_selection(role)
    is_first_run = f"{role}-rendered-corpus" not in state
    if (
        not selection
        or state.get(f"{role}-rendered-corpus") is selection.unfiltered
        or selection.source not in sources
    ):
        return
    is_in_url = any(name.startswith(f"{role}.") for name in st.query_params)
    if is_first_run and is_in_url and selection.source == DEMO:
        return
    values: dict[str, Any] = {f"{role}.from": selection.source}
    if selection.source == DEMO:
        settings = {"n_speakers": DEMO_SPEAKERS, "seed": 0, **selection.unfiltered.demo_settings}
        values[f"{role}.n_speakers"] = min(max(settings["n_speakers"], 4), MAX_DEMO_SPEAKERS)
        values[f"{role}.seed"] = settings["seed"]
    elif selection.source == HOSTED:
        values[f"{role}.name"] = selection.unfiltered.name
    if is_first_run and f"{role}.from" in st.query_params:
        del values[f"{role}.from"]
    set_widget_values(values)
    job = jobs.get_job(f"{role}-{selection.source}")
    state[f"{role}-applied-corpus"] = job.result.unfiltered if job and job.result else None


def _render_demo_source(role: Role) -> CorpusSelection:
    n_speakers = render_slider("Speakers", 4, MAX_DEMO_SPEAKERS, DEMO_SPEAKERS, f"{role}.n_speakers")
    seed = render_seed_input(f"{role}.seed", "Each seed gives other voices.")
    demo, selection = Corpus.demo(n_speakers, seed=seed), get_corpus_selection()
    settings = selection.unfiltered.demo_settings
    is_unchanged = all(settings.get(name) == demo.demo_settings.get(name) for name in ("n_speakers", "seed"))
    return selection if selection.unfiltered.is_synthetic and is_unchanged else CorpusSelection(demo)


def _render_hosted_source(role: Role) -> CorpusSelection | None:
    hosted_corpora, client = get_server().hosted_corpora, get_client()
    name = render_selectbox("Corpus", hosted_corpora, f"{role}.name")
    path, job = hosted_corpora[name], jobs.get_job(job_name := f"{role}-{HOSTED}")

    def open_corpus(pattern: str) -> CorpusSelection:
        corpus = replace(Corpus.from_folder(path, pattern=pattern, limits=client.limits), name=name)
        return CorpusSelection(corpus, name if client.is_guest else str(path), source=HOSTED)

    if not job or job.request.target != path:
        _start_open_job(job_name, _OpenRequest(path, open_corpus))
    return _poll_job(job_name, f"Opening the {role}")


def _render_directory_source(role: Role) -> CorpusSelection | None:
    job_name, selection = f"{role}-{DIRECTORY}", get_selection(role)
    job = jobs.get_job(job_name)
    selected_path = selection.display_path if selection and selection.source == DIRECTORY else ""
    st.session_state.setdefault(f"{role}-path", job.request.target if job else selected_path)
    with st.form(job_name, border=False):
        path_text = st.text_input("Path of a folder, zip or manifest", key=f"{role}-path", help=_SOURCE_HELP)
        path = path_text.strip().strip("\"'")  # file managers copy a path with quotes

        def open_corpus(pattern: str) -> CorpusSelection:
            return CorpusSelection(Corpus.from_folder(path, pattern=pattern), path, source=DIRECTORY)

        if st.form_submit_button("Open", icon=":material/folder_open:") and path:
            _start_open_job(job_name, _OpenRequest(path, open_corpus))
    return _poll_job(job_name, f"Opening the {role}")


def _render_upload_source(role: Role) -> CorpusSelection | None:
    job_name, parent_directory = f"{role}-{UPLOAD}", get_client().get_directory("uploads") / role
    kind = render_segmented_control("Kind", ["Folder", "Zip"], f"{role}.upload", width="stretch")
    is_directory = kind == "Folder"
    # A new key empties the widget, so the next upload replaces this one instead of adding to it.
    n_uploads = st.session_state.get(f"{job_name}-count", 0)
    key = f"{job_name}-{is_directory}-{n_uploads}"
    label = "Folder of speakers" if is_directory else "Zip of speakers"
    upload_mode: Any = "directory" if is_directory else True
    uploads: Any = st.file_uploader(label, None if is_directory else "zip", upload_mode, key, _SOURCE_HELP)
    if uploads:
        files, limits = collect_uploads(uploads), get_client().limits
        output_directory = parent_directory / uuid.uuid4().hex

        @cache
        def unpack_files() -> UnpackedUpload:
            upload = unpack_upload(files, output_directory, limits=limits)
            files.clear()  # the request outlives the job, and must not retain the bytes
            return upload

        def open_corpus(pattern: str) -> CorpusSelection:
            corpus = Corpus.from_unpacked(unpack_files(), pattern=pattern, limits=limits)
            return CorpusSelection(corpus, corpus.path or corpus.name, source=UPLOAD)

        _start_open_job(job_name, _OpenRequest(output_directory, open_corpus))
        st.session_state[f"{job_name}-count"] = n_uploads + 1
        st.rerun()
    job = jobs.get_job(job_name)
    if (new_selection := _poll_job(job_name, f"Unpacking the {role}")) and job:
        for stale_directory in set(parent_directory.iterdir()) - {job.request.target}:
            shutil.rmtree(stale_directory, ignore_errors=True)
    return new_selection


def _render_download_source(role: Role) -> CorpusSelection | None:
    job_name = f"{role}-{DOWNLOAD}"

    def fetch_subset(name: str, job: Job) -> CorpusSelection:
        corpus = download(name, job.report_progress)
        return CorpusSelection(corpus, corpus.path, source=DOWNLOAD)

    for name, subset in SUBSETS.items():
        is_cached = is_downloaded(name)
        label = subset.title if is_cached else f"{subset.title}, {subset.n_bytes / 1e6:.0f} MB"
        icon = ":material/folder_open:" if is_cached else ":material/download:"
        if st.button(label, f"{job_name}-{name}", icon=icon, width="stretch"):
            jobs.start_job(job_name, partial(fetch_subset, name))
    new_selection = _poll_job(job_name, f"Downloading the {role}")
    st.caption("Read English from openslr.org, fetched once. Panayotov et al. 2015, CC BY 4.0.")
    return new_selection


def _start_open_job(job_name: str, request: _OpenRequest, pattern: str = "") -> None:
    jobs.start_job(job_name, lambda _: request.open_corpus(pattern), request)


def _poll_job(job_name: str, label: str) -> CorpusSelection | None:
    """Return the corpus that job `job_name` opened, or render its progress or error and return None."""
    job = jobs.get_job(job_name)
    if not job or job.state != "done":
        if job and not isinstance(job.error, AmbiguousLayoutError):
            render_job_progress(job, label)
        return None
    if job.request:  # a download has none
        job.request.opened_corpus = job.result.unfiltered
    return job.result
