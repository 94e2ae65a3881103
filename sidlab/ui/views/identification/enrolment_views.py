"""The enrolment controls and the Gallery tab."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from itertools import chain, count
from string import ascii_lowercase
from typing import Any

import streamlit as st

from sidlab._runtime.cache import compute_key
from sidlab.corpora import AmbiguousLayoutError
from sidlab.corpora.archives import is_zip
from sidlab.errors import SidlabError
from sidlab.names import normalise_name
from sidlab.ui.corpus_state import get_corpus_selection, render_corpus_notice
from sidlab.ui.page_layout import escape_markdown, report_errors
from sidlab.ui.server.state import acquire_decode_slot, get_client
from sidlab.ui.views.corpus.layout_choice import PATTERN_HELP, describe_layout, render_pattern_candidates
from sidlab.ui.views.identification import enrolment_jobs
from sidlab.ui.views.identification.gallery_actions import (
    build_widget_key,
    get_gallery_set,
    is_enrolling,
    replace_gallery_set,
    start_enrolment_job,
)
from sidlab.ui.views.identification.gallery_state import GallerySet
from sidlab.ui.widgets.audio_input import collect_uploads, render_microphone_warning
from sidlab.ui.widgets.controls import render_segmented_control
from sidlab.ui.widgets.widget_sync import set_widget_values, sync_widget

_MAX_NAME_LENGTH = 60
_N_DEFAULT_SPEAKERS = 5
_CHANNELS: dict[Any, str] = {None: "The clearest", 1: "1 (left)", 2: "2 (right)"}
_CHANNELS |= {number: str(number) for number in range(3, 9)} | {"mix": "Mix of all"}


def render_enrolment_controls(gallery_set: GallerySet) -> None:
    """Render the choice of an enrolment source, and that source's controls."""
    sources = ["Microphone", "Files", "Corpus"]
    source = render_segmented_control("Enrol from", sources, "enrol.from", width="stretch")
    if source == "Microphone":
        _render_microphone_input()
    elif source == "Files":
        _render_upload_input()
    else:
        _render_corpus_input(gallery_set)


def _normalise_input(name: str) -> str:
    return normalise_name(" ".join(name.split()))


def _render_name_input() -> None:
    key, placeholder = build_widget_key("who-name"), _find_unused_name()
    st.text_input("Name", "", _MAX_NAME_LENGTH, key, placeholder=placeholder, disabled=is_enrolling())


def _get_speaker_name() -> str:
    return _normalise_input(st.session_state.get(build_widget_key("who-name"), "")) or _find_unused_name()


def _find_unused_name() -> str:
    names = (f"speaker-{suffix}" for suffix in chain(ascii_lowercase, count(27)))
    return next(name for name in names if name not in get_gallery_set().origins)


def _render_microphone_input() -> None:
    key = build_widget_key("who-enrol-recorder")

    def enrol_recording() -> None:
        if file := st.session_state[key]:
            files, limits = {"The recording": file.getvalue()}, get_client().limits
            function = partial(enrolment_jobs.enrol_files, _get_speaker_name(), files, "Microphone")
            start_enrolment_job(partial(function, limits=limits), "Microphone")

    _render_name_input()
    label = "Talk for 15 s, then stop to enrol"
    render_microphone_warning()
    st.audio_input(label, sample_rate=48_000, key=key, on_change=enrol_recording, disabled=is_enrolling())


def _render_upload_input() -> None:
    kind = render_segmented_control("Kind", ["One person", "Folder", "Zip"], "enrol.upload", width="stretch")
    key, is_single_speaker = build_widget_key(f"who-upload-{kind}"), kind == "One person"
    if is_single_speaker:
        _render_name_input()
    label = "Their sound or video files" if is_single_speaker else f"{kind} with one folder a speaker"
    mode: Any = "directory" if kind == "Folder" else True
    file_type = "zip" if kind == "Zip" else None
    uploads: Any = st.file_uploader(label, file_type, mode, key, disabled=is_enrolling())
    is_corpus = bool(uploads) and (not is_single_speaker or all(is_zip(upload.name) for upload in uploads))
    preview, options = st.container(), st.expander("Options", type="compact")
    channel: Any = options.selectbox("Channel", [*_CHANNELS], 0, _CHANNELS.__getitem__, f"{key}-channel")
    pattern: str | None = ""
    if not is_single_speaker:
        pattern = options.text_input("Path pattern", "", 200, f"{key}-pattern", help=PATTERN_HELP).strip()
    if is_corpus:
        with preview:
            pattern = _render_layout_preview(uploads, pattern or "", key)

    def enrol_uploads() -> None:
        files, client = collect_uploads(st.session_state[key]), get_client()
        function = partial(enrolment_jobs.enrol_files, _get_speaker_name(), files, "Upload")
        if is_corpus:
            directory = client.get_directory("uploads")
            function = partial(enrolment_jobs.enrol_directory, files, directory, pattern or "")
        start_enrolment_job(partial(function, channel=channel, limits=client.limits))

    is_disabled = is_enrolling() or not uploads or pattern is None
    st.button("Enrol", on_click=enrol_uploads, disabled=is_disabled, type="primary", width="stretch")


def _render_layout_preview(uploads: Sequence[Any], pattern: str, key: str) -> str | None:
    """Render the speakers found in `uploads`. Return the path pattern to use, or None if it is unresolved."""
    request = [upload.file_id for upload in uploads], pattern
    previous_request, layout = st.session_state.get("who-preview", (None, None))
    if previous_request != request:
        try:
            with acquire_decode_slot() as limits:
                files, directory = collect_uploads(uploads), get_client().get_directory("uploads")
                with enrolment_jobs.open_upload(files, directory, pattern, limits) as corpus:
                    layout = describe_layout(corpus)
        except SidlabError as error:
            layout = copy(error)  # without the traceback, which would retain the files
        st.session_state["who-preview"] = request, layout
    if isinstance(layout, AmbiguousLayoutError):
        return render_pattern_candidates(layout, f"{key}-candidate") or None
    if isinstance(layout, SidlabError):
        st.error(escape_markdown(layout) + ".")
        return None
    st.caption(layout)
    return pattern


def _render_corpus_input(gallery_set: GallerySet) -> None:
    render_corpus_notice()
    speakers = (selection := get_corpus_selection()).corpus.speakers
    new_names = [name for name in speakers if gallery_set.is_demo or name not in gallery_set.origins]
    names = st.multiselect("Speakers", speakers, new_names[:_N_DEFAULT_SPEAKERS], disabled=is_enrolling())
    st.button(
        "Enrol",
        help="Each speaker's last session, or last third, is held out for testing.",
        on_click=start_enrolment_job,
        args=(partial(enrolment_jobs.enrol_corpus_speakers, selection, names), "Corpus"),
        disabled=is_enrolling() or not names,
        type="primary",
        width="stretch",
    )


def render_gallery(gallery_set: GallerySet) -> None:
    """Render the table of speakers, and the controls that play, rename and remove one."""
    gallery, (table_column, editor_column) = gallery_set.gallery, st.columns([3, 2], gap="large")
    rows = [
        {"Speaker": name, "Recorded (s)": round(entry.audio_s, 1), "From": gallery_set.origins[name].label}
        for name, entry in gallery.enrolled.items()
    ]
    table_column.dataframe(rows, hide_index=True, height=280 if len(rows) > 7 else "auto")
    table_column.caption(
        "This gallery, and its file, hold up to a minute of each speaker's speech. Removing a speaker "
        "erases theirs here; a file that you saved before keeps it."
        if gallery.holds_audio
        else f"This gallery holds {gallery_set.primary_system} templates and no audio."
    )
    purpose = "add speech, or to replace it" if gallery.system.can_extend_templates else "replace its speech"
    table_column.caption(f"Enrol a name again to {purpose}. Save the gallery to keep it for another day.")
    with editor_column:
        if new_name := st.session_state.pop("who-renamed", None):
            set_widget_values({"who-speaker": new_name})
        name = st.selectbox("Speaker", gallery.speakers, key=sync_widget("who-speaker"))
        if gallery.holds_audio:
            st.audio(gallery.speech(name).to_wav())
        if not gallery_set.is_demo:
            _render_speaker_editor(gallery_set, name)


def _render_speaker_editor(gallery_set: GallerySet, name: str) -> None:
    with st.form(f"who-rename-{_hash_speakers(gallery_set, [name])}", clear_on_submit=True, border=False):
        row = st.container(horizontal=True, vertical_alignment="bottom")
        new_name = _normalise_input(row.text_input("New name", max_chars=_MAX_NAME_LENGTH))
        if row.form_submit_button("Rename", disabled=is_enrolling()) and new_name not in ("", name):
            with report_errors():
                replace_gallery_set(gallery_set.rename_speaker(name, new_name))
                st.session_state["who-renamed"] = new_name
                st.rerun()
    with st.container(horizontal=True):
        _render_remove_button("Remove", gallery_set, [name], escape_markdown(name))
        _render_remove_button("Remove everybody", gallery_set, gallery_set.speakers, "every speaker")


def _render_remove_button(label: str, gallery_set: GallerySet, names: Sequence[str], subject: str) -> None:
    key = f"who-{label}-{_hash_speakers(gallery_set, names)}"  # a new key also closes the popover
    with st.popover(label, icon=":material/delete:", disabled=is_enrolling(), key=key):
        st.markdown(f"This erases all that the gallery holds of {subject}.")
        if st.button("Erase", f"{key}-yes"):
            replace_gallery_set(gallery_set.remove_speakers(names))
            st.rerun()


def _hash_speakers(gallery_set: GallerySet, names: Sequence[str]) -> str:
    """Hash the enrolments of `names` for a widget key, so that a stale click cannot edit another speaker."""
    return compute_key([(name, id(gallery_set.gallery.enrolled[name])) for name in names])[:12]
