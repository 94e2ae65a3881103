"""The server object, and access to it and to the current client from a page script."""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from threading import Semaphore
from weakref import WeakValueDictionary

import streamlit as st
from anyio import CapacityLimiter

from sidlab._runtime import temp_directory
from sidlab.errors import SidlabError
from sidlab.limits import Limits
from sidlab.ui import streamlit_compat
from sidlab.ui.server.clients import Client, ClientRegistry
from sidlab.ui.server.job_queue import JobQueue
from sidlab.ui.server.quotas import Quotas, read_quotas
from sidlab.ui.server.warm_up import WarmUp
lazy from sidlab._runtime.cache import Cache
lazy from sidlab.embeddings.model_file import get_download_path, get_override_path

TOKEN_KEY = "sidlab-visitor"  # the prefix of the cookie's name, and the token's key in session state
ACQUIRE_TIMEOUT_S = 60
MAX_LIVE_STREAMS = 8
BUSY_MESSAGE = "The server is busy; try again in a minute"


class Server:
    """All state that outlives a script run. `quotas` is None outside classroom mode."""

    def __init__(self, quotas: Quotas | None, hosted_corpora: dict[str, Path]) -> None:
        self.quotas = quotas
        self.hosted_corpora = hosted_corpora
        self.clients = ClientRegistry(quotas)
        self.job_queue = JobQueue()
        self.warm_up = WarmUp()
        self.downloads: WeakValueDictionary[str, DeferredDownload] = WeakValueDictionary()
        self.download_limiter, self.slow_download_limiter = CapacityLimiter(2), CapacityLimiter(1)
        self.render_semaphore, self.decode_semaphore = Semaphore(8), Semaphore(2)
        self.live_semaphore = Semaphore(MAX_LIVE_STREAMS)

    @cached_property
    def shared_cache(self) -> Cache:
        """The host's result cache, which guests share for the demo and the hosted corpora."""
        return Cache.from_option(True)

    @contextmanager
    def acquire_slot(self, semaphore: Semaphore) -> Iterator[None]:
        """In classroom mode, hold `semaphore` for the block. Raise `SidlabError` on timeout."""
        if not self.quotas:
            yield
            return
        if not semaphore.acquire(timeout=ACQUIRE_TIMEOUT_S):
            raise SidlabError(BUSY_MESSAGE)
        try:
            yield
        finally:
            semaphore.release()

    def redact_paths(self, text: str) -> str:
        """In classroom mode, replace the paths of uploads, corpora and the model in `text` by names."""
        if os.sep not in text or not self.quotas:
            return text
        model_path = get_override_path() or get_download_path()
        for name, path in [(model_path.name, model_path), *self.hosted_corpora.items()]:
            text = text.replace(str(path), name)
        return re.sub(re.escape(temp_directory.get_path_prefix()) + r"\S*[/\\]", "", text)

    def close(self) -> None:
        """Delete every client."""
        self.clients.event_loop = None
        for client in self.clients.list_clients():
            self.clients.delete_client(client)


@cache
def get_server() -> Server:
    """Return the app's server, configured from the environment. `routes.run_lifespan` creates it.

    Streamlit passes no arguments to a page script, so this is the one process-wide reference.
    """
    hosted_corpora: dict[str, Path] = {}
    for entry in filter(None, os.environ.get("SIDLAB_CORPORA", "").split(os.pathsep)):
        path = Path(entry).expanduser().resolve()
        suffix = f" ({len(hosted_corpora) + 1})" if path.name in hosted_corpora else ""
        hosted_corpora[path.name + suffix] = path
    return Server(read_quotas(), hosted_corpora)


def get_cookie_name() -> str:
    """Return the token cookie's name. It includes the port, because browsers share cookies between ports."""
    return f"{TOKEN_KEY}-{st.get_option('server.port')}"


def get_client() -> Client:
    """Return the client of the current script run."""
    clients, session_state = get_server().clients, st.session_state
    token = st.context.cookies.get(get_cookie_name())
    if not isinstance(token, str):  # the connection has just closed, or this is a test
        token = session_state.get(TOKEN_KEY) or clients.issue_token()
    if session_state.setdefault(TOKEN_KEY, token) != token:  # session state must not pass to another client
        session_state.clear()
        session_state[TOKEN_KEY] = token
    return clients.register_session(token, streamlit_compat.get_session_id())


@contextmanager
def acquire_decode_slot() -> Iterator[Limits]:
    """Hold a slot for decoding an upload on the script thread, and yield the current client's limits."""
    server, client = get_server(), get_client()
    client.validate_capacity()
    with server.acquire_slot(server.decode_semaphore):
        yield client.limits


@dataclass(eq=False)
class DeferredDownload:
    """Bytes that are computed on request, at a secret URL that is valid while this object is referenced.

    `create_content` receives the query parameters in `parameter_names` as floats. Downloads with `is_slow`,
    such as videos, have a separate limiter, so that they do not delay the others.
    """

    create_content: Callable[..., bytes]
    parameter_names: tuple[str, ...] = ()
    is_slow: bool = False
    token: str = field(default_factory=secrets.token_urlsafe)
    client: Client = field(default_factory=get_client)

    def __post_init__(self) -> None:
        get_server().downloads[self.token] = self

    @property
    def url(self) -> str:
        return f"/sidlab/offers/{self.token}"
