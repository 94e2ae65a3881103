"""Scheduling order, bounds and cancellation in the job queue."""

import threading
import time
from collections import defaultdict
from dataclasses import replace

import pytest

from sidlab.errors import SidlabError
from sidlab.ui.server import jobs
from sidlab.ui.widgets.job_progress import format_status

TIMEOUT_S = 20


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def guests(guest_factory):
    """Guests by name, created on first use."""
    return defaultdict(guest_factory)


@pytest.fixture
def job_factory(guests, monkeypatch):
    """A function that starts a job for the named guest."""
    monkeypatch.setattr(jobs, "_INITIAL_WAIT_S", 0)

    def start_job(guest_name, function, **options):
        guest = guests[guest_name]
        monkeypatch.setattr(jobs, "get_client", lambda: guest)
        return jobs.start_job(str(len(guest.jobs)), function, **options)

    return start_job


def count_until_cancelled(job):
    job.result = 0
    while True:
        job.report_progress(1, 2)
        job.result += 1
        time.sleep(0.002)


def block_until_cancelled(job):
    job.cancel_event.wait()
    job.report_progress(1, 1)


def test_jobs_are_dispatched_round_robin_by_client(job_factory, classroom):
    running_jobs = [job_factory("a", block_until_cancelled) for _ in range(classroom.job_queue.max_running)]
    order = []
    waiting_jobs = [job_factory(name, lambda _, name=name: order.append(name)) for name in "abbc"]
    assert [format_status(job, "Work") for job in waiting_jobs] == [
        f"Waiting: number {position} in the queue" for position in (4, 1, 3, 2)
    ]
    running_jobs[0].cancel()
    wait_until(lambda: len(order) == 4)
    assert order == list("bcba")


def test_time_slicing_prevents_starvation(job_factory, classroom):
    queue = classroom.job_queue
    queue.time_slice_s = 0.05
    long_jobs = [job_factory(name, count_until_cancelled) for name in "aaab"]
    assert job_factory("c", lambda _: None).finished_event.wait(TIMEOUT_S)
    counts = {job: job.result or 0 for job in long_jobs}
    wait_until(lambda: all((job.result or 0) > count for job, count in counts.items()))
    with queue._condition:
        assert sum(job.state == "running" for job in long_jobs) == queue.max_running
        paused_job = next(job for job in long_jobs if job.state == "waiting")
        assert "in turn with others: number" in format_status(paused_job, "Sweeping")
        paused_job.cancel()
    assert paused_job.finished_event.wait(TIMEOUT_S)
    assert paused_job.state == "cancelled"


def test_shared_job_waits_only_for_equal_request(job_factory):
    jobs = [job_factory(name, block_until_cancelled, request="demo", is_shared=True) for name in "ab"]
    assert job_factory("c", lambda _: None, request="other", is_shared=True).finished_event.wait(TIMEOUT_S)
    assert [job.state for job in jobs] == ["running", "waiting"]
    jobs[0].cancel()
    wait_until(lambda: jobs[1].state == "running")


def test_job_quota_and_queue_length_are_enforced(job_factory, guests, guest_factory, classroom):
    guests["a"], classroom.job_queue.max_waiting = guest_factory(max_jobs=3), 2
    for _ in range(3):
        job_factory("a", block_until_cancelled)
    with pytest.raises(SidlabError, match="You have 3 jobs"):
        job_factory("a", block_until_cancelled)
    job_factory("b", block_until_cancelled)
    with pytest.raises(SidlabError, match="queue is full"):
        job_factory("c", block_until_cancelled)


def test_memory_cap_fails_running_job_and_rejects_new_job(job_factory):
    job = job_factory("a", count_until_cancelled)
    job.owner.quotas = replace(job.owner.quotas, memory_cap_bytes=1e6)
    wait_until(lambda: job.state == "failed")
    assert "memory is full" in str(job.error)
    with pytest.raises(SidlabError, match="memory is full"):
        job_factory("a", count_until_cancelled)


def test_disk_quota_rejects_new_job(job_factory, guests, guest_factory, classroom):
    guests["a"] = guest_factory(max_disk_bytes=15_000)
    (guests["a"].get_directory("runs") / "run").write_bytes(bytes(20_000))
    classroom.clients.run_clean_up()
    with pytest.raises(SidlabError, match="Your files take"):
        job_factory("a", lambda _: None)


def test_file_written_after_client_deletion_is_erased(job_factory, guests, classroom):
    directory, deleted_event = guests["a"].get_directory("uploads"), threading.Event()

    def write_file(_):
        deleted_event.wait()
        directory.mkdir(parents=True)
        return (directory / "voice.wav").write_bytes(b"voice")

    job = job_factory("a", write_file)
    classroom.clients.delete_client(job.owner)
    deleted_event.set()
    assert job.finished_event.wait(TIMEOUT_S)
    assert job.result == 5
    assert not directory.parent.exists()
