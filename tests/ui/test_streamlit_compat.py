"""Streamlit's internals: only `streamlit_compat` uses them, and they behave as it assumes."""

import ast
import gc
import inspect
import weakref
from pathlib import Path

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.testing.v1 import AppTest

from sidlab.sounds import Syllables

ROOT = Path(__file__).parents[2]
PUBLIC_MODULES = {"column_config", "components", "typing"}


def find_streamlit_names(path):
    """Return each `name` that the module uses as `st.name` or imports as `streamlit.name`."""
    qualified_names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Import():
                qualified_names += [alias.name for alias in node.names]
            case ast.ImportFrom():
                qualified_names += [f"{node.module}.{alias.name}" for alias in node.names]
            case ast.Attribute(value=ast.Name(id="st" | "streamlit")):
                qualified_names.append(f"streamlit.{node.attr}")
    return {name.split(".")[1] for name in qualified_names if name.startswith("streamlit.")}


def is_internal(name):
    """Return whether `streamlit.<name>` is private, or is a submodule outside the documented API."""
    is_module = inspect.ismodule(getattr(st, name, st))
    return name.startswith("_") or (is_module and name not in PUBLIC_MODULES)


def test_only_streamlit_compat_uses_internals():
    paths = [ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("sidlab/**/*.py")]
    assert [path for path in paths if any(map(is_internal, find_streamlit_names(path)))] == [
        ROOT / "sidlab/ui/streamlit_compat.py"
    ]


def test_server_package_creates_no_widgets():
    names = {*find_streamlit_names(path) for path in ROOT.glob("sidlab/ui/server/*.py")}
    assert names == {"context", "get_option", "session_state", "set_option"}


def test_upload_is_freed_after_widget_is_removed(monkeypatch):
    freed_ids = []
    monkeypatch.setattr(MemoryUploadedFileManager, "remove_file", lambda *args: freed_ids.append(args[-1]))
    script = """
import streamlit as st
from sidlab.ui import streamlit_compat
streamlit_compat.release_stale_uploads()
if st.toggle("Show", True):
    st.file_uploader("Sound", key="sound")
"""
    page = AppTest.from_string(script, default_timeout=60).run()
    page.file_uploader[0].upload("voice.wav", b"voice").run().run()
    file_id = page.session_state["sound"].file_id
    assert not freed_ids
    page.toggle[0].set_value(False).run().run()
    assert freed_ids == [file_id]


def test_callback_arguments_are_freed_after_widget_is_removed():
    script = """
import streamlit as st
from sidlab.ui import streamlit_compat
if "audio" in st.session_state:
    st.button("Enrol", on_click=print, args=(st.session_state.pop("audio"),))
streamlit_compat.release_stale_widgets()
"""
    page = AppTest.from_string(script, default_timeout=60)
    page.session_state["audio"] = Syllables(duration_s=1).render(16_000)
    reference = weakref.ref(page.session_state["audio"])
    for is_retained in (True, False):
        assert not page.run().exception
        gc.collect()
        assert (reference() is not None) == is_retained
