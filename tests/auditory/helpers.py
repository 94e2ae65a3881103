"""Signals and error measures shared by the auditory tests."""

import numpy as np

from sidlab import AIM, Audio, Hearing
from sidlab.auditory.aim.image import Image
from sidlab.sounds import Syllables, Voice, Vowel

RATE_HZ = 20_000
SPEECH = Syllables(duration_s=0.6).render(RATE_HZ)


def build_vowel(name="ae", pitch_hz=110, tract_cm=17.5) -> Vowel:
    return Vowel(vowel=name, voice=Voice(pitch_hz=pitch_hz, tract_length_cm=tract_cm))


def build_sine(frequency_hz, amplitude=0.5) -> Audio:
    return Audio(amplitude * np.sin(2 * np.pi * frequency_hz * np.arange(RATE_HZ // 2) / RATE_HZ), RATE_HZ)


def build_hearing(sound, aim=None) -> Hearing:
    return Hearing(sound.replace({"duration_s": 0.3}).render(RATE_HZ), aim or AIM())


def compute_frame(sound, aim=None) -> Image:
    return build_hearing(sound, aim).image_at(0.21)


def compute_relative_error(actual, expected):
    return np.abs(actual - expected).max() / np.abs(expected).max()
