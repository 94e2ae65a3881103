"""The `sidlab model` commands."""

import typer

from sidlab.cli.console import print_messages, show_progress
lazy from sidlab.embeddings.model_download import download_model
lazy from sidlab.embeddings.model_file import get_override_path, require_runtime
lazy from sidlab.embeddings.model_validation import find_valid_model

commands = typer.Typer()


@commands.callback(invoke_without_command=True)
def print_model(context: typer.Context) -> None:
    """Check or download the speaker model of neural and fused."""
    if not context.invoked_subcommand:
        file = find_valid_model()
        print(f"{file.sha256}  {file.path}")


@commands.command("download")
def fetch_model() -> None:
    """Download CAM++ (28 MB; 3D-Speaker, Apache-2.0) from Hugging Face, unless it is here already."""
    require_runtime()
    with show_progress("Downloading") as progress:
        path = download_model(progress)
    if override_path := get_override_path():
        print_messages(f"The model is at {path}. Unset SIDLAB_MODEL, or {override_path} is used instead.")
    else:
        print_messages(f"The model is at {find_valid_model().path}. New galleries use the system fused.")
