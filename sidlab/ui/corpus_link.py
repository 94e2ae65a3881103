"""Restoring a tab's corpus selection, so that a server restart does not silently substitute the demo.

An opaque selection ID is stored in the URL, and also in a cookie because navigation clears the query string.
For the local user, a JSON file named after the ID records the selection.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import streamlit as st

from sidlab._runtime import storage
from sidlab.errors import SaveError, SidlabError
from sidlab.ui.page_layout import create_row, escape_markdown, get_page
from sidlab.ui.server.state import get_client
from sidlab.ui.widgets.components import create_hidden_container
lazy from sidlab._runtime.cache import compute_key
lazy from sidlab.ui import corpus_state

QUERY_PARAMETER = "speech"
_FAILURE_KEY = "restore-failure"  # in session state: None, or the selection ID and why it was not restored
_MAX_RECORDS = 200


@contextmanager
def sync_link() -> Iterator[None]:
    """Restore the selection in a new session's URL before the block, and update the URL after it."""
    state, client = st.session_state, get_client()
    cookie_name = f"sidlab-speech-{st.get_option('server.port')}"
    if _FAILURE_KEY not in state:
        state[_FAILURE_KEY] = None
        selection_id = str(st.query_params.get(QUERY_PARAMETER) or st.context.cookies.get(cookie_name))
        if re.fullmatch("[0-9a-f]{12}", selection_id) and not client.has_selected_corpus:
            state[_FAILURE_KEY] = _restore_selection(selection_id)
    yield
    if client.has_selected_corpus:
        state[_FAILURE_KEY] = None
    selection_id = state[_FAILURE_KEY][0] if state[_FAILURE_KEY] else _save_selection()
    if selection_id:
        st.query_params[QUERY_PARAMETER] = selection_id
    else:
        st.query_params.pop(QUERY_PARAMETER, None)
    script = f'document.cookie = "{cookie_name}={selection_id}; Path=/; SameSite=Lax"'
    create_hidden_container("speech").html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def warn_if_corpus_missing(show_link: bool = True) -> bool:
    """Render a warning and return True if the selection in the URL could not be restored."""
    failure = st.session_state.get(_FAILURE_KEY)
    if not failure or get_client().has_selected_corpus:
        return False
    reason = escape_markdown(failure[1])
    st.warning(f"{reason}. Nothing runs until you choose the speech.", icon=":material/folder_off:")
    with create_row():
        st.button(
            "Use synthetic voices",
            on_click=lambda: corpus_state.set_selection("corpus", corpus_state.get_corpus_selection()),
        )
        if show_link:
            st.page_link(get_page("corpus"), label="Open a corpus", icon=":material/folder_open:")
    return True


def require_speech() -> None:
    """Stop the script run if the selection in the URL could not be restored."""
    if warn_if_corpus_missing():
        st.stop()


def _save_selection() -> str:
    """Record the local user's corpus and talkers. Return their selection ID, or "" for the defaults."""
    client = get_client()
    if not client.has_selected_corpus:
        return ""
    selection, talkers = corpus_state.get_corpus_selection(), corpus_state.get_selection("talkers")
    corpus = selection.unfiltered
    if corpus.is_synthetic and not (talkers or corpus.demo_settings or selection.corpus.is_filtered):
        return ""
    record = {"corpus": selection.to_record(), "talkers": talkers and talkers.to_record()}
    selection_id = compute_key(record)[:12]
    if not client.is_guest:
        with suppress(OSError, SaveError):  # a later attempt to restore it reports the failure
            directory = storage.get_app_directory("choices")
            if not (path := directory / f"{selection_id}.json").exists():
                with storage.write_atomically(path, is_private=True) as file:
                    file.write(json.dumps(record).encode())
                paths = sorted(directory.glob("*.json"), key=lambda path: path.stat().st_mtime)
                for stale_path in paths[:-_MAX_RECORDS]:
                    stale_path.unlink()
    return selection_id


def _restore_selection(selection_id: str) -> tuple[str, str] | None:
    """Select the recorded corpus and talkers. On failure, return `selection_id` and the reason."""
    reason = "This link is for a corpus that is not open here"
    if get_client().is_guest:
        return selection_id, reason
    try:
        record = json.loads((storage.get_app_directory("choices") / f"{selection_id}.json").read_bytes())
        with st.spinner("Opening the corpus again"):
            corpus, talkers = (
                record[role] and corpus_state.CorpusSelection.from_record(record[role])
                for role in ("corpus", "talkers")
            )
    except SidlabError as error:
        return selection_id, f"The speech of this page cannot be opened again: {error}"
    except OSError, ValueError, LookupError:
        return selection_id, reason
    corpus_state.set_selection("corpus", corpus)
    corpus_state.set_selection("talkers", talkers)
    return None
