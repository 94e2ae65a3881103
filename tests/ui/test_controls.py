"""Widgets that are generated from a Spec's fields."""

import pytest
from streamlit.testing.v1 import AppTest

from sidlab import System
from sidlab.recognition.embedding import EmbeddingRecogniser
from sidlab.recognition.registry import declare_plugin


def render_page(spec):
    """Run as the Streamlit script, which cannot use this module's imports."""
    import streamlit as st

    from sidlab.ui.widgets.controls import render_settings

    st.session_state["result"] = spec.from_dict(render_settings(spec, "system"))


def open_controls(spec):
    page = AppTest.from_function(render_page, args=(spec,), default_timeout=60).run()
    assert not page.exception
    assert page.session_state["result"] == spec
    return page


def set_value(page, key, value):
    """Set the widget `key`, rerun `page` and return the resulting Spec."""
    assert key in page.session_state
    page.session_state[key] = value
    assert not page.run().exception
    return page.session_state["result"]


def test_open_set_can_be_edited_and_removed():
    page = open_controls(System())
    assert set_value(page, "system.open_set.open-set.n_rivals", 2).open_set.n_rivals == 2
    assert set_value(page, "system.open_set", "none").open_set is None


def test_single_cochlea_kind_is_not_part_of_key():
    system = set_value(open_controls(System()), "system.front_end.sai.aim.filterbank.n_channels", 80)
    assert system.front_end.aim.n_channels == 80


@pytest.mark.parametrize("is_loaded", [True, False])
def test_front_end_control_accepts_plugin(is_loaded, monkeypatch):
    plugin_class = declare_plugin("front_end", "controls-front-end")
    monkeypatch.setattr(plugin_class, "is_listed", is_loaded)
    page = open_controls(System(front_end=plugin_class()))
    assert set_value(page, "system.front_end", "mfcc").front_end.kind == "mfcc"
    assert set_value(page, "system.front_end", plugin_class.kind).front_end == plugin_class()


@pytest.mark.parametrize("n_loaded", [0, 1, 2])
def test_required_embedder_control_accepts_plugins(n_loaded, monkeypatch):
    plugin_classes = [declare_plugin("embedder", f"controls-embedder-{index}") for index in range(2)]
    for plugin_class in plugin_classes[:n_loaded]:
        monkeypatch.setattr(plugin_class, "is_listed", True)
    page = open_controls(EmbeddingRecogniser(embedder=plugin_classes[1]()))
    if n_loaded:
        assert set_value(page, "system.embedder", plugin_classes[0].kind).embedder == plugin_classes[0]()
