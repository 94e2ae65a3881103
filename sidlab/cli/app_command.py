"""The `sidlab app` command."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any
lazy import runpy
lazy import ssl

import typer

from sidlab.errors import SettingError

commands = typer.Typer()

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
_FILE_OPTION: dict[str, Any] = {"exists": True, "dir_okay": False, "resolve_path": True, "metavar": "FILE"}
_DIRECTORY_OPTION: dict[str, Any] = {
    "exists": True,
    "file_okay": False,
    "resolve_path": True,
    "metavar": "FOLDER",
}


@commands.command("app")
def serve_app(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="[default: 8501, or the next free]")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser tab.")] = True,
    classroom: Annotated[
        bool, typer.Option("--classroom", help="Give every client private files and quotas.")
    ] = False,
    address: Annotated[
        str,
        typer.Option(help="Bind address; 0.0.0.0 is all interfaces. Implies --classroom unless loopback."),
    ] = "127.0.0.1",
    corpus: Annotated[
        list[Path] | None, typer.Option(help="A corpus for all clients. Repeatable.", **_DIRECTORY_OPTION)
    ] = None,
    cert: Annotated[
        Path | None, typer.Option(help="Serve HTTPS with this PEM certificate.", **_FILE_OPTION)
    ] = None,
    key: Annotated[Path | None, typer.Option(help="The certificate's private key.", **_FILE_OPTION)] = None,
    memory_gb: Annotated[
        float | None, typer.Option(min=0.1, help="A classroom's memory cap. [default: half the computer's]")
    ] = None,
) -> None:
    """Serve the app, locally or to a classroom."""
    for directory in corpus or ():
        if os.pathsep in str(directory):
            raise SettingError(f"--corpus {directory} cannot contain '{os.pathsep}'; rename the directory")
    if cert or key:
        _validate_certificate(cert, key)
    environment = {
        "SIDLAB_CLASSROOM": "1" * classroom,
        "SIDLAB_CORPORA": os.pathsep.join(map(str, corpus or ())),
        "SIDLAB_MEMORY_GB": str(memory_gb or ""),
    }
    os.environ.update({name: value for name, value in environment.items() if value})
    config = {
        "server.address": address,
        "server.port": port,
        "server.headless": None if browser else True,
        "server.sslCertFile": cert and str(cert),
        "server.sslKeyFile": key and str(key),
        "logger.hideWelcomeMessage": True,  # it queries an external service for the public address
        "browser.gatherUsageStats": False,
    }
    # app.py is inside the package in a wheel, and beside it in a checkout.
    candidates = _PACKAGE_DIRECTORY / "_app/app.py", _PACKAGE_DIRECTORY.parent / "app.py"
    sys.argv = [str(next(filter(Path.exists, candidates)))]  # Streamlit reads .streamlit/ beside argv[0]
    app = runpy.run_path(sys.argv[0])["app"]
    try:
        app.run(config={name: value for name, value in config.items() if value is not None})
    except OSError as error:
        raise SettingError(
            f"cannot listen on {address}: {error.strerror}; give one of this computer's addresses"
        ) from None


def _validate_certificate(cert: Path | None, key: Path | None) -> None:
    if not (cert and key):
        raise SettingError("HTTPS needs both --cert and --key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except ssl.SSLError:
        raise SettingError(
            f"{cert.name} and {key.name} are not a certificate and its key; give PEM files with no passphrase"
        ) from None
