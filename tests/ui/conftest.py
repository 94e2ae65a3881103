from dataclasses import replace

import pytest

from sidlab.ui.server.state import get_server


@pytest.fixture(autouse=True)
def isolated_server():
    """A new server for each test, created from the environment on first use."""
    get_server.cache_clear()
    yield
    get_server().close()


@pytest.fixture
def classroom(monkeypatch):
    """The server, in classroom mode."""
    monkeypatch.setenv("SIDLAB_CLASSROOM", "1")
    return get_server()


@pytest.fixture
def guest_factory(classroom):
    """A function that registers a guest with one session. Keyword arguments override its quotas."""

    def create_guest(**quotas):
        guest = classroom.clients.register_session(classroom.clients.issue_token(), "session")
        guest.quotas = replace(guest.quotas, **quotas)
        return guest

    return create_guest
