"""Spec, the base class of all settings: frozen, validated, self-registering and convertible to JSON.

Defaults, bounds and help text are declared on a Spec's fields. Widgets, command-line settings, cache keys and
saved files all derive from them.
"""

import hashlib
import importlib
import inspect
import json
import pkgutil
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ModelWrapValidatorHandler, ValidationError, model_validator
from pydantic.fields import FieldInfo

from sidlab.errors import SettingError
lazy from sidlab.plugins import load_plugins

_UNITS = {
    "per_s": "/s",
    "s": "s",
    "ms": "ms",
    "hz": "Hz",
    "db": "dB",
    "cm": "cm",
    "percent": "%",
    "erb": "ERB",
    "semitones": "semitones",
}


class Spec(BaseModel):
    """An immutable, validated group of settings.

    A field whose type is a base class accepts any subclass: as an instance, as its `kind` (for its defaults),
    or as a dict with a "kind" key. Unless it is set, `kind` is the class name in lower case with hyphens.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    kind: ClassVar[str]
    revision: ClassVar[int] = 1  # increment it when the output changes, so that caches miss
    is_listed: ClassVar[bool] = True  # whether `kinds` offers the class
    tracks_source: ClassVar[bool] = False  # whether `compute_external_key` changes with the class's code
    _is_refused: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kind" not in vars(cls):
            cls.kind = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__).lower()
        for family in (base for base in cls.__mro__[1:] if issubclass(base, Spec) and base is not Spec):
            for other in family._list_classes():
                is_redefinition = (other.__module__, other.__qualname__) == (cls.__module__, cls.__qualname__)
                if other.kind == cls.kind and not is_redefinition:
                    cls._is_refused = True  # it stays in `__subclasses__` until it is garbage-collected
                    raise SettingError(
                        f"{cls.__qualname__} has the kind {cls.kind!r}, which "
                        f"{other.__module__}.{other.__qualname__} has already; rename the class"
                    )

    @classmethod
    def get_kinds(cls) -> dict[str, type[Self]]:
        """Map each kind to its class, for this class and its concrete descendants."""
        classes = (member for member in cls._list_classes() if not inspect.isabstract(member))
        return {member.kind: member for member in classes if member.is_listed}

    @classmethod
    def find_class(cls, kind: object) -> type[Self] | None:
        """Return the concrete descendant of this `kind`, listed or not. The latest definition wins."""
        matches = [member for member in cls._list_classes() if member.kind == kind]
        return matches[-1] if matches and not inspect.isabstract(matches[-1]) else None

    @classmethod
    def _list_classes(cls) -> list[type[Self]]:
        if vars(cls).get("_is_refused"):
            return []
        return [cls, *(*subclass._list_classes() for subclass in cls.__subclasses__())]

    def iterate_parts(self) -> Iterator[Spec]:
        """Yield this Spec and every Spec within it, including the values of mappings."""
        yield self
        for _, value in self:
            for part in value.values() if isinstance(value, Mapping) else [value]:
                if isinstance(part, Spec):
                    yield from part.iterate_parts()

    @property
    def is_sidlab_class(self) -> bool:
        return type(self).__module__.startswith("sidlab.")

    @property
    def is_builtin(self) -> bool:
        """Whether sidlab's own source defines every part."""
        return all(part.is_sidlab_class for part in self.iterate_parts())

    @property
    def is_cacheable(self) -> bool:
        """Whether cache keys change with the code of every part. They do not for a user's subclass."""
        return all(part.is_sidlab_class or part.tracks_source for part in self.iterate_parts())

    @model_validator(mode="wrap")
    @classmethod
    def _validate_kind(cls, data: Any, build: ModelWrapValidatorHandler[Self]) -> Self:
        """Dispatch to the subclass that `data` names, and convert validation errors to `SettingError`."""
        if isinstance(data, str):
            data = {"kind": data}
        if isinstance(data, dict):
            data = dict(data)
            if not (subclass := cls.find_class(kind := data.pop("kind", cls.kind))):
                load_plugins()
                subclass = select_option(cls.get_kinds(), kind, cls.kind)
            if subclass is not cls:
                return subclass(**data)
            for name in data:
                select_option(cls.model_fields, name, f"{cls.kind} setting")
        try:
            return build(data)
        except ValidationError as error:
            detail = error.errors()[0]
            name = ".".join(map(str, detail["loc"])) or cls.kind
            if detail["type"] == "missing":
                raise SettingError(f"{cls.kind} needs a value for {name}") from None
            reason = detail["msg"].replace("Input", "it", 1)
            raise SettingError(f"{name} cannot be {detail['input']!r}: {reason}") from None

    def to_dict(self) -> dict[str, Any]:
        """Return every setting as JSON-compatible values. `from_dict` reverses it."""
        return _serialise_value(self, with_revision=False)

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """Validate `settings` as given by `to_dict`. Missing settings take their defaults."""
        return cls.model_validate(dict(settings))

    def compute_digest(self) -> str:
        """Compute a key that changes with any setting, and with any part's `revision`."""
        text = json.dumps(_serialise_value(self, with_revision=True), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def compute_external_key(self) -> str:
        """Compute a key for external data, such as the content of a file. `digest` includes it."""
        return ""

    def iterate_settings(self) -> Iterator[tuple[str, Any, FieldInfo]]:
        """Yield the dotted path, value and field of every setting, each group before its members."""
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            yield name, value, field
            if isinstance(value, Spec):
                yield from ((f"{name}.{path}", *rest) for path, *rest in value.iterate_settings())  # type: ignore[misc]

    def expand_path(self, path: str) -> str:
        """Expand `path`, which may be any unique suffix of a setting's dotted path."""
        paths = [candidate for candidate, _, _ in self.iterate_settings()]
        if path in paths:
            return path
        matches = [candidate for candidate in paths if candidate.endswith(f".{path}")]
        if len(matches) > 1:
            raise SettingError(f"{path} is ambiguous: write {' or '.join(matches)}")
        if not matches:
            depth = path.count(".") + 1
            suffixes = {".".join(candidate.split(".")[-depth:]) for candidate in paths}
            raise _create_unknown_name_error(path, suffixes, "setting")
        return matches[0]

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """Return a validated copy with some settings changed.

        Parameters
        ----------
        changes
            New values by dotted path or any unique suffix of one, such as `{"compression": "log"}`. They
            apply in order, so a group must precede the settings within it.

        Raises
        ------
        SettingError
            If a path is unknown or ambiguous, or a value is invalid.
        """
        changed, settings = self, self.to_dict()
        applied: list[str] = []
        for path, value in changes.items():
            validate_not_overridden(applied, full_path := changed.expand_path(path))
            applied.append(full_path)
            *groups, name = full_path.split(".")
            group = settings
            for key in groups:
                group = group[key]
            replaces_group = isinstance(group[name], dict | None) or isinstance(value, Spec)
            group[name] = value
            if replaces_group:  # later paths may lead into the new group
                changed = self.from_dict(settings)
                settings = changed.to_dict()
        return self.from_dict(settings)


def _serialise_value(value: Any, with_revision: bool) -> Any:
    if isinstance(value, Spec):
        header = {"kind": value.kind} | ({"revision": value.revision} if with_revision else {})
        if with_revision and (state := value.compute_external_key()):
            header["outside state"] = state
        return header | {name: _serialise_value(member, with_revision) for name, member in value}
    if isinstance(value, Mapping):
        return {name: _serialise_value(member, with_revision) for name, member in value.items()}
    if isinstance(value, tuple | list):
        return [_serialise_value(member, with_revision) for member in value]
    # Equal settings must have equal digests, and a default of 30 comes back from JSON as 30.0.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _create_unknown_name_error(name: str, options: Iterable[str], category: str) -> SettingError:
    names = sorted(options)
    suggestions = get_close_matches(str(name), names, n=1)
    advice = f"did you mean {suggestions[0]}?" if suggestions else f"choose from {', '.join(names)}"
    hint = " (for a plug-in, set SIDLAB_PLUGINS)" * (category in {"system", "front-end", "embedder"})
    return SettingError(f"there is no {category} {name!r}" + f": {advice}" * bool(names) + hint)


def validate_not_overridden(earlier_paths: Iterable[str], path: str) -> None:
    """Reject a change to `path` if one of `earlier_paths` is the same setting or lies within it."""
    for earlier in earlier_paths:
        if earlier == path:
            raise SettingError(f"{path} is given twice; remove one of them")
        if earlier.startswith(f"{path}."):
            raise SettingError(
                f"{earlier} would have no effect: {path} is replaced after it; set {path} first"
            )


def find_reason(reasons: Mapping[str, str], path: str) -> str:
    """Return the entry of `reasons` for `path` or for a group that contains it, or ""."""
    return next((reason for group, reason in reasons.items() if f"{path}.".startswith(f"{group}.")), "")


def select_option(options: Mapping[str, Any], name: str, category: str) -> Any:
    """Return `options[name]`, or raise a `SettingError` that names the `category` and its options."""
    if not isinstance(name, str) or name not in options:
        raise _create_unknown_name_error(name, options, category)
    return options[name]


def get_unit(name: str) -> str:
    """Return the symbol of the unit suffix of a setting's `name`, or ""."""
    return next((unit for suffix, unit in _UNITS.items() if name.endswith(f"_{suffix}")), "")


def import_submodules(package: str) -> None:
    """Import a package's modules, so that each kind defined in one is registered."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")


def generator(seed: int, *labels: object) -> np.random.Generator:
    """Create a random generator that depends only on its arguments, never on the order of work.

    Parameters
    ----------
    seed
        The experiment's or system's seed.
    *labels
        Values that identify the use, such as a speaker's name and an index.
    """
    key = hashlib.sha256(json.dumps([seed, *labels], default=str).encode()).digest()
    return np.random.default_rng(int.from_bytes(key))
