"""The `Experiment` specification: systems, a protocol, conditions, sweep axes and a seed."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import PurePath
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator
from pydantic.fields import FieldInfo

from sidlab.errors import SettingError
from sidlab.experiments.protocols import Groups, Protocol
from sidlab.io.text_encoding import parse_settings, parse_value
from sidlab.limits import MAX_SWEEP_POINTS
from sidlab.noise import Degradation, RecordedRoom, Recording
from sidlab.plugins import load_plugins
from sidlab.recognition.base import Output, Recogniser
from sidlab.recognition.presets import get_system_name, parse_system, preset
from sidlab.recognition.registry import PluginSpec
from sidlab.spec import Spec, get_unit, validate_not_overridden
from sidlab.speech.silence_removal import PauseGate
from sidlab.speech.voice_activity import VoiceActivity

MAX_AXES = 2
PLUGIN_PREFIX = "plug-in "  # of its key among a run's file digests
SYSTEM_PREFIX = "system."  # marks a path as a setting of the systems, not of the experiment


class Condition(Degradation):
    """The duration and degradation of enrolment speech or of test speech.

    Parameters
    ----------
    duration_s : float
        Maximum duration of an enrolment or a trial, after pause removal.
    noise, snr_db, room, channel
        See `sidlab.noise.Degradation`.
    """

    duration_s: float = Field(
        15, ge=0.1, le=600, title="Duration", description="The most speech used, after pauses are removed."
    )

    @property
    def degradation(self) -> Degradation:
        """The degradation without `duration_s`. Its `snr_db` is 0 if there is no noise."""
        snr_db = self.snr_db if self.noise else 0
        return Degradation(noise=self.noise, snr_db=snr_db, room=self.room, channel=self.channel)

    @property
    def n_talkers(self) -> int:
        """The number of talkers that the noise requires, or 0."""
        return getattr(self.noise, "n_talkers", 1) if self.noise and self.noise.needs_talkers else 0


@dataclass(frozen=True, eq=False)
class Point:
    """One system at one value of each sweep axis.

    Attributes
    ----------
    index : int
        Position in `Results.points`.
    system_name : str
        A key of `Experiment.systems`.
    values : mapping
        The value of each axis, by path.
    settings : Experiment
        The experiment with `values` applied and no axes.
    """

    index: int
    system_name: str
    values: Mapping[str, Any]
    settings: Experiment

    @property
    def system(self) -> Recogniser:
        return self.settings.systems[self.system_name]

    @property
    def is_cacheable(self) -> bool:
        """False if the point uses an external class, whose source is not part of any cache key."""
        return self.settings.model_copy(update={"systems": {self.system_name: self.system}}).is_cacheable

    @property
    def label(self) -> str:
        """The system name and the axis values, such as "sai, test.snr_db 5"."""
        settings = (f"{path} {format_value(value)}" for path, value in self.values.items())
        return ", ".join([self.system_name, *settings])


class Experiment(Spec):
    """The settings that, with a corpus, determine the results of a run.

    Parameters
    ----------
    name : str
        The title of the run.
    systems : dict or list
        The recognisers to compare, by name. Preset and plug-in names are accepted in place of recognisers.
    protocol : Protocol
        The numbers of speakers, and the split of their speech into enrolment and trials.
    task : {"closed-set", "open-set"}
        "open-set" also records the decision of `Gallery.identify` for every trial.
    pauses : PauseGate
        Pause removal, which is applied once for all systems, before any degradation. The default is
        `VoiceActivity`; the papers' experiments use the plain level gate.
    train, test : Condition
        The duration and degradation of enrolment speech and of test speech.
    axes : dict
        At most two setting paths, each with the values to sweep. See `resolve_path` for the path syntax.
    seed : int
        Determines the speaker groups, the noise and the simulated telephone lines.
    """

    name: str = Field("Experiment", title="Name", description="What to call the run.")
    systems: dict[str, Recogniser] = Field(
        default_factory=lambda: {name: preset(name) for name in ("sai", "mfcc")},
        min_length=1,
        title="Systems",
        description="What is compared. All hear the very same audio.",
    )
    protocol: Protocol = Field(Groups(), title="Protocol", description="Who enrols and who tests.")
    task: Literal["closed-set", "open-set"] = Field(
        "closed-set", title="Task", description='An open-set experiment also reports the "unknown" decision.'
    )
    pauses: PauseGate = Field(
        VoiceActivity(), title="Pause removal", description="Done once, for all systems."
    )
    train: Condition = Field(Condition(), title="Enrolment")
    test: Condition = Field(Condition(), title="Test")
    axes: dict[str, tuple[Any, ...]] = Field({}, title="Sweep", description="Values to try, by setting.")
    seed: int = Field(0, ge=0, le=2**31, title="Seed", description="Fixes the groups, noises and lines.")

    @field_validator("systems", mode="before")
    @classmethod
    def _parse_systems(cls, systems: Any) -> Any:
        if isinstance(systems, list | tuple):
            names = [get_system_name(item) if isinstance(item, Recogniser) else str(item) for item in systems]
            if len(set(names)) < len(names):
                raise SettingError(f"two of the systems {names} have one name; pass a dict of name: system")
            systems = dict(zip(names, systems, strict=True))
        if not isinstance(systems, dict):
            return systems
        return {name: parse_system(system) for name, system in systems.items()}

    @model_validator(mode="after")
    def _reset_system_gates(self) -> Self:
        """Reset a system's unused `pauses` if it is the default of release 0.1, which saved files name."""
        if type(self.pauses) is PauseGate:
            default = {"pauses": VoiceActivity()}
            self.__dict__["systems"] = {
                name: system.model_copy(update=default) if system.pauses == PauseGate() else system
                for name, system in self.systems.items()
            }
        return self

    @model_validator(mode="after")
    def _validate_axes(self) -> Self:
        if not self.axes:
            return self
        if len(self.axes) > MAX_AXES:
            raise SettingError(f"a sweep has at most {MAX_AXES} axes; split {list(self.axes)} between runs")
        if (n_points := len(self.systems) * math.prod(map(len, self.axes.values()))) > MAX_SWEEP_POINTS:
            raise SettingError(f"axes give {n_points:,} points, over {MAX_SWEEP_POINTS:,}; use fewer values")
        axes = {
            self.resolve_path(path): self._parse_axis_values(path, values)
            for path, values in self.axes.items()
        }
        if len(axes) < len(self.axes):
            raise SettingError(f"the axes {' and '.join(self.axes)} are one setting; merge their values")
        for path, values in axes.items():
            if not values or path in {"name", "systems", "axes"}:
                raise SettingError(f"{path} cannot be swept" if values else f"the axis {path} has no values")
        self.__dict__["axes"] = axes
        cells = [point.settings for point in self.list_points()]
        for name in ("train", "test"):
            if f"{name}.snr_db" in axes and not any(getattr(cell, name).noise for cell in cells):
                raise SettingError(f"{name}.snr_db has no effect without noise; set {name}.noise=babble")
        return self

    def _parse_axis_values(self, path: str, values: Iterable[Any]) -> tuple[Any, ...]:
        """Deduplicate `values`, and parse strings among them if the setting at `path` is numeric."""
        if isinstance(self._get_setting(self.resolve_path(path))[0], int | float):
            values = [parse_value(value) if isinstance(value, str) else value for value in values]
        return _deduplicate_values(values)

    def _get_setting(self, path: str) -> tuple[Any, FieldInfo]:
        """Return the value and field at a resolved `path`, from the first system that has it if prefixed."""
        system_path = path.removeprefix(SYSTEM_PREFIX)
        owner = self if system_path == path else next(iter(self._find_systems(system_path).values()))
        settings = {key: (value, field) for key, value, field in owner.iterate_settings()}
        return settings[owner.expand_path(system_path)]

    def _find_systems(self, path: str) -> dict[str, Recogniser]:
        """Return the systems that have a setting whose path ends in `path`, by name."""
        return {name: system for name, system in self.systems.items() if _has_setting(system, path)}

    @classmethod
    def from_json(cls, text: str, name: str = "the experiment") -> Self:
        """Parse an experiment from JSON.

        Parameters
        ----------
        text : str
            The output of `Experiment.to_json` or `Results.to_json`.
        name : str
            The name of the source, for error messages.

        Returns
        -------
        Experiment

        Raises
        ------
        SettingError
            If `text` is not a JSON object of valid settings.
        """
        try:
            settings = parse_settings(text)
            if not isinstance(settings, dict) or not isinstance(settings.get("experiment", {}), dict):
                raise ValueError("the top-level value is a list or a scalar")
            return cls.from_dict(settings.get("experiment", settings))
        except ValueError as error:
            raise SettingError(
                f"{name} is not a JSON object of settings ({error}); correct it or export it again"
            ) from None
        except SettingError as error:
            raise SettingError(f"in {name}, {error}") from None

    def to_json(self) -> str:
        """Serialise all settings as indented JSON, which `from_json` and `sidlab sweep` accept."""
        return json.dumps(self.to_dict(), indent=2)

    @property
    def is_open_set(self) -> bool:
        return self.task == "open-set"

    @property
    def recogniser_output(self) -> Output:
        """The recogniser output that is reported: "decision" if any point is open-set, else "ranking"."""
        return "decision" if "open-set" in self.axes.get("task", [self.task]) else "ranking"

    @property
    def needs_talkers(self) -> bool:
        """Whether any point uses babble noise."""
        cells = (point.settings for point in self.list_points())
        return any(cell.train.n_talkers or cell.test.n_talkers for cell in cells)

    def sweep(self, axes: Mapping[str, Iterable[Any]]) -> Self:
        """Return a copy whose axes are replaced by `axes`.

        Parameters
        ----------
        axes : mapping
            At most two setting paths, each with the values to sweep.

        Returns
        -------
        Experiment
        """
        return self.replace({"axes": {path: list(values) for path, values in axes.items()}})

    def resolve_path(self, path: str) -> str:
        """Resolve a path suffix to a setting of the experiment or, failing that, of its systems.

        Parameters
        ----------
        path : str
            A unique suffix, such as "test.snr_db" or "compression". The prefix "system." selects the systems.

        Returns
        -------
        str
            The full path of an experiment setting, or the suffix with the prefix "system.".

        Raises
        ------
        SettingError
            If `path` is unknown or ambiguous, or names a system's pause removal.
        """
        if _has_setting(self, path):
            return self.expand_path(path)
        system_path = path.removeprefix(SYSTEM_PREFIX)
        owners = [*self._find_systems(system_path).values(), *self.systems.values()]
        if not _has_setting(owners[0], system_path) and path.partition(".")[0] in type(self).model_fields:
            self.expand_path(path)  # raises `SettingError` for the experiment's settings
        if owners[0].expand_path(system_path).startswith("pauses"):
            raise SettingError(f"an experiment removes pauses once for all its systems; write {system_path}")
        return SYSTEM_PREFIX + system_path

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """Return a validated copy with `changes` applied in order.

        Parameters
        ----------
        changes : mapping
            New values by path (see `resolve_path`). A system that lacks a setting is left unchanged.

        Returns
        -------
        Experiment

        Raises
        ------
        SettingError
            If a path or value is invalid, or a change overwrites an earlier one.
        """
        experiment, batch = self.model_copy(update={"axes": {}}), {}
        applied_paths: dict[str, list[str]] = {}
        for path, value in changes.items():
            if path == "axes":
                continue
            experiment._record_change(path := experiment.resolve_path(path), applied_paths)
            if path.startswith(SYSTEM_PREFIX):
                batch[path.removeprefix(SYSTEM_PREFIX)] = value
                if not isinstance(value, int | float):  # numbers may be valid only in combination
                    experiment, batch = experiment._replace_in_systems(batch), {}
            else:
                field_name, _, subpath = path.partition(".")
                member = getattr(experiment, field_name).replace({subpath: value}) if subpath else value
                experiment = type(self)(**dict(experiment) | {field_name: member})
        experiment = experiment._replace_in_systems(batch)
        return type(self)(**dict(experiment) | {"axes": changes.get("axes", self.axes)})

    def _record_change(self, path: str, applied_paths: dict[str, list[str]]) -> None:
        """Add `path` to `applied_paths` (key: system name or ""). Raise if it overwrites an earlier one."""
        system_path = path.removeprefix(SYSTEM_PREFIX)
        earlier_paths = [*paths for name, paths in applied_paths.items() if name]
        if path == "systems" and earlier_paths:
            raise SettingError(
                f"{earlier_paths[0]} would have no effect: systems is replaced after it; set systems first"
            )
        owners = {"": self} if system_path == path else self._find_systems(system_path)
        for name, owner in owners.items():
            full_path = owner.expand_path(system_path)
            validate_not_overridden(applied_paths.setdefault(name, []), full_path)
            applied_paths[name].append(full_path)

    def compute_file_digests(self) -> dict[str, str]:
        """Compute the digest of each noise file, room file and plug-in source that a point uses, by name."""
        load_plugins()
        digests = {}
        for part in (*point.settings.iterate_parts() for point in self.list_points()):
            if isinstance(part, Recording | RecordedRoom):
                digests[PurePath(part.path).name] = part.compute_external_key()
            elif isinstance(part, PluginSpec) and part.plugin:
                digests[PLUGIN_PREFIX + part.kind] = part.plugin.source_digest
        return digests

    def _replace_in_systems(self, changes: Mapping[str, Any]) -> Self:
        systems = dict(self.systems)
        for name, system in systems.items():
            system_changes = {path: value for path, value in changes.items() if _has_setting(system, path)}
            if system_changes:
                systems[name] = system.replace(system_changes)
        return self.model_copy(update={"systems": systems})

    def list_points(self) -> tuple[Point, ...]:
        """List the product of the systems and the axis values. The last axis varies fastest."""
        cells = [dict(zip(self.axes, values, strict=True)) for values in product(*self.axes.values())]
        # Sorting replaces a nested Spec before any of its settings.
        cell_settings = [self.replace({**dict(sorted(cell.items())), "axes": {}}) for cell in cells]
        combinations = product(self.systems, zip(cells, cell_settings, strict=True))
        return tuple(Point(index, name, *cell) for index, (name, cell) in enumerate(combinations))

    def format_axis_title(self, path: str) -> str:
        """Format the setting at `path` as a chart axis title, such as "Test SNR (dB)"."""
        path = self.resolve_path(path)
        prefix = {"train": "Enrolment", "test": "Test"}.get(path.split(".")[0])
        title = self._get_setting(path)[1].title or path.removeprefix(SYSTEM_PREFIX)
        if prefix:
            title = f"{prefix} {title if title.isupper() else title.lower()}"
        unit = get_unit(path)
        return f"{title} ({unit})" if unit else title


def format_value(value: Any) -> str:
    """Format an axis value as short text."""
    if isinstance(value, Mapping):
        return " ".join(f"{name}=" * (name != "kind") + format_value(item) for name, item in value.items())
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _has_setting(spec: Spec, path: str) -> bool:
    return any(f".{full_path}".endswith(f".{path}") for full_path, _, _ in spec.iterate_settings())


def _deduplicate_values(values: Iterable[Any]) -> tuple[Any, ...]:
    """Convert Specs and NumPy scalars to JSON values, and remove duplicates, preserving order."""
    unique_values: list[Any] = []
    for value in values:
        json_value = value.item() if hasattr(value, "item") else value
        json_value = value.to_dict() if isinstance(value, Spec) else json_value
        if json_value not in unique_values:
            unique_values.append(json_value)
    return tuple(unique_values)
