"""Generates the Python source that "Show the code" displays."""

import sys
from collections.abc import Mapping
from typing import Any

import sidlab
from sidlab.spec import Spec

SnippetLine = str | tuple[Any, ...]
"""Literal source code, or a format string followed by the values of its replacement fields."""


def build_snippet(*lines: SnippetLine) -> str:
    """Join `lines` into a program, with their own imports and those of their Specs sorted at the top."""
    imports = {"import sidlab"}

    def format_value(value: Any) -> str:
        if isinstance(value, Spec) and not value.is_sidlab_class:  # a plug-in's class cannot be imported
            return repr(value.to_dict() if type(value).model_fields else value.kind)
        if isinstance(value, Spec):
            fields = type(value).model_fields
            arguments = [
                f"{name}={format_value(member)}"
                for name, member in value
                if member != fields[name].get_default(call_default_factory=True)
            ]
            return f"{import_class(type(value))}({', '.join(arguments)})"
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{key!r}: {format_value(member)}" for key, member in value.items()) + "}"
        if isinstance(value, tuple | list):
            return f"[{', '.join(map(format_value, value))}]"
        return repr(value)

    def import_class(spec_class: type) -> str:
        if getattr(sidlab, spec_class.__name__, None) is spec_class:
            return f"sidlab.{spec_class.__name__}"
        package = spec_class.__module__.rpartition(".")[0]
        module = package if hasattr(sys.modules[package], spec_class.__name__) else spec_class.__module__
        imports.add(f"from {module} import {spec_class.__name__}")
        return spec_class.__name__

    body = [line if isinstance(line, str) else line[0].format(*map(format_value, line[1:])) for line in lines]
    imports.update(line for line in body if line.startswith(("import ", "from ")))
    header = sorted(imports, key=lambda line: (line.startswith("from"), line))
    return "\n".join([*header, "", *(line for line in body if line not in imports)])
