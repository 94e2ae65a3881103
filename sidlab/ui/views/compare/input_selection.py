"""The controls for inputs A and B. B inherits A's sound and model, and each preset overrides one setting."""

from dataclasses import replace
from typing import NamedTuple

import streamlit as st

from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.model import AIM
from sidlab.noise import Babble, Degradation
from sidlab.sounds import Voice, Vowel
from sidlab.ui.widgets.audio_input import (
    AudioSelection,
    apply_degradation,
    render_degradation_controls,
    render_sound_input,
    render_window_slider,
)
from sidlab.ui.widgets.controls import render_choice, render_toggle
from sidlab.ui.widgets.model_controls import render_aim_controls


class ComparisonPreset(NamedTuple):
    """The default differences of input B from input A."""

    title: str
    has_separate_sound: bool = False
    degradation: Degradation | None = None
    compression: str = "as-A"


COMPARISON_PRESETS = {
    "noise": ComparisonPreset("Clean and noisy", degradation=Degradation(noise=Babble())),
    "speakers": ComparisonPreset("Two speakers", has_separate_sound=True),
    "compression": ComparisonPreset("Compression off and on", compression="log"),
}
_DEFAULT_SOUND_B = Vowel(voice=Voice(pitch_hz=200, tract_length_cm=14.8))


class ComparisonInput(NamedTuple):
    """A sound and the model that analyses it."""

    source: AudioSelection
    aim: AIM

    @property
    def hearing(self) -> Hearing:
        return Hearing(self.source.audio, self.aim)

    def format_differences(self, other: ComparisonInput) -> str:
        """Return the sound's label, followed by the model settings that differ from those of `other`."""
        settings, other_settings = _format_settings(self.aim), _format_settings(other.aim)
        differences = [text for path, text in settings.items() if other_settings.get(path, text) != text]
        return "; ".join([self.source.label, *differences])


def _format_settings(aim: AIM) -> dict[str, str]:
    return {
        path: f"{field.title}: {getattr(value, 'kind', value)}".lower()
        for path, value, field in aim.iterate_settings()
    }


def render_inputs(preset_name: str) -> tuple[ComparisonInput, ComparisonInput]:
    """Render the controls of A and B. B's widget keys include `preset_name`, so each preset retains edits."""
    preset, key = COMPARISON_PRESETS[preset_name], f"b.{preset_name}"
    tab_a, tab_b = st.tabs(["Sound A", "Sound B"])
    with tab_a:
        source_a = render_window_slider(render_sound_input("a.sound"), "a.window")
        degradation_a = render_degradation_controls("a.noise")
        st.subheader("Model", anchor=False)
        aim_a = render_aim_controls("a.model")
    with tab_b:
        if render_toggle("A sound of its own", f"{key}.own_sound", preset.has_separate_sound):
            source_b = render_window_slider(render_sound_input("b.sound", _DEFAULT_SOUND_B), "b.window")
        else:
            source_b = replace(source_a, label="The same sound")
        degradation_b = render_degradation_controls(f"{key}.noise", preset.degradation)
        st.subheader("Model", anchor=False)
        if render_toggle("A model of its own", f"{key}.own_model"):
            aim_b = render_aim_controls("b.model")
        else:
            options = ["as-A", "none", "sqrt", "log"]
            compression = render_choice("Compression", options, f"{key}.compression", preset.compression)
            aim_b = aim_a if compression == "as-A" else aim_a.replace({"hair_cell.compression": compression})
    input_a = ComparisonInput(apply_degradation(source_a, degradation_a), aim_a)
    return input_a, ComparisonInput(apply_degradation(source_b, degradation_b), aim_b)
