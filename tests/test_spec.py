import json

import pytest

from sidlab import AIM, MFCC, System, preset
from sidlab.auditory.aim.strobes import Parabola
from sidlab.errors import SettingError
from sidlab.recognition.presets import PRESETS
from sidlab.spec import generator


@pytest.mark.parametrize("preset_name", PRESETS)
def test_preset_round_trips_through_json(preset_name):
    system = preset(preset_name)
    restored_system = System.from_dict(json.loads(json.dumps(system.to_dict())))
    assert (restored_system, restored_system.compute_digest()) == (system, system.compute_digest())


def test_replace_accepts_unique_path_suffix():
    assert preset("sai").replace({"compression": "log"}).front_end.aim.hair_cell.compression == "log"


def test_replace_resolves_paths_within_newly_selected_kind():
    assert AIM().replace({"strobing": "parabola", "height": 1.5}).strobing == Parabola(height=1.5)


def test_replace_validates_after_applying_all_changes():
    assert AIM().replace({"rate_hz": 8000, "high_hz": 3400}).rate_hz == 8000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"compresion": "log"}, "did you mean compression"),
        ({"compression": "cubic"}, "compression cannot be 'cubic'"),
        ({"n_channels": 0}, "n_channels cannot be 0"),
        ({"low_hz": float("nan")}, "low_hz cannot be nan"),
        ({"strobing": "parabol"}, "did you mean parabola"),
        ({"high_hz": 16000}, "below half the model's rate"),
        ({"low_hz": 3000, "high_hz": 2000}, "must lie below high_hz"),
        ({"box_lags": 800}, "does not fit in the image"),
    ],
)
def test_invalid_setting_error_names_the_setting(changes, message):
    with pytest.raises(SettingError, match=message):
        preset("sai").replace(changes)


def test_digest_depends_on_settings_and_revision(monkeypatch):
    original_digest = preset("mfcc").compute_digest()
    assert (
        preset("mfcc").compute_digest()
        == original_digest
        != preset("mfcc").replace({"n_coefficients": 20}).compute_digest()
    )
    monkeypatch.setattr(MFCC, "revision", MFCC.revision + 1)
    assert preset("mfcc").compute_digest() != original_digest


def test_generator_is_determined_by_seed_and_labels():
    assert generator(1, "a").random() == generator(1, "a").random() != generator(1, "b").random()
    assert generator(1, "a").random() != generator(2, "a").random()
