"""Isolation of plug-in and speaker model failures, so that the other systems' results are still shown."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import streamlit as st

from sidlab.errors import AudioError, ModelError
from sidlab.plugins import PluginError
from sidlab.recognition.presets import MODEL_PRESETS, PLUGIN_PRESETS
from sidlab.ui.page_layout import escape_markdown


@contextmanager
def capture_plugin_error(system: str, errors: dict[str, str]) -> Iterator[None]:
    """Store the block's error in `errors[system]` if a plug-in or a speaker model failed, or else raise."""
    try:
        yield
    except (AudioError, ModelError, PluginError) as error:
        is_model_failure = system in MODEL_PRESETS and not isinstance(error, AudioError)
        if system not in PLUGIN_PRESETS and not is_model_failure:
            raise
        # Only the text is stored, because the traceback would retain audio.
        errors[system] = str(error) if getattr(error, "name", True) else f"the sound {error}"


def render_plugin_errors(errors: Mapping[str, str]) -> None:
    for system, message in errors.items():
        st.error(escape_markdown(f"{system} failed: {message}."))
