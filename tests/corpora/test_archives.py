import contextlib
import errno
import hashlib
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest

from sidlab._runtime import storage
from sidlab.corpora import Corpus, download, downloads, is_downloaded
from sidlab.errors import CorpusError


def create_zip(*names, content=b"sound" * 20):
    file = BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"lab/a/1.wav": b"1", "lab/b/1.wav": b"2", "lab/.DS_Store": b""}, "lab"),
        ({"lab.ZIP": create_zip("lab/", "lab/a/1.wav", "lab/b/1.wav", "__MACOSX/lab/a/._1.wav")}, "lab"),
        ({"lab.zip": create_zip("a\\1.wav", "b\\1.wav")}, "lab"),
        ({"a.zip": create_zip("1.wav"), "b.zip": create_zip("1.wav")}, "upload"),
    ],
)
def test_from_uploads_lists_directories_and_zips(tmp_path, files, name):
    corpus = Corpus.from_uploads(files, tmp_path, "speaker")
    assert (corpus.name, corpus.speakers, corpus.skipped, corpus.notes) == (name, ("a", "b"), (), ())
    assert {utterance.source for utterance in corpus.utterances} == set(list_files(tmp_path))


def test_from_folder_extracts_zip(tmp_path):
    (tmp_path / "lab.zip").write_bytes(create_zip("a/1.wav", "b/1.wav"))
    assert (
        Corpus.from_folder(tmp_path / "lab.zip").get_utterances("b")[0].source.read_bytes() == b"sound" * 20
    )


@pytest.mark.parametrize(
    ("speaker", "encoding"), [("话者", "utf-8"), ("élève", "utf-8"), ("élève", "cp850"), ("диктор", "cp866")]
)
def test_zip_name_encoding_is_detected(tmp_path, speaker, encoding):
    raw_name = speaker.encode(encoding)
    data = create_zip(*(f"{'Q' * len(raw_name)}/{index}.wav" for index in range(4))).replace(
        b"Q" * len(raw_name) + b"/", raw_name + b"/"
    )
    assert Corpus.from_uploads({"lab.zip": data}, tmp_path).speakers == (speaker,)


@pytest.mark.parametrize("is_zipped", [True, False])
def test_from_uploads_rejects_path_traversal(tmp_path, is_zipped):
    parent_directory = tmp_path / "deep/into"
    names = ["a/1.wav", "../x.wav", "a/../../../x.wav", "..\\..\\x.wav", f"{tmp_path}/x.wav", "a/1.wav/x.wav"]
    corpus = Corpus.from_uploads(
        {"lab.zip": create_zip(*names)} if is_zipped else dict.fromkeys(names, b"1"), parent_directory
    )
    (directory,) = parent_directory.iterdir()
    assert all(path.is_relative_to(directory) for path in list_files(tmp_path))
    assert {entry.name for entry in corpus.skipped} == {*names[1:4], names[5]}


def test_from_uploads_skips_symbolic_link(tmp_path):
    link = zipfile.ZipInfo("a/link.wav")
    link.external_attr = 0o120777 << 16
    corpus = Corpus.from_uploads({"lab.zip": create_zip("a/1.wav", link)}, tmp_path)
    assert ([entry.name for entry in corpus.skipped], len(list_files(tmp_path))) == (["a/link.wav"], 1)


def test_from_uploads_rejects_understated_entry_size(tmp_path):
    data = create_zip("a/1.wav", content=bytes(10**6)).replace((10**6).to_bytes(4, "little"), b"\x09\0\0\0")
    with pytest.raises(CorpusError, match=r"a/1\.wav is damaged"):
        Corpus.from_uploads({"lab.zip": data}, tmp_path)
    assert not list(tmp_path.iterdir())


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_from_uploads_removes_directory_when_disk_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.copyfileobj", raise_disk_full)
    with pytest.raises(CorpusError, match="No space"):
        Corpus.from_uploads({"a/1.wav": b"1"}, tmp_path)
    assert not list(tmp_path.iterdir())


def test_fuzzed_zips_raise_only_corpus_error(tmp_path):
    rng, n_opened = np.random.default_rng(0), 0
    for _ in range(400):
        data = np.frombuffer(create_zip("a/1.wav", "é/1.wav"), np.uint8).copy()
        data[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        with contextlib.suppress(CorpusError):
            n_opened += bool(Corpus.from_uploads({"lab.zip": data.tobytes()}, tmp_path).speakers)
    assert 100 < n_opened == len(list(tmp_path.iterdir()))


@pytest.fixture
def mirror(monkeypatch):
    """Serve a minimal LibriSpeech archive on loopback, and point `downloads.BASE_URL` at it."""
    file = BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for name, data in {
            "LibriSpeech/SPEAKERS.TXT": b";ID |SEX\n19 | F\n",
            "LibriSpeech/tiny/19/198/19-198-0.flac": np.random.default_rng(0).bytes(10**6),
        }.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, BytesIO(data))
    state = SimpleNamespace(body=file.getvalue(), status=200, n_requests=0)
    subset = downloads.Subset("Tiny", "t.tar.gz", len(state.body), hashlib.sha256(state.body).hexdigest())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.n_requests += 1
            self.send_response(state.status)
            self.send_header("Content-Length", subset.n_bytes)
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(state.body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(downloads, "SUBSETS", {"tiny": subset})
        state.server = server
        yield state
        server.shutdown()


def test_download_reports_progress_and_is_cached(mirror):
    fractions = []
    corpus = download("tiny", lambda n_completed, n_total: fractions.append(n_completed / n_total))
    assert (corpus.name, corpus.metadata) == ("Tiny", {"19": {"sex": "F"}})
    assert fractions == sorted(fractions)
    assert fractions[0] < 0.5 < fractions[-1] == 1
    assert (download("tiny").utterances, mirror.n_requests) == (corpus.utterances, 1)


@pytest.mark.parametrize("cause", ["checksum", "HTTP error", "connection", "No space"])
def test_download_reports_failure_and_succeeds_on_retry(mirror, monkeypatch, cause):
    with monkeypatch.context() as patch:
        match cause:
            case "checksum":
                patch.setattr(mirror, "body", mirror.body[::-1])
            case "HTTP error":
                patch.setattr(mirror, "status", 404)
            case "connection":
                patch.setattr(mirror, "body", mirror.body[:1000])
            case "No space":
                patch.setattr("shutil.copyfileobj", raise_disk_full)
        with pytest.raises(CorpusError, match=cause):
            download("tiny")
    assert not is_downloaded("tiny")
    assert download("tiny").speakers == ("19",)


def test_download_reports_connection_error(mirror):
    mirror.server.shutdown()
    mirror.server.server_close()
    with pytest.raises(CorpusError, match="check the internet connection"):
        download("tiny")


@pytest.mark.parametrize("exit_condition", ["True", "any(directory.rglob('*.TXT'))"])
def test_download_recovers_from_killed_process(mirror, exit_condition):
    code = (
        f"from pathlib import Path; directory = Path({str(storage.get_app_directory('downloads'))!r})\n"
        f"import os, sidlab.corpora.downloads as d; d.BASE_URL = {downloads.BASE_URL!r}\n"
        f"d.SUBSETS = dict(tiny=d.{downloads.SUBSETS['tiny']!r})\n"
        f"d.download('tiny', lambda *_: {exit_condition} and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 9
    assert not is_downloaded("tiny")
    assert download("tiny").speakers == ("19",)
    assert not list(storage.get_app_directory("downloads").glob("*.part"))
