"""Classroom mode, in which every client is a guest and is subject to quotas."""

import ipaddress
import os
from dataclasses import dataclass, field

import psutil  # type: ignore[import-untyped]
import streamlit as st

from sidlab.errors import SettingError, SidlabError
from sidlab.limits import Limits
lazy from sidlab.experiments import Experiment

ADMISSION_MEMORY_FRACTION = 0.8  # of the memory cap; the remainder is for jobs that have started
GUEST_LIMITS = Limits(
    max_duration_s=15 * 60,
    max_samples=15 * 60 * 48_000,
    max_upload_bytes=100 * 10**6,
    max_unpacked_bytes=300 * 10**6,
    max_archive_entries=10_000,
)


def is_loopback(host: str | None) -> bool:
    """Return whether `host` is "localhost" or a loopback IP address."""
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _read_memory_cap_bytes() -> float:
    return float(os.environ.get("SIDLAB_MEMORY_GB", 0)) * 1e9 or psutil.virtual_memory().total / 2


@dataclass(frozen=True)
class Quotas:
    """Classroom quotas. `memory_cap_bytes` and `max_clients` apply to the server, the rest to one guest."""

    memory_cap_bytes: float = field(default_factory=_read_memory_cap_bytes)
    max_clients: int = 60
    limits: Limits = GUEST_LIMITS
    max_sessions: int = 8
    max_jobs: int = 6
    max_pending_downloads: int = 8
    max_disk_bytes: int = 10**9
    max_sweep_points: int = 60
    max_sweep_speech_s: float = 60
    cache_disk_bytes: int = 200 * 10**6
    cache_memory_bytes: int = 32 * 10**6

    def validate_memory(self, fraction: float = ADMISSION_MEMORY_FRACTION) -> None:
        """Raise `SidlabError` if the resident set size exceeds `fraction` of `memory_cap_bytes`."""
        if psutil.Process().memory_info().rss > fraction * self.memory_cap_bytes:
            raise SidlabError("The server's memory is full; try again in a few minutes, or tell the host")

    def validate_sweep(self, experiment: Experiment) -> None:
        """Raise `SettingError` if `experiment` exceeds `max_sweep_points` or `max_sweep_speech_s`."""
        settings = [point.settings for point in experiment.list_points()]
        if len(settings) > self.max_sweep_points:
            raise SettingError(
                f"This sweep has {len(settings)} points and a guest may run at most {self.max_sweep_points}; "
                "use fewer axis values"
            )
        duration_s = max(max(point.train.duration_s, point.test.duration_s) for point in settings)
        if duration_s > self.max_sweep_speech_s:
            raise SettingError(
                f"This sweep enrols or tests on {duration_s:g} s of speech and a guest may use at most "
                f"{self.max_sweep_speech_s:g} s; reduce the duration"
            )


def read_quotas() -> Quotas | None:
    """Return quotas if SIDLAB_CLASSROOM is set or `server.address` is not loopback, and otherwise None."""
    is_classroom = os.environ.get("SIDLAB_CLASSROOM") or not is_loopback(st.get_option("server.address"))
    return Quotas() if is_classroom else None
