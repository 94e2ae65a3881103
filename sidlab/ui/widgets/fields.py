"""Inspects the type, options and bounds of a Spec's field, for widgets and sweep axes."""

from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from sidlab.spec import Spec


def get_selectable_kinds[S: Spec](family: type[S]) -> dict[str, type[S]]:
    """Return the kinds of `family`, except those with a `path` field, which would open a server's file."""
    return {kind: member for kind, member in family.get_kinds().items() if "path" not in member.model_fields}


def get_field_type(field: FieldInfo) -> Any:
    """Return the annotation of `field` without any `| None`."""
    return get_args(field.annotation)[0] if isinstance(field.annotation, UnionType) else field.annotation


def get_field_kinds(field: FieldInfo) -> dict[str, type[Spec]]:
    """Return the selectable kinds of `field`, or {} if its type is not a Spec."""
    family = get_field_type(field)
    return get_selectable_kinds(family) if isinstance(family, type) and issubclass(family, Spec) else {}


def get_field_options(field: FieldInfo) -> list[Any]:
    """Return the values of a Literal `field`, or the kinds of a Spec `field` after None if it is optional."""
    if get_origin(get_field_type(field)) is Literal:
        return list(get_args(get_field_type(field)))
    kinds = list(get_field_kinds(field))
    return [None, *kinds] if kinds and NoneType in get_args(field.annotation) else kinds


def get_field_bounds(field: FieldInfo) -> tuple[float, float] | None:
    """Return the inclusive minimum and maximum of a numeric `field`, or None unless it has both."""
    bounds = {
        name: getattr(rule, name) for rule in field.metadata for name in ("ge", "le") if hasattr(rule, name)
    }
    is_numeric = get_field_type(field) in (int, float)
    return (bounds["ge"], bounds["le"]) if is_numeric and len(bounds) == 2 else None
