"""Sets widget values from code without a race on high-latency connections.

Each browser message contains the values of all widgets, and can cross a server message that sets some of
them. Each side would then end with the other's value. Updates therefore have sequence numbers, and each run
resends the value that it used until the browser acknowledges the number through a hidden widget.
"""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from sidlab.ui.streamlit_compat import get_received_widget_values, get_rendered_widget_keys, is_fragment_run
from sidlab.ui.widgets.components import create_hidden_container

_ACKNOWLEDGEMENT_PREFIX = "receipt-"


def set_widget_values(values: Mapping[str, Any]) -> None:
    """Set widget values by key. Call it from a callback, or before the widgets are rendered."""
    state = st.session_state
    state["n_updates"] = state.get("n_updates", 0) + 1
    for key, value in values.items():
        history = _get_pending_updates(key) or [(0, state.get(key))]
        state.setdefault("updates", {})[key] = [*history, (state["n_updates"], value)]
        state[key] = value


def reset_on_change(state_key: str, source: object, values: Mapping[str, Any]) -> None:
    """Set the widget `values` if `source` differs from the one last stored under `state_key`."""
    if st.session_state.setdefault(state_key, source) != source:
        st.session_state[state_key] = source
        set_widget_values(values)


def sync_widget(key: str) -> str:
    """Resend any unacknowledged value of the widget `key`, and return `key`.

    Call it just before rendering a widget that `set_widget_values` may set or that is rendered conditionally.
    """
    state = st.session_state
    if values := [value for _, value in _get_pending_updates(key)]:
        is_user_input = key in state and state[key] not in values
        set_widget_values({key: state[key] if is_user_input else values[-1]})
    elif key not in state.get("rendered_keys", ()) and key in get_received_widget_values(key):
        # The browser is about to unmount the widget, and would remount it with its default.
        set_widget_values({key: state[key]})
    return key


def render_acknowledgement(name: str) -> None:
    """Render the hidden acknowledgement widget. Call it last in the page and in each fragment run."""
    state, key = st.session_state, _ACKNOWLEDGEMENT_PREFIX + name
    page_keys = state.get("rendered_keys", set()) if is_fragment_run() else set()
    state["rendered_keys"] = get_rendered_widget_keys() | page_keys
    if state.get("n_updates", 0) > _count_acknowledged_updates():
        state[key] = state["n_updates"]
        create_hidden_container(name).number_input("Moves seen", step=1, key=key)


def _count_acknowledged_updates() -> int:
    state, counts = st.session_state, get_received_widget_values(_ACKNOWLEDGEMENT_PREFIX)
    state["n_acknowledged"] = max([state.get("n_acknowledged", 0), *counts.values()])
    return state["n_acknowledged"]


def _get_pending_updates(key: str) -> list[tuple[int, Any]]:
    """Return the (sequence number, value) pairs that the browser may have for `key`, or [] if up to date."""
    history = st.session_state.get("updates", {}).get(key, [])
    while len(history) > 1 and history[1][0] <= _count_acknowledged_updates():
        del history[0]
    return history if len(history) > 1 else []
