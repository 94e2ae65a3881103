"""Formats an experiment as a `sidlab sweep` command, and parses that command's option values."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

from sidlab.errors import SettingError
from sidlab.experiments.design import Experiment
from sidlab.experiments.origin import Origin
from sidlab.io.text_encoding import parse_value
from sidlab.recognition.base import Output, Recogniser
from sidlab.recognition.presets import MODEL_PRESETS, PRESETS, parse_system, preset
from sidlab.recognition.registry import PluginSpec
from sidlab.spec import Spec, find_reason


def build_command(
    experiment: Experiment,
    corpus: Origin,
    talkers: Origin | None,
    corpus_directory: str | None,
    talker_directory: str | None,
) -> str:
    """Build the shell command that runs `experiment`. The directories override the recorded corpus paths."""
    argv = ["sidlab", "sweep"]
    for name, system in experiment.systems.items():
        argv += ["--system", _format_system_option(name, system, experiment.recogniser_output)]
    for path, value in diff_specs(Experiment(), experiment).items():
        is_overridden = any(f"{path}.".startswith(f"{axis}.") for axis in experiment.axes)
        if path not in {"systems", "axes"} and (not is_overridden or value in experiment.axes.get(path, ())):
            argv += ["--set", f"{path}={_format_value(value)}"]
    argv += [*("--axis", f"{path}={format_axis_values(values)}") for path, values in experiment.axes.items()]
    for name, value in {} if corpus_directory else corpus.demo.items():
        argv += ["--demo", f"{name}={value}"]
    if corpus_directory or not corpus.is_synthetic:
        argv += ["--corpus", corpus_directory or corpus.folder or "DIRECTORY"]
    argv += ["--pattern", corpus.pattern] * bool(corpus.pattern)
    argv += ["--channel", str(corpus.channel)] * bool(corpus.channel)
    argv += [*("--speaker", speaker) for speaker in corpus.selected_speakers]
    if talkers and experiment.needs_talkers:
        argv += ["--talkers", talker_directory or talkers.folder or "DIRECTORY"]
        argv += ["--talker-pattern", talkers.pattern] * bool(talkers.pattern)
        argv += [*("--talker", speaker) for speaker in talkers.selected_speakers]
    return shlex.join(argv)


def format_axis_values(values: Sequence[Any], separator: str = ",") -> str:
    """Format axis `values` as a delimited list, or as JSON unless all are numbers or single words."""
    is_plain = all(isinstance(value, int | float) or re.fullmatch(r"[\w-]+", str(value)) for value in values)
    return separator.join(map(_format_value, values)) if is_plain else json.dumps(values)


def parse_axis_values(text: str) -> list[Any]:
    """Parse `text` as a JSON list, or as comma-separated values that are each JSON or an unquoted string."""
    value = parse_value(text)
    return value if isinstance(value, list) else list(map(parse_value, text.split(",")))


def parse_system_option(option: Any, output: Output) -> tuple[str, Recogniser]:
    """Parse a `--system` value: a preset name, or {"name": ..., "preset": ..., "set": {path: value}}."""
    if not isinstance(option, dict):
        return str(option), preset(str(option))
    changes = option.get("set", {})
    if not {"preset"} <= set(option) <= {"name", "preset", "set"} or not isinstance(changes, dict):
        example = '{"name": "log", "preset": "sai", "set": {"compression": "log"}}'
        raise SettingError(f"--system {json.dumps(option)} is invalid; use the form {example}")
    system = preset(str(option["preset"])).replace(changes)
    system.validate_changes(changes, output)
    return str(option.get("name", option["preset"])), system


def diff_specs(source: Spec, target: Spec) -> dict[str, Any]:
    """Return the ordered changes for which `source.replace(changes) == target`. Both have the same kind."""
    changes: dict[str, Any] = {}
    for name, target_value in target:
        source_value = getattr(source, name)
        if isinstance(target_value, Spec):
            if type(source_value) is not type(target_value):
                changes[name], source_value = target_value.kind, type(target_value)()
            for path, value in diff_specs(source_value, target_value).items():
                changes[f"{name}.{path}"] = value
        elif source_value != target_value:
            changes[name] = target.to_dict()[name]
    return changes


def _format_system_option(name: str, system: Recogniser, output: Output) -> str:
    unused_settings = system.find_unused_settings(output)
    plugins = (part for part in system.iterate_parts() if isinstance(part, PluginSpec))
    bases = {plugin.kind: parse_system({plugin.setting: plugin}) for plugin in plugins}
    bases |= {base: preset(base) for base in PRESETS | MODEL_PRESETS}
    diffs = {base: diff_specs(start, system) for base, start in bases.items() if start.kind == system.kind}
    base = min(diffs, key=lambda preset_name: len(diffs[preset_name]))
    changes = {path: value for path, value in diffs[base].items() if not find_reason(unused_settings, path)}
    option = {"name": name, "preset": base, "set": changes}
    return name if name == base and not changes else json.dumps(option)


def _format_value(value: Any) -> str:
    """Format `value` as JSON, or unquoted if it is a string that the command line parses back unchanged."""
    if isinstance(value, str) and value == value.strip():
        try:
            json.loads(value)
        except ValueError:
            return value
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
