"""Mounts a JavaScript module from static/ as a Streamlit component."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from sidlab.ui.streamlit_compat import Container

_LOADER_JS = """
export default (component) => {
  import(`${location.origin}/sidlab/static/${component.data.script}.js`).then((m) => m.default(component));
};
"""


def get_component_state(key: str) -> dict[str, Any]:
    """Return the server-side state of the component `key`. It is freed when the component is not rendered."""
    return st.session_state.setdefault("component_states", {}).setdefault(key.replace("__", "_"), {})


def create_hidden_container(name: str) -> Container:
    """Create a container that app.css hides. It is one pixel high until the style sheet has loaded."""
    return st.container(key=f"hidden-{name}", height=1, border=False)


def mount_component(
    script: str, key: str, data: dict[str, Any], **handlers: Callable[[Any], None] | None
) -> None:
    """Run static/<script>.js with `data`, and again whenever `data` changes.

    Before the page reruns, each of `handlers` receives the value that the script passed to `setTriggerValue`
    under that handler's name. `data.events` lists the names whose handler is not None.
    """
    key = key.replace("__", "_")

    def dispatch_event(name: str, handler: Callable[[Any], None]) -> None:
        if (value := st.session_state[key].get(name)) is not None:
            handler(value)

    callbacks: dict[str, Any] = {
        f"on_{name}_change": partial(dispatch_event, name, handler)
        for name, handler in handlers.items()
        if handler
    }
    data = {**data, "script": script, "events": [name for name in handlers if handlers[name]]}
    # Updates that wait for the script to load can reach it in any order, so each has a timestamp.
    if (state := get_component_state(key)).get("data") != data:
        state.update(data=data, since=time.time())
    component = st.components.v2.component("sidlab", js=_LOADER_JS, isolate_styles=False)
    component(key=key, data=data | {"since": state["since"]}, **callbacks)
