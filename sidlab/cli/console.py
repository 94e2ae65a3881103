"""Messages, progress bars and options that are shared by the commands."""

import atexit
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
lazy from rich import console, progress

from sidlab.errors import SettingError
from sidlab.recognition.presets import DEFAULT_SYSTEM, MODEL_PRESETS, PRESETS
lazy from sidlab._runtime.parallel import Progress, ignore_progress
lazy from sidlab.io.text_encoding import build_unique_dict, parse_value
lazy from sidlab.recognition.base import Output, Recogniser

SystemOption = Annotated[
    str | None,
    typer.Option(
        "--system",
        metavar="NAME",
        help=f"{', '.join(PRESETS | MODEL_PRESETS)}, or a plug-in.  "
        f"[default: {DEFAULT_SYSTEM}; for a new gallery, fused if there is a speaker model]",
    ),
]
ChangesOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SETTING=VALUE", help="Change a setting; `sidlab settings` lists them."),
]
PatternOption = Annotated[
    str,
    typer.Option(
        "--pattern",
        metavar="PATTERN",
        show_default=False,
        help="The position of the speaker name in each path, such as '{session}/{speaker}' or '{speaker}-*'.",
    ),
]
ChannelOption = Annotated[
    str | None,
    typer.Option(
        "--channel", metavar="N|mix", help="The channel to use; 1 is the left.  [default: the clearest]"
    ),
]


def print_messages(*messages: str) -> None:
    """Print `messages` to standard error, one per line."""
    sys.stderr.write("".join(f"{message}\n" for message in messages))


def format_skipped(skipped_files: Iterable[tuple[str, str]]) -> list[str]:
    """Format each (name, reason) pair as one message."""
    return [f"Skipped: {name} {reason}" for name, reason in skipped_files]


def parse_changes(changes: list[str] | None) -> dict[str, Any]:
    """Parse SETTING=VALUE strings into a mapping from setting path to value."""
    return {path: parse_value(value) for path, value in split_settings(changes).items()}


def split_settings(texts: list[str] | None) -> dict[str, str]:
    """Split SETTING=VALUE strings into a mapping from setting path to unparsed value."""
    parts = [text.partition("=") for text in texts or []]
    for text, separator, _ in parts:
        if not separator:
            raise SettingError(f"{text!r} has no value: write it as SETTING=VALUE, such as compression=log")
    items = [(path.strip(), value.strip()) for path, _, value in parts]
    return build_unique_dict(items, "remove one, or give an axis all its values in one list")


def apply_changes(system: Recogniser, changes: list[str] | None, output: Output) -> Recogniser:
    """Apply the --set `changes` to `system`. Raises `SettingError` if one cannot affect `output`."""
    new_system = system.replace(values := parse_changes(changes))
    new_system.validate_changes(values, output)
    return new_system


@contextmanager
def show_progress(label: str) -> Iterator[Progress]:
    """Yield a callback that updates a progress bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    terminal = console.Console(stderr=True, soft_wrap=True)
    atexit.register(terminal.show_cursor)  # a forced exit does not close the bar
    with progress.Progress(console=terminal, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(label, total=None)
        yield lambda n_done, n_total: bar.update(task, completed=n_done, total=n_total)
