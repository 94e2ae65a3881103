"""Install sidlab into a new virtual environment, then enrol, identify and serve the app from it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from sidlab.sounds import demo_utterance
from tests.browser.conftest import run_server

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.soak
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_identifies_speakers_and_serves_app(source, tmp_path, monkeypatch):
    def run_command(*arguments):
        return subprocess.run(arguments, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    python_path, sidlab_path = tmp_path / "env/bin/python", tmp_path / "env/bin/sidlab"
    run_command(sys.executable, "-m", "venv", "env")
    if source == "wheel":
        run_command(python_path, "-m", "pip", "wheel", "--no-deps", ROOT)
    run_command(
        python_path,
        "-m",
        "pip",
        "install",
        *tmp_path.glob("*.whl") if source == "wheel" else [f"git+{ROOT.as_uri()}"],
    )

    for name, speaker_index, utterance_index in (
        ("speech/a/1.wav", 0, 0),
        ("speech/b/1.wav", 1, 0),
        ("clip.wav", 1, 1),
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(demo_utterance(0, speaker_index, 0, utterance_index, 15).to_wav())
    run_command(sidlab_path, "enroll", "lab.sidlab", "speech")
    assert (
        json.loads(run_command(sidlab_path, "identify", "lab.sidlab", "clip.wav", "--json"))["speaker"] == "b"
    )

    monkeypatch.setattr(sys, "executable", str(python_path))
    with run_server(tmp_path) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        assert "pitch 110 Hz" in page.locator("[data-loaded] canvas").get_attribute("aria-label")
