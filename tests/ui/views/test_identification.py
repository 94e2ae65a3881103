"""The identification page, and plug-ins on the pages that offer systems, through `AppTest`."""

import gc
import io
import json
import os
import subprocess
import sys
import time
import weakref
import zipfile

import numpy as np
import plotly.graph_objects as go
import pytest
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

import app
from sidlab import Audio, Corpus, Gallery, cli, preset
from sidlab._runtime.parallel import ignore_progress
from sidlab.limits import DEFAULT_LIMITS
from sidlab.plots.identification import plot_evidence, plot_timeline
from sidlab.recognition.presets import PRESETS
from sidlab.timeline import Evidence, Turn
from sidlab.ui.corpus_state import CorpusSelection
from sidlab.ui.server.state import TOKEN_KEY, get_server
from sidlab.ui.views.identification import enrolment_jobs, probe_selection
from sidlab.ui.views.identification.gallery_state import GalleryState, get_demo_set

CORPUS = Corpus.demo()
PLUGIN_SOURCE = """
import numpy as np
import sidlab

@sidlab.register_front_end("log-spectrum")
def compute_spectrum(audio):
    frames = np.lib.stride_tricks.sliding_window_view(audio.samples, 512)[::256] * np.hanning(512)
    return np.log(np.abs(np.fft.rfft(frames)[:, :128]) + 1e-3)

@sidlab.register_embedding("mean-spectrum")
def compute_embedding(audio):
    mean = compute_spectrum(audio).mean(axis=0)
    return mean - mean.mean()

@sidlab.register_front_end("always-raises")
def raise_error(audio):
    raise RuntimeError("no weights")

@sidlab.register_embedding("nan-on-probe")
def compute_nan_for_short_audio(audio):
    return compute_embedding(audio) * (np.nan if audio.duration_s < 1.6 else 1)
"""


def encode_wav(speaker_index, utterance_index=0):
    return CORPUS.get_utterances(CORPUS.speakers[speaker_index])[utterance_index].load().to_wav()


def build_gallery(system="mfcc", **speaker_indices):
    speech = {
        name: CORPUS.get_utterances(CORPUS.speakers[index])[:2] for name, index in speaker_indices.items()
    }
    return Gallery(system).enroll(speech)


def enrol_files(name, files):
    return enrolment_jobs.enrol_files(name, files, "Upload", preset(), ignore_progress, limits=DEFAULT_LIMITS)


class PageDriver:
    """One client on a page. Each action returns the driver once the client's jobs have finished."""

    def __init__(self, query_params=(), page_name="who"):
        self.page = AppTest.from_string("import app; app.main()", default_timeout=60).run()
        self.client = get_server().clients.find_client(self.page.session_state[TOKEN_KEY])
        self.page.switch_page(str(app.PAGES_DIRECTORY / f"{page_name}.py"))
        self.page.query_params.update({"enrol.from": "Files"} | dict(query_params))
        self.run_until_idle()

    def run_until_idle(self):
        """Rerun the page until two consecutive runs leave no active job."""
        n_idle_runs = 0
        while n_idle_runs < 2:
            assert not self.page.run().exception
            if not self.gallery_set and (training_job := self.client.jobs.get("who-train")):
                training_job.cancel()  # the demo's training is slow and unnecessary
            is_active = any(job.is_active for job in self.client.jobs.values())
            n_idle_runs = 0 if is_active else n_idle_runs + 1
            time.sleep(0.2 * is_active)
        return self

    def find_widget(self, kind, label):
        return next(widget for widget in getattr(self.page, kind) if widget.label.startswith(label))

    def click_button(self, label):
        self.find_widget("button", label).click()
        return self.run_until_idle()

    def set_state(self, key, value):
        self.page.session_state[key] = value
        return self.run_until_idle()

    def upload_files(self, label, files):
        files = [(name, content, "application/octet-stream") for name, content in files.items()]
        self.find_widget("file_uploader", label).set_value(files[0] if label == "A gallery" else files)
        return self.run_until_idle()

    def open_gallery(self, content):
        return self.upload_files("A gallery", {"lab.sidlab": content})

    def enrol_speaker(self, name, wav):
        self.find_widget("text_input", "Name").set_value(name)
        return self.upload_files("Their sound", {"speech.wav": wav}).click_button("Enrol")

    def execute_snippet(self):
        """Run the page's "Show the code" program without showing figures, and return its namespace."""
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr(go.Figure, "show", lambda figure: None)
            exec(self.page.code[0].value, namespace := {})
        return namespace

    @property
    def gallery_set(self):
        return self.client.state[GalleryState].gallery_set

    @property
    def gallery(self):
        return self.gallery_set.gallery

    @property
    def text(self):
        kinds = "markdown", "caption", "warning", "error", "header"
        return " ".join(element.value for kind in kinds for element in getattr(self.page, kind)).replace(
            "\\", ""
        )


def test_name_conflict_requires_confirmation():
    driver = PageDriver().open_gallery(build_gallery(a=0, b=1).to_bytes())
    original_entry = driver.gallery.enrolled["a"]
    assert "Already enrolled: a" in driver.enrol_speaker(" a ", encode_wav(2)).text
    assert "Add this speech" not in driver.text  # codebooks cannot be extended
    assert driver.find_widget("button", "Enrol").disabled
    assert driver.click_button("Cancel").gallery.enrolled["a"] is original_entry
    driver.enrol_speaker("a", encode_wav(2)).click_button("Keep both")
    assert driver.gallery.speakers == ("a", "a (2)", "b")
    assert driver.gallery.enrolled["a"] is original_entry
    driver.enrol_speaker("a", encode_wav(3)).click_button("Replace")
    assert driver.gallery.speakers == ("a", "a (2)", "b")
    assert driver.gallery.enrolled["a"] is not original_entry


def test_opening_gallery_requires_confirmation_and_corrupt_file_changes_nothing():
    driver = PageDriver().open_gallery(build_gallery(a=0).to_bytes())
    assert "lab.sidlab is damaged" in driver.open_gallery(b"no gallery").text
    assert driver.open_gallery(build_gallery(a=1, c=2).to_bytes()).gallery.speakers == ("a",)
    assert driver.click_button("Add to mine").gallery.speakers == ("a", "a (2)", "c")
    assert "cannot be joined" in driver.open_gallery(build_gallery("lpcc", d=3).to_bytes()).text
    assert driver.click_button("Open in place").gallery.speakers == ("d",)


def test_page_and_snippet_match_cli_identification(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(["speaker-a", "speaker-b"]):
        (tmp_path / "corpus" / name).mkdir(parents=True)
        (tmp_path / "corpus" / name / "1.wav").write_bytes(encode_wav(index))
    (tmp_path / "speech.wav").write_bytes(encode_wav(1, 1))
    CliRunner().invoke(cli.cli, "enroll gallery.sidlab corpus --system mfcc")
    expected = json.loads(CliRunner().invoke(cli.cli, "identify gallery.sidlab speech.wav --json").stdout)

    driver = PageDriver().open_gallery((tmp_path / "gallery.sidlab").read_bytes())
    driver.upload_files("Sound or video", {"speech.wav": encode_wav(1, 1)})
    assert "Only mfcc can answer" in driver.text
    assert "holds their audio" not in driver.text
    for result in driver.execute_snippet()["result"], driver.client.jobs["who-answer"].result[3]:
        assert result.speaker == expected["speaker"] == "speaker-b"
        assert result.ranking[0].score == pytest.approx(expected["ranking"][0]["score"], rel=1e-3)

    assert "empty.wav is empty" in driver.upload_files("Sound or video", {"empty.wav": b""}).text


def test_timeline_snippet_reproduces_degraded_conversation():
    get_demo_set().train_system("mfcc", ignore_progress)
    driver = PageDriver({"who-view": "Who speaks when", "who.system": "mfcc", "who.noise.noise": "White"})
    _, label, _, wav, result = driver.client.jobs["who-timeline"].result
    assert "white noise" in label
    variables = driver.execute_snippet()
    assert variables["audio"].to_wav() == wav
    assert len(variables["turns"]) == len(result.turns) > 0


def test_removal_frees_template_and_empty_gallery_restores_demo():
    driver = PageDriver({"who-view": "Gallery"}).open_gallery(build_gallery(a=0).to_bytes())
    driver.enrol_speaker("a", encode_wav(2)).click_button("Replace").enrol_speaker("b", encode_wav(1))
    driver.find_widget("text_input", "New name").set_value("b")
    assert "b is enrolled already" in str(driver.find_widget("button", "Rename").click().run().error[0].value)
    reference = weakref.ref(driver.gallery.enrolled["a"].template.codebooks)
    assert driver.click_button("Erase").gallery.speakers == ("b",)
    gc.collect()
    assert reference() is None
    driver.find_widget("text_input", "New name").set_value("c")
    assert driver.click_button("Rename").gallery.speakers == ("c",)
    assert "synthetic" not in driver.text
    assert "synthetic voices are enrolled" in driver.click_button("Erase").text


def test_all_systems_identify_corpus_speaker_and_removal_frees_audio():
    driver = PageDriver({"enrol.from": "Corpus"})
    driver.find_widget("selectbox", "Voice").set_value(
        "speaker-06 (stranger)"
    )  # enrolment removes the option
    driver.find_widget("multiselect", "Speakers").set_value(["speaker-05", "speaker-06"])
    assert driver.run_until_idle().click_button("Enrol").gallery.speakers == ("speaker-05", "speaker-06")
    assert "2 synthetic" in driver.text
    assert "The gallery holds their audio" in driver.text
    results, _ = driver.client.jobs["who-systems"].result
    assert set(results) == set(PRESETS)
    assert results["robust"].speaker == results["mfcc"].ranking[0].speaker == "speaker-05"
    assert "%** confidence" in driver.text

    noise = Audio(np.random.default_rng(0).normal(0, 0.1, 32_000), 16_000).to_wav()
    driver.set_state("who.test", "File").upload_files("Sound or video", {"noise.wav": noise})
    assert "Not speech" in driver.text

    reference = weakref.ref(driver.gallery.enrolled["speaker-05"].template.speech)
    driver.page.session_state["who-view"] = "Gallery"
    [button for button in driver.page.run().button if button.label == "Erase"][-1].click()  # all speakers
    driver.run_until_idle()
    gc.collect()
    assert reference() is None


def test_invalid_speaker_files_are_reported_and_skipped():
    samples = (CORPUS.utterances[0].load().samples * 32767).astype("<i2").tobytes()
    label = b"LHD: V4.0\nSAM: 16000\nSNB: 2\nSBF: 01\nNCH: 1\n"
    files = {
        "A.PES": samples,
        "A.PEO": label,
        "B.PES": samples,
        "empty.wav": b"",
        "valid.wav": encode_wav(0, 1),
    }
    gallery_set, notes, *_ = enrol_files("a", files)
    assert gallery_set.gallery.enrolled["a"].audio_s == pytest.approx(10, abs=0.1)
    assert [note.split()[0] for note in notes] == ["B.PES", "empty.wav"]


def test_invalid_zip_entries_are_reported_and_skipped(tmp_path):
    entries = {"a/1.wav": encode_wav(0), "a/2.wav": b"text", "b/1.wav": b"text", "c/1.wav": encode_wav(1)}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    (directory := tmp_path / "uploads").mkdir()
    gallery_set, notes, *_ = enrolment_jobs.enrol_directory(
        {"lab.zip": buffer.getvalue()}, directory, "", preset(), ignore_progress, limits=DEFAULT_LIMITS
    )
    assert gallery_set.speakers == ("a", "c")
    assert {"a/2.wav", "b/1.wav"} <= {note.split()[0] for note in notes}
    assert not list(directory.iterdir())


def test_probe_speakers_exclude_enrolled_speech(monkeypatch):
    selection = CorpusSelection(Corpus.demo(4))
    monkeypatch.setattr(probe_selection, "get_corpus_selection", lambda: selection)
    corpus_set, *_ = enrolment_jobs.enrol_corpus_speakers(
        selection, ["speaker-01"], preset(), ignore_progress
    )
    upload_set, *_ = enrol_files("speaker-02", {"1.wav": encode_wav(1)})
    merged_set = corpus_set.merge_speakers(upload_set).rename_speaker("speaker-01", "x")
    speakers = probe_selection.list_probe_speakers(merged_set)
    assert list(speakers) == ["x (enrolled)", "speaker-03 (stranger)", "speaker-04 (stranger)"]
    assert {utterance.session for utterance in speakers["x (enrolled)"].utterances} == {"session-02"}
    assert corpus_set.gallery.enrolled["speaker-01"].audio_s == pytest.approx(25, abs=0.5)


def test_evidence_plot_preserves_sum_when_binning():
    audio = CORPUS.utterances[0].load()
    result = build_gallery(a=0, b=1).identify(audio)
    support = np.random.default_rng(0).random((2500, 2), np.float32)
    bars = plot_evidence(Evidence(("a", "b"), (np.arange(2500) + 0.5) / 500, support), result, audio).data[1]
    assert len(bars.x) <= 400
    assert bars.y.sum() == pytest.approx(support[:, 0].sum())


def test_timeline_plot_separates_speaker_named_unknown_from_rejections():
    figure = plot_timeline([Turn(0, 1, "unknown"), Turn(1, 2, None)], CORPUS.utterances[0].load())
    assert len(set(figure.layout.yaxis.ticktext)) == 2


def test_excerpt_of_enrolled_speech_is_not_held_out(tmp_path):
    (tmp_path / "a").mkdir()
    for index in range(3):
        (tmp_path / f"a/{index}.wav").write_bytes(encode_wav(0, index))
    (tmp_path / "a/3-excerpt.wav").write_bytes(
        CORPUS.get_utterances(CORPUS.speakers[0])[0].load().crop(1, 3).to_wav()
    )
    selection = CorpusSelection(Corpus.from_folder(tmp_path))
    gallery_set, *_ = enrolment_jobs.enrol_corpus_speakers(selection, ["a"], preset(), ignore_progress)
    assert [utterance.name for utterance in gallery_set.origins["a"].test_utterances] == ["a/2.wav"]


def test_repeated_recordings_are_reported(monkeypatch):
    for name in "sai-boxes", "sai", "lpcc", "payton":  # the page trains every system after each change
        monkeypatch.delitem(PRESETS, name)
    driver = PageDriver().open_gallery(Gallery().enroll({"a": encode_wav(0)}).to_bytes())
    assert "repeats speech" not in driver.enrol_speaker("a", encode_wav(0)).text
    assert "repeats speech that is enrolled" in driver.click_button("Add to their speech").text
    assert "a and b are enrolled on the same recording" in driver.enrol_speaker("b", encode_wav(0)).text


def test_plugins_work_and_fail_independently(tmp_path):
    """Use a subprocess, because a registration lasts as long as its process."""
    (tmp_path / "plugin.py").write_text(PLUGIN_SOURCE)
    process = subprocess.run(
        [sys.executable, "-c", f"from {__spec__.name} import check_plugin_pages; check_plugin_pages()"],
        cwd=app.PAGES_DIRECTORY.parent,
        env=os.environ | {"SIDLAB_PLUGINS": str(tmp_path / "plugin.py")},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == 0, process.stderr


def check_plugin_pages():
    """Drive three pages with `PLUGIN_SOURCE` loaded. The slow presets are removed."""
    for name in "sai-boxes", "sai", "lpcc", "payton":
        del PRESETS[name]
    crash_message, nan_message = "always-raises raise RuntimeError: no weights", "NaN or infinity"

    driver = PageDriver({"codebook.front_end": "Log spectrum"}, "codebooks")
    assert "flattened from 128 features" in driver.text, driver.text
    assert driver.execute_snippet()["codebook"].codewords.shape == (64, 128)
    assert (
        f"The speech makes the plug-in {crash_message}"
        in driver.set_state("codebook.front_end", "always-raises").text
    )

    driver = PageDriver({"lab-view": "Recognisers"}, "voice_lab")
    assert "of 5 systems" in driver.text, driver.text
    assert crash_message in driver.text

    driver = PageDriver().open_gallery(build_gallery("robust", a=0, b=1).to_bytes())
    short_wav = CORPUS.get_utterances(CORPUS.speakers[1])[2].load().crop(0, 1.5).to_wav()
    driver.upload_files("Sound or video", {"probe.wav": short_wav})
    for system in "log-spectrum", "always-raises", "nan-on-probe":
        text = driver.set_state("who.system", system).text
        results, _ = driver.client.jobs["who-systems"].result
        assert set(results) == {"robust", "mfcc", "log-spectrum", "mean-spectrum"}, text
        assert text.count(crash_message) == text.count(nan_message) == 1, text
        assert text.count(":red[failed]") == 2, text

    driver = PageDriver().open_gallery(build_gallery("mean-spectrum", a=0, b=1).to_bytes())
    driver.upload_files("Sound or video", {"probe.wav": encode_wav(1, 2)})
    assert "Named by mean-spectrum" in driver.text, driver.text
    *_, result, figure, _ = driver.client.jobs["who-answer"].result
    assert result.speaker == "b"
    assert figure.data[1].y.sum() > 0
    driver.enrol_speaker("a", encode_wav(0, 2)).click_button("Add to their speech")
    assert driver.gallery.enrolled["a"].audio_s == pytest.approx(15, abs=0.5)
    assert "turns that mean-spectrum finds" in driver.set_state("who-view", "Who speaks when").text
