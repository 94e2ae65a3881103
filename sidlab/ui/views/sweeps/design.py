"""The sidebar of the Sweeps page: a base experiment, from the paper or a file, and overrides of it."""

from collections.abc import Collection
from typing import Any

import streamlit as st

from sidlab._runtime.cache import compute_key
from sidlab.errors import SettingError
from sidlab.experiments import Condition, Experiment
from sidlab.experiments.unused_settings import validate_settings
from sidlab.noise import Noise, Room
from sidlab.papers import iliadi
from sidlab.recognition.base import Output, Recogniser
from sidlab.recognition.presets import list_systems, preset
from sidlab.spec import Spec
from sidlab.ui.corpus_state import get_corpus
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.server.state import get_client
from sidlab.ui.views.corpus.filters import find_grouping_columns
from sidlab.ui.views.sweeps.audio_uploads import render_recording_uploader, validate_audio_paths
from sidlab.ui.views.sweeps.axes import render_axis_controls
from sidlab.ui.views.sweeps.saved_file import render_experiment_uploader
from sidlab.ui.widgets.controls import (
    Limits,
    format_label,
    register_widget,
    render_choice,
    render_settings,
    render_toggle,
)
from sidlab.ui.widgets.model_prompt import check_models

MODIFIED_SUFFIX = ", changed"
_FIGURE_NAMES = {
    "Fig. 8: babble, 30 speakers": "fig-8",
    "Fig. 9: babble, 180 speakers": "fig-9",
    "Fig. 10: enrolment duration": "fig-10",
    "Fig. 11: test duration": "fig-11",
}
_CONDITION_TITLES = {"test": "Test speech", "train": "Enrolment speech"}


def render_base_selector() -> tuple[Experiment, str]:
    """Render "Start from". Returns the base experiment and the widget key prefix of its overrides."""
    label = render_choice("Start from", [*_FIGURE_NAMES, "An experiment file"], "sweep.from")
    if label not in _FIGURE_NAMES and (experiment := render_experiment_uploader()):
        return experiment, f"sweep.file-{compute_key(experiment.to_dict())[:4]}"
    name = _FIGURE_NAMES.get(label, "fig-8")
    return iliadi.EXPERIMENTS[name], f"sweep.{name}"


def render_experiment_controls(base: Experiment, key: str) -> Experiment | None:
    """Render every control, and return `base` with validated overrides, or None without its speaker model."""
    base_names = list(base.systems)
    names = st.multiselect(
        "Systems",
        list(dict.fromkeys([*base_names, *list_systems(include_unavailable=True)])),
        base_names,
        help="All hear the very same audio.",
        **register_widget(f"{key}.systems", base_names),
    )
    systems = {name: base.systems.get(name) or preset(name) for name in names}
    with st.container():
        has_models = check_models(*systems.values())
    axes_container = st.container()
    expanders = {side: st.expander(title) for side, title in _CONDITION_TITLES.items()}
    protocol_expander = st.expander("Groups and trials")
    with protocol_expander:  # before the axes, whose options depend on the task
        settings = base.to_dict() if "task" in base.axes else _render_fields(base, key, ["task"])
    output = base.model_copy(update={"task": settings["task"]}).recogniser_output
    with axes_container:
        axes = settings["axes"] = render_axis_controls(base, systems, output, key)
    for side, expander in expanders.items():
        with expander:
            settings[side] = _render_condition(getattr(base, side), side, axes, f"{key}.{side}")
    with protocol_expander:
        settings["protocol"] = _render_protocol(base, axes, f"{key}.protocol")
    with st.expander("System settings"):
        settings["systems"] = {
            name: _render_system(name, system, output, f"{key}.{name}") for name, system in systems.items()
        }
    with st.expander("Seed and name"):
        if "seed" not in axes:
            settings["seed"] = _render_fields(base, key, ["seed"])["seed"]
        name = st.text_input(
            "Name", max_chars=60, placeholder=base.name, **register_widget(f"{key}.name", "")
        )

    if not has_models:
        return None
    if not names:
        raise SettingError("Choose at least one system")
    for side, title in _CONDITION_TITLES.items():
        if f"{side}.snr_db" in axes and f"{side}.noise" not in axes and not settings[side]["noise"]:
            raise SettingError(f"An SNR needs a noise; choose one under “{title}”")
    experiment = Experiment.from_dict(settings)
    validate_settings(experiment)
    validate_audio_paths(experiment)
    if quotas := get_client().quotas:
        quotas.validate_sweep(experiment)
    default_name = (
        base.name if experiment == base else base.name.removesuffix(MODIFIED_SUFFIX) + MODIFIED_SUFFIX
    )
    return experiment.model_copy(update={"name": name.strip() or default_name})


def _render_fields(
    spec: Spec, key: str, names: Collection[str] = (), limits: Limits | None = None
) -> dict[str, Any]:
    """Render the fields in `names` (by default, all), and return all unvalidated settings of `spec`."""
    return render_settings(spec, key, lambda _: st.container(), limits, names)


def _render_condition(base: Condition, side: str, axes: Collection[str], key: str) -> dict[str, Any]:
    """Render the settings of `side` ("train" or "test") that are not in `axes`."""
    settings = base.to_dict()
    limits = {"duration_s": (min(0.5, base.duration_s), max(60.0, base.duration_s))}
    for name in ("duration_s", "noise", "snr_db", "room", "channel"):
        if name == "snr_db" and not (settings["noise"] or f"{side}.noise" in axes):
            settings[name] = Condition().snr_db
        elif f"{side}.{name}" in axes:
            continue
        elif base_class := {"noise": Noise, "room": Room}.get(name):
            settings[name] = _render_degradation(
                name.title(), base_class, getattr(base, name), f"{key}.{name}"
            )
        else:
            settings[name] = _render_fields(base, key, [name], limits)[name]
    return settings


def _render_degradation(label: str, base_class: Any, default: Spec | None, key: str) -> dict[str, Any] | None:
    """Render a selector of the kinds of `base_class`, with an uploader if the selected kind has a `path`."""
    kinds, default_kind = base_class.get_kinds(), default.kind if default else "none"
    kind = render_choice(label, ["none", *kinds], key, default_kind)
    if kind == "none":
        return None
    settings = _render_fields(default if default and kind == default_kind else kinds[kind](), f"{key}.{kind}")
    if "path" in settings:
        upload_path = render_recording_uploader(kinds[kind].model_fields["path"].title, key)
        settings["path"] = upload_path or settings["path"]
    return settings


def _render_protocol(base: Experiment, axes: Collection[str], key: str) -> dict[str, Any]:
    protocol, corpus = base.protocol, get_corpus()
    max_speakers = max(100, len(corpus.speakers))
    ranges = {
        "n_groups": (1, 20),
        "n_speakers": (2, max_speakers),
        "n_impostors": (0, max_speakers),
        "n_trials": (1, 20),
    }
    limits = {
        name: (minimum, max(maximum, getattr(protocol, name, 0)))
        for name, (minimum, maximum) in ranges.items()
    }
    names = [name for name, _ in protocol if f"protocol.{name}" not in axes]
    settings = _render_fields(protocol, key, names, limits)
    settings["group_by"] = render_choice(
        "Group by",
        list(dict.fromkeys(["", protocol.group_by, *find_grouping_columns(corpus)])),
        f"{key}.group_by",
        protocol.group_by,
        lambda column: escape_markdown(format_label(column)) if column else "Chance",
        help="One group for each value of a metadata column.",
    )
    return settings


def _render_system(name: str, system: Recogniser, output: Output, key: str) -> dict[str, Any]:
    """Render a toggle that expands the settings of `system` that affect `output`."""
    if not render_toggle(f"Change {escape_markdown(name)}", f"{key}.change"):
        return system.to_dict()
    unused_settings = system.find_unused_settings(output)
    # These two groups stay visible when only some of their members are unused.
    hidden_groups = {path.partition(".")[0] for path in unused_settings} - {"augmentation", "open_set"}
    hidden_groups |= {"pauses", *unused_settings}
    settings = _render_fields(system, key, [field for field, _ in system if field not in hidden_groups])
    for path, _, field in system.iterate_settings():
        if path.startswith("open_set.") and path in unused_settings and "open_set" not in hidden_groups:
            st.caption(f"“{field.title}” has no effect on this system.")
    return settings
