"""The download of the speaker model, from a loopback server, and the `sidlab model` commands."""

import hashlib

import pytest

from sidlab import Gallery, download_model
from sidlab.embeddings.model_file import get_download_path, has_model
from sidlab.errors import ModelError, OperationCancelled
from sidlab.recognition.presets import get_system_name
from tests.processes import invoke_cli, write_corpus


def test_model_is_downloaded_only_on_request_and_once(model_server, tmp_path):
    corpus_directory = write_corpus(tmp_path / "speech", 1)
    for arguments in ["model"], ["enroll", tmp_path / "lab.sidlab", corpus_directory, "--system=neural"]:
        with pytest.raises(ModelError, match="sidlab model download"):
            invoke_cli(*arguments)
    assert model_server.n_requests == 0
    for _ in range(2):
        assert invoke_cli("model", "download").exit_code == 0
    assert model_server.n_requests == 1
    assert get_download_path().is_relative_to(tmp_path)
    checksum = hashlib.sha256(model_server.body).hexdigest()
    assert invoke_cli("model").stdout == f"{checksum}  {get_download_path()}\n"
    assert get_system_name(Gallery().system) == "fused"


def test_download_replaces_a_damaged_file_and_reports_progress(model_server):
    download_model().write_bytes(b"damaged")
    fractions = []
    path = download_model(lambda n_bytes, n_total_bytes: fractions.append(n_bytes / n_total_bytes))
    assert (path.read_bytes(), fractions[-1]) == (model_server.body, 1)


@pytest.mark.parametrize("cause", ["checksum", "HTTP error", "cancellation"])
def test_failed_download_leaves_no_file(model_server, cause):
    def report_progress(*_):
        if cause == "cancellation":
            raise OperationCancelled(cause)

    model_server.body += b"\0" * (cause == "checksum")
    model_server.status = 403 if cause == "HTTP error" else 200
    with pytest.raises((ModelError, OperationCancelled), match=cause):
        download_model(report_progress)
    assert not has_model()
    assert not [path for path in get_download_path().parent.rglob("*") if path.suffix != ".lock"]
