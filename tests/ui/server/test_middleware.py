"""Origin checks, tokens and upload quotas. The middleware is called directly, without a socket."""

import asyncio

import pytest
from starlette.datastructures import Headers
from starlette.responses import Response

from sidlab.ui import streamlit_compat
from sidlab.ui.server.middleware import AccessMiddleware
from sidlab.ui.server.state import get_cookie_name

REMOTE_HOST_HEADERS = {"host": "example.org:8501", "origin": "http://example.org:8501"}


def send_request(method="GET", path="/", **headers):
    """Return the response's status and headers."""
    headers = {"host": "127.0.0.1:8501", "accept": "text/html"} | headers
    raw_headers = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
    scope = {"type": "http", "scheme": "http", "method": method, "path": path, "headers": raw_headers}
    messages = []

    async def record_message(message):
        messages.append(message)

    asyncio.run(AccessMiddleware(Response())(scope, None, record_message))
    return messages[0]["status"], Headers(raw=messages[0]["headers"])


def test_local_server_accepts_only_loopback_host():
    status, headers = send_request(origin="http://127.0.0.1:8501")
    assert (status, headers["content-security-policy"]) == (200, "frame-ancestors 'self'")
    assert send_request(host="[::1]:8501")[0] == 200
    assert send_request(**REMOTE_HOST_HEADERS)[0] == 403


@pytest.mark.parametrize("origin", ["http://example.org", "http://127.0.0.1:9", "null", "http://["])
def test_cross_origin_request_is_rejected(origin):
    assert send_request(origin=origin)[0] == 403


@pytest.mark.usefixtures("classroom")
def test_classroom_accepts_any_host_with_matching_origin():
    assert send_request(**REMOTE_HOST_HEADERS)[0] == 200
    assert send_request(origin="http://example.org")[0] == 403


def test_only_invalid_token_is_replaced():
    cookie, *flags = send_request()[1]["set-cookie"].split("; ")
    assert "HttpOnly" in flags
    assert "set-cookie" not in send_request(cookie=cookie)[1]
    assert "set-cookie" in send_request(cookie=f"{get_cookie_name()}=invalid")[1]


def test_upload_requires_remaining_quota_and_matching_session(guest_factory, monkeypatch):
    guest = guest_factory()
    monkeypatch.setattr(
        streamlit_compat, "count_uploaded_bytes", lambda _: guest.limits.max_upload_bytes - 10
    )
    cookie, path = f"{get_cookie_name()}={guest.token}", "/_stcore/upload_file/session/file"
    assert send_request("PUT", path, cookie=cookie, content_length="10")[0] == 200
    assert send_request("PUT", path, cookie=cookie, content_length="11")[0] == 413
    assert "100 MB" in guest.upload_error
    assert send_request("PUT", path, content_length="1")[0] == 403
    assert send_request("PUT", "/_stcore/upload_file/other/file", cookie=cookie, content_length="1")[0] == 403
