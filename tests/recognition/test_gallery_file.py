"""Gallery files of every format, and the flattening of learnt state into their arrays.

Each fixture was saved by the sidlab version that wrote its format, and must never be regenerated.
`gallery-results.json` records the results that the same version gave for `PROBES`.
"""

import json
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

from sidlab import Gallery, preset
from sidlab.errors import GalleryError
from sidlab.recognition import gallery_file
from sidlab.recognition.state import dump_state, load_state
from tests.processes import synthesise_speech

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED_RESULTS = json.loads((FIXTURES / "gallery-results.json").read_text("utf-8"))
# The two enrolled speakers, then an impostor.
PROBES = [synthesise_speech(speaker_index, 0, 2) for speaker_index in (0, 1, 20)]


@dataclass(frozen=True)
class ExampleState:
    layers: tuple[np.ndarray, ...]
    threshold: np.ndarray


def read_fixture(name):
    return (FIXTURES / f"gallery-format-{name}.sidlab").read_bytes()


def edit_archive(content, apply_edit):
    with np.load(BytesIO(content)) as archive:
        arrays = dict(archive)
    apply_edit(manifest := json.loads(arrays.pop("manifest").tobytes()), arrays)
    np.savez(file := BytesIO(), manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)
    return file.getvalue()


def test_current_format_has_fixtures():
    assert {f"{gallery_file.FORMAT}-robust", f"{gallery_file.FORMAT}-vq"} <= EXPECTED_RESULTS.keys()


@pytest.mark.parametrize("name", EXPECTED_RESULTS)
def test_fixture_gives_recorded_results_before_and_after_saving_again(name):
    loaded_gallery = Gallery.load(read_fixture(name))
    for gallery in loaded_gallery, Gallery.load(loaded_gallery.to_bytes()):
        results = [*map(gallery.identify, PROBES)]
        expected_names = [expected["speaker"] for expected in EXPECTED_RESULTS[name]]
        if gallery.holds_audio:  # it gets today's decision, which must be correct
            expected_names = [*gallery.enrolled, None]
        assert [result.speaker for result in results] == expected_names
        for result, expected in zip(results, EXPECTED_RESULTS[name], strict=True):
            assert [match.speaker for match in result.ranking] == list(expected["ranking"])
            assert dict(result.ranking) == pytest.approx(expected["ranking"], rel=0.01)
            if name.startswith("4"):  # earlier formats had another calibration
                assert result.confidence == pytest.approx(expected["confidence"], abs=0.01)


@pytest.mark.parametrize("name", EXPECTED_RESULTS)
def test_fixture_can_be_extended_and_retrained(name):
    gallery = Gallery.load(read_fixture(name))
    first_name, second_name = gallery.enrolled
    gallery = gallery.enroll({"new": synthesise_speech(2, 0, 2)}, train=False).remove(first_name)
    assert [gallery.identify(synthesise_speech(index, 0, 2)).ranking[0].speaker for index in (1, 2)] == [
        second_name,
        "new",
    ]


@pytest.mark.parametrize("name", EXPECTED_RESULTS)
def test_gallery_gets_voiceprints_if_it_stores_audio(name):
    gallery = Gallery.load(read_fixture(name))
    has_voiceprints = gallery.identify(PROBES[0]).scores.voiceprint_scores is not None
    assert has_voiceprints == (gallery.holds_audio or name.startswith("4"))


@pytest.mark.parametrize("name", ["robust", "sai-boxes", "sai", "mfcc", "lpcc", "payton"])
def test_released_preset_migrates_to_the_current_preset(name):
    settings = json.loads((FIXTURES / "release-0.1.json").read_text("utf-8"))["presets"][name]
    content = edit_archive(read_fixture("1-empty"), lambda manifest, _: manifest.update(system=settings))
    assert Gallery.load(content).system == preset(name)


def test_migration_keeps_the_decisions_of_a_cepstral_margin():
    def compute_confidence(margin):
        def set_margin(manifest, _):
            manifest["system"]["open_set"]["margin"] = margin

        result = Gallery.load(edit_archive(read_fixture("1-vq"), set_margin)).identify(PROBES[2])
        return np.log(result.confidence)

    assert compute_confidence(0.08) == pytest.approx(compute_confidence(0.080001), abs=0.001)


@pytest.mark.parametrize("format_version", [1, 2])
def test_empty_gallery_loads_and_saves(format_version):
    gallery = Gallery.load(Gallery.load(read_fixture(f"{format_version}-empty")).to_bytes())
    assert (gallery.system, gallery.speakers, gallery.holds_audio) == (preset("robust"), (), False)


@pytest.mark.parametrize(("name", "speaker"), [("1-robust", "speaker-a"), ("2-robust", "z")])
def test_migrated_gallery_detects_duplicates_and_appends_new_speech(name, speaker):
    gallery = Gallery.load(read_fixture(name))
    assert gallery.enroll({speaker: PROBES[0]}, train=False) is gallery
    assert gallery.enroll({speaker: synthesise_speech(0, 1)}, train=False).enrolled[speaker].audio_s == 8


@pytest.mark.parametrize("name", ["1-robust", "2-vq", "3-robust", "4-robust", "4-vq"])
@pytest.mark.parametrize(
    "apply_edit",
    [
        lambda manifest, _: manifest["speakers"].pop(0),
        lambda manifest, _: manifest["speakers"].pop(),
        lambda manifest, _: manifest["speakers"][0].update(name=manifest["speakers"][1]["name"]),
        lambda manifest, _: manifest["system"].update(front_end="lpcc"),
        lambda _, arrays: [arrays.pop(key) for key in list(arrays) if key.startswith("0/")],
        lambda _, arrays: arrays.update({"0/unlisted": np.zeros(1)}),
    ],
)
def test_load_rejects_manifest_inconsistent_with_arrays(name, apply_edit):
    with pytest.raises(GalleryError, match="damaged"):
        Gallery.load(edit_archive(read_fixture(name), apply_edit))


def test_load_rejects_model_with_other_speaker_count_or_order():
    def remove_last_speaker(manifest, arrays):
        manifest["speakers"].pop()
        del arrays["1/speech"]

    content = read_fixture("1-robust")
    with pytest.raises(GalleryError, match="lists 1 speakers and its model has 2"):
        Gallery.load(edit_archive(content, remove_last_speaker))
    with pytest.raises(GalleryError, match="not in the order"):
        Gallery.load(edit_archive(content, lambda manifest, _: manifest["speakers"].reverse()))


def test_dump_state_flattens_nested_state_and_omits_none():
    state = gallery_file.GroupState(ExampleState((np.ones(2), np.zeros(3)), 0.5))
    assert {key: array.tolist() for key, array in dump_state(state, "root").items()} == {
        "root/model/layers/0": [1, 1],
        "root/model/layers/1": [0, 0, 0],
        "root/model/threshold": 0.5,
    }


@pytest.mark.parametrize("n_layers", [1, 12])
def test_load_state_reverses_dump_state_and_pops_only_its_prefix(n_layers):
    state = ExampleState(tuple(np.full(2, index) for index in range(n_layers)), np.array(0.5))
    arrays = dump_state(state, "1") | dump_state(state, "11")
    loaded_state = load_state(ExampleState, arrays, "1")
    assert isinstance(loaded_state.layers, tuple)
    np.testing.assert_equal(vars(loaded_state), vars(state))
    assert arrays.keys() == dump_state(state, "11").keys()
    with pytest.raises(KeyError, match="1/layers"):
        load_state(ExampleState, arrays, "1")
