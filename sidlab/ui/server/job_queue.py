"""A bounded queue that runs all clients' jobs on background threads. Jobs must not call Streamlit.

Scheduling is cooperative: after its time slice, a job pauses in `report_progress` if another is waiting.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from sidlab.errors import SidlabError
from sidlab.ui.server.quotas import Quotas

SETUP_FRACTION = 0.03  # progress below this is excluded from the estimate of the remaining time


class _Cancelled(BaseException):
    """Not a subclass of `Exception`, so that no handler in a job's function catches it."""


class JobOwner(Protocol):
    quotas: Quotas | None

    def handle_job_exit(self) -> None: ...


@dataclass(eq=False)
class Job:
    """One call of `function(job)`, which may assign partial results to `job.result` before it returns.

    `request` identifies the inputs. Jobs with `is_shared` and equal requests never run concurrently.
    """

    queue: JobQueue
    owner: JobOwner
    name: str
    function: Callable[[Job], Any] | None
    request: Any = None
    is_shared: bool = False
    state: Literal["waiting", "running", "done", "cancelled", "failed"] = "waiting"
    result: Any = None
    error: SidlabError | None = None
    fraction: float = 0
    started_at: float = 0
    has_paused: bool = False
    cancel_event: threading.Event = field(default_factory=threading.Event)
    finished_event: threading.Event = field(default_factory=threading.Event)
    _resumed_at: float = 0
    _thread: threading.Thread | None = None
    _round_index: int = 0

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")

    def report_progress(self, completed: float, total: float) -> None:
        """Record progress, as a `Progress` callback. The job may pause here, and stops here if cancelled."""
        if completed < total and threading.current_thread() is self._thread:
            self.queue.pause_if_slice_expired(self)
            if self.owner.quotas:
                self.owner.quotas.validate_memory(1)
        if self.cancel_event.is_set():
            raise _Cancelled
        if not self.fraction and completed < SETUP_FRACTION * total:
            self.started_at = time.monotonic()
        self.fraction = min(completed / total, 1) if total else 0

    def publish_results[T](self, partial_results: Iterable[T]) -> T:
        """Assign each of `partial_results` to `result`, and return the last. Stop the job if cancelled."""
        for result in partial_results:
            self.result = result
        self.report_progress(1, 1)  # a cancelled stream ends without raising
        return self.result

    def cancel(self) -> None:
        self.queue.cancel_job(self)


@dataclass(eq=False)
class JobQueue:
    """A round-robin scheduler: each round contains at most one job per owner."""

    max_running: int = 2
    max_waiting: int = 120
    time_slice_s: float = 3
    _waiting_jobs: list[Job] = field(default_factory=list)
    _running_jobs: list[Job] = field(default_factory=list)
    _condition: threading.Condition = field(default_factory=threading.Condition)

    def submit_job(self, job: Job) -> None:
        """Enqueue `job`. Raise `SidlabError` if its owner has `max_jobs` already or the queue is full."""
        with self._condition:
            n_jobs = sum(other.owner is job.owner for other in self._list_active_jobs())
            if job.owner.quotas and n_jobs >= job.owner.quotas.max_jobs:
                raise SidlabError(f"You have {n_jobs} jobs under way; wait for one to end, or cancel it")
            if len(self._waiting_jobs) >= self.max_waiting:
                raise SidlabError(f"The queue is full, with {self.max_waiting} jobs; try again in a minute")
            self._enqueue_job(job)

    def cancel_job(self, job: Job) -> None:
        with self._condition:
            job.cancel_event.set()
            if job in self._waiting_jobs:
                self._waiting_jobs.remove(job)
            if job.is_active:
                job.state = "cancelled"
            self._condition.notify_all()  # a paused job then exits and dispatches the next

    def get_position(self, job: Job) -> int | None:
        """Return the 1-based position of `job` among the waiting jobs, or None if it is not waiting."""
        with self._condition:
            return self._sort_waiting_jobs().index(job) + 1 if job in self._waiting_jobs else None

    def pause_if_slice_expired(self, job: Job) -> None:
        """If `job` has run for `time_slice_s` and another is waiting, requeue it and block until resumed."""
        with self._condition:
            now = time.monotonic()
            if job.state == "running" and self._waiting_jobs and now - job._resumed_at > self.time_slice_s:
                job.state, job.has_paused = "waiting", True
                self._enqueue_job(job)
                self._condition.wait_for(lambda: job.state != "waiting")
                job.started_at += time.monotonic() - now

    def _list_active_jobs(self) -> list[Job]:
        return [job for job in self._waiting_jobs + self._running_jobs if job.is_active]

    def _enqueue_job(self, job: Job) -> None:
        """Add `job` to the round after its owner's last job, or else to the current round."""
        active_jobs = self._list_active_jobs()
        job._round_index = max(
            (other._round_index + 1 for other in active_jobs if other.owner is job.owner),
            default=min((other._round_index for other in active_jobs), default=0),
        )
        if job in self._running_jobs:
            self._running_jobs.remove(job)
        self._waiting_jobs.append(job)
        self._dispatch_jobs()

    def _sort_waiting_jobs(self) -> list[Job]:
        """Return the waiting jobs in dispatch order: new before paused, then by round."""
        jobs = sorted(self._waiting_jobs, key=lambda job: (job.has_paused, job._round_index))
        is_last_slot = len(self._running_jobs) == self.max_running - 1 > 0
        if is_last_slot and not any(job.has_paused for job in self._running_jobs):
            # The last slot is reserved for a paused job, which new jobs could otherwise starve.
            first_paused_job = next((job for job in jobs if job.has_paused), None)
            jobs.sort(key=lambda job: job is not first_paused_job)
        return jobs

    def _is_runnable(self, job: Job) -> bool:
        return not job.is_shared or not any(
            other.is_shared and other._thread and other is not job and other.request == job.request
            for other in self._waiting_jobs + self._running_jobs
        )

    def _dispatch_jobs(self) -> None:
        while len(self._running_jobs) < self.max_running and (
            job := next(filter(self._is_runnable, self._sort_waiting_jobs()), None)
        ):
            self._waiting_jobs.remove(job)
            self._running_jobs.append(job)
            job.state, job._resumed_at = "running", time.monotonic()
            if not job._thread:
                job.started_at = job._resumed_at
                job._thread = threading.Thread(
                    target=self._run_job, args=(job,), name="sidlab-job", daemon=True
                )
                job._thread.start()
        self._condition.notify_all()

    def _run_job(self, job: Job) -> None:
        state: Any = "failed"
        try:
            assert job.function
            job.result, state = job.function(job), "done"
        except _Cancelled:
            state = "cancelled"
        except SidlabError as error:
            job.error = error.with_traceback(None)  # the frames would retain the function's arrays
        except Exception:
            logging.getLogger(__name__).exception("A job failed")
            job.error = SidlabError("The work failed; the server's log has the details")
        job.cancel_event.set()  # stops any threads that the function left running
        job.owner.handle_job_exit()
        with self._condition:
            job.state, job.function = state, None
            if job in self._running_jobs:
                self._running_jobs.remove(job)
            self._dispatch_jobs()
        job.finished_event.set()
