"""A lesson on pitch (including the missing fundamental and rippled noise) and vocal-tract length."""

import streamlit as st

from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.model import AIM
from sidlab.auditory.formants import find_formants
from sidlab.auditory.pitch import find_pitch
from sidlab.plots import image_figure
from sidlab.snippets import SnippetLine
from sidlab.sounds import Harmonics, RippledNoise, Sound, Voice, Vowel
from sidlab.ui.lessons import LessonSummary, register_lesson
from sidlab.ui.lessons.layout import HEIGHT_PX, RATE_HZ, render_figure
from sidlab.ui.page_layout import create_row
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.widgets.controls import register_widget, render_slider

_AIM = AIM().replace({"n_lags": 300, "half_life_ms": 200})  # a long half-life stabilises the noise's ridge
_FRAME_TIME_S = 0.9
_LOWEST_HARMONIC = 4
_SMALL_SPEAKER, _NO_FUNDAMENTAL, _RIPPLED_NOISE = "A smaller speaker", "No fundamental", "Rippled noise"


@register_lesson(
    3,
    "Pitch",
    "Where is pitch, and where is size?",
    "A sound that repeats leaves an upright **ridge** at its period. The mouth and throat leave bright "
    "bands, the **formants**. What moves each of them?",
)
def render_lesson(panel: Container) -> LessonSummary:
    with panel:
        pitch_hz = render_slider("Pitch of both", 80, 160, 110, "lesson.pitch.pitch_hz", step=5)
        alternatives: dict[str, Sound] = {
            _SMALL_SPEAKER: Vowel(voice=Voice(pitch_hz=pitch_hz, tract_length_cm=12)),
            _NO_FUNDAMENTAL: Harmonics(pitch_hz=pitch_hz, lowest=_LOWEST_HARMONIC, highest=16),
            _RIPPLED_NOISE: RippledNoise(delay_ms=round(1000 / pitch_hz, 2), iterations=16),
        }
        title = st.radio(
            "Compare with", list(alternatives), **register_widget("lesson.pitch.other", _SMALL_SPEAKER)
        )
    sounds = {"A large speaker": Vowel(voice=Voice(pitch_hz=pitch_hz)), title: alternatives[title]}
    frames = []
    for (name, sound), column in zip(sounds.items(), st.columns(2), strict=True):
        audio = sound.render(RATE_HZ)
        frames.append(Hearing(audio, _AIM).image_at(_FRAME_TIME_S))
        with column.container(gap="xxsmall"):
            with create_row(wrap=False):
                st.markdown(f"**{name}**", width="content")
                st.audio(audio.to_wav())
            render_figure(image_figure(frames[-1], height=HEIGHT_PX - 44), f"lesson-pitch-{len(frames)}")

    left_ms, right_ms = (1000 / find_pitch(frame.temporal_profile, frame.rate_hz).hz for frame in frames)
    ridge_text = f"the ridge is at **{left_ms:.1f} ms** on the left and **{right_ms:.1f} ms** on the right"
    large_hz, small_hz = (find_formants(frame.spectral_profile, _AIM)[0] for frame in frames)
    conclusion = {
        _SMALL_SPEAKER: f"**Pitch runs across; size runs up and down.** A shorter throat lifts the first "
        f"formant from about **{large_hz:.0f}** to **{small_hz:.0f} Hz**, while {ridge_text}. "
        "Now move the pitch.",
        _NO_FUNDAMENTAL: f"**You can hear a note that is not there.** This sound has no tone below "
        f"**{_LOWEST_HARMONIC * pitch_hz} Hz**, so the bottom of its image is dark. But it still repeats "
        f"{pitch_hz} times a second: {ridge_text}.",
        _RIPPLED_NOISE: f"**Even noise can have a pitch.** This hiss is added to its own echo, over and "
        f"over. It never repeats exactly, but one interval keeps turning up, and that is enough: "
        f"{ridge_text}.",
    }[title]
    code: list[SnippetLine] = [
        "from sidlab.plots import image_figure",
        ("aim = {}", _AIM),
        ("for sound in {}:", list(sounds.values())),
        f"    image_figure(sidlab.Hearing(sound.render({RATE_HZ}), aim).image_at({_FRAME_TIME_S})).show()",
    ]
    return LessonSummary(
        conclusion, "Synthetic sounds. The curves are each image’s row and column means.", code
    )
