"""Synthesis targets of vowels and consonants, for a 17.5 cm vocal tract.

The vowel formants are textbook means for male speakers of American English. The consonant values are our
choice, within the usual phonetic ranges.
"""

from typing import Literal, NamedTuple

VowelName = Literal["ae", "aa", "iy", "uw", "eh", "ih", "ao", "uh", "ah", "er"]


class Phone(NamedTuple):
    """Targets of one steady segment. Source amplitudes are relative to the voicing of a vowel."""

    f1_hz: float
    f2_hz: float
    f3_hz: float
    duration_s: float = 0.1
    voicing: float = 1
    aspiration: float = 0
    frication: float = 0
    frication_hz: float = 4000
    frication_width_hz: float = 3000
    nasality: float = 0
    extra_tilt_db: float = 0  # additional spectral tilt from an oral constriction


# ARPAbet symbol: (example word, formant targets).
VOWELS: dict[VowelName, tuple[str, Phone]] = {
    "ae": ("had", Phone(660, 1720, 2410)),
    "aa": ("hod", Phone(730, 1090, 2440)),
    "iy": ("heed", Phone(270, 2290, 3010)),
    "uw": ("who'd", Phone(300, 870, 2240)),
    "eh": ("head", Phone(530, 1840, 2480)),
    "ih": ("hid", Phone(390, 1990, 2550)),
    "ao": ("hawed", Phone(570, 840, 2410)),
    "uh": ("hood", Phone(440, 1020, 2240)),
    "ah": ("hud", Phone(640, 1190, 2390)),
    "er": ("heard", Phone(490, 1350, 1690)),
}
SCHWA = Phone(470, 1480, 2480)

# Formant loci and frication spectrum of each place of articulation.
_LABIAL = Phone(260, 1000, 2250, frication=0.03, frication_hz=2500, frication_width_hz=6000)
_ALVEOLAR = Phone(260, 1700, 2650, frication=0.28, frication_hz=5200, frication_width_hz=3000)
_POSTALVEOLAR = Phone(280, 1850, 2550, frication=0.28, frication_hz=3200, frication_width_hz=2200)
_VELAR = Phone(260, 1900, 2350, frication=0.15, frication_hz=1900, frication_width_hz=1500)


def _build_stop(locus: Phone, is_voiced: bool) -> tuple[Phone, ...]:
    closure = locus._replace(duration_s=0.05, voicing=0.2 * is_voiced, frication=0, extra_tilt_db=24)
    burst = locus._replace(duration_s=0.012 if is_voiced else 0.022, voicing=0.2 * is_voiced)
    aspiration = locus._replace(f1_hz=450, duration_s=0.025, voicing=0, aspiration=0.6, frication=0.02)
    return (closure, burst) if is_voiced else (closure, burst, aspiration)


def _build_fricative(locus: Phone, is_voiced: bool) -> tuple[Phone, ...]:
    if is_voiced:
        frication = locus.frication / 2
        return (locus._replace(duration_s=0.065, voicing=0.3, frication=frication, extra_tilt_db=14),)
    return (locus._replace(voicing=0),)


def _build_nasal(locus: Phone) -> tuple[Phone, ...]:
    return (locus._replace(duration_s=0.07, voicing=0.8, frication=0, nasality=1, extra_tilt_db=5),)


def _build_glide(*formants_hz: float) -> tuple[Phone, ...]:
    return (Phone(*formants_hz)._replace(duration_s=0.06, voicing=0.7, extra_tilt_db=3),)


# Symbol: (approximate relative frequency in English, segments).
CONSONANTS: dict[str, tuple[float, tuple[Phone, ...]]] = {
    "p": (2, _build_stop(_LABIAL, is_voiced=False)),
    "b": (2, _build_stop(_LABIAL, is_voiced=True)),
    "t": (6, _build_stop(_ALVEOLAR, is_voiced=False)),
    "d": (5, _build_stop(_ALVEOLAR, is_voiced=True)),
    "k": (3, _build_stop(_VELAR, is_voiced=False)),
    "g": (1, _build_stop(_VELAR, is_voiced=True)),
    "f": (2.5, _build_fricative(_LABIAL, is_voiced=False)),
    "v": (5, _build_fricative(_LABIAL, is_voiced=True)),
    "s": (5, _build_fricative(_ALVEOLAR, is_voiced=False)),
    "z": (3, _build_fricative(_ALVEOLAR, is_voiced=True)),
    "sh": (1.5, _build_fricative(_POSTALVEOLAR, is_voiced=False)),
    "h": (2, (SCHWA._replace(duration_s=0.06, voicing=0, aspiration=0.6),)),
    "m": (3, _build_nasal(_LABIAL)),
    "n": (7, _build_nasal(_ALVEOLAR)),
    "ng": (1, _build_nasal(_VELAR)),
    "l": (4, _build_glide(360, 1000, 2700)),
    "r": (4, _build_glide(360, 1100, 1500)),
    "w": (2.5, _build_glide(300, 680, 2200)),
    "y": (1, _build_glide(270, 2150, 2950)),
}
