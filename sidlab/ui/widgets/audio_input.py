"""Audio input widgets: a built-in sound, an upload or a recording, with a degradation and a time window."""

import math
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import streamlit as st

from sidlab.audio import Audio
from sidlab.errors import AudioError, ChannelChoiceError
from sidlab.io.decoding import Channel, read_uploads
from sidlab.noise import Degradation
from sidlab.snippets import SnippetLine
from sidlab.sounds import Sound, Syllables, Vowel
from sidlab.spec import generator
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.server import quotas
from sidlab.ui.server.state import acquire_decode_slot
from sidlab.ui.widgets.controls import (
    format_label,
    render_choice,
    render_segmented_control,
    render_settings,
    render_slider,
)
from sidlab.ui.widgets.fields import get_selectable_kinds
from sidlab.ui.widgets.widget_sync import set_widget_values

BUILT_IN_RATE_HZ = 32_000
WINDOW_S = 5.0
_DEFAULT_SOUND = Vowel()
_LIMITS = {"duration_s": (0.1, 20.0)}
_TOP_FIELDS = {"vowel", "pitch_hz", "tract_length_cm", "frequency_hz", "delay_ms", "iterations", "lowest"}


@dataclass(frozen=True, eq=False)
class AudioSelection:
    """Selected audio and its provenance. `label` is unescaped text, and `sound` is None for a recording.

    `origin` identifies the recording or the kind of built-in sound, and does not change with the settings.
    """

    audio: Audio
    label: str
    sound: Sound | None = None
    degradation: Degradation = field(default_factory=Degradation)
    start_s: float = 0
    is_window: bool = False
    origin: str = field(default_factory=secrets.token_hex)
    channel: Channel = None

    @classmethod
    def from_sound(cls, sound: Sound) -> AudioSelection:
        return cls(sound.render(BUILT_IN_RATE_HZ), sound.label, sound, origin=sound.kind)

    def build_code(self, name: str = "audio") -> list[SnippetLine]:
        """Return snippet lines that assign this audio to the variable `name`."""
        arguments = '"speech.wav"' + f", channel={self.channel!r}" * bool(self.channel)
        lines: list[SnippetLine] = [f"{name} = sidlab.read({arguments}).normalise()  # your recording"]
        if self.sound:
            lines = [(f"{name} = {{}}.render({BUILT_IN_RATE_HZ})", self.sound)]
        if self.is_window:
            lines.append(f"{name} = {name}.crop({self.start_s:g}, {WINDOW_S:g})")
        return lines + build_degradation_code(self.degradation, name)


def build_degradation_code(degradation: Degradation, name: str = "audio") -> list[SnippetLine]:
    """Return snippet lines that apply `degradation` to the variable `name`, as `apply_degradation` does."""
    line = f'{name} = {{}}({name}, generator(0, "listening")).normalise()'
    return ["from sidlab.spec import generator", (line, degradation)] if degradation.is_active else []


def set_explorer_input(audio: Audio, label: str) -> None:
    """Set the explorer's input to `audio`. Call it from a callback or another page."""
    st.session_state["sound-File"] = AudioSelection(audio.normalise(), label)
    set_widget_values({"sound.from": "File"})


def render_sound_input(
    key: str = "sound",
    default: Sound = _DEFAULT_SOUND,
    render_built_in: Callable[[str, Sound], AudioSelection] | None = None,
) -> AudioSelection:
    """Render the source selector and return level-normalised audio: `default` until there is a recording.

    `render_built_in(key, default)` replaces the standard controls for built-in sounds.
    """
    source = render_segmented_control(
        "Source", ["Built-in", "File", "Microphone"], f"{key}.from", format_option=str, width="stretch"
    )
    if source == "Built-in":
        return (render_built_in or _render_built_in_input)(key, default)
    return render_recording_input(key, source) or AudioSelection.from_sound(default)


def render_recording_input(key: str, source: str) -> AudioSelection | None:
    """Render the input for `source`, "File" or "Microphone", and return its level-normalised audio if any."""
    if source == "File":
        # Multiple files are accepted, because a headerless EUROM1 file needs its label file.
        files = st.file_uploader("Sound or video file", None, True, f"{key}-uploader")
        return _load_recording(f"{key}-{source}", files, "")
    render_microphone_warning()
    recording = st.audio_input("Say something", sample_rate=48_000, key=f"{key}-recorder")
    return _load_recording(f"{key}-{source}", [recording] if recording else [], "Your recording")


def render_microphone_warning() -> None:
    """Render a warning if the origin is not secure, where `st.audio_input` fails without an explanation."""
    url = urlsplit(st.context.url or "")
    if url.scheme == "http" and not quotas.is_loopback(url.hostname):
        st.warning("Browsers offer the microphone only over HTTPS: upload a file, or ask the host for HTTPS.")


def _render_built_in_input(key: str, default: Sound) -> AudioSelection:
    kinds = {"vowel": Vowel, "syllables": Syllables} | get_selectable_kinds(Sound)  # type: ignore[type-abstract]
    kind = render_choice("Sound", kinds, f"{key}.kind", default.kind, label_visibility="collapsed")
    sound, key = default if kind == default.kind else kinds[kind](), f"{key}.{kind}"
    panel, expander = st.container(), st.expander("More", type="compact")
    settings = render_settings(sound, key, lambda name: panel if name in _TOP_FIELDS else expander, _LIMITS)
    return AudioSelection.from_sound(sound.from_dict(settings))


def collect_uploads(uploads: Iterable[Any]) -> dict[str, bytes]:
    """Map the name of each of `uploads` to its content. Duplicate names get the suffixes " (2)", " (3)"..."""
    files: dict[str, bytes] = {}
    for upload in uploads:
        path = PurePosixPath(upload.name)
        names = chain([path], (path.with_stem(f"{path.stem} ({index})") for index in count(2)))
        files[next(str(name) for name in names if str(name) not in files)] = upload.getvalue()
    return files


def _load_recording(key: str, files: Sequence[Any], label: str) -> AudioSelection | None:
    """Decode the last of `files` once. It is cached in the session, since a page change clears the widget."""
    state, file_ids = st.session_state, [file.file_id for file in files]
    channel_key, options_key, decoded_key = f"{key}-channel-{file_ids[-1:]}", f"{key}-channels", f"{key}-ids"
    if file_ids and state.get(decoded_key, (None,))[0] != file_ids:
        state.pop(options_key, None)
    channel = state.get(channel_key, state.get(options_key, [None])[0])
    if file_ids and state.get(decoded_key) != (file_ids, channel):
        contents = {file.name: file.getvalue() for file in files[-2:]}
        with acquire_decode_slot() as limits:
            name, audio = read_uploads(contents, channel, limits=limits).popitem()
            if isinstance(audio, ChannelChoiceError):
                state[options_key], channel = [*audio.channels, "mix"], audio.channels[0]
                name, audio = read_uploads(contents, channel, limits=limits).popitem()
        if isinstance(audio, AudioError):
            raise AudioError(audio.reason, label or name)
        title = (label or name) + {None: "", "mix": ", channels mixed"}.get(channel, f", channel {channel}")
        state[key] = AudioSelection(replace(audio.normalise(), note=audio.note), title, channel=channel)
        state[decoded_key] = file_ids, channel
    if file_ids and (channels := state.get(options_key)):
        st.segmented_control(
            "The channels carry different speech. Use",
            channels,
            default=channels[0],
            format_func=lambda option: "Mix" if option == "mix" else f"Channel {option}",
            key=channel_key,
            required=True,
        )
    if (selection := state.get(key)) and selection.audio.note:
        st.warning(escape_markdown(f"{selection.label} {selection.audio.note}."))
    return selection


def render_degradation_controls(key: str = "noise", default: Degradation | None = None) -> Degradation:
    """Render the noise and SNR controls, and an expander with the other settings of a `Degradation`."""
    default, container = default or Degradation(), st.container()
    expander = st.expander("Room, telephone and more", type="compact")
    names = "noise", "room", "channel"
    settings = render_settings(
        default, key, lambda name: container if name == "noise" else expander, names=names
    )
    if settings["noise"]:
        settings["snr_db"] = render_settings(default, key, lambda _: container, names=["snr_db"])["snr_db"]
    return Degradation.from_dict(settings)


def apply_degradation(selection: AudioSelection, degradation: Degradation) -> AudioSelection:
    """Apply `degradation` to `selection` with a fixed seed, normalise the level and extend the label."""
    if not degradation.is_active:
        return selection
    audio = degradation(selection.audio, generator(0, "listening")).normalise()
    descriptions = [
        format_label(stage.kind).lower() for stage in (degradation.room, degradation.channel) if stage
    ]
    if degradation.noise:
        descriptions.append(f"{degradation.noise.kind} noise at {degradation.snr_db:+g} dB SNR")
    label = f"{selection.label}, with synthetic degradation: {', '.join(descriptions)}"
    return replace(selection, audio=audio, label=label, degradation=degradation)


def render_window_slider(selection: AudioSelection, key: str = "window") -> AudioSelection:
    """If `selection` exceeds `WINDOW_S` by 0.5 s or more, render a start slider and crop to that window."""
    audio = selection.audio
    if (max_start_s := audio.duration_s - WINDOW_S) < 0.5:
        return selection
    label = f"Window of {WINDOW_S:g} s, out of {audio.duration_s:.0f} s, from"
    start_s = render_slider(label, 0.0, math.ceil(2 * max_start_s) / 2, 0.0, f"{key}.start_s", step=0.5)
    return replace(selection, audio=audio.crop(start_s, WINDOW_S), start_s=start_s, is_window=True)
