"""The command line. Commands import the core lazily, so that `--help` loads no numerical library."""

import atexit
import io
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from sidlab import __version__
from sidlab._runtime import temp_directory
from sidlab.cli import (
    app_command,
    cache_commands,
    diarisation_command,
    experiment_commands,
    model_commands,
    recognition_commands,
)
from sidlab.cli.console import print_messages
from sidlab.errors import SidlabError

_SIGNAL_STATUS_BASE = 128  # plus the signal's number, as shells report it
_TERMINATION_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_GRACE_PERIOD_S = 0.5  # for cleanup after a signal, before the exit is forced

cli = typer.Typer(
    description="See how the ear's representation of a voice tells speakers apart.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (app_command, recognition_commands, diarisation_command, experiment_commands):
    cli.add_typer(module.commands)
cli.add_typer(model_commands.commands, name="model")
cli.add_typer(cache_commands.commands, name="cache")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"sidlab {__version__}")
        raise typer.Exit


@cli.callback()
def _accept_global_options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line, and convert errors and termination signals to an exit status."""
    # sidlab has a thread pool, and idle BLAS threads would busy-wait on the same cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # the encoding may not cover a speaker name
    for signal_number in _TERMINATION_SIGNALS:
        if signal.getsignal(signal_number) is signal.SIG_DFL:  # nohup ignores SIGHUP
            signal.signal(signal_number, _raise_exit)
    temp_directory.remove_abandoned_roots()
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())
    threading.Thread(target=_enforce_exit, args=[receiver], daemon=True).start()
    try:
        cli(prog_name="sidlab")
    except SidlabError as error:
        _exit_with_error(str(error))
    except MemoryError:
        _exit_with_error("there is not enough memory; use shorter recordings or fewer speakers")
    except OSError as error:
        _exit_with_error(f"{error.filename or 'the output'} cannot be used: {error.strerror or error}")
    except SystemExit as exit_request:
        if isinstance(exit_request.code, int) and exit_request.code > _SIGNAL_STATUS_BASE:
            _exit_process(exit_request.code)
        raise


def _raise_exit(signal_number: int, _frame: object) -> NoReturn:
    """Raise `SystemExit`, because the default signal action would not delete unpacked recordings."""
    raise SystemExit(_SIGNAL_STATUS_BASE + signal_number)


def _exit_with_error(message: str) -> NoReturn:
    print_messages(f"Error: {message}")
    _exit_process(1)


def _exit_process(status: int) -> NoReturn:
    """Run the exit handlers, and exit with `status` without joining worker threads."""
    atexit._run_exitfuncs()  # the handlers delete unpacked recordings and restore the cursor
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def _enforce_exit(receiver: socket.socket) -> None:
    """Force an exit `_GRACE_PERIOD_S` after `receiver` delivers a signal number.

    Python runs signal handlers only between native calls, and one call may resample hours of audio.
    """
    while data := receiver.recv(1):
        # The app's server installs another handler, and its shutdown is not forced.
        if signal.getsignal(data[0]) in {signal.default_int_handler, _raise_exit}:
            time.sleep(_GRACE_PERIOD_S)
            _exit_process(_SIGNAL_STATUS_BASE + data[0])
