"""The controls that select a voice and a `VoiceChange`."""

from itertools import cycle

import streamlit as st

from sidlab.audio import Audio
from sidlab.disguise import VoiceChange
from sidlab.snippets import SnippetLine
from sidlab.sounds import Sound, Syllables, Vowel
from sidlab.ui.widgets.audio_input import BUILT_IN_RATE_HZ, AudioSelection
from sidlab.ui.widgets.controls import render_segmented_control, render_settings, render_slider
from sidlab.ui.widgets.widget_sync import set_widget_values

_PITCH_KEY, _LENGTH_KEY = "change.pitch_semitones", "change.tract_length_percent"
_EXAMPLES = {"Pitch only": (7.0, 100), "Size only": (0.0, 75), "Child": (12.0, 70), "Giant": (-7.0, 125)}


def render_synthetic_input(key: str, _default: Sound) -> AudioSelection:
    """Render the choice of a synthetic sound. Its pitch and vocal-tract length are fixed, as a reference."""
    if render_segmented_control("Sound", ["vowel", "syllables"], f"{key}.kind", width="stretch") == "vowel":
        with st.container():
            settings = render_settings(Vowel(), f"{key}.vowel", names=["vowel"])
        return AudioSelection.from_sound(Vowel.from_dict(settings))
    return AudioSelection.from_sound(Syllables())


def render_change_controls() -> VoiceChange:
    """Render the pitch and vocal-tract length sliders, and buttons that set them to example values."""
    pitch_help, length_help = (field.description for field in VoiceChange.model_fields.values())
    change = VoiceChange(
        pitch_semitones=render_slider("Pitch", -12.0, 12.0, 7.0, _PITCH_KEY, 0.5, help=pitch_help),
        tract_length_percent=render_slider("Vocal-tract length", 60, 140, 80, _LENGTH_KEY, help=length_help),
    )
    st.space("xxsmall")  # for the slider's end labels, which appear while it is dragged
    for column, (name, values) in zip(cycle(st.columns(2, gap="xsmall")), _EXAMPLES.items()):
        settings = dict(zip((_PITCH_KEY, _LENGTH_KEY), values, strict=True))
        column.button(name, f"change-{name}", on_click=set_widget_values, args=(settings,), width="stretch")
    return change


def apply_change(source: AudioSelection, change: VoiceChange) -> tuple[Audio, str, SnippetLine]:
    """Return `source` after `change`, its description, and the snippet line that defines `changed_audio`."""
    if isinstance(source.sound, Vowel | Syllables):
        sound, original_voice = change.modify_sound(source.sound), source.sound.voice
        label = (
            f"Synthetic voice: {original_voice.pitch_hz:.0f} → {sound.voice.pitch_hz:.0f} Hz, "
            f"vocal tract {original_voice.tract_length_cm:.1f} → {sound.voice.tract_length_cm:.1f} cm"
        )
        line = f"changed_audio = change.modify_sound({{}}).render({BUILT_IN_RATE_HZ})", source.sound
        return sound.render(BUILT_IN_RATE_HZ), label, line
    label = f"{source.label}: pitch × {change.pitch_ratio:.2f}, formants × {change.formant_ratio:.2f}"
    return change(source.audio), label, "changed_audio = change(audio)"
