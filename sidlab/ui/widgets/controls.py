"""Widgets generated from a Spec's fields. Their values are query parameters, so that a URL restores them."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import nullcontext
from typing import Any

import streamlit as st
from pydantic.fields import FieldInfo

from sidlab.spec import Spec, get_unit
from sidlab.ui.widgets.fields import get_field_bounds, get_field_kinds, get_field_options, get_field_type
from sidlab.ui.widgets.widget_sync import set_widget_values, sync_widget

type Limits = Mapping[str, tuple[float, float]]

_LABELS = {
    "sqrt": "Square root",
    "kmeans": "k-means",
    "gm2002": "Glasberg and Moore 2002",
    "elc": "Equal loudness",
    "maf": "Minimum audible field",
    "map": "Minimum audible pressure",
    "local-max": "Local maximum",
} | {acronym: acronym.upper() for acronym in ("sai", "mfcc", "lpcc", "lbg", "vq")}


def register_widget(key: str, default: Any, in_url: bool = True) -> dict[str, Any]:
    """Register `default` for Reset, and return the widget arguments that persist its value across pages.

    `in_url` also binds the value to a query parameter. URLs get shared, so pass False for speakers' names and
    any other data from users' files.
    """
    st.session_state.setdefault("defaults", {})[key] = default
    return {"key": sync_widget(key), "bind": "query-params" if in_url else None, "persist_state": "session"}


def render_reset_button(*prefixes: str) -> None:
    """Render a button that restores the registered default of each widget whose key starts with a prefix."""

    def reset_widgets() -> None:
        defaults = st.session_state.get("defaults", {})
        set_widget_values({key: default for key, default in defaults.items() if key.startswith(prefixes)})

    st.button(
        "Reset",
        f"reset-{prefixes[0]}",
        on_click=reset_widgets,
        icon=":material/restart_alt:",
        type="tertiary",
    )


def format_label(option: object) -> str:
    """Format a kind or `option` as a display label."""
    text = str(option)
    return _LABELS.get(text, text if len(text) <= 2 else text[0].upper() + text[1:].replace("-", " "))


def render_choice[T](
    label: str,
    options: Collection[T],
    key: str,
    default: T | None = None,
    format_option: Callable[[T], str] = format_label,
    **kwargs: Any,
) -> T:
    """Render a labelled single choice: a segmented control if `options` fit one row, else a select box."""
    if sum(len(format_option(option)) + 4 for option in options) <= 32:
        return render_segmented_control(
            label, options, key, default, format_option, **{"label_visibility": "visible"} | kwargs
        )
    return render_selectbox(label, options, key, default, format_func=format_option, **kwargs)


def render_selectbox[T](
    label: str, options: Iterable[T], key: str, default: T | None = None, in_url: bool = True, **kwargs: Any
) -> T:
    """Render a select box. `default` is the first of `options` if None."""
    options = list(options)
    index = 0 if default is None else options.index(default)
    return st.selectbox(label, options, index, **kwargs, **register_widget(key, options[index], in_url))


def render_segmented_control[T](
    label: str,
    options: Collection[T],
    key: str,
    default: T | None = None,
    format_option: Callable[[T], str] = format_label,
    **kwargs: Any,
) -> T:
    """Render a segmented control with `label` collapsed. `default` is the first of `options` if None."""
    default = next(iter(options)) if default is None else default
    kwargs = {"label_visibility": "collapsed"} | kwargs | register_widget(key, default)
    return st.segmented_control(
        label, list(options), default=default, format_func=format_option, required=True, **kwargs
    )


def render_toggle(label: str, key: str, default: bool = False, **kwargs: Any) -> bool:
    return st.toggle(label, default, **kwargs, **register_widget(key, default))


def render_seed_input(key: str, help_text: str | None = None) -> int:
    return render_slider("Seed", 0, 2**31, 0, key, help=help_text)


def render_slider(
    label: str, minimum: Any, maximum: Any, default: Any, key: str, step: Any = None, **kwargs: Any
) -> Any:
    """Render a slider with the type of `minimum`, and the unit of the suffix of `key`."""
    dtype, unit = type(minimum), f" {get_unit(key)}".rstrip().replace("%", "%%")
    kwargs |= register_widget(key, dtype(default))
    if maximum > 10**6:  # a seed
        return st.number_input(label, minimum, maximum, default, **kwargs)
    step = step or _compute_step(minimum, maximum, default)
    n_decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    template = f"%.{n_decimals}f{unit}" if dtype is float else f"%d{unit}"
    return st.slider(label, minimum, dtype(maximum), dtype(default), dtype(step), template, **kwargs)


def _compute_step(minimum: float, maximum: float, default: float) -> float:
    """Return a power of ten that gives at least 100 steps and has `default` on its grid."""
    exponent = math.floor(math.log10((maximum - minimum) / 100))
    while abs((n_steps := (default - minimum) / 10**exponent) - round(n_steps)) > 1e-6 and exponent > -4:
        exponent -= 1
    return max(1, 10**exponent) if isinstance(minimum, int) else 10.0**exponent


def render_settings(
    spec: Spec,
    key: str,
    get_container: Callable[[str], Any] = nullcontext,
    limits: Limits | None = None,
    names: Collection[str] = (),
) -> dict[str, Any]:
    """Render a widget for each field of `spec`, recursively, and return the settings for `from_dict`.

    The settings are not validated here, so that every widget is rendered before any error is raised.

    Parameters
    ----------
    get_container
        Returns the container for a field's name, at any depth. The default is the current container.
    limits
        Slider bounds by field name, where the field's own range would make the slider too coarse.
    names
        The top-level fields to render; all if empty. The others retain their values in `spec`.
    """
    return spec.to_dict() | {
        name: _render_field(name, getattr(spec, name), field, f"{key}.{name}", get_container, limits or {})
        for name, field in type(spec).model_fields.items()
        if not names or name in names
    }


def _render_field(
    name: str, value: Any, field: FieldInfo, key: str, get_container: Callable[[str], Any], limits: Limits
) -> Any:
    label, dtype, options = field.title or name, get_field_type(field), get_field_options(field)
    with get_container(name):
        if kinds := get_field_kinds(field):
            kind = initial_kind = value.kind if value else "none"
            # `kinds` lacks `initial_kind` if that is a saved run's plug-in that is not loaded.
            options = list(dict.fromkeys([*(option or "none" for option in options), initial_kind]))
            if len(options) > 1:
                kind = render_choice(label, options, key, initial_kind, help=field.description)
                key += f".{kind}"
            if kind != initial_kind:
                value = kinds[kind]() if kind in kinds else None
        elif options:
            return render_choice(label, options, key, value, help=field.description)
        elif dtype is bool:
            return render_toggle(label, key, value, help=field.description)
        elif value is not None and (bounds := get_field_bounds(field)):
            minimum, maximum = map(dtype, limits.get(name, bounds))
            return render_slider(label, minimum, maximum, value, key, help=field.description)
    return render_settings(value, key, get_container, limits) if isinstance(value, Spec) else value
