"""Download one file with pooch, with progress and a checksum."""

from dataclasses import dataclass
from pathlib import Path

lazy import pooch
lazy import requests

from sidlab._runtime.parallel import Progress
from sidlab.errors import SidlabError

TIMEOUT_S = 20


@dataclass(frozen=True)
class RemoteFile:
    """A file on a server. `title` names it in messages, and `checksum` is in pooch's format."""

    title: str
    url: str
    n_bytes: int
    checksum: str


def download_file(file: RemoteFile, path: Path, progress: Progress, error_type: type[SidlabError]) -> Path:
    """Download `file` to `path`, which appears only once it is verified. Failures raise `error_type`."""
    progress_bar = _ProgressAdapter(file.n_bytes, progress)
    downloader = pooch.HTTPDownloader(progress_bar, chunk_size=2**18, timeout=TIMEOUT_S)
    try:
        return Path(pooch.retrieve(file.url, file.checksum, path.name, path.parent, downloader=downloader))
    except requests.HTTPError:
        raise error_type(f"the server returned an HTTP error for {file.url}; try again later") from None
    except requests.RequestException:
        raise error_type(f"{file.title} cannot be downloaded; check the internet connection") from None
    except ValueError:
        raise error_type(f"{file.title} has an incorrect checksum; download it again") from None


@dataclass
class _ProgressAdapter:
    """Adapter from pooch's progress bar interface to a `Progress` callback."""

    n_bytes: int
    progress: Progress
    n_received_bytes: int = 0

    def update(self, n_bytes: int) -> None:
        self.n_received_bytes = min(self.n_received_bytes + n_bytes, self.n_bytes)
        self.progress(self.n_received_bytes, self.n_bytes)

    def reset(self) -> None:
        """Ignore the reset that pooch sends before its final update, so that progress is monotonic."""

    def close(self) -> None:
        """Do nothing; pooch requires this method."""
