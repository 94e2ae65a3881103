"""The current client's jobs, by name. A client has at most one job of each name."""

from collections.abc import Callable
from typing import Any

from sidlab.ui.server.job_queue import Job
from sidlab.ui.server.state import get_client, get_server

_INITIAL_WAIT_S = 0.25  # a job that finishes within this time is shown without a progress bar


def get_job(name: str) -> Job | None:
    return get_client().jobs.get(name)


def start_job(name: str, function: Callable[[Job], Any], request: Any = None, is_shared: bool = False) -> Job:
    """Queue `function` as job `name`, cancelling the previous job of that name.

    Set `is_shared` if `function` computes a result that all clients use. The job then waits for any other
    client's job with an equal `request`, and can reuse its result.
    """
    client = get_client()
    client.validate_capacity()
    if previous_job := client.jobs.get(name):
        previous_job.cancel()
    job = Job(get_server().job_queue, client, name, function, request, is_shared)
    job.queue.submit_job(job)
    client.jobs[name] = job
    job.finished_event.wait(_INITIAL_WAIT_S)
    return job


def ensure_job(name: str, function: Callable[[Job], Any], request: Any, is_shared: bool = False) -> Job:
    """Return job `name` if it was started for an equal `request`, and otherwise start a new one."""
    job = get_job(name)
    return job if job and job.request == request else start_job(name, function, request, is_shared)


def discard_job(name: str) -> None:
    """Cancel and remove job `name`, so that `ensure_job` starts it again."""
    if job := get_client().jobs.pop(name, None):
        job.cancel()
