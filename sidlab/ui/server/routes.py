"""The app's lifespan and HTTP routes: scripts, and data too large for Streamlit's messages."""

import asyncio
import ctypes
import logging
import re
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from pathlib import Path

import streamlit as st
from anyio import to_thread
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles

from sidlab._runtime import temp_directory
from sidlab.errors import SidlabError
from sidlab.ui import streamlit_compat
from sidlab.ui.server.clients import ClientRegistry
from sidlab.ui.server.middleware import AccessMiddleware
from sidlab.ui.server.quotas import is_loopback
from sidlab.ui.server.state import BUSY_MESSAGE, get_cookie_name, get_server
from sidlab.ui.views.live import stream

CLEAN_UP_INTERVAL_S = 10
STATIC_DIRECTORY = Path(__file__).parents[1] / "static"

# Streamlit would gzip a movie, which takes many times longer than computing it and saves under half.
_DOWNLOAD_HEADERS = {"Cache-Control": "no-store", "Content-Encoding": "identity"}


async def _serve_download(request: Request) -> Response:
    server = get_server()
    download = server.downloads.get(request.path_params["token"])
    if download is None or download.client.is_deleted:
        return Response(status_code=204)  # not an error: a newer script run may have replaced the download
    client, names = download.client, download.parameter_names
    values = [request.query_params.get(name, "") for name in names]
    if not all(re.fullmatch(r"\d{1,9}(\.\d+)?", value) for value in values):
        return PlainTextResponse(f"This address needs a number for {' and '.join(names)}.", 400)
    if client.quotas and client.n_pending_downloads >= client.quotas.max_pending_downloads:
        return PlainTextResponse(f"{BUSY_MESSAGE}.", 429)

    def create_content() -> bytes:
        if client.quotas:
            client.quotas.validate_memory(1)
        return download.create_content(*map(float, values))

    client.n_pending_downloads += 1
    try:
        limiter = server.slow_download_limiter if download.is_slow else server.download_limiter
        content = await to_thread.run_sync(create_content, limiter=limiter)
        return Response(content, media_type="application/octet-stream", headers=_DOWNLOAD_HEADERS)
    except SidlabError as error:
        return PlainTextResponse(server.redact_paths(str(error)), 422)
    finally:
        client.n_pending_downloads -= 1


def _delete_client(request: Request) -> Response:
    clients = get_server().clients
    if client := clients.find_client(request.cookies.get(get_cookie_name(), "")):
        clients.delete_client(client)
    return Response(status_code=204)


def _serve_client_status(request: Request) -> Response:
    public_ids = [client.public_id for client in get_server().clients.list_clients()]
    return JSONResponse({"is_active": request.path_params["public_id"] in public_ids})


def _serve_plotly(_: Request) -> Response:
    return FileResponse(str(files("plotly") / "package_data/plotly.min.js"), media_type="text/javascript")


ROUTES: list[BaseRoute] = [
    Route("/sidlab/offers/{token}", _serve_download),
    Route("/sidlab/erase", _delete_client, methods=["POST"]),
    Route("/sidlab/visits/{public_id}", _serve_client_status),
    Route("/sidlab/plotly.js", _serve_plotly),
    WebSocketRoute("/sidlab/live", stream.serve_stream),
    Mount("/sidlab/static", StaticFiles(directory=STATIC_DIRECTORY)),
]
MIDDLEWARE = [Middleware(AccessMiddleware)]


def build_banner(address: str, port: int, is_secure: bool, is_classroom: bool) -> tuple[str, list[str]]:
    """Return the app's local URL and the lines to print at start-up.

    Streamlit's banner is disabled, because it queries an external service for the public address.
    """
    is_wildcard, scheme = address in ("", "0.0.0.0", "::"), "https" if is_secure else "http"
    host = "localhost" if is_wildcard else f"[{address}]" if ":" in address else address
    url = f"{scheme}://{host}:{port}"
    lines = [f"sidlab is at {url}"]
    if is_wildcard:
        lines.append(f"Guests open {scheme}://NAME:{port}, where NAME is this computer's name or address.")
    if is_classroom and is_loopback(address):
        lines.append("Only this computer, or a proxy on it, reaches the classroom. To open it to the")
        lines.append("network, add --address 0.0.0.0 --cert FILE --key FILE.")
    elif is_classroom and not is_secure:
        lines.append("Without --cert and --key, guests have no microphone and uploads travel unencrypted.")
    return url, lines


def _trim_heap() -> None:
    """Return freed memory to the operating system. glibc retains it, which counts against the memory cap."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # not glibc
            ctypes.CDLL(None).malloc_trim(0)


async def _run_clean_up_loop(clients: ClientRegistry) -> None:
    while True:
        await asyncio.sleep(CLEAN_UP_INTERVAL_S)
        try:
            await asyncio.to_thread(clients.run_clean_up)
            await asyncio.to_thread(_trim_heap)
        except Exception:  # one failure must not end the loop
            logging.getLogger(__name__).exception("The periodic clean-up failed")


@asynccontextmanager
async def run_lifespan(_: object) -> AsyncIterator[None]:
    """Create the server and start its warm-up. On shutdown, delete all clients and temporary files."""
    get_server.cache_clear()
    server = get_server()
    if server.quotas:
        st.set_option("client.showErrorDetails", "none")
        streamlit_compat.set_max_upload_size(server.quotas.limits.max_upload_bytes)
    temp_directory.remove_abandoned_roots()
    server.warm_up.start()
    address, port, cert = (st.get_option(f"server.{name}") for name in ("address", "port", "sslCertFile"))
    url, lines = build_banner(address or "", port, bool(cert), bool(server.quotas))
    print(*lines, sep="\n", flush=True)
    if not st.get_option("server.headless"):  # Streamlit does not open a browser for an st.App
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    server.clients.event_loop = asyncio.get_running_loop()
    clean_up_task = asyncio.create_task(_run_clean_up_loop(server.clients))
    try:
        yield
    finally:
        clean_up_task.cancel()
        server.close()
        temp_directory.remove_root()
