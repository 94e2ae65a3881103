import json
import subprocess
import sys

import numpy as np
import pytest

from sidlab import Gallery, preset, read
from sidlab.errors import SidlabError
from tests.processes import build_cli_command, invoke_cli, run_cli, write_corpus, write_recording


@pytest.fixture
def gallery_path(tmp_path):
    result = invoke_cli(
        "enroll", tmp_path / "lab.sidlab", write_corpus(tmp_path / "speech", 2), "--system", "mfcc"
    )
    assert (result.exit_code, result.stdout) == (0, "")
    return tmp_path / "lab.sidlab"


def test_identify_reports_files_in_order_and_continues_after_error(gallery_path, tmp_path):
    files = [
        write_recording(tmp_path / "b.wav", 1, 1),
        tmp_path / "missing.wav",
        write_recording(tmp_path / "a.wav", 0, 1),
    ]
    result = run_cli("identify", gallery_path, *files, "--json")
    first_record, error_record, last_record = map(json.loads, result.stdout.splitlines())
    assert result.returncode == 1
    assert [file_record["file"] for file_record in (first_record, error_record, last_record)] == list(
        map(str, files)
    )
    assert (first_record["speaker"], last_record["speaker"]) == ("speaker-b", "speaker-a")
    assert [match["speaker"] for match in first_record["ranking"]] == ["speaker-b", "speaker-a"]
    assert set(error_record) == {"file", "error"}
    assert invoke_cli("identify", gallery_path, files[0]).stdout.startswith(f"{files[0]}: speaker-b")


def test_enroll_keeps_system_and_reports_replaced_speakers(gallery_path, tmp_path):
    write_recording(tmp_path / "more/speaker-b/1.wav", 2)
    write_recording(tmp_path / "more/speaker-c/1.wav", 3)
    original_content = gallery_path.read_bytes()
    with pytest.raises(SidlabError, match="--replace"):
        invoke_cli("enroll", gallery_path, tmp_path / "more")
    assert gallery_path.read_bytes() == original_content
    assert "Replaced: speaker-b" in invoke_cli("enroll", gallery_path, tmp_path / "more", "--replace").stderr
    assert Gallery.load(gallery_path).system == preset("mfcc")
    assert invoke_cli("remove", gallery_path, "speaker-a").exit_code == 0
    assert invoke_cli("speakers", gallery_path).stdout == "speaker-b\t6.0 s\nspeaker-c\t6.0 s\n"


def test_enroll_rejects_other_system_and_other_file_type(gallery_path, tmp_path):
    for output_path, message in (
        (gallery_path, "other settings"),
        (write_recording(tmp_path / "a.wav", 0), "not a sidlab gallery"),
    ):
        original_content, result = (
            output_path.read_bytes(),
            run_cli("enroll", output_path, tmp_path / "speech", "--system", "sai"),
        )
        assert (result.returncode, output_path.read_bytes()) == (1, original_content)
        assert message in result.stderr


def test_enroll_reports_unreadable_file_and_enrols_the_rest(tmp_path):
    write_recording(tmp_path / "speech/speaker-a/1.wav", 0)
    (tmp_path / "speech/speaker-a/2.wav").write_text("not sound")
    result = invoke_cli("enroll", tmp_path / "lab.sidlab", tmp_path / "speech", "--system", "sai")
    assert result.exit_code == 1
    assert "speaker-a/2.wav is not" in result.stderr
    assert Gallery.load(tmp_path / "lab.sidlab").speakers == ("speaker-a",)


def test_concurrent_enrolments_keep_all_speakers(gallery_path, tmp_path):
    directories = [
        write_recording(tmp_path / f"{index}/speaker-{index}/1.wav", index).parents[1]
        for index in range(2, 5)
    ]
    processes = [
        subprocess.Popen(build_cli_command("enroll", gallery_path, directory)) for directory in directories
    ]
    assert [process.wait() for process in processes] == [0] * 3
    assert len(Gallery.load(gallery_path).speakers) == 5


def test_features_command_matches_library(tmp_path):
    file = write_recording(tmp_path / "a.wav", 0)
    result = invoke_cli(
        "features", file, "--out", tmp_path / "x.npz", "--system", "sai", "--set", "compression=log"
    )
    assert result.exit_code == 0
    expected = preset("sai").replace({"compression": "log"}).features(read(file))
    with np.load(tmp_path / "x.npz") as arrays:
        np.testing.assert_array_equal(arrays["values"], expected.values)
        np.testing.assert_array_equal(arrays["times_s"], expected.times_s)


def test_features_command_does_not_overwrite_recording(tmp_path):
    original_content = (file := write_recording(tmp_path / "a.wav", 0)).read_bytes()
    with pytest.raises(SidlabError, match=r"must end in \.npz"):
        invoke_cli("features", file, "--out", file)
    assert file.read_bytes() == original_content


def test_settings_command_lists_settings_and_suggests_system_name():
    output = subprocess.check_output([sys.executable, "-m", "sidlab", "settings", "--system=sai"], text=True)
    assert "hair_cell.compression = none" in output
    with pytest.raises(SidlabError, match="did you mean mfcc"):
        invoke_cli("settings", "--system", "mfc")


@pytest.mark.parametrize(
    ("code", "heavy_modules"),
    [
        ("import sidlab.cli", {"numpy", "numba", "pydantic"}),
        (
            "import sidlab; sidlab.Gallery()",
            {"streamlit", "plotly", "dask", "sklearn", "scipy.signal", "pandas"},
        ),
    ],
)
def test_import_loads_no_heavy_modules(code, heavy_modules):
    module_names = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not heavy_modules & set(module_names.split())


def test_verify_accepts_only_claimed_speaker(tmp_path):
    write_recording(tmp_path / "speech/speaker-a/1.wav", 0, 0, 8)
    assert "holds up to a minute" in invoke_cli("enroll", tmp_path / "lab.sidlab", tmp_path / "speech").stderr
    files = [
        write_recording(tmp_path / "a.wav", 0, 1),
        write_recording(tmp_path / "b.wav", 2),
        tmp_path / "missing.wav",
    ]
    result = invoke_cli("verify", tmp_path / "lab.sidlab", "speaker-a", *files, "--json")
    target_record, impostor_record, error_record = map(json.loads, result.stdout.splitlines())
    assert (target_record["accepted"], impostor_record["accepted"], result.exit_code) == (True, False, 1)
    assert (set(target_record), set(error_record)) == (
        {"file", "speaker", "score", "accepted"},
        {"file", "error"},
    )
    assert invoke_cli("identify", tmp_path / "lab.sidlab", files[1]).stdout.startswith(f"{files[1]}: unknown")
    with pytest.raises(SidlabError, match="no enrolled speaker 'z'"):
        invoke_cli("verify", tmp_path / "lab.sidlab", "z", files[0])
