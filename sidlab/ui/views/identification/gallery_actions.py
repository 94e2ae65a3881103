"""Editing, training, saving and opening the client's gallery, with confirmation before any data is lost.

No widget callback may reference a `GallerySet`: Streamlit retains callbacks, and so would retain removed
speakers.
"""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from sidlab._runtime.parallel import Progress, split_progress
from sidlab.errors import GalleryError
from sidlab.recognition.base import Recogniser
from sidlab.recognition.gallery import Gallery
from sidlab.recognition.gallery_enrolment import describe_shared_recordings
from sidlab.ui import streamlit_compat
from sidlab.ui.page_layout import create_row, escape_markdown, report_errors
from sidlab.ui.server import jobs
from sidlab.ui.server.clients import Client
from sidlab.ui.server.job_queue import Job
from sidlab.ui.server.state import get_client
from sidlab.ui.views.identification.enrolment_jobs import EnrolmentResult, load_gallery
from sidlab.ui.views.identification.gallery_state import FILE_NAME, GallerySet, GalleryState, get_demo_set
from sidlab.ui.widgets.job_progress import poll_job_result, render_job_progress
from sidlab.ui.widgets.widget_sync import set_widget_values

type _EnrolmentFunction = Callable[[Recogniser, Progress, Gallery | None], EnrolmentResult]

FALLBACK_SYSTEM = "mfcc"  # trains quickly, so the demo uses it until the selected system is trained
_ENROLMENT_JOB, _TRAINING_JOB, _COUNTER_KEY = "who-intake", "who-train", "who-enrolment-count"
_EXTEND_LABEL = "Add to their speech"
_MAX_VISIBLE_NOTES = 3


def get_gallery_set() -> GallerySet:
    """Return the client's speakers, or the demo speakers if it has none."""
    return get_client().state[GalleryState].gallery_set or get_demo_set()


def replace_gallery_set(gallery_set: GallerySet) -> None:
    """Store `gallery_set` and discard the page's jobs, whose results may hold a removed speaker's audio."""
    client = get_client()
    client.state[GalleryState].gallery_set = gallery_set if gallery_set.speakers else None
    for name in [name for name in client.jobs if name.startswith("who-")]:
        jobs.discard_job(name)
    # Other tabs would otherwise keep showing, and playing, the previous gallery.
    for session_id in client.sessions.keys() - {streamlit_compat.get_session_id()}:
        streamlit_compat.request_rerun(session_id)


def build_widget_key(prefix: str) -> str:
    """Return a key that changes with each enrolment, so that the widget releases its files."""
    return f"{prefix}-{st.session_state.get(_COUNTER_KEY, 0)}"


@report_errors()
def start_enrolment_job(function: _EnrolmentFunction, probe_source: str = "File") -> None:
    """Queue `function`. If its speakers replace the demo, "Test on" is then set to `probe_source`."""
    if is_enrolling():
        raise GalleryError("Another tab is adding speakers; finish there first")
    gallery = get_gallery_set().gallery
    existing_gallery = None if get_gallery_set().is_demo else gallery
    jobs.start_job(
        _ENROLMENT_JOB,
        lambda job: function(gallery.system, job.report_progress, existing_gallery),
        probe_source,
    )
    st.session_state[_COUNTER_KEY] = st.session_state.get(_COUNTER_KEY, 0) + 1
    _set_notes()


def is_enrolling() -> bool:
    """Return whether an enrolment is running or awaits confirmation. Other edits are disabled meanwhile."""
    return jobs.get_job(_ENROLMENT_JOB) is not None


def merge_pending_speakers() -> None:
    """Merge the enrolment job's speakers, or render a prompt if that would lose data. Call before widgets."""
    if not (job := jobs.get_job(_ENROLMENT_JOB)):
        return
    if job.is_active:
        render_job_progress(job, "Reading the speech")
        if not job.is_active:  # it failed or was cancelled during rendering
            st.rerun()
        return
    if job.state != "done":
        _set_notes(*[str(job.error)] if job.error else [])
        jobs.discard_job(_ENROLMENT_JOB)
        return
    old_set, new_set = get_gallery_set(), job.result.gallery_set
    _set_notes(*job.result.notes)
    if not new_set.speakers:
        jobs.discard_job(_ENROLMENT_JOB)
    elif old_set.is_demo:
        replace_gallery_set(new_set)
        set_widget_values({"who.test": job.request})
        st.toast("This is your own gallery now: the demo voices are gone.")
    elif job.result.file_name or old_set.find_conflicts(new_set):
        _render_merge_prompt(old_set, job.result)
    else:
        replace_gallery_set(old_set.merge_speakers(new_set))
        overlap_notes = describe_shared_recordings(get_gallery_set().gallery.enrolled, new_set.speakers)
        _set_notes(*job.result.notes, *overlap_notes)


def _render_merge_prompt(old_set: GallerySet, result: EnrolmentResult) -> None:
    new_set = result.gallery_set
    conflicts, merge_sets = old_set.find_conflicts(new_set), partial(old_set.merge_speakers, new_set)
    actions: dict[str, Callable[[], GallerySet]] = {}
    if result.file_name:
        prompt = (
            f"{escape_markdown(result.file_name)} holds {format_names(new_set.speakers)}. Opening it in "
            f"place of your gallery erases {format_names(old_set.speakers)} here, so save yours first."
        )
        if new_set.gallery.system == old_set.gallery.system:
            prompt += " If you add it to yours, a name that is taken gets a number." * bool(conflicts)
            actions["Add to mine"] = merge_sets
        else:
            prompt += f" The two cannot be joined: it uses other settings (system {new_set.primary_system})."
        actions["Open in place of mine"] = lambda: new_set
    else:
        prompt = f"Already enrolled: {format_names(conflicts)}. "
        if result.extended_gallery:
            prompt += "Add this speech to theirs, or keep it under another name. "
            actions[_EXTEND_LABEL] = partial(old_set.extend_speakers, new_set, result.extended_gallery)
        prompt += "Replacing erases what was enrolled before."
        actions["Keep both"] = merge_sets
        actions["Replace"] = lambda: old_set.remove_speakers(conflicts).merge_speakers(new_set)
    st.warning(prompt, icon=":material/help:")
    with st.container(horizontal=True):
        for label, action in actions.items():
            if st.button(label, f"who-{label}-{id(new_set)}"):  # another tab may have started a new prompt
                replace_gallery_set(action())
                _set_notes(*result.notes, *result.extension_notes if label == _EXTEND_LABEL else ())
                st.rerun()
        if st.button("Cancel", f"who-decline-{id(new_set)}"):
            jobs.discard_job(_ENROLMENT_JOB)
            st.rerun()


def _set_notes(*notes: str) -> None:
    get_client().state[GalleryState].notes = list(dict.fromkeys(notes))


def render_notes() -> None:
    if notes := [escape_markdown(note.rstrip(".")) + "." for note in get_client().state[GalleryState].notes]:
        with create_row():
            st.warning("  \n".join(notes[:_MAX_VISIBLE_NOTES]))
            if hidden_notes := notes[_MAX_VISIBLE_NOTES:]:
                st.popover(f"{len(hidden_notes)} more").markdown("  \n".join(hidden_notes))
            st.button("Dismiss", on_click=_set_notes, type="tertiary")


def format_names(names: Sequence[str], max_names: int = 5) -> str:
    """Return the first `max_names` of `names` as Markdown, followed by the count of the others."""
    suffix = f" and {len(names) - max_names} more" if len(names) > max_names else ""
    return ", ".join(map(escape_markdown, names[:max_names])) + suffix


def ensure_training_job(gallery_set: GallerySet) -> None:
    """Train all systems in a job and render its progress. The page reruns as each system finishes."""
    primary_system = gallery_set.primary_system
    fast_systems = [name for name in (FALLBACK_SYSTEM, "neural") if name in gallery_set.systems]
    systems = list(dict.fromkeys(fast_systems * gallery_set.is_demo + gallery_set.systems))
    slow_systems = primary_system, "robust", "fused"
    costs = [1 if name == FALLBACK_SYSTEM else 40 if name in slow_systems else 4 for name in systems]

    def train_systems(job: Job) -> str:
        for system, progress in zip(systems, split_progress(job.report_progress, costs), strict=True):
            gallery_set.train_system(system, progress)
            job.result = system
        return job.result

    if not set(systems) <= set(finished_systems := gallery_set.finished_systems):
        request = gallery_set, systems  # a download of the speaker model adds systems
        job = jobs.ensure_job(_TRAINING_JOB, train_systems, request, is_shared=gallery_set.is_demo)
        subject = "the others" if primary_system in finished_systems else primary_system
        poll_job_result(job, f"Training {subject}")


def render_file_buttons(gallery_set: GallerySet) -> None:
    """Render the Open and Save buttons."""
    key = build_widget_key("who-open")

    def handle_upload() -> None:
        if file := st.session_state[key]:
            name, content, limits = file.name, file.getvalue(), get_client().limits
            start_enrolment_job(lambda *_: load_gallery(name, content, limits))

    with st.popover("Open", icon=":material/folder_open:", type="tertiary", key=f"{key}-menu"):
        label = "A gallery from this page or from `sidlab enroll`"
        st.file_uploader(label, key=key, on_change=handle_upload, disabled=is_enrolling())
    can_save = not gallery_set.is_demo and gallery_set.primary_system in gallery_set.trained_galleries
    contents = "everybody's enrolment audio" if gallery_set.gallery.holds_audio else "no audio"
    st.download_button(
        "Save",
        partial(_serialise_gallery, get_client()),
        FILE_NAME,
        "application/octet-stream",
        help=f"The file holds {contents}." if can_save else "Your own speakers can be saved once trained.",
        on_click="ignore",
        icon=":material/download:",
        type="tertiary",
        disabled=not can_save,
    )


def _serialise_gallery(client: Client) -> bytes:
    """Serialise the gallery at download time, because another tab may have edited it since rendering."""
    if not (gallery_set := client.state[GalleryState].gallery_set):
        return Gallery().to_bytes()
    return gallery_set.trained_galleries.get(gallery_set.primary_system, gallery_set.gallery).to_bytes()
