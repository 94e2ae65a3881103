"""ASGI middleware that rejects cross-origin requests, issues client tokens and limits uploads."""

import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sidlab.errors import SidlabError
from sidlab.ui import streamlit_compat
from sidlab.ui.server.quotas import is_loopback
from sidlab.ui.server.state import get_cookie_name, get_server

MAX_WEBSOCKETS = 600


def get_rejection_reason(headers: Headers, is_classroom: bool) -> str:
    """Return why a request with `headers` is forbidden, or "" if it is allowed.

    The Host check prevents DNS rebinding. The Origin check also pre-empts Streamlit's, which would query an
    external service for this computer's public address.
    """
    host = headers.get("host", "")
    try:
        if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
            return "The Origin header differs from the Host header. A proxy must forward the Host header."
        if not is_classroom and not is_loopback(urlsplit(f"//{host}").hostname):
            return "The Host header is not a loopback address. Use 127.0.0.1, or start with --classroom."
    except ValueError:
        return "The Host or Origin header is not a valid address."
    return ""


@dataclass
class AccessMiddleware:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        server, request = get_server(), HTTPConnection(scope)
        token = request.cookies.get(get_cookie_name(), "")
        reason = get_rejection_reason(request.headers, bool(server.quotas))
        if scope["type"] == "websocket":
            if reason or len(server.clients.websocket_tokens) >= MAX_WEBSOCKETS:
                await send({"type": "websocket.close", "code": 1008})
            else:
                await self._handle_websocket(scope, receive, send, token)
        elif reason:
            await PlainTextResponse(reason, 403)(scope, receive, send)
        elif scope["method"] == "PUT" and server.quotas:
            await self._handle_upload(scope, receive, send, token)
        else:
            await self._handle_request(scope, receive, send, token)

    async def _handle_request(self, scope: Scope, receive: Receive, send: Send, token: str) -> None:
        # A disconnected tab requests the health endpoint before it reconnects.
        is_entry = "text/html" in Headers(scope=scope).get("accept", "") or scope["path"].endswith("/health")
        clients = get_server().clients

        async def send_with_token(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.append("content-security-policy", "frame-ancestors 'self'")
                if is_entry and not clients.is_valid_token(token):
                    cookie = f"{get_cookie_name()}={clients.issue_token()}; Path=/; HttpOnly; SameSite=Lax"
                    headers.append("set-cookie", cookie + "; Secure" * (scope["scheme"] == "https"))
            await send(message)

        await self.app(scope, receive, send_with_token)

    async def _handle_websocket(self, scope: Scope, receive: Receive, send: Send, token: str) -> None:
        clients = get_server().clients
        if not clients.is_valid_token(token):  # cookies are disabled, so the token is for this connection
            token, headers = clients.issue_token(), MutableHeaders(scope=scope)
            headers["cookie"] = f"{headers.get('cookie', '')}; {get_cookie_name()}={token}"

        async def receive_and_record_activity() -> Message:
            message = await receive()
            if message["type"] == "websocket.receive" and (client := clients.find_client(token)):
                client.last_active_at = time.monotonic()
            return message

        async def send_if_open(message: Message) -> None:
            if send in clients.websocket_tokens:
                await send(message)

        clients.websocket_tokens[send] = token
        try:
            await self.app(scope, receive_and_record_activity, send_if_open)
        finally:
            clients.websocket_tokens.pop(send, None)

    async def _handle_upload(self, scope: Scope, receive: Receive, send: Send, token: str) -> None:
        """Apply `max_upload_bytes` to a client's total. Streamlit limits only the size of each file."""
        client, session_id = get_server().clients.find_client(token), scope["path"].split("/")[-2]
        content_length = Headers(scope=scope).get("content-length", "")
        if not client or not content_length.isdecimal() or session_id not in client.sessions:
            await PlainTextResponse("Reload the page, then upload again.", 403)(scope, receive, send)
            return
        client.pending_upload_bytes += int(content_length)
        try:
            client.validate_capacity()
            stored_bytes = streamlit_compat.count_uploaded_bytes(list(client.sessions))
            if client.pending_upload_bytes + stored_bytes > (max_bytes := client.limits.max_upload_bytes):
                raise SidlabError(
                    f"Your uploads may come to {max_bytes / 1e6:g} MB at a time; remove some, or send fewer"
                )
            await self.app(scope, receive, send)
        except SidlabError as error:
            client.upload_error = f"A file was not uploaded. {error}."
            streamlit_compat.request_rerun(session_id)  # the widget does not display the response body
            await PlainTextResponse(str(error), 413)(scope, receive, send)
        finally:
            client.pending_upload_bytes -= int(content_length)
