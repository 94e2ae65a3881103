import hashlib
import os
import re
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from sidlab.recognition import presets
from tests.startup import short_training

SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"

# pytest's `filterwarnings` does not apply to subprocesses.
os.environ["PYTHONWARNINGS"] = "error::DeprecationWarning,error::FutureWarning"
# A developer's speaker model would change the default system, in collection and wider-scoped fixtures too.
os.environ.pop("SIDLAB_MODEL", None)
_SESSION_HOME = tempfile.TemporaryDirectory(prefix="sidlab-tests-", ignore_cleanup_errors=True)
os.environ["SIDLAB_HOME"] = _SESSION_HOME.name

# Every test trains briefly, in this process and its subprocesses, unless it uses the fixture `full_training`.
_FULL_PRESETS = {"robust": presets.PRESETS["robust"], "fused": presets.MODEL_PRESETS["fused"]}
short_training.shorten_training(presets)
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(short_training.__file__).parent), os.environ.get("PYTHONPATH")])
)


@pytest.fixture
def full_training(monkeypatch):
    """Restore the product's presets, in this process and in the subprocesses that the test starts."""
    monkeypatch.setitem(presets.PRESETS, "robust", _FULL_PRESETS["robust"])
    monkeypatch.setitem(presets.MODEL_PRESETS, "fused", _FULL_PRESETS["fused"])
    monkeypatch.setenv("SIDLAB_TEST_FULL_TRAINING", "1")


@pytest.fixture(scope="session")
def shared_directory():
    """Return the directory of real speech and reference outputs, a sibling of the checkout."""
    if not (SHARED_DIRECTORY / "data").is_dir():
        pytest.skip("needs real speech and reference outputs in ../shared")
    return SHARED_DIRECTORY


@pytest.fixture(autouse=True)
def isolated_home(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDLAB_HOME", str(tmp_path / "sidlab-home"))


@pytest.fixture(scope="session")
def speaker_model_path(tmp_path_factory):
    """Return the file of a small speaker model that separates the synthetic voices."""
    from tests.tiny_model import write_trained_model

    return write_trained_model(tmp_path_factory.mktemp("model") / "tiny.onnx")


@pytest.fixture
def speaker_model(speaker_model_path, monkeypatch):
    """Set SIDLAB_MODEL to the small speaker model, and return its path."""
    monkeypatch.setenv("SIDLAB_MODEL", str(speaker_model_path))
    return speaker_model_path


@pytest.fixture
def model_server(speaker_model_path, monkeypatch):
    """Serve the small speaker model on loopback as the download. Tests may change `body` and `status`."""
    from sidlab.embeddings import model_download

    state = SimpleNamespace(body=speaker_model_path.read_bytes(), status=200, n_requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.n_requests += 1
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body)))
            self.end_headers()
            self.wfile.write(state.body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        remote_file = replace(
            model_download.REMOTE_MODEL,
            url=f"http://127.0.0.1:{server.server_port}/",
            n_bytes=len(state.body),
            checksum=f"sha256:{hashlib.sha256(state.body).hexdigest()}",
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(model_download, "REMOTE_MODEL", remote_file)
        yield state
        server.shutdown()


@pytest.fixture
def example_runner(tmp_path):
    """Return a function that runs the Python examples of a Markdown text and lists their global names.

    They run in a new process, because the classes and plug-ins that they define stay registered.
    """
    from sidlab.sounds import demo_utterance

    utterances = {"a.wav": (0, 0), "b.wav": (1, 0), "unknown.wav": (0, 1), "speech.wav": (2, 0)}
    for speaker_index, letter in enumerate("abcd"):
        utterances |= {f"speech/speaker-{letter}/{index}.wav": (speaker_index, index) for index in range(4)}
    for name, (speaker_index, utterance_index) in utterances.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(demo_utterance(0, speaker_index, 0, utterance_index, 8).to_wav())
    (tmp_path / "speech/speakers.csv").write_text("speaker,sex,age\nspeaker-a,F,30\nspeaker-b,M,40\n")

    def run_text(text):
        script = [
            "import plotly.graph_objects as _go; _go.Figure.show = _go.Figure.to_json",
            *re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE),
            "print(*(name for name in dir() if not name.startswith('_')))",
        ]
        (tmp_path / "examples.py").write_text("\n".join(script), "utf-8")
        process = subprocess.run(
            [sys.executable, "examples.py"], cwd=tmp_path, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout.splitlines()[-1].split()

    return run_text


def pytest_collection_modifyitems(items):
    """Order browser tests last, because `asyncio.run` raises while Playwright's event loop is running."""
    for item in items:
        if item.get_closest_marker("soak"):  # these check the product at its real size
            item.fixturenames.insert(0, "full_training")
    items.sort(key=lambda item: item.path.parent.name == "browser")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report a skipped test as a failure if SIDLAB_NO_SKIPS is set."""
    report = yield
    if report.skipped and os.environ.get("SIDLAB_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped although SIDLAB_NO_SKIPS is set: {report.longrepr}"
    return report
