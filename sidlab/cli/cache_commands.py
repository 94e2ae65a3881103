"""The `sidlab cache` commands."""

import typer

from sidlab.cli.console import print_messages
lazy from sidlab._runtime.cache import Cache

commands = typer.Typer(description="Manage the cache of experiments' results.", no_args_is_help=True)


@commands.command("clear")
def clear_cache() -> None:
    """Empty the cache. Galleries, saved runs and downloads are not affected."""
    cache = Cache.from_option(True)
    print_messages(f"Deleted {cache.clear() / 1e6:.1f} MB from {cache.directory}.")
