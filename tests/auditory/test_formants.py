import numpy as np
import pytest

from sidlab import AIM
from sidlab.auditory.formants import find_formants
from sidlab.plots import image_figure
from sidlab.sounds import Clicks, Harmonics, Hiss, Tone
from sidlab.sounds.phones import VOWELS
from tests.auditory.helpers import (
    build_vowel,
    compute_frame,
)


@pytest.mark.parametrize(
    ("pitch_hz", "settings", "min_hit_rate"),
    [
        (80, {}, 0.97),
        (110, {}, 0.97),
        (160, {}, 0.82),
        (220, {}, 0.77),
        (300, {}, 0.5),
        (110, {"ear": "gm2002"}, 0.92),
        (110, {"compression": "sqrt"}, 0.97),
        (110, {"compression": "log"}, 0.6),
    ],
)
def test_formants_are_within_10_percent_across_vowels_and_tract_lengths(pitch_hz, settings, min_hit_rate):
    aim = AIM().replace(settings)
    sounds = [build_vowel(name, pitch_hz, tract_cm) for name in VOWELS for tract_cm in (12.5, 15, 17.5, 20)]
    formants_hz = find_formants(
        np.array([compute_frame(sound, aim).spectral_profile for sound in sounds]), aim
    )
    hit_rates = (np.abs(formants_hz / [sound.formants_hz[:3] for sound in sounds] - 1) < 0.1).mean(axis=0)
    print(pitch_hz, settings, hit_rates)
    assert hit_rates.min() >= min_hit_rate


@pytest.mark.parametrize("sound", [Tone(), Clicks(), Hiss(), Harmonics()])
def test_sound_without_resonances_has_no_formants(sound):
    assert np.isnan(find_formants(compute_frame(sound).spectral_profile, AIM())).all()


def test_silence_has_no_formants():
    assert np.isnan(find_formants(np.zeros(64), AIM())).all()


def test_image_figure_annotates_pitch_and_formants():
    figure = image_figure(compute_frame(build_vowel()), AIM())
    pitch, *formants = (annotation.text for annotation in figure.layout.annotations)
    assert pitch == "pitch 110 Hz · 9.1 ms"
    assert [float(text.split()[0]) for text in formants] == pytest.approx(
        build_vowel().formants_hz[:3], rel=0.03
    )
