"""Download CAM++ (Wang et al. 2023; 3D-Speaker, Apache-2.0), on request only."""

import shutil
from pathlib import Path

lazy from filelock import FileLock

from sidlab._runtime import storage
from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab.embeddings.model_file import DOWNLOAD_NAME, DOWNLOAD_SHA256, get_download_path
from sidlab.errors import ModelError
from sidlab.io.http_download import RemoteFile, download_file

REMOTE_MODEL = RemoteFile(
    "the speaker model",
    "https://huggingface.co/csukuangfj/speaker-embedding-models/resolve/"
    f"0743f301363dec56491a490f6d6cbc9d67f9a3bf/{DOWNLOAD_NAME}",
    28_281_164,
    f"sha256:{DOWNLOAD_SHA256}",
)


def download_model(progress: Progress = ignore_progress) -> Path:
    """Download the speaker model CAM++ (28 MB), unless an intact copy is on disk.

    Parameters
    ----------
    progress : callable, optional
        Called as `progress(n_received_bytes, n_total_bytes)`.

    Returns
    -------
    Path
        The model's file. "neural" and "fused" use it unless `SIDLAB_MODEL` is set.

    Raises
    ------
    ModelError
        If the request fails, the checksum is incorrect or the file cannot be written.
    """
    path = get_download_path()
    temp_directory = path.with_name(".speaker-model.part")
    try:
        with FileLock(path.with_name(".speaker-model.lock")):
            if (
                path.is_file()
                and f"sha256:{storage.compute_file_digest(path).hex()}" == REMOTE_MODEL.checksum
            ):
                return path
            try:
                download_file(REMOTE_MODEL, temp_directory / path.name, progress, ModelError).replace(path)
            finally:  # also deletes what a killed process left
                shutil.rmtree(temp_directory, ignore_errors=True)
    except OSError as error:
        remedy = "free some space or set SIDLAB_HOME"
        raise ModelError(f"{REMOTE_MODEL.title} cannot be saved ({error.strerror}); {remedy}") from None
    return path
