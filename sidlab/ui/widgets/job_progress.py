"""Progress bars and controls for background jobs."""

import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from sidlab.ui.page_layout import create_row, define_fragment, escape_markdown
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import SETUP_FRACTION, Job


def render_job_progress(job: Job, label: str, render_result: Callable[[Any], None] | None = None) -> None:
    """Render a progress bar and Cancel while `job` is active, and `render_result(job.result)` if not None.

    The page reruns when the job ends. Without `render_result`, call this only for a job that is not done.
    """
    was_active = job.is_active
    if job.state == "done" and not render_result:  # it finished after the caller's check
        st.rerun()

    @define_fragment(label, 0.5 if was_active else None)
    def poll_job() -> None:
        if was_active and not job.is_active:
            st.rerun()
        with create_row():  # unconditional, so charts persist
            if job.is_active:
                st.progress(job.fraction, format_status(job, label))
                # Streamlit retains callbacks, so a strong reference would retain a discarded job's audio.
                cancel_job = partial(_cancel_job, weakref.ref(job))
                st.button("Cancel", f"cancel-{label}", on_click=cancel_job, icon=":material/stop:")
            elif job.state == "cancelled":
                st.caption("Cancelled.")
            elif job.error:
                st.error(escape_markdown(job.error) + ".")
        if render_result and job.result is not None:
            render_result(job.result)

    poll_job()


def _cancel_job(reference: weakref.ref[Job]) -> None:
    if job := reference():
        job.cancel()


def format_status(job: Job, label: str) -> str:
    """Return the progress bar's text: the queue position of `job`, or its estimated remaining time."""
    if position := job.queue.get_position(job):
        prefix = f"{label}, in turn with others" if job.has_paused else "Waiting"
        return f"{prefix}: number {position} in the queue"
    if job.fraction < SETUP_FRACTION:
        return f"{label}…"
    remaining_s = (time.monotonic() - job.started_at) * (1 / job.fraction - 1)
    estimate = f"{remaining_s / 60:.0f} min" if remaining_s > 100 else f"{remaining_s + 0.5:.0f} s"
    return f"{label}: about {estimate} left"


def poll_job_result(job: Job, label: str) -> Any:
    """Render the progress of `job` and return its current result, or None. A new result reruns the page."""
    result = job.result

    def rerun_if_newer(latest_result: Any) -> None:
        if latest_result is not result:
            st.rerun()

    with create_row(key=f"waiting-{job.name}"):
        render_restartable_job(job, label, rerun_if_newer)
    return result


def render_restartable_job(job: Job, label: str, render_result: Callable[[Any], None] | None = None) -> None:
    """Call `render_job_progress`. If `job` was cancelled, add a button that makes `ensure_job` restart it."""
    render_job_progress(job, label, render_result)
    if job.state == "cancelled":
        discard_job = partial(jobs.discard_job, job.name)
        st.button("Run again", f"again-{job.name}", on_click=discard_job, icon=":material/replay:")
