"""The Corpus and Sweeps pages, through `AppTest`."""

import io
import json
import os
import shlex
import subprocess
import sys
import threading
import zipfile

import plotly.graph_objects as go
import pytest
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

import app
from sidlab import Corpus, Experiment, Results, cli
from sidlab.errors import CorpusError
from sidlab.ui.corpus_state import CorpusSelection, CorpusState
from sidlab.ui.server.state import TOKEN_KEY, get_server
from sidlab.ui.views.corpus import source_selection, summary_view
from sidlab.ui.views.sweeps.axes import _list_system_axes
from sidlab.ui.views.sweeps.saved_runs import SavedRunSelection
from tests.recognition.test_registry import PLUGIN

SMALL_SWEEP = {"systems": "mfcc", "test.noise": "White", "test.snr_db.values": "-10, 10"}
SMALL_SWEEP |= {"protocol.n_groups": "2", "protocol.n_speakers": "2"}
SMALL_SWEEP |= {"test.duration_s": "1", "train.duration_s": "2"}
OPEN_SET = {"task": "Open set", "protocol.n_groups": "1", "protocol.n_impostors": "2"}


class AppDriver:
    """One client's session of the app, on a demo corpus of 4 speakers."""

    def __init__(self):
        self.page = AppTest.from_string("import app; app.main()", default_timeout=60).run()
        self.client = get_server().clients.find_client(self.page.session_state[TOKEN_KEY])
        self.client.state[CorpusState].selections["corpus"] = CorpusSelection(Corpus.demo(4))

    def open_page(self, name, query_params=()):
        self.page.switch_page(str(app.PAGES_DIRECTORY / f"{name}.py")).query_params.update(query_params)
        return self.wait_for_jobs()

    def run_sweep(self, **overrides):
        settings = SMALL_SWEEP | overrides
        return self.open_page("sweeps", {f"sweep.fig-8.{name}": value for name, value in settings.items()})

    def wait_for_jobs(self):
        self.page.run()
        while active_jobs := [job for job in self.client.jobs.values() if job.is_active]:
            active_jobs[0].finished_event.wait(0.2)
            self.page.run()
        assert not self.page.run().exception
        return self.page

    def click_button(self, label):
        next(button for button in self.page.sidebar.button if button.label.startswith(label)).click()
        return self.wait_for_jobs()

    def click_saved_run_button(self, label):
        buttons = self.select_tab("Kept runs").button
        next(button for button in buttons if button.label.startswith(label) and not button.disabled).click()
        self.select_tab("Kept runs")

    def select_tab(self, title):
        self.page.session_state["sweep-tab"] = self.page.query_params["sweep-tab"] = title
        assert not self.page.run().exception
        return self.page

    def upload_experiment(self, text):
        self.page.selectbox(key="sweep.from").select("An experiment file").run()
        self.page.file_uploader(key="sweep-file").set_value(("a.json", text.encode(), "text/json"))
        return self.wait_for_jobs()

    @property
    def results(self):
        return self.client.jobs["sweep"].result

    @property
    def metrics(self):
        return {metric.label: metric.value for metric in self.page.metric}


def stub_home_page(monkeypatch, directory):
    """Replace the home page, whose analysis is slow, with an empty one."""
    (directory / "home.py").write_text("from sidlab.ui.server.state import get_client; get_client()")
    monkeypatch.setitem(app.PAGES, "", [(str(directory / "home"), "Home", "home")])


@pytest.fixture
def driver_factory(monkeypatch, tmp_path):
    stub_home_page(monkeypatch, tmp_path)
    return AppDriver


@pytest.fixture
def driver(driver_factory):
    return driver_factory()


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("private-directory") / "voices"
    for utterance in Corpus.demo(4, 1, n_utterances=2, utterance_s=3).utterances:
        (path := root / f"{utterance.name}.wav").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(utterance.load().to_wav())
    (path.parent / "empty.wav").write_bytes(b"")
    (root / "speakers.csv").write_text(
        "speaker,sex\nspeaker-01,F\nspeaker-02,F\nspeaker-03,F\nspeaker-04,M\n"
    )
    return root


def create_zip(directory):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path in directory.rglob("*.wav"):
            archive.write(path, path.relative_to(directory))
    return buffer.getvalue()


def test_directory_is_summarised_and_filtered_and_survives_invalid_path(driver, corpus_directory):
    page = driver.open_page("corpus", {"corpus.from": "Folder on this computer"})
    page.text_input[0].input(f'"{corpus_directory}"')
    driver.click_button("Open")
    assert (driver.metrics["Recordings"], driver.metrics["Skipped"]) == ("8", "1")
    assert "is empty" in page.dataframe[1].value["Because it"][0]
    page.multiselect[0].select("F").run()
    assert driver.metrics["Speakers"] == "3 of 4"
    page.sidebar.text_input[0].input(str(corpus_directory / "absent"))
    assert "cannot be opened" in driver.click_button("Open").error[0].value
    assert driver.metrics["Speakers"] == "3 of 4"


def test_only_valid_upload_replaces_previous_upload(driver, corpus_directory):
    driver.open_page("corpus", {"corpus.from": "Upload", "corpus.upload": "Zip"})
    archive = create_zip(corpus_directory)
    for name, content in {"first.zip": archive, "second.zip": archive, "bad.zip": b"x"}.items():
        driver.page.file_uploader[0].upload(name, content, "application/zip")
        driver.wait_for_jobs()
    assert "not a whole zip" in driver.page.error[0].value
    assert driver.client.state[CorpusState].selections["corpus"].unfiltered.name == "second"
    assert len(list(driver.client.get_directory("uploads").rglob("*.wav"))) == 9


def test_download_reports_network_error_and_succeeds_on_retry(driver, corpus_directory, monkeypatch):
    def raise_network_error(name, progress):
        raise CorpusError("check the internet connection")

    driver.open_page("corpus", {"corpus.from": "Download LibriSpeech"})
    monkeypatch.setattr(source_selection, "download", raise_network_error)
    assert "internet" in driver.click_button("Mini LibriSpeech").error[0].value
    monkeypatch.setattr(source_selection, "download", lambda *_: Corpus.from_folder(corpus_directory))
    assert not driver.click_button("Mini LibriSpeech").error
    assert driver.metrics["Recordings"] == "8"


def test_guest_cannot_see_or_reference_server_paths(driver_factory, corpus_directory, monkeypatch):
    monkeypatch.setenv("SIDLAB_CLASSROOM", "1")
    monkeypatch.setenv("SIDLAB_CORPORA", str(corpus_directory))
    guest = driver_factory()
    page = guest.open_page("corpus", {"corpus.from": "Offered by the host"})
    assert page.radio[0].options == ["Synthetic demo", "Offered by the host", "Upload"]
    guest.run_sweep()
    code_blocks = [block.value for block in guest.select_tab("Export").code]
    assert "--corpus voices" in code_blocks[-1]
    assert "private-directory" not in "".join(code_blocks)

    noise = {"kind": "recording", "path": str(next(corpus_directory.rglob("utterance*.wav")))}
    for experiment in (
        Experiment().replace({"test.noise": noise}),
        Experiment().sweep({"test.noise": [noise]}),
    ):
        assert "upload one" in guest.upload_experiment(experiment.to_json()).error[0].value
        assert guest.results.experiment.test.noise.kind == "white"


@pytest.mark.parametrize("overrides", [{}, OPEN_SET], ids=["closed-set", "open-set"])
def test_exported_command_and_code_reproduce_run(overrides, driver, tmp_path, monkeypatch):
    driver.open_page("corpus", {"corpus.n_speakers": "4", "corpus.seed": "7"})
    driver.run_sweep(**overrides)
    assert driver.results.experiment.is_open_set == bool(overrides)
    code, command = (block.value for block in driver.select_tab("Export").code)
    output_path = tmp_path / "run.npz"
    assert CliRunner().invoke(cli.cli, [*shlex.split(command)[1:], "--out", str(output_path)]).exit_code == 0
    monkeypatch.setattr(go.Figure, "show", lambda _: None)
    exec(code, namespace := {})
    for reproduction in (Results.load(output_path), *namespace["runs"].values()):
        assert (reproduction.get_groups(0)[0].scores == driver.results.get_groups(0)[0].scores).all()
        assert reproduction.build_rows() == driver.results.build_rows()


def test_open_set_task_adds_error_columns_and_survives_file_round_trip(driver):
    def has_open_set_axis():
        return any("Unknown voices" in label for label in driver.page.sidebar.selectbox[1].options)

    page = driver.run_sweep(**{"protocol.n_groups": "1"})
    assert not has_open_set_axis()
    assert "Known missed" not in driver.select_tab("Numbers").dataframe[0].value

    page.segmented_control(key="sweep.fig-8.task").set_value("open-set")
    driver.click_button("Run")
    assert has_open_set_axis()
    assert {"Known missed", "Strangers named"} & {*driver.select_tab("Numbers").dataframe[0].value} == {
        "Known missed"
    }

    page.slider(key="sweep.fig-8.protocol.n_impostors").set_value(2)
    driver.click_button("Run")
    table, expected_rows = driver.select_tab("Numbers").dataframe[0].value, driver.results.build_rows()
    for title, column in {
        "Known missed": "miss_percent",
        "Strangers named": "false_acceptance_percent",
    }.items():
        assert list(table[title]) == [f"{row[column]:.1f}%" for row in expected_rows]

    driver.upload_experiment(driver.results.to_json())
    (task_control,) = (control for control in page.segmented_control if control.label == "Task")
    assert task_control.key.startswith("sweep.file-")
    assert task_control.value == "open-set"
    assert driver.results.build_rows() == expected_rows


def test_oversized_design_offers_scaled_down_run(driver):
    driver.run_sweep().slider(key="sweep.fig-8.protocol.n_speakers").set_value(30)
    assert "what fits is 2 groups of 2" in driver.click_button("Run").warning[0].value
    driver.page.main.button[0].click()
    driver.wait_for_jobs()
    assert driver.results.is_complete


def test_saved_runs_are_deduplicated_overlaid_opened_and_deleted(driver):
    page = driver.run_sweep()
    driver.click_button("Run")
    page.number_input(key="sweep.fig-8.seed").set_value(1)
    driver.click_button("Run")
    assert len(list(driver.client.get_directory("runs").iterdir())) == 2
    driver.select_tab("Kept runs").main.checkbox[1].check()
    driver.select_tab("Kept runs")
    assert len(driver.select_tab("Accuracy").selectbox(key="sweep-point").options) == 4
    driver.click_saved_run_button("Open")
    assert driver.client.state[SavedRunSelection].open_run.experiment.seed == 0
    driver.click_saved_run_button("Delete")
    assert len(list(driver.client.get_directory("runs").iterdir())) == 1


def test_table_marks_missing_published_values(driver):
    driver.run_sweep()
    table = driver.select_tab("Numbers").dataframe[0].value
    assert list(table["Published, on EUROM1"]) == ["not given", "100"]


def test_two_axis_table_omits_published_values(driver):
    driver.run_sweep(axis2="Test telephone")
    table = driver.select_tab("Numbers").dataframe[0].value
    assert set(table["Test telephone"]) == {"none", "telephone-band", "telephone-line"}
    assert "Published, on EUROM1" not in table


def test_uploaded_noise_is_exported_by_file_name(driver, corpus_directory):
    page = driver.run_sweep(**{"test.noise": "Recording"})
    assert "upload one" in page.error[0].value
    content = next(corpus_directory.rglob("utterance*.wav")).read_bytes()
    page.file_uploader[0].upload("street.wav", content, "audio/wav")
    driver.wait_for_jobs()
    assert driver.results.is_complete
    assert "test.noise.path=street.wav" in driver.select_tab("Export").code[-1].value


def test_system_axes_have_unique_labels_and_resolvable_paths():
    experiment = Experiment()
    axis_options = _list_system_axes(experiment.systems, "ranking")
    assert len({label for label, _ in axis_options.values()}) == len(axis_options)
    assert list(map(experiment.resolve_path, axis_options)) == list(axis_options)
    for suffix in ("n_codewords", "compression", "n_channels"):
        path = next(path for path in axis_options if path.endswith(suffix))
        assert len(experiment.sweep({path: axis_options[path][1]}).list_points()) >= 4


def test_job_that_finishes_during_render_is_displayed(driver, monkeypatch):
    release_event, original_survey = threading.Event(), summary_view.survey

    def finish_job(*_):
        release_event.set()
        assert driver.client.jobs["contents"].finished_event.wait(60)

    monkeypatch.setattr(
        summary_view, "survey", lambda *args: release_event.wait(60) and original_survey(*args)
    )
    monkeypatch.setattr(summary_view, "_render_playback", finish_job)
    page = driver.page.switch_page(str(app.PAGES_DIRECTORY / "corpus.py"))
    page.query_params["corpus.n_speakers"] = "4"
    assert any("Click a bar" in caption.value for caption in page.run().caption)


def exercise_plugin_pages(directory):
    """Run both plug-ins on Sweeps and one on Verification, and copy the saved sweep to `directory`."""
    stub_home_page(pytest.MonkeyPatch(), directory)
    go.Figure.show = lambda _: None
    driver = AppDriver()
    names = ["log-spectrum", "mean-spectrum"]
    toggles = {f"{name}.change": "true" for name in names}
    page = driver.run_sweep(systems=names, **OPEN_SET, **toggles)
    assert page.slider(key="sweep.fig-8.mean-spectrum.open_set.open-set.margin")
    assert list(driver.select_tab("Numbers").dataframe[0].value["System"].unique()) == names
    exec(driver.select_tab("Export").code[0].value, namespace := {})
    assert [run.build_rows() for run in namespace["runs"].values()] == [driver.results.build_rows()]
    driver.results.save(directory / "run.npz")

    settings = {"system": "mean-spectrum", "n_speakers": "2", "n_impostors": "1", "duration_s": "2.0"}
    driver.open_page("verification", {f"verify.{name}": value for name, value in settings.items()})
    assert list(driver.client.jobs["verification"].result.experiment.systems) == ["mean-spectrum"]
    assert any("equal error rate" in caption.value for caption in page.caption)


def test_plugin_runs_on_both_pages_and_its_saved_run_opens_without_it(driver, tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    source = (
        f"from {__name__} import exercise_plugin_pages as main; from pathlib import Path; main(Path.cwd())"
    )
    environment = {"SIDLAB_PLUGINS": str(tmp_path / "plugin.py"), "PYTHONPATH": os.pathsep.join(sys.path)}
    # A registration lasts as long as its process.
    process = subprocess.run(
        [sys.executable, "-c", source],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr

    (tmp_path / "run.npz").move(driver.client.get_directory("runs") / "sweep-plugin.npz")
    driver.run_sweep()
    driver.select_tab("Kept runs").checkbox(key="sweep-overlay-sweep-plugin.npz").check()
    driver.select_tab("Kept runs")
    assert len(driver.select_tab("Accuracy").selectbox(key="sweep-point").options) == 6
    driver.click_saved_run_button("Open")
    assert "Strangers named" in driver.select_tab("Numbers").dataframe[0].value
    code, command = (block.value for block in driver.select_tab("Export").code)
    assert "mean-spectrum" in code
    assert "--system log-spectrum --system mean-spectrum" in command
    assert len(json.loads(driver.client.state[SavedRunSelection].open_run.to_json())["rows"]) == 4
