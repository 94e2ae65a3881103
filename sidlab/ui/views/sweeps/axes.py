"""Controls for the axes of a sweep."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st
from pydantic.fields import FieldInfo

from sidlab.experiments import Experiment
from sidlab.experiments.command_builder import format_axis_values, parse_axis_values
from sidlab.experiments.design import SYSTEM_PREFIX
from sidlab.recognition.base import Output, Recogniser
from sidlab.spec import find_reason
from sidlab.ui.widgets.controls import register_widget, render_selectbox
from sidlab.ui.widgets.fields import get_field_bounds, get_field_options, get_field_type

type _AxisOptions = dict[str, tuple[str, Sequence[Any]]]
"""The label and default values of each axis, by setting path."""

_SNRS_DB, _DURATIONS_S = (-5, 0, 5, 10), (1, 2, 4, 8, 16)
_NO_AXIS = "Nothing"
_EXPERIMENT_AXES: _AxisOptions = {
    "test.snr_db": ("Test SNR (dB)", _SNRS_DB),
    "test.duration_s": ("Test duration (s)", _DURATIONS_S),
    "test.noise": ("Test noise", (None, "babble", "white", "pink")),
    "test.room": ("Test room", (None, "simulated-room")),
    "test.channel": ("Test telephone", (None, "telephone-band", "telephone-line")),
    "train.snr_db": ("Enrolment SNR (dB)", _SNRS_DB),
    "train.duration_s": ("Enrolment duration (s)", _DURATIONS_S),
    "protocol.n_speakers": ("Speakers a group", (2, 5, 10)),
    "protocol.sessions": ("Sessions", ("same", "cross")),
    "seed": ("Seed", (0, 1, 2)),
}


def render_axis_controls(
    base: Experiment, systems: Mapping[str, Recogniser], output: Output, key: str
) -> dict[str, list[Any]]:
    """Render up to two axis selectors, which default to the axes of `base`. Returns the values by path."""
    axis_options = _EXPERIMENT_AXES | _list_system_axes(systems, output)
    for path, values in base.axes.items():
        axis_options[path] = axis_options[path][0] if path in axis_options else path, values
    paths = {label: path for path, (label, _) in axis_options.items()}
    axes: dict[str, list[Any]] = {}
    for number, title, base_path in zip((1, 2), ("Sweep", "And sweep"), [*base.axes, "", ""], strict=False):
        labels = [_NO_AXIS, *(label for label, path in paths.items() if path not in axes)]
        default = axis_options[base_path][0] if base_path and base_path not in axes else _NO_AXIS
        help_text = "Type to search. Every setting of the chosen systems is here."
        label = render_selectbox(title, labels, f"{key}.axis{number}", default, help=help_text)
        if label == _NO_AXIS:
            break
        default_text = format_axis_values(axis_options[path := paths[label]][1], ", ")
        text = st.text_input(
            f"{label}: values, with commas between",
            default_text,
            placeholder=default_text,
            label_visibility="collapsed",
            **register_widget(f"{key}.{path}.values", default_text),
        )
        axes[path] = parse_axis_values(text.replace("−", "-").strip(", ") or default_text)
    return axes


def _list_system_axes(systems: Mapping[str, Recogniser], output: Output) -> _AxisOptions:
    """List the settings of `systems` that affect `output`, labelled with the systems that have them."""
    system_names: dict[str, list[str]] = {}
    fields: dict[str, tuple[Any, FieldInfo]] = {}
    for name, system in systems.items():
        unused_settings = system.find_unused_settings(output)
        for path, value, field in system.iterate_settings():
            # An experiment removes pauses once for all its systems.
            if not (path.startswith("pauses") or find_reason(unused_settings, path)):
                system_names.setdefault(path, []).append(name)
                fields.setdefault(path, (value, field))
    axis_options: _AxisOptions = {}
    for path, (value, field) in fields.items():
        is_shared = len(system_names[path]) == len(systems) > 1
        # Giving every system the same feature extractor would make them duplicates.
        if is_shared and path in ("front_end", "embedder"):
            continue
        if len(values := _suggest_values(value, field)) > 1:
            scope = "all systems" if is_shared else ", ".join(system_names[path])
            label = f"{field.title or path} ({scope})"
            if any(label == other_label for other_label, _ in axis_options.values()):
                label = f"{field.title} ({scope}: {path})"
            axis_options[SYSTEM_PREFIX + path] = label, values
    return axis_options


def _suggest_values(value: Any, field: FieldInfo) -> list[Any]:
    """Return every option of `field`, or `value` times 0.5, 1 and 2, clipped to the field's bounds."""
    if options := get_field_options(field):
        return options
    value_type = get_field_type(field)
    if value_type is bool:
        return [False, True]
    if value is None or not (bounds := get_field_bounds(field)):
        return []
    minimum, maximum = bounds
    candidates = (value / 2, value, value * 2) if value else (0, min(maximum / 2, 1), 2)
    return sorted({value_type(min(max(candidate, minimum), maximum)) for candidate in candidates})
