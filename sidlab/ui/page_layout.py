"""The layout that all pages share: navigation, headings and error messages."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import Any

import streamlit as st

from sidlab.errors import SidlabError
from sidlab.ui import streamlit_compat
from sidlab.ui.server.routes import STATIC_DIRECTORY
from sidlab.ui.server.state import get_client, get_server
from sidlab.ui.server.warm_up import N_STEPS, WarmUp
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.widgets.components import create_hidden_container
from sidlab.ui.widgets.widget_sync import render_acknowledgement, sync_widget
lazy from sidlab.snippets import SnippetLine, build_snippet

_WARM_UP_POLL_S = 0.2


def run_app(pages: Mapping[str, Sequence[st.Page]], wrap_page: Callable[[], AbstractContextManager]) -> None:
    """Render the navigation for `pages` (by section), and run the current page inside `wrap_page()`."""
    st.set_page_config(page_title="sidlab", page_icon=str(STATIC_DIRECTORY / "icon.svg"), layout="wide")
    st.logo(str(STATIC_DIRECTORY / "logo.svg"), size="large")
    st.html(STATIC_DIRECTORY / "app.css")
    script = '<script>import("/sidlab/static/history.js")</script>'
    create_hidden_container("script").html(script, unsafe_allow_javascript=True)
    # Before `st.navigation`, which clears the home page's `url_path`.
    st.session_state["pages"] = {page.url_path: page for section in pages.values() for page in section}
    server = get_server()
    with report_errors(), server.acquire_slot(server.render_semaphore):
        page, client = st.navigation(pages, position="top"), get_client()
        if client.upload_error:
            st.toast(client.upload_error, duration="long")
            client.upload_error = ""
        with create_hidden_container("visit"):
            _call_visit_script(f'watchVisit("{client.public_id}")')
        streamlit_compat.release_stale_uploads()
        st.session_state["is_page_changed"] = st.session_state.get("page") != page.url_path
        st.session_state["page"] = page.url_path
        _wait_for_warm_up(server.warm_up)
        with wrap_page():
            page.run()
    render_acknowledgement("page")
    streamlit_compat.sync_query_params()
    streamlit_compat.release_stale_widgets()


def _wait_for_warm_up(warm_up: WarmUp) -> None:
    placeholder = st.empty()
    while not warm_up.ready_event.wait(_WARM_UP_POLL_S):
        labels = warm_up.step_labels
        text = f"Preparing {labels[-1]}. The first start compiles the model for this computer, once."
        placeholder.progress(len(labels) / (N_STEPS + 1), text)
    placeholder.empty()


def define_fragment[**P](
    name: str, interval_s: float | None = None
) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Return an `st.fragment` decorator that reruns every `interval_s`. `name` must be unique on the page."""

    def decorate_view(render_view: Callable[P, None]) -> Callable[P, None]:
        @wraps(render_view)
        def run_fragment(*args: P.args, **kwargs: P.kwargs) -> None:
            with report_errors():
                render_view(*args, **kwargs)
            if streamlit_compat.is_fragment_run():
                render_acknowledgement(name)
                streamlit_compat.sync_query_params()

        return st.fragment(run_fragment, run_every=interval_s)

    return decorate_view


def get_page(name: str = "") -> st.Page:
    """Return the page in `pages/<name>.py`, for `st.page_link` and `st.switch_page`."""
    return st.session_state["pages"][name]


def handle_script_error(error: Exception) -> bool:
    """Render a `SidlabError` without a traceback and return True, as `st.App`'s `on_script_error` expects."""
    if isinstance(error, SidlabError):
        st.error(escape_markdown(error if getattr(error, "name", True) else f"The sound {error}") + ".")
    return isinstance(error, SidlabError)


@contextmanager
def report_errors() -> Iterator[None]:
    """Render a `SidlabError` from the block or decorated callback, and continue the script run."""
    try:
        yield
    except SidlabError as error:
        handle_script_error(error)


def render_heading(title: str, subtitle: str) -> Container:
    """Render `title` and the Markdown `subtitle`, and return the toolbar container to their right."""
    with st.container(horizontal=True, vertical_alignment="bottom", key="heading"):
        st.title(title, anchor=False, width="content")
        st.caption(subtitle)
        return st.container(horizontal=True, width="content", gap="small")


def create_row(**kwargs: Any) -> Container:
    """Create a horizontal container with vertically centred elements. `kwargs` go to `st.container`."""
    return st.container(vertical_alignment="center", horizontal=True, **kwargs)


def render_tabs(titles: Iterable[str], key: str) -> tuple[str, Container]:
    """Render lazily evaluated tabs, and return the title and container of the selected tab."""
    titles = list(titles)
    tabs = st.tabs(titles, key=sync_widget(key), on_change="rerun", bind="query-params")
    return next((title, tab) for title, tab in zip(titles, tabs, strict=True) if tab.open)


def render_code(toolbar: Container, *lines: SnippetLine) -> None:
    """Render the "Show the code" popover in `toolbar`, with the program built from `lines`."""
    with toolbar, st.popover("Show the code", icon=":material/code:", type="tertiary"):
        st.code(build_snippet(*lines), language="python")


def render_erase_button() -> None:
    """For a guest, render the button that deletes the client and its data."""
    if get_client().is_guest:
        with st.popover("Erase my visit", icon=":material/delete:", type="tertiary"):
            if st.button("Erase my recordings, galleries and runs", type="primary"):
                _call_visit_script("eraseVisit()")


def _call_visit_script(expression: str) -> None:
    script = f'import("/sidlab/static/visit.js").then((visit) => visit.{expression})'
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def escape_markdown(text: object) -> str:
    """Return Markdown that displays `text` literally on one line, with server paths redacted."""
    line = " ".join(get_server().redact_paths(str(text)).split())
    markdown = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", line)
    # Streamlit detects links, icons and emoji after unescaping; a word joiner (U+2060) prevents that.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", markdown)
