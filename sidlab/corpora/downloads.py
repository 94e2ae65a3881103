"""Cached downloads of LibriSpeech subsets (Panayotov, Chen, Povey and Khudanpur 2015; CC BY 4.0)."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
lazy import tarfile

lazy from filelock import FileLock

from sidlab._runtime import storage
from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab.corpora.archives import store_file
from sidlab.corpora.corpus import Corpus
from sidlab.errors import CorpusError
from sidlab.io.http_download import RemoteFile, download_file
from sidlab.spec import select_option

BASE_URL = "https://www.openslr.org/resources/"


@dataclass(frozen=True)
class Subset:
    """A downloadable archive. `path` is relative to `BASE_URL`; `checksum` is in pooch's format."""

    title: str
    path: str
    n_bytes: int
    checksum: str


SUBSETS = {
    "dev-clean-2": Subset(
        "Mini LibriSpeech", "31/dev-clean-2.tar.gz", 126_046_265, "md5:6d7ab67ac6a1d2c993d050e16d61080d"
    ),
    "dev-clean": Subset(
        "LibriSpeech dev-clean",
        "12/dev-clean.tar.gz",
        337_926_286,
        "sha256:76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
    ),
    "test-clean": Subset(
        "LibriSpeech test-clean",
        "12/test-clean.tar.gz",
        346_663_984,
        "sha256:39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    ),
}


def is_downloaded(subset: str) -> bool:
    """Return whether a LibriSpeech subset is already on disk.

    Parameters
    ----------
    subset : str
        A key of `SUBSETS`.

    Returns
    -------
    bool

    Raises
    ------
    SettingError
        If `subset` is unknown.
    """
    select_option(SUBSETS, subset, "subset")
    return (storage.get_app_directory("downloads") / subset).is_dir()


def download(subset: str, progress: Progress = ignore_progress) -> Corpus:
    """Download, verify and extract a LibriSpeech subset, unless it is already on disk.

    The directory is renamed atomically after extraction, so an interruption leaves no partial corpus.

    Parameters
    ----------
    subset : {"dev-clean-2", "dev-clean", "test-clean"}
        A key of `SUBSETS`.
    progress : callable, optional
        Called as `progress(n_received_bytes, n_total_bytes)`.

    Returns
    -------
    Corpus

    Raises
    ------
    CorpusError
        If the request fails, the checksum is incorrect or the files cannot be written.
    SettingError
        If `subset` is unknown.

    References
    ----------
    Panayotov, Chen, Povey and Khudanpur (2015), LibriSpeech. Licensed under CC BY 4.0.
    """
    archive: Subset = select_option(SUBSETS, subset, "subset")
    try:
        output_directory = storage.get_app_directory("downloads") / subset
        if not output_directory.is_dir():
            with FileLock(output_directory.with_name(f".{subset}.lock")):
                if not output_directory.is_dir():  # another process may have fetched it meanwhile
                    _install_subset(archive, output_directory, progress)
    except OSError as error:
        remedy = "free some space or set SIDLAB_HOME"
        raise CorpusError(f"{archive.title} cannot be saved ({error.strerror}); {remedy}") from None
    return replace(Corpus.from_folder(output_directory), name=archive.title)


def _install_subset(subset: Subset, output_directory: Path, progress: Progress) -> None:
    temp_directory = output_directory.with_name(f".{output_directory.name}.part")
    shutil.rmtree(temp_directory, ignore_errors=True)  # left by a killed process
    remote_file = RemoteFile(subset.title, BASE_URL + subset.path, subset.n_bytes, subset.checksum)
    try:
        path = download_file(remote_file, temp_directory / "archive.tar.gz", progress, CorpusError)
        with tarfile.open(path, "r|gz") as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    store_file(temp_directory / "unpacked", member.name, content)
                    progress(subset.n_bytes, subset.n_bytes)  # lets the callback cancel
        (temp_directory / "unpacked").rename(output_directory)
    finally:
        shutil.rmtree(temp_directory, ignore_errors=True)
