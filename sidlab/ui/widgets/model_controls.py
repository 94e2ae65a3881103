"""Controls for every AIM setting, in one expander per stage."""

import streamlit as st

from sidlab.auditory.aim.model import AIM
from sidlab.ui.widgets.controls import render_settings

_FIELDS_BY_STAGE = {
    "Ear": ("rate_hz", "ear"),
    "Basilar membrane": ("filterbank",),
    "Neural activity": ("hair_cell",),
    "Strobes": ("strobing",),
    "Auditory image": ("integration",),
}


def render_aim_controls(key: str = "model") -> AIM:
    """Render the controls and return the configured model. Pages that use the same `key` share its values."""
    settings: dict[str, object] = {}
    for title, names in _FIELDS_BY_STAGE.items():
        with st.expander(title):
            values = render_settings(AIM(), key, names=names)
        settings |= {name: values[name] for name in names}
    return AIM.from_dict(settings)
