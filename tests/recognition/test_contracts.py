"""Contracts that every front end, learner, distortion, back end and recogniser must satisfy."""

from io import BytesIO

import numpy as np
import pytest
from numpy.random import default_rng

from sidlab import VQ, Audio, Gallery, System, Transforms, preset
from sidlab.frontends import FrontEnd
from sidlab.recognition.backends import BackEnd
from sidlab.recognition.codebooks import Learner
from sidlab.recognition.codebooks.distortions import Distortion
from sidlab.recognition.codebooks.nearest_neighbour import find_nearest
from tests.processes import synthesise_speech

BACK_END_SETTINGS = {
    "vq": {"learner": {"kind": "kmeans", "n_codewords": 16}},
    "network": {"frames_per_voice": 5000, "n_units": 32},
    "gmm-ubm": {"n_components": 32},
}
BACK_ENDS = {
    learner_type: {"kind": learner_type} | BACK_END_SETTINGS.get(learner_type, {})
    for learner_type in BackEnd.get_kinds()
}
# Changes to the "mfcc" preset. All but "vq" select joint training.
SYSTEM_CHANGES = {learner_type: {"back_end": settings} for learner_type, settings in BACK_ENDS.items()} | {
    "whitened vq": {"whitening": {}, "distortion": "mahalanobis"},
    "augmented vq": {"augmentation": {"copies_s": 5}},
    "vq that keeps audio": {"keep_audio": True},
}


def assert_identifies_speakers(system, enrolment_s=3):
    """Assert that at least 9 of 12 probes of 4 speakers are identified. Chance gives that with p = 4e-4."""
    speech = {str(index): synthesise_speech(index, 0, enrolment_s) for index in range(4)}
    gallery = Gallery(system.replace({"open_set": None})).enroll(speech)
    n_correct = sum(
        gallery.identify(synthesise_speech(speaker_index, utterance_index, 1)).speaker == str(speaker_index)
        for speaker_index in range(4)
        for utterance_index in (1, 2, 3)
    )
    assert n_correct >= 9


@pytest.mark.parametrize("learner", Learner.get_kinds())
@pytest.mark.parametrize("front_end", FrontEnd.get_kinds())
def test_front_end_and_learner_identify_speakers(front_end, learner):
    assert_identifies_speakers(System(front_end=front_end, back_end=VQ(learner=learner), shared_band=False))


@pytest.mark.parametrize("distortion", Distortion.get_kinds())
@pytest.mark.parametrize("front_end", FrontEnd.get_kinds())
def test_front_end_and_distortion_identify_speakers_from_voiced_frames(front_end, distortion):
    system = System(
        front_end=front_end, selection="voiced-frames", back_end=VQ(distortion=distortion), shared_band=False
    )
    assert_identifies_speakers(system)


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.parametrize("front_end", FrontEnd.get_kinds())
def test_front_end_and_back_end_identify_speakers_with_joint_training(front_end, back_end):
    changes = {"front_end": front_end, "back_end": BACK_ENDS[back_end], "copies_s": 10}
    assert_identifies_speakers(preset("robust").replace(changes), enrolment_s=5)


@pytest.mark.parametrize("has_open_set", [True, False], ids=["open-set", "closed-set"])
@pytest.mark.parametrize("system_name", SYSTEM_CHANGES)
def test_gallery_file_preserves_results_and_matches_stores_audio(system_name, has_open_set):
    system = preset("mfcc").replace(
        SYSTEM_CHANGES[system_name] | ({} if has_open_set else {"open_set": None})
    )
    gallery = Gallery(system).enroll(
        {name: synthesise_speech(index, 0, 3) for index, name in enumerate("ab")}
    )
    loaded_gallery = Gallery.load(content := gallery.to_bytes())
    assert loaded_gallery.system == system
    for speaker_index in 0, 1, 20:
        probe = synthesise_speech(speaker_index, 1, 1)
        actual, expected = loaded_gallery.identify(probe), gallery.identify(probe)
        assert actual == expected
        np.testing.assert_equal(actual.scores, expected.scores)

    arrays = dict(np.load(BytesIO(content)))
    np.testing.assert_equal(dict(np.load(BytesIO(loaded_gallery.to_bytes()))), arrays)
    samples = system.remove_pauses(synthesise_speech(0, 0, 3)).samples
    has_audio = any(
        array.size == len(samples) and np.corrcoef(array.ravel(), samples)[0, 1] > 0.99
        for array in arrays.values()
    )
    assert has_audio == system.stores_audio == loaded_gallery.holds_audio == (system_name != "vq")
    frame_bytes = sum(array.nbytes for key, array in arrays.items() if "/voiceprint/" not in key)
    assert has_audio or frame_bytes < 1.5 * len(samples)  # too few for both speakers' samples


@pytest.mark.parametrize("preset_name", ["lpcc", "payton", "mfcc", "sai", "sai-boxes"])
def test_transforms_precede_frame_selection(preset_name):
    transforms = Transforms(lifter={}, remove_mean={}, rasta={}, delta={})
    system = preset(preset_name).replace({"transforms": transforms, "selection": None})
    all_frames = system.features(synthesise_speech(0, 0, 3))
    voiced_frames = system.replace({"selection": "voiced-frames"}).features(synthesise_speech(0, 0, 3))
    assert 64 < len(voiced_frames) < len(all_frames)
    np.testing.assert_array_equal(
        voiced_frames.values, all_frames.values[np.isin(all_frames.times_s, voiced_frames.times_s)]
    )
    raw_frames = system.replace({"transforms": {}}).features(synthesise_speech(0, 0, 3))
    assert raw_frames.values.shape == all_frames.values.shape
    assert not np.allclose(raw_frames.values, all_frames.values)


@pytest.mark.parametrize("preset_name", ["lpcc", "payton"])
def test_unvoiced_audio_is_enrolled_and_ranked(preset_name, tmp_path):
    unvoiced_audio = Audio(default_rng(0).standard_normal(32000), 16000)
    changes = {"pauses": "pause-gate", "n_codewords": 128, "distortion": "mahalanobis"}
    system = preset(preset_name).replace(changes)
    Gallery(system).enroll({"speaker-a": synthesise_speech(0, 0, 5), "speaker-b": unvoiced_audio}).save(
        tmp_path / "two.sidlab"
    )
    ranking = Gallery.load(tmp_path / "two.sidlab").identify(unvoiced_audio.crop(0, 0.5)).ranking
    assert [match.speaker for match in ranking] == ["speaker-b", "speaker-a"]


@pytest.mark.parametrize("learner_type", Learner.get_kinds().values())
class TestLearner:
    @pytest.mark.parametrize(("n_frames", "n_codewords"), [(1, 1), (5, 5), (64, 64), (500, 37)])
    def test_codebook_is_deterministic_for_any_size(self, learner_type, n_frames, n_codewords):
        vectors = default_rng(0).standard_normal((n_frames, 3), np.float32)
        codewords, repeated_codewords = (
            learner_type(n_codewords=n_codewords).learn_codebook(vectors, default_rng(1)) for _ in range(2)
        )
        assert (codewords.shape, codewords.dtype) == ((n_codewords, 3), np.float32)
        np.testing.assert_array_equal(codewords, repeated_codewords)
        assert find_nearest(vectors, codewords)[1].mean() <= 0.2 * vectors.var(axis=0).sum()

    def test_identical_frames_give_identical_codewords(self, learner_type):
        np.testing.assert_allclose(
            learner_type().learn_codebook(np.full((100, 3), 2, np.float32), default_rng(0)), 2
        )
