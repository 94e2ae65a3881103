"""Clients and their state.

A client is one browser, identified by a secret token in a cookie, so its jobs and selections survive a
reload while URLs contain only settings. Each of its tabs is one Streamlit session.
"""

import asyncio
import gc
import secrets
import shutil
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from starlette.types import Send

from sidlab._runtime import storage, temp_directory
from sidlab.errors import SidlabError
from sidlab.limits import DEFAULT_LIMITS, Limits
from sidlab.ui import streamlit_compat
from sidlab.ui.server.job_queue import Job
from sidlab.ui.server.quotas import Quotas
lazy from sidlab.noise import file_cache

IDLE_TIMEOUT_S = 3600
RECONNECT_TIMEOUT_S = 60  # a disconnected session's state is retained for this long
_MAX_UNUSED_TOKENS = 10_000
_REPEAT_ERASE_S = 60  # a cancelled job's threads can still write files until their current task ends
_EXPIRED_MESSAGE = "Your visit has ended and your files are erased; reload the page to start again"


class ClientState:
    """State that survives a reload. Each view declares a dataclass, and the client has one instance of it."""

    def __init__(self) -> None:
        self._instances: dict[type, Any] = {}

    def __getitem__[T](self, state_type: type[T]) -> T:
        """Return the instance of `state_type`, which is constructed without arguments on first use."""
        return self._instances.setdefault(state_type, state_type())


@dataclass(eq=False)
class Client:
    """One browser. `quotas` is None for the local user; a client with quotas is a guest."""

    registry: ClientRegistry = field(repr=False)
    token: str = field(repr=False)
    quotas: Quotas | None
    state: ClientState = field(default_factory=ClientState)
    jobs: dict[str, Job] = field(default_factory=dict)
    sessions: dict[str, float] = field(default_factory=dict)  # session ID -> time when last connected
    last_active_at: float = field(default_factory=time.monotonic)
    is_deleted: bool = False
    has_selected_corpus: bool = False
    disk_bytes: int = 0  # at the last clean-up
    pending_upload_bytes: int = 0
    n_pending_downloads: int = 0
    upload_error: str = ""  # shown by the next script run
    public_id: str = field(default_factory=secrets.token_hex)  # for status polling; grants no access
    _directory_name: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def is_guest(self) -> bool:
        return self.quotas is not None

    @property
    def limits(self) -> Limits:
        """The limits to pass to every call that decodes or unpacks a file for this client."""
        return self.quotas.limits if self.quotas else DEFAULT_LIMITS

    @property
    def has_uploads(self) -> bool:
        return any(self._temp_directory.glob("uploads/*/*"))

    @property
    def _temp_directory(self) -> Path:
        return temp_directory.get_root() / self._directory_name

    def get_directory(self, name: Literal["cache", "runs", "uploads"]) -> Path:
        """Return directory `name`, which is temporary except for the local user's cache and runs."""
        if name != "uploads" and not self.is_guest:
            return storage.get_app_directory(name)
        if self.is_deleted:
            raise SidlabError(_EXPIRED_MESSAGE)
        path = temp_directory.create_root() / self._directory_name / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def validate_capacity(self) -> None:
        """Raise `SidlabError` if the memory cap or a guest's disk quota leaves no capacity for new work."""
        if self.quotas:
            self.quotas.validate_memory()
            if self.disk_bytes > self.quotas.max_disk_bytes:
                raise SidlabError(
                    f"Your files take over {self.quotas.max_disk_bytes / 1e9:g} GB; "
                    "delete kept runs, or erase your visit on the Corpus page"
                )

    def handle_job_exit(self) -> None:
        """Repeat the deletion of a deleted client, because the job may have written files since."""
        if self.is_deleted:
            self.registry.delete_client(self)

    def erase_data(self) -> None:
        """Cancel the jobs, and erase the state and the temporary files."""
        jobs, self.jobs, self.state = list(self.jobs.values()), {}, ClientState()
        for job in jobs:
            job.cancel()
        shutil.rmtree(self._temp_directory, ignore_errors=True)
        file_cache.clear_caches()

    def measure_disk_usage(self) -> None:
        """Set `disk_bytes` to the total size of the temporary files."""
        n_bytes = 0
        with suppress(OSError):  # files are created and deleted concurrently
            for path in self._temp_directory.rglob("*"):
                with suppress(OSError):
                    n_bytes += path.stat().st_size
        self.disk_bytes = n_bytes


@dataclass(eq=False)
class ClientRegistry:
    """All clients, their tokens and their WebSockets. New clients are given `quotas`."""

    quotas: Quotas | None = None
    event_loop: asyncio.AbstractEventLoop | None = None  # set while the server is running
    websocket_tokens: dict[Send, str] = field(default_factory=dict)  # by each open WebSocket's `send`
    _clients: dict[str, Client] = field(default_factory=dict)
    _unused_tokens: dict[str, None] = field(default_factory=dict)  # issued but without a client; oldest first
    _deleted_clients: dict[Client, float] = field(default_factory=dict)  # -> deadline for repeating the erase
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def issue_token(self) -> str:
        with self._lock:
            self._unused_tokens[token := secrets.token_urlsafe()] = None
            if len(self._unused_tokens) > _MAX_UNUSED_TOKENS:
                del self._unused_tokens[next(iter(self._unused_tokens))]
        return token

    def is_valid_token(self, token: str) -> bool:
        """Return whether this registry issued `token` and it has not expired."""
        with self._lock:
            return token in self._clients or token in self._unused_tokens

    def find_client(self, token: str) -> Client | None:
        return self._clients.get(token)

    def list_clients(self) -> list[Client]:
        with self._lock:
            return list(self._clients.values())

    def register_session(self, token: str, session_id: str) -> Client:
        """Record activity in `session_id`, and return the client of `token`, creating it on first use."""
        with self._lock:
            client = self._clients.get(token) or self._create_client(token)
            if client.quotas and session_id not in client.sessions:
                n_sessions = sum(map(streamlit_compat.is_session_connected, client.sessions))
                if n_sessions >= client.quotas.max_sessions:
                    raise SidlabError(f"You have {n_sessions} other tabs open; close one, then reload")
            client.last_active_at = client.sessions[session_id] = time.monotonic()
        return client

    def delete_client(self, client: Client) -> None:
        """Revoke the token of `client`, close its sessions and WebSockets, and erase its data."""
        with self._lock:
            self._clients.pop(client.token, None)
            client.is_deleted = True
            self._deleted_clients[client] = time.monotonic() + _REPEAT_ERASE_S
        self._schedule_close(list(client.sessions), client.token)
        client.erase_data()

    def run_clean_up(self) -> None:
        """Delete idle guests, close disconnected sessions, measure disk usage and repeat recent erasures."""
        now, expired_session_ids = time.monotonic(), []
        for client in self.list_clients():
            if client.is_guest and now - client.last_active_at > IDLE_TIMEOUT_S:
                self.delete_client(client)
            elif client.is_guest:
                client.measure_disk_usage()
        with self._lock:
            for client in self._clients.values():
                for session_id, connected_at in list(client.sessions.items()):
                    if streamlit_compat.is_session_connected(session_id):
                        client.sessions[session_id] = now
                    elif now - connected_at > RECONNECT_TIMEOUT_S:
                        expired_session_ids.append(session_id)
                        del client.sessions[session_id]
            deadlines = self._deleted_clients
            self._deleted_clients = {
                client: deadline for client, deadline in deadlines.items() if now <= deadline
            }
        self._schedule_close(expired_session_ids)
        for client in deadlines:
            client.erase_data()
        if deadlines or expired_session_ids:
            gc.collect()  # session state, including recordings, contains reference cycles

    def _create_client(self, token: str) -> Client:
        if token not in self._unused_tokens:
            raise SidlabError(_EXPIRED_MESSAGE)
        if self.quotas:
            self.quotas.validate_memory()
            if (n_clients := len(self._clients)) >= self.quotas.max_clients:
                disconnected_clients = [client for client in self._clients.values() if not client.sessions]
                if not disconnected_clients:
                    raise SidlabError(f"The room is full, with {n_clients} visitors; try again later")
                self.delete_client(min(disconnected_clients, key=lambda client: client.last_active_at))
        del self._unused_tokens[token]
        return self._clients.setdefault(token, Client(self, token, self.quotas))

    def _schedule_close(self, session_ids: Collection[str], token: str = "") -> None:
        """Close `session_ids` and every WebSocket of `token` (code 1001) on the event loop."""

        async def close_connections() -> None:
            streamlit_compat.close_sessions(session_ids)
            for send, websocket_token in list(self.websocket_tokens.items()):
                if websocket_token == token:
                    self.websocket_tokens.pop(send, None)
                    with suppress(RuntimeError, OSError):  # already closed
                        await send({"type": "websocket.close", "code": 1001})

        if self.event_loop:
            asyncio.run_coroutine_threadsafe(close_connections(), self.event_loop)
