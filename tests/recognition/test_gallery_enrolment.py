"""Incremental enrolment, renaming, and concurrent updates of a gallery file."""

import json
import os
import stat
import subprocess
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from sidlab import Audio, Gallery, System, read
from sidlab.errors import GalleryError, SaveError
from sidlab.io.decoding import reader
from sidlab.timeline import evidence
from tests.io.test_decoding import encode_with_soundfile
from tests.processes import (
    build_cli_command,
    create_fast_system,
    invoke_cli,
    synthesise_speech,
    wait_until,
    write_corpus,
    write_recording,
)

NFC_NAME, NFD_NAME = (unicodedata.normalize(form, "José") for form in ("NFC", "NFD"))


def enrol_with_notes(speech, gallery=None, **options):
    notes = []
    return (gallery or Gallery()).enroll(speech, on_note=notes.append, train=False, **options), notes


@pytest.fixture(scope="module", params=["robust", "mfcc"])
def gallery(request):
    return Gallery(create_fast_system(request.param)).enroll(
        {name: synthesise_speech(index) for index, name in enumerate("abc")}
    )


def test_enrolling_existing_name_appends_speech():
    initial_gallery, _ = enrol_with_notes({"a": synthesise_speech(0)})
    extended_gallery, notes = enrol_with_notes({"a": synthesise_speech(0, 1)}, initial_gallery)
    combined_gallery, _ = enrol_with_notes({"a": [synthesise_speech(0), synthesise_speech(0, 1)]})
    assert (extended_gallery.enrolled["a"].audio_s, notes) == (12, [])
    np.testing.assert_array_equal(extended_gallery.speech("a").samples, combined_gallery.speech("a").samples)
    replaced_gallery, _ = enrol_with_notes({"a": synthesise_speech(0)}, extended_gallery, replace=True)
    np.testing.assert_array_equal(replaced_gallery.speech("a").samples, initial_gallery.speech("a").samples)


def test_merged_template_samples_proportionally_and_retains_all_fingerprints():
    old_speech, new_speech = synthesise_speech(0, 0, 120), synthesise_speech(0, 1, 60)
    initial_gallery, _ = enrol_with_notes({"a": old_speech})
    extended_gallery, _ = enrol_with_notes({"a": new_speech}, initial_gallery)
    old_samples, samples = (
        version.enrolled["a"].template.speech for version in (initial_gallery, extended_gallery)
    )
    n_old_seconds = sum(
        segment.tobytes() in samples.tobytes()
        for segment in np.array_split(old_samples, range(16000, len(old_samples), 16000))
    )
    assert (len(samples) / 16000, n_old_seconds) == (pytest.approx(60, abs=1), pytest.approx(40, abs=1))
    assert enrol_with_notes({"a": [new_speech, old_speech]}, extended_gallery)[0] is extended_gallery


@pytest.mark.parametrize(
    "create_copy",
    [
        lambda audio: audio,
        lambda audio: Audio(-0.1 * audio.samples, audio.rate_hz).resample(44100),
        lambda audio: read(encode_with_soundfile(audio.samples, audio.rate_hz, "MP3")),
        lambda audio: audio.crop(1.2345, 3),
    ],
)
def test_duplicate_recording_is_not_added(create_copy):
    initial_gallery, _ = enrol_with_notes({"a": synthesise_speech(0)})
    repeated_gallery, notes = enrol_with_notes({"a": create_copy(synthesise_speech(0))}, initial_gallery)
    assert (repeated_gallery is initial_gallery, len(notes)) == (True, 1)
    assert (
        enrol_with_notes({"a": [synthesise_speech(0), create_copy(synthesise_speech(0))]})[0]
        .enrolled["a"]
        .audio_s
        == 6
    )


def test_overlapping_recording_adds_only_new_speech():
    recording = synthesise_speech(0, 0, 16)
    extended_gallery, _ = enrol_with_notes({"a": recording}, enrol_with_notes({"a": recording.crop(0, 8)})[0])
    assert extended_gallery.enrolled["a"].audio_s == pytest.approx(16, abs=0.8)


def test_recording_under_two_names_is_reported():
    _, notes = enrol_with_notes(
        {"b": synthesise_speech(0)},
        enrol_with_notes({"a": synthesise_speech(0), "c": synthesise_speech(1)})[0],
    )
    assert [note.partition(" are ")[0] for note in notes] == ["a and b"]


def test_codebook_gallery_rejects_additional_speech():
    codebook_gallery = Gallery("mfcc").enroll({"a": synthesise_speech(0)})
    with pytest.raises(GalleryError, match=r"a: already enrolled.*--replace"):
        codebook_gallery.enroll({"a": synthesise_speech(0, 1), "b": synthesise_speech(1)})


def test_rename_preserves_scores_without_training(gallery, monkeypatch):
    monkeypatch.setattr(System, "fit_model", None)
    monkeypatch.setattr(System, "compute_voiceprint", None)
    probe = synthesise_speech(0, 1)
    renamed_gallery = Gallery.load(gallery.rename("a", "z").to_bytes())
    expected, actual = gallery.identify(probe), renamed_gallery.identify(probe)
    assert renamed_gallery.speakers == ("b", "c", "z")
    assert dict(actual.ranking) == {"z" if name == "a" else name: score for name, score in expected.ranking}
    assert (actual.ranking[0].speaker, actual.confidence) == ("z", expected.confidence)
    np.testing.assert_array_equal(evidence(renamed_gallery, probe).of("z"), evidence(gallery, probe).of("a"))
    with pytest.raises(GalleryError, match="enrolled already"):
        gallery.rename("a", "b")


def test_renamed_gallery_can_be_retrained(gallery):
    modified_gallery = gallery.rename("a", "z").remove("b")
    assert [
        modified_gallery.identify(synthesise_speech(index, 1)).ranking[0].speaker for index in (0, 2)
    ] == ["z", "c"]


def test_commands_normalise_unicode_names(tmp_path):
    path, probe = tmp_path / "lab.sidlab", write_recording(tmp_path / "probe.wav", 0, 1)
    gallery = Gallery("mfcc").enroll({NFD_NAME: synthesise_speech(0), "b": synthesise_speech(1)})
    assert gallery.speakers == (NFC_NAME, "b")
    gallery.save(path)
    assert json.loads(invoke_cli("verify", path, NFD_NAME, probe, "--json").stdout)["speaker"] == NFC_NAME
    with pytest.raises(GalleryError, match="enrolled already"):
        invoke_cli("rename", path, "b", NFD_NAME)
    assert invoke_cli("rename", path, NFD_NAME, f"{NFD_NAME} A").exit_code == 0
    assert invoke_cli("remove", path, f"{NFD_NAME} A").exit_code == 0
    assert Gallery.load(path).speakers == ("b",)
    with pytest.raises(GalleryError, match="given twice"):
        gallery.enroll({NFD_NAME: synthesise_speech(0), NFC_NAME: synthesise_speech(1)})


def test_identify_quotes_speaker_named_unknown(tmp_path):
    Gallery("mfcc").enroll({"unknown": synthesise_speech(0), "b": synthesise_speech(1)}).save(
        tmp_path / "lab.sidlab"
    )
    probe = write_recording(tmp_path / "probe.wav", 0)
    assert invoke_cli("identify", tmp_path / "lab.sidlab", probe).stdout.startswith(
        f'{probe}: speaker "unknown"  ('
    )


def test_concurrent_updates_are_serialised(tmp_path):
    path = tmp_path / "shared/lab.sidlab"
    path.parent.mkdir()
    Gallery("mfcc").enroll(write_corpus(tmp_path / "speech")).save(path)
    write_recording(tmp_path / "more/speaker-d/1.wav", 3)
    lock_prelude = (
        "import filelock, pathlib; acquire = filelock.FileLock.acquire\n"
        "filelock.FileLock.acquire = lambda *a, **k: (pathlib.Path('waiting').touch(), acquire(*a, **k))"
    )
    processes = []

    def remove_during_concurrent_enrolment(current_gallery):
        environment = os.environ | {"SIDLAB_HOME": str(tmp_path / "other-home")}
        processes.append(
            subprocess.Popen(
                build_cli_command("enroll", path, "more", prelude=lock_prelude), cwd=tmp_path, env=environment
            )
        )
        wait_until((tmp_path / "waiting").exists)
        with pytest.raises(subprocess.TimeoutExpired):
            processes[0].wait(2)
        return current_gallery.remove("speaker-a")

    Gallery.update(path, remove_during_concurrent_enrolment)
    assert processes[0].wait() == 0
    assert Gallery.load(path).speakers == ("speaker-b", "speaker-c", "speaker-d")
    assert list(path.parent.iterdir()) == [path]


def test_save_rejects_stale_gallery(gallery, tmp_path):
    gallery.save(path := tmp_path / "lab.sidlab")
    stale_gallery, current_gallery = Gallery.load(path), Gallery.load(path)
    current_gallery.rename("a", "x").save(path)
    current_gallery.remove("a").save(path)
    with pytest.raises(SaveError, match="has changed since"):
        stale_gallery.rename("b", "y").save(path)
    assert Gallery.load(path).speakers == ("b", "c")


def test_file_with_audio_is_private_and_update_preserves_permissions(gallery, tmp_path):
    (tmp_path / "ordinary").touch()
    gallery.save(path := tmp_path / "lab.sidlab")
    expected_mode = 0o600 if gallery.holds_audio else stat.S_IMODE((tmp_path / "ordinary").stat().st_mode)
    assert stat.S_IMODE(path.stat().st_mode) == expected_mode
    group_id = 4321 if os.geteuid() == 0 else max(os.getgroups(), default=os.getegid())
    os.chown(path, -1, group_id)
    path.chmod(0o660)
    Gallery.update(path, lambda current_gallery: current_gallery.rename("a", "x"))
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o660, group_id)


@pytest.mark.parametrize("preset_name", ["robust", "sai"])
def test_denormal_samples_give_finite_scores(preset_name, tmp_path):
    corpus_directory = write_corpus(tmp_path / "speech", 2)
    samples, rate_hz = soundfile.read(denormal_path := corpus_directory / "speaker-a/1.wav")
    soundfile.write(denormal_path, samples * 1e-40, rate_hz, "FLOAT")
    assert (
        invoke_cli("enroll", tmp_path / "lab.sidlab", corpus_directory, "--system", preset_name).exit_code
        == 0
    )
    output = invoke_cli("identify", tmp_path / "lab.sidlab", denormal_path, "--json").stdout
    assert json.loads(output, parse_constant=pytest.fail)["speaker"] == "speaker-a"


def test_save_rejects_non_finite_template(gallery, tmp_path):
    gallery.save(path := tmp_path / "lab.sidlab")
    original_content = path.read_bytes()
    entry, field_name = gallery.enrolled["a"], "speech_s" if gallery.holds_audio else "reference_scores"
    template = replace(entry.template, **{field_name: np.array(np.inf)})
    invalid_entries = gallery.enrolled | {"a": entry._replace(template=template)}
    with pytest.raises(SaveError, match="not finite"):
        Gallery(gallery.system, invalid_entries, gallery.state).save(path)
    assert path.read_bytes() == original_content


def test_unexpected_error_names_file_and_batch_continues(tmp_path, monkeypatch):
    corpus_directory, split_segments = write_corpus(tmp_path / "speech"), reader.split_segments
    files = [
        write_recording(corpus_directory / "speaker-a/bad.wav", 0, 1),
        corpus_directory / "speaker-b/1.wav",
    ]
    monkeypatch.setattr(
        reader, "split_segments", lambda path: 1 / 0 if "bad" in path.name else split_segments(path)
    )
    enroll_result = invoke_cli("enroll", tmp_path / "lab.sidlab", corpus_directory, "--system=mfcc")
    assert "speaker-a/bad.wav caused an unexpected error (ZeroDivisionError" in enroll_result.stderr
    identify_result = invoke_cli("identify", tmp_path / "lab.sidlab", *files, "--json")
    error_record, success_record = map(json.loads, identify_result.stdout.splitlines())
    assert ("ZeroDivisionError" in error_record["error"], success_record["speaker"]) == (True, "speaker-b")
    assert enroll_result.exit_code == identify_result.exit_code == 1


def test_all_audio_formats_are_enrolled_and_identified(shared_directory, tmp_path):
    corpus_directory, formats_directory = tmp_path / "speech", shared_directory / "data/formats/good"
    corpus_directory.mkdir()
    for name in ["118", "332", "1998", "1088"]:
        (corpus_directory / name).symlink_to(shared_directory / "data/librispeech" / name)
    assert invoke_cli("enroll", tmp_path / "lab.sidlab", corpus_directory).exit_code == 0
    files = [path for path in formats_directory.iterdir() if path.suffix != ".PEO"]
    records = map(
        json.loads, invoke_cli("identify", tmp_path / "lab.sidlab", *files, "--json").stdout.splitlines()
    )
    assert [file_record["speaker"] for file_record in records] == ["1088"] * 16
    nontarget_gallery = Gallery("mfcc").enroll(
        {name: min((corpus_directory / name).rglob("*.flac")) for name in ["118", "332", "1998"]}
    )
    for path in files:
        assert (
            nontarget_gallery.enroll({"1088": path})
            .identify(formats_directory / "clean.wav")
            .ranking[0]
            .speaker
            == "1088"
        ), path
    assert (
        enrol_with_notes({"1088": files})[0].speech("1088").duration_s < 3.1
    )  # all the files encode one recording
