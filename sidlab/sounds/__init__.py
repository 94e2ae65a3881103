"""Synthetic test sounds and speech, which require no audio files."""

from sidlab.sounds.base import Sound
from sidlab.sounds.demo import demo_utterance, demo_voice
from sidlab.sounds.noises import Hiss, RippledNoise
from sidlab.sounds.periodic import Clicks, Harmonics, Tone
from sidlab.sounds.syllables import Syllables
from sidlab.sounds.voice import Voice
from sidlab.sounds.vowel import Vowel
from sidlab.spec import import_submodules

__all__ = [
    "Clicks",
    "Harmonics",
    "Hiss",
    "RippledNoise",
    "Sound",
    "Syllables",
    "Tone",
    "Voice",
    "Vowel",
    "demo_utterance",
    "demo_voice",
]

import_submodules(__name__)
