"""Reject settings that have no effect, so that no result is attributed to a setting that was ignored."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sidlab.errors import SettingError
from sidlab.experiments.design import SYSTEM_PREFIX, Experiment
from sidlab.recognition.presets import PRESETS, preset
from sidlab.spec import Spec, find_reason

type _Cell = tuple[Mapping[str, Any], Mapping[str, str]]  # a point's values and unused settings, by path

_UNUSED_IN_SYSTEMS = {"pauses": "an experiment removes pauses once for all its systems; set its own pauses"}


def validate_settings(experiment: Experiment, explicit_paths: Collection[str] = ()) -> None:
    """Raise `SettingError` for an axis or a non-default setting that affects no point of `experiment`.

    `explicit_paths` are checked even if they have their default values.
    """
    points = experiment.list_points()
    cells: list[_Cell] = [
        (_get_values(point.settings), _find_unused_settings(point.settings)) for point in points
    ]
    system_cells: dict[str, list[_Cell]] = {name: [] for name in experiment.systems}
    for point in points:
        reasons = point.system.find_unused_settings(point.settings.recogniser_output)
        system_cells[point.system_name].append((_get_values(point.system), reasons | _UNUSED_IN_SYSTEMS))
    paths = {experiment.resolve_path(path) for path in explicit_paths}
    base_values = _get_values(experiment)
    for path in paths & set(experiment.axes):
        if base_values.get(path, ...) not in experiment.axes[path]:
            suffix = path.removeprefix(SYSTEM_PREFIX)
            raise SettingError(f"{suffix} is both set and swept; remove one of the two")

    for path in {*_iterate_changed_paths(experiment), *paths, *experiment.axes}:
        suffix = path.removeprefix(SYSTEM_PREFIX)
        if suffix == path:
            usages = [(path, base_values.get(path), cell) for cell in cells]
        else:
            usages = [
                (full_path, value, cell)
                for name, system in experiment.systems.items()
                for full_path, value in _get_values(system).items()
                if f".{full_path}".endswith(f".{suffix}")
                for cell in system_cells[name]
            ]
        _require_effect(suffix, usages, path in experiment.axes)

    axis_suffixes = tuple("." + axis.removeprefix(SYSTEM_PREFIX) for axis in experiment.axes)
    for name, system in experiment.systems.items():
        values, reasons = _get_values(system), system.find_unused_settings(experiment.recogniser_output)
        for path in _iterate_changed_paths(system):
            is_swept = f".{path}".endswith(axis_suffixes)
            # Open-set settings are allowed in a system, because the same system may serve a gallery.
            is_for_galleries = find_reason(reasons, path)
            if values[path] not in _list_preset_values(path) and not (is_swept or is_for_galleries):
                usages = [(path, values[path], cell) for cell in system_cells[name]]
                _require_effect(f"{path} of {name}", usages, is_axis=False)


def _require_effect(label: str, usages: Sequence[tuple[str, Any, _Cell]], is_axis: bool) -> None:
    """Raise `SettingError` unless one of `usages`, a (path, requested value, cell) per point, has effect."""
    reasons = [
        find_reason(unused_reasons, path)
        or ("" if is_axis or values.get(path, ...) == value else "an axis replaces its group")
        for path, value, (values, unused_reasons) in usages
    ]
    if reasons and all(reasons):
        raise SettingError(f"{label} would have no effect: {reasons[0]}")


def _find_unused_settings(cell: Experiment) -> dict[str, str]:
    """Map each experiment setting that has no effect in `cell` to the reason."""
    unused_reasons = {
        f"{condition}.snr_db": f"there is no noise; set {condition}.noise=babble, for example"
        for condition in ("train", "test")
        if not getattr(cell, condition).noise
    }
    if getattr(cell.protocol, "sessions", None) == "real":
        unused_reasons["protocol.line"] = "real sessions pass through no simulated line"
    return unused_reasons


def _get_values(spec: Spec) -> dict[str, Any]:
    """Map each setting path of `spec` to its value, or to the `kind` of a nested Spec."""
    return {
        path: value.kind if isinstance(value, Spec) else value for path, value, _ in spec.iterate_settings()
    }


def _iterate_changed_paths(spec: Spec) -> Iterator[str]:
    """Yield the paths of `spec` with non-default values, except "systems" and "axes"."""
    for path, value, field in spec.iterate_settings():
        default = field.get_default(call_default_factory=True)
        is_default = type(value) is type(default) if isinstance(value, Spec) else value == default
        if not is_default and path not in {"systems", "axes"}:
            yield path


@cache
def _list_preset_values(path: str) -> list[Any]:
    return [values[path] for values in map(_get_values, map(preset, PRESETS)) if path in values]
