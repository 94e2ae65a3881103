"""The sidebar of the Verification page: overrides of the experiments of Colombi et al."""

from typing import Any

import streamlit as st

from sidlab.experiments import Folds
from sidlab.papers.colombi import EXPERIMENTS, FIG_3
from sidlab.recognition.presets import list_systems
from sidlab.ui.widgets.controls import (
    render_choice,
    render_reset_button,
    render_seed_input,
    render_settings,
    render_slider,
    render_toggle,
)

# By tab title. The Threshold tab runs Fig. 3 with a single system.
EXPERIMENT_NAMES = {
    "Threshold": "fig-3",
    "Table 1": "table-1",
    "Table 2": "table-2",
    "Table 3": "table-3",
    "Fig. 2": "fig-2",
    "Fig. 3": "fig-3",
    "Fig. 4": "fig-4",
    "Voicing": "voicing",
    "Across sessions": "cross-session",
}
_EXTRA_SYSTEM_TABS = ("Fig. 3", "Across sessions")


def render_overrides(tab_title: str) -> dict[str, Any]:
    """Render the controls, and return the settings that differ from the experiment of `tab_title`."""
    defaults, experiment = FIG_3.protocol, EXPERIMENTS[EXPERIMENT_NAMES[tab_title]]
    has_folds, has_impostors = isinstance(experiment.protocol, Folds), experiment.protocol.n_impostors > 0
    system = render_choice(
        "System",
        list_systems(include_unavailable=True),
        "verify.system",
        "lpcc",
        str,
        help="The threshold is this system's. It also joins the paper's own in Fig. 3 and across sessions.",
        disabled=tab_title not in ("Threshold", *_EXTRA_SYSTEM_TABS),
    )
    n_speakers = render_slider(
        "Targets", 2, 40, defaults.n_speakers, "verify.n_speakers", help="The speakers who are enrolled."
    )
    n_impostors = render_slider(
        "Impostors",
        1,
        40,
        defaults.n_impostors,
        "verify.n_impostors",
        help="Never enrolled. Each claims to be every target in turn.",
        disabled=not has_impostors,
    )
    duration_s = render_slider(
        "Speech a session",
        1.0,
        30.0,
        FIG_3.test.duration_s,
        "verify.duration_s",
        step=1,
        help="The most that is used: each session's most voiced stretch of this length.",
    )
    has_line = render_toggle(
        "Simulated telephone lines",
        "verify.line",
        True,
        help="Each simulated session goes through a line of its own. Real sessions never do.",
        disabled=not has_folds,
    )
    with st.expander("More", type="compact"):
        sessions = render_settings(defaults, "verify", names=["sessions"])["sessions"]
        seed = render_seed_input("verify.seed", "Fixes the speakers and the lines.")
    render_reset_button("verify.", "threshold.")

    settings: dict[str, Any] = {"protocol.n_speakers": n_speakers, "test.duration_s": duration_s}
    if has_folds:
        settings |= {"train.duration_s": duration_s, "protocol.sessions": sessions}
        settings |= {} if has_line else {"protocol.line": None}
    if has_impostors:
        settings["protocol.n_impostors"] = n_impostors
    if tab_title == "Threshold":
        settings["systems"] = [system]
    elif tab_title in _EXTRA_SYSTEM_TABS and system not in experiment.systems:
        settings["systems"] = {**experiment.systems, system: system}
    base_values = {path: value for path, value, _ in experiment.iterate_settings()}
    return {path: value for path, value in (settings | {"seed": seed}).items() if value != base_values[path]}
