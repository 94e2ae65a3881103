import json
import os
import zipfile
from unittest.mock import create_autospec

import numpy as np
import pytest

from sidlab import Audio, Gallery, System, preset
from sidlab.errors import AudioError, GalleryError, SaveError, SettingError
from sidlab.recognition import gallery_file
from tests.processes import synthesise_speech


@pytest.fixture(scope="module")
def gallery():
    return Gallery(preset("mfcc").replace({"n_codewords": 32})).enroll(
        {"a": synthesise_speech(0), "b/ü <i>": synthesise_speech(1)}
    )


def test_ranking_is_sorted_by_descending_score(gallery):
    ranking = gallery.identify(synthesise_speech(1, 1)).ranking
    assert [match.speaker for match in ranking] == ["b/ü <i>", "a"]
    assert ranking[0].score > ranking[1].score


def test_speech_requires_stored_audio(gallery):
    expected = preset().remove_pauses(synthesise_speech(0)).normalise()
    actual = Gallery().enroll({"a": synthesise_speech(0)}, train=False).speech("a")
    np.testing.assert_allclose(actual.samples, expected.samples, atol=1e-4)
    with pytest.raises(GalleryError, match="no audio"):
        gallery.speech("a")


def test_enroll_and_remove_return_modified_copies(gallery):
    modified_gallery = gallery.enroll(
        {"a": synthesise_speech(2), "c": synthesise_speech(0)}, replace=True
    ).remove("b/ü <i>")
    assert modified_gallery.speakers == ("a", "c")
    assert modified_gallery.identify(synthesise_speech(0, 1)).ranking[0].speaker == "c"
    assert gallery.speakers == ("a", "b/ü <i>")
    with pytest.raises(SettingError, match="no enrolled speaker 'z'"):
        gallery.remove("z")


def test_merge_equals_enrolling_all_speakers(gallery):
    speech, probe = {"0": synthesise_speech(2)}, synthesise_speech(2, 1)
    merged_gallery = gallery.merge(Gallery(gallery.system).enroll(speech))
    assert (merged_gallery.speakers, merged_gallery.state) == (("0", *gallery.speakers), None)
    assert merged_gallery.identify(probe) == gallery.enroll(speech).identify(probe)
    assert merged_gallery.identify(probe).speaker == "0"


def test_merge_rejects_other_settings_and_duplicate_names(gallery):
    with pytest.raises(GalleryError, match=r"different settings \(system sai\)"):
        gallery.merge(Gallery("sai"))
    with pytest.raises(GalleryError, match="both galleries hold a;"):
        gallery.merge(gallery.remove("b/ü <i>"))


def test_remove_with_train_false_trains_once_on_first_use(monkeypatch):
    system, probe = preset("mfcc").replace({"whitening": {}, "open_set": None}), synthesise_speech(1, 1)
    gallery = Gallery(system).enroll({name: synthesise_speech(index) for index, name in enumerate("abc")})
    expected = gallery.remove("a").identify(probe)
    monkeypatch.setattr(
        System, "fit_model", fit_model := create_autospec(System.fit_model, side_effect=System.fit_model)
    )
    reduced_gallery = gallery.remove("a", train=False)
    assert (reduced_gallery.speakers, fit_model.call_count) == (("b", "c"), 0)
    assert (
        reduced_gallery.identify(probe)
        == Gallery.load(reduced_gallery.to_bytes()).identify(probe)
        == expected
    )
    assert fit_model.call_count == 1


def test_save_and_load_preserve_identification(gallery, tmp_path):
    gallery.save(tmp_path / "lab.sidlab")
    loaded_gallery = Gallery.load(tmp_path / "lab.sidlab")
    assert loaded_gallery.system == gallery.system
    assert loaded_gallery.identify(synthesise_speech(0, 1)) == gallery.identify(synthesise_speech(0, 1))
    assert [path.name for path in tmp_path.iterdir()] == ["lab.sidlab"]


def test_file_contains_json_and_numeric_arrays(gallery, tmp_path):
    gallery.save(tmp_path / "lab.sidlab")
    with np.load(tmp_path / "lab.sidlab", allow_pickle=False) as arrays:
        assert json.loads(arrays["manifest"].tobytes())["format"] == gallery_file.FORMAT
        assert all(array.dtype.kind in "fiu" for array in arrays.values())


def test_failed_save_preserves_existing_file(gallery, tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    gallery.save(tmp_path / "lab.sidlab")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(SaveError, match="No space left"):
        gallery.remove("a").save(tmp_path / "lab.sidlab")
    assert Gallery.load(tmp_path / "lab.sidlab").speakers == gallery.speakers
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    "corrupt_content",
    [
        lambda content: content[:-500],
        lambda content: b"",
        lambda content: content[:9000] + bytes(9) + content[9009:],
    ],
)
def test_load_rejects_corrupt_file(gallery, tmp_path, corrupt_content):
    gallery.save(tmp_path / "lab.sidlab")
    with pytest.raises(GalleryError, match="damaged"):
        Gallery.load(corrupt_content((tmp_path / "lab.sidlab").read_bytes()))


def test_load_distinguishes_other_archives_from_newer_formats(gallery, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("notes.txt", "hello")
    with pytest.raises(GalleryError, match="not a sidlab gallery"):
        Gallery.load(tmp_path / "other.zip")
    with monkeypatch.context() as patch:
        patch.setattr(gallery_file, "FORMAT", gallery_file.FORMAT + 1)
        gallery.save(tmp_path / "lab.sidlab")
    with pytest.raises(GalleryError, match="newer sidlab"):
        Gallery.load(tmp_path / "lab.sidlab")


def test_enroll_raises_for_unusable_speech_unless_on_problem_is_given(gallery):
    gallery = Gallery(gallery.system.replace({"n_codewords": 128})).enroll({"a": synthesise_speech(0)})
    speech = {
        "brief": synthesise_speech(2).crop(0.2, 1.2),
        "c": [Audio(np.zeros(9000), 8000), synthesise_speech(2)],
    }
    with pytest.raises(AudioError, match="speaker brief has too little speech"):
        gallery.enroll(speech)
    errors = []
    assert gallery.enroll(speech, on_problem=errors.append).speakers == (*gallery.speakers, "c")
    assert sorted(error.name for error in errors) == ["a recording of c", "speaker brief"]
