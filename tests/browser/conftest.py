"""Server and Chromium fixtures.

A test fails on a Streamlit exception, a script or console error, or a request to an external host.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urljoin, urlsplit

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.browser.helpers import LOOPBACK_ALIAS

TIMEOUT_MS = 90_000  # two test workers share the cores with servers that train models

expect.set_options(timeout=TIMEOUT_MS)


@contextmanager
def run_server(home_directory, *options, env=(), port=None):
    """Run `sidlab app` with `options` and with `folder` as SIDLAB_HOME, and yield its URL."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = port or probe.getsockname()[1]
    command = [sys.executable, "-m", "sidlab", "app", "--port", str(port), "--no-browser", *options]
    environment = (
        os.environ | {"SIDLAB_HOME": str(home_directory), "NUMBA_THREADING_LAYER": "workqueue"} | dict(env)
    )
    process = subprocess.Popen(command, cwd=home_directory, env=environment)
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def server_factory(tmp_path):
    """A function that starts a server for this test only, and returns its URL."""
    with ExitStack() as stack:
        yield lambda *options, env=(): stack.enter_context(run_server(tmp_path, *options, env=env))


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture(scope="session")
def microphone_path(tmp_path_factory):
    """The WAV file that Chromium's fake microphone plays in a loop. It is read when a capture starts."""
    return tmp_path_factory.mktemp("microphone") / "input.wav"


@pytest.fixture(scope="session")
def browser_context(server_url, microphone_path, tmp_path_factory):
    """One profile and one renderer process for all tests.

    Compiling the scripts of Streamlit and Plotly takes most of the CPU time of a first page load. Sharing
    the HTTP and code caches avoids that. `page.route` disables both, so DNS rules block external hosts.
    """
    path = os.environ.get("SIDLAB_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs chromium on PATH, or its path in SIDLAB_CHROMIUM")
    arguments = [
        "--process-per-site",
        "--no-proxy-server",
        f"--host-resolver-rules=MAP {LOOPBACK_ALIAS} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone_path}",
    ]
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            tmp_path_factory.mktemp("profile"), executable_path=path, args=arguments, ignore_https_errors=True
        )
        context.pages[0].goto(f"{server_url}/_stcore/health")  # keeps the renderer alive between tests
        yield context
        context.close()


@pytest.fixture
def page_factory(browser_context, server_url, server_factory):
    """A function that opens a path on the shared server, or a URL, in a new tab.

    Each test is a new client, and its tabs share cookies unless `is_new_client` is set. `setup(page)` runs
    before navigation. The dependency on `server_factory` makes tabs close before that fixture's servers.
    """
    pages, erase_urls, errors = [], set(), []

    def check_request(request):
        url = urlsplit(request.url)
        if url.scheme.startswith("http") and url.hostname not in ("127.0.0.1", LOOPBACK_ALIAS):
            errors.append(f"external request: {request.url}")

    def check_console_message(message):
        # On a deep link, Streamlit first requests its endpoints under the page's path, and gets a 404.
        if message.type == "error" and "/_stcore/" not in message.location["url"]:
            errors.append(f"console: {message.text} at {message.location['url']}")

    def open_page(path="", *, is_new_client=False, allow_console_errors=False, setup=None):
        page = (browser_context.browser if is_new_client else browser_context).new_page()
        pages.append(page)
        page.set_default_timeout(TIMEOUT_MS)
        page.on("request", check_request)
        page.on("pageerror", lambda error: errors.append(f"script: {error}"))
        if not allow_console_errors:
            page.on("console", check_console_message)
        if setup:
            setup(page)
        page.goto(url := urljoin(server_url, path))
        if url.startswith("http://127.0.0.1"):
            erase_urls.add(urljoin(url, "/sidlab/erase"))
        return page

    yield open_page
    for page in pages:
        if not page.is_closed():
            errors += page.get_by_test_id("stException").all_inner_texts()
            page.close()
    browser_context.set_offline(False)
    for url in erase_urls:  # cancels the client's jobs, which would otherwise run on during later tests
        with suppress(Error):  # the test may have stopped the server
            browser_context.request.post(url)
    browser_context.clear_cookies()
    browser_context.pages[0].evaluate("localStorage.clear()")
    assert not errors
