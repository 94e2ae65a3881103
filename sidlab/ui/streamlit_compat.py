"""All use of Streamlit's internals. Check each function when upgrading Streamlit.

Streamlit 1.69 has no public API to close or rerun another session, to free a session's uploads and
callbacks, or to read the widget values that the browser sent.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import streamlit as st
from streamlit import config, runtime
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state.query_params import _coerce_value_for_query_url
from streamlit.typing import UploadedFile

type Container = DeltaGenerator  # the return type of st.container, which streamlit.typing does not export


def _get_context() -> Any:
    return get_script_run_ctx()


def set_max_upload_size(n_bytes: int) -> None:
    """Set `server.maxUploadSize`, which `st.set_option` rejects."""
    config.set_option("server.maxUploadSize", n_bytes // 10**6)


def get_session_id() -> str:
    """Return the ID of the current script run's session, or "" outside a script run."""
    context = _get_context()
    return context.session_id if context else ""


def is_session_connected(session_id: str) -> bool:
    return not runtime.exists() or bool(runtime.get_instance().is_active_session(session_id))


def request_rerun(session_id: str) -> None:
    """Rerun the script of `session_id` with its current widget values, if it is connected."""
    if runtime.exists() and (info := runtime.get_instance()._session_mgr.get_active_session_info(session_id)):
        info.session.request_rerun(info.session._client_state)


def close_sessions(session_ids: Iterable[str]) -> None:
    """Close the sessions and free their state, uploads and media files. Call this on the event loop."""
    for session_id in session_ids:
        runtime.get_instance().close_session(session_id)
    runtime.get_instance().media_file_mgr.remove_orphaned_files()  # downloads are freed by the second call


def count_uploaded_bytes(session_ids: Iterable[str]) -> int:
    manager: Any = runtime.get_instance().uploaded_file_mgr
    files = [*manager.file_storage.get(session_id, {}).values() for session_id in session_ids]
    return sum(len(file.data) for file in files)


def release_stale_uploads() -> None:
    """Free the uploads that no widget refers to. Streamlit retains them until the session closes."""
    context, state = _get_context(), st.session_state
    values = [*(value if isinstance(value, list) else [value]) for value in state.to_dict().values()]
    file_ids = {value.file_id for value in values if isinstance(value, UploadedFile)}
    for file_id in state.get("uploads", file_ids) - file_ids:
        context.uploaded_file_mgr.remove_file(context.session_id, file_id)
    state["uploads"] = file_ids


def release_stale_widgets() -> None:
    """Free the callbacks and component data, which may include audio, of widgets not rendered in this run."""
    context = _get_context()
    widget_ids = context.shared.widget_ids_this_run.snapshot()
    component_data = st.session_state.get("component_states", {})
    for key in component_data.keys() - get_rendered_widget_keys():
        del component_data[key]
    widgets = context.session_state._state._new_widget_state.widget_metadata  # Streamlit never prunes it
    for widget in list(widgets.values()):
        # A component's events are a separate widget, whose ID contains the component's.
        if (widget.callback or widget.callbacks) and not any(
            widget_id in widget.id for widget_id in widget_ids
        ):
            widgets[widget.id] = replace(
                widget, callback=None, callbacks=None, callback_args=None, callback_kwargs=None
            )


def is_fragment_run() -> bool:
    return bool(_get_context().fragment_ids_this_run)


def get_rendered_widget_keys() -> frozenset[str]:
    """Return the keys of the widgets that this script run has rendered so far."""
    return _get_context().shared.widget_user_keys_this_run.snapshot()


def get_received_widget_values(prefix: str) -> dict[str, Any]:
    """Return the values that the browser sent for this run, for the widget keys that start with `prefix`."""
    state = _get_context().session_state._state
    keys, values = dict(state._key_id_mapper.id_key_mapping), state._new_widget_state
    return {
        key: values[widget_id]
        for widget_id, key in keys.items()
        if key.startswith(prefix) and widget_id in values
    }


def sync_query_params() -> None:
    """Write this run's widget values to the URL, which a race with the browser may have left stale."""
    state = _get_context().session_state._state
    params = state.query_params
    if is_fragment_run():  # widgets outside the fragment retain their values from the previous run
        params._query_params = dict(st.session_state.get("query_params", params._query_params))
    for key in filter(params.is_bound, get_rendered_widget_keys()):
        widget = state.get_widget_metadata(params.get_binding_for_param(key).widget_id)
        if (value := state[key]) == widget.deserializer(None):
            params.discard_param_no_forward_msg(key)
        else:
            url_value = _coerce_value_for_query_url(widget.serializer(value), widget.value_type)
            params.set_with_no_forward_msg(key, url_value)
    # Not a copy: Streamlit removes the parameters of stale widgets after this call.
    st.session_state["query_params"] = params._query_params
    params._send_query_param_msg()
