"""Generate docs/api.md from the docstrings and the settings' fields. `make docs` runs it."""

import inspect
import pkgutil
import re
from annotationlib import Format
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sidlab.spec import Spec

OUTPUT_PATH = Path(__file__).with_name("api.md")

# The public names of each module. "*" stands for its `__all__`.
MODULES = {
    "sidlab": "*",
    "sidlab.auditory.cochleas": "Cochlea CochleaBlock",
    "sidlab.auditory.formants": "find_formants",
    "sidlab.auditory.pitch": "find_pitch",
    "sidlab.auditory.pitchogram": "pitchogram",
    "sidlab.auditory.responses": "responses",
    "sidlab.auditory.size": "size_shape",
    "sidlab.auditory.spectrogram": "spectrogram",
    "sidlab.corpora": "download survey measure find_duplicates equipment_warning",
    "sidlab.disguise": "*",
    "sidlab.embeddings": "*",
    "sidlab.experiments": "Condition Groups Folds Accuracy trial_audio",
    "sidlab.experiments.boxes": "rank_boxes explain_box suggest_box what_if",
    "sidlab.experiments.portraits": "mean_image",
    "sidlab.frontends": "*",
    "sidlab.noise": "*",
    "sidlab.plots": "*",
    "sidlab.plots.maps": "maps_figure",
    "sidlab.plots.responses": "responses_figure",
    "sidlab.plots.video": "video",
    "sidlab.recognition.gallery": "Identification Verification",
    "sidlab.reports": "reproduce",
    "sidlab.representations": "feature_maps stage_maps",
    "sidlab.sounds": "*",
    "sidlab.spec": "Spec generator",
    "sidlab.speech.voicing": "voicing most_voiced_stretch",
    "sidlab.timeline": "evidence timeline IdentifiedTurn save_turns",
}


def iterate_members(module_name: str) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each public class and function of a module."""
    module, names = pkgutil.resolve_name(module_name), MODULES[module_name]
    for name in sorted(module.__all__ if names == "*" else names.split(), key=str.casefold):
        if inspect.isclass(member := getattr(module, name)) or inspect.isfunction(inspect.unwrap(member)):
            yield name, member


def format_docstring(member: Any) -> str:
    """Convert a NumPy docstring to Markdown, with a list for each section of named entries."""
    summary, *sections = re.split(
        r"\n*^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(member) or "", flags=re.MULTILINE
    )
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in {"Parameters", "Attributes", "Returns", "Yields", "Raises"}:
            entries = [entry.partition("\n") for entry in re.split(r"\n(?=\S)", body.strip())]
            body = "\n".join(
                f"- `{head}`" + f": {' '.join(text.split())}" * bool(text) for head, _, text in entries
            )
        parts.append(f"*{title}*\n\n{body.strip()}")
    return "\n\n".join(parts)


def format_signature(name: str, function: Any) -> str:
    """Format the parameters' names and simple defaults. The docstring gives their types."""
    parameters = []
    for parameter in inspect.signature(function, annotation_format=Format.STRING).parameters.values():
        if parameter.name != "self" and not parameter.name.startswith("_"):
            is_simple = (
                isinstance(parameter.default, str | int | float | None)
                or parameter.default is parameter.empty
            )
            default = parameter.default if is_simple else ...
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return f"{name}{inspect.Signature(parameters)}".replace("Ellipsis", "...")


def format_settings(spec: type[Spec]) -> str:
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in spec.model_fields.items():
        default = field.get_default(call_default_factory=True)
        text = f"`{list(default) if isinstance(default, dict) else getattr(default, 'kind', default)}`"
        text = "required" if field.is_required() else text
        rows.append(f"| `{name}` | {text} | {field.description or field.title} |")
    return "\n".join(rows)


def format_member(name: str, member: Any) -> Iterator[str]:
    if not inspect.isclass(member):
        yield from (f"### `{format_signature(name, member)}`", format_docstring(member))
        return
    yield from (f"### `{name}`", format_docstring(member))
    if issubclass(member, Spec) and member.model_fields:
        yield format_settings(member)
    for attribute_name, attribute in vars(member).copy().items():
        is_public = not attribute_name.startswith(("_", "model_")) or attribute_name == "__call__"
        function = getattr(attribute, "__func__", attribute)
        if is_public and inspect.isfunction(function) and function.__doc__:
            yield f"#### `{format_signature(f'{name}.{attribute_name}', getattr(member, attribute_name))}`"
            yield format_docstring(function)


def generate_reference() -> str:
    parts = [
        "# API reference",
        "Generated from the docstrings by `make docs`. A class with a table of settings "
        "is a [`Spec`](#spec), and takes them as keyword arguments.",
    ]
    for module_name in MODULES:
        parts.append(f"## `{module_name}`")
        parts += [*format_member(*item) for item in iterate_members(module_name)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(generate_reference(), "utf-8")
