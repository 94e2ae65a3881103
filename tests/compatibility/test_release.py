"""What release 0.1 documents or saves must not change: names, kinds, settings, scores and examples."""

import json
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import sidlab
from tests.compatibility.record_release import SYSTEMS, compute_scores, describe_kinds

FIXTURES = Path(__file__).parents[1] / "fixtures"
GOLDEN = json.loads((FIXTURES / "release-0.1.json").read_text("utf-8"))
EXAMPLE_PAGES = re.findall(
    r"^# (\S+\.md)\n(.*?)(?=^# \S+\.md|\Z)",
    (FIXTURES / "release-0.1-examples.md").read_text("utf-8"),
    re.DOTALL | re.MULTILINE,
)

# By the module or class that holds them. The examples use further methods and attributes.
DOCUMENTED_NAMES = {
    "sidlab": "noise papers sounds Audio AIM SingleBox Tiling Hearing VQ KMeans Competitive Kohonen "
    "LBG Corpus Utterance read SidlabError Experiment Results on_cluster run stream Features "
    "LPCC MFCC Payton SAI Gallery preset VoicedFrames System Transforms ",
    "sidlab.plots": "confusion curve surface agreed_boxes box_merits box_trials merit_against_loudness "
    "named_boxes top_boxes codewords frame_distortions map_grid image_figure det roc "
    "score_histogram ",
    "sidlab:Corpus": "demo filter from_folder from_uploads",
    "sidlab:Gallery": "enroll identify load remove save speakers speech verify",
    "sidlab:LPCC": "envelope",
    "sidlab:Results": "accuracy claims command comparisons confusions load mistakes save to_csv to_json",
    "sidlab:System": "blocks features from_dict replace to_dict",
    "sidlab.auditory.formants": "find_formants",
    "sidlab.auditory.pitch": "find_pitch",
    "sidlab.auditory.pitchogram": "pitchogram",
    "sidlab.auditory.responses": "responses",
    "sidlab.auditory.size": "size_shape",
    "sidlab.auditory.spectrogram": "spectrogram",
    "sidlab.corpora": "download equipment_warning find_duplicates measure survey",
    "sidlab.disguise": "VoiceChange",
    "sidlab.errors": "AudioError",
    "sidlab.experiments": "DesignTooLarge trial_audio",
    "sidlab.experiments.boxes": "explain_box rank_boxes suggest_box what_if",
    "sidlab.experiments.portraits": "mean_image",
    "sidlab.frontends": "FrontEnd",
    "sidlab.noise": "Babble Degradation Noise Room SimulatedRoom Telephone TelephoneLine mix",
    "sidlab.plots.maps": "maps_figure",
    "sidlab.plots.responses": "responses_figure",
    "sidlab.plots.video": "video",
    "sidlab.reports": "reproduce",
    "sidlab.representations": "feature_maps stage_maps",
    "sidlab.sounds": "Sound Syllables Voice Vowel demo_utterance demo_voice",
    "sidlab.sounds:Voice": "random",
    "sidlab.spec": "generator",
    "sidlab.speech.voicing": "most_voiced_stretch voicing",
    "sidlab.timeline": "evidence timeline",
}


@pytest.mark.parametrize("owner", DOCUMENTED_NAMES)
def test_documented_names_exist(owner):
    resolved = pkgutil.resolve_name(owner)
    assert [name for name in DOCUMENTED_NAMES[owner].split() if not hasattr(resolved, name)] == []


def test_every_released_kind_keeps_its_settings():
    kinds = describe_kinds()
    for kind, setting_names in GOLDEN["kinds"].items():
        assert set(setting_names) <= set(kinds[kind]), kind


@pytest.mark.parametrize("name", SYSTEMS)
def test_released_settings_load_unchanged(name):
    settings = sidlab.System.from_dict(GOLDEN["presets"][name]).to_dict()
    assert settings == GOLDEN["presets"][name] | {"shared_band": False, "keep_audio": False}


@pytest.mark.parametrize("name", SYSTEMS)
def test_scores_match_the_release(name):
    # Gradient descent amplifies the rounding differences between processors.
    tolerance = {"atol": 0.01} if name == "robust" else {"rtol": 1e-3}
    np.testing.assert_allclose(compute_scores(name), GOLDEN["scores"][name], **tolerance)


@pytest.mark.parametrize("text", [pytest.param(text, id=page) for page, text in EXAMPLE_PAGES])
def test_released_examples_run(text, example_runner):
    assert len(example_runner(text)) > 1
