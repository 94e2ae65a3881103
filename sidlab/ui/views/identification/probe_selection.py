"""Selection of the probe: a recording, or corpus speech that is not enrolled."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import streamlit as st

from sidlab.corpora import Utterance
from sidlab.noise import Degradation
from sidlab.snippets import SnippetLine
from sidlab.timeline import Turn, concatenate_turns
from sidlab.ui.corpus_state import CorpusSelection, get_corpus_selection
from sidlab.ui.views.identification.gallery_state import GallerySet, get_demo_selection
from sidlab.ui.widgets.audio_input import (
    AudioSelection,
    apply_degradation,
    build_degradation_code,
    render_recording_input,
)
from sidlab.ui.widgets.controls import register_widget, render_segmented_control, render_selectbox

_MAX_CONVERSATION_TARGETS = 3


class ProbeSpeaker(NamedTuple):
    """A corpus speaker's utterances that are not enrolled. `enrolled_name` is None for an impostor."""

    enrolled_name: str | None
    selection: CorpusSelection
    utterances: tuple[Utterance, ...]


@dataclass(frozen=True)
class Probe:
    """Either `recording`, or the concatenation of `segments`: (speaker, index in their utterances)."""

    label: str
    recording: AudioSelection | None = None
    segments: tuple[tuple[ProbeSpeaker, int], ...] = ()

    @property
    def true_speakers(self) -> list[str | None]:
        return [speaker.enrolled_name for speaker, _ in self.segments]

    def load_audio(self, degradation: Degradation) -> tuple[AudioSelection, list[Turn]]:
        """Return the audio after `degradation`, and the reference turns (none for a recording)."""
        if self.recording:
            return apply_degradation(self.recording, degradation), []
        sounds = [speaker.utterances[index].load().normalise() for speaker, index in self.segments]
        audio, turns = sounds[0], [Turn(0, sounds[0].duration_s, self.true_speakers[0])]
        if len(sounds) > 1:
            audio, turns = concatenate_turns(sounds, self.true_speakers)
        return apply_degradation(AudioSelection(audio, self.label), degradation), turns

    def build_code(self, degradation: Degradation) -> list[SnippetLine]:
        """Return the snippet lines that define `audio`."""
        lines: list[SnippetLine] = self.recording.build_code() if self.recording else []
        previous_selection, is_conversation = None, len(self.segments) > 1
        expression = "corpus.get_utterances({})[{}].load().normalise()"
        template = f"segments.append({expression})" if is_conversation else f"audio = {expression}"
        for (_, selection, utterances), index in self.segments:
            lines += [] if selection is previous_selection else selection.build_code()
            previous_selection, name = selection, utterances[index].speaker
            lines.append((template, name, selection.corpus.get_utterances(name).index(utterances[index])))
        if is_conversation:
            lines = ["from sidlab.timeline import concatenate_turns", "segments = []", *lines]
            lines.append(("audio, reference_turns = concatenate_turns(segments, {})", self.true_speakers))
        return lines + build_degradation_code(degradation)


def list_probe_speakers(gallery_set: GallerySet) -> dict[str, ProbeSpeaker]:
    """Map labels to targets and impostors. A corpus speaker with an enrolled name is never an impostor."""
    speakers = {
        f"{name} (enrolled)": ProbeSpeaker(name, origin.selection, origin.test_utterances)
        for name in gallery_set.speakers
        if (origin := gallery_set.origins[name]).selection and origin.test_utterances
    }
    selection = get_demo_selection() if gallery_set.is_demo else get_corpus_selection()
    used_names = {*gallery_set.speakers, *(origin.corpus_speaker for origin in gallery_set.origins.values())}
    for name in selection.corpus.speakers:
        if name not in used_names:
            utterances = selection.corpus.get_utterances(name)
            speakers[f"{name} (stranger)"] = ProbeSpeaker(None, selection, utterances)
    return speakers


def _build_conversation(speakers: Collection[ProbeSpeaker]) -> Probe:
    """Concatenate one turn per target, one impostor's turn, and a second turn per target."""
    targets = [speaker for speaker in speakers if speaker.enrolled_name][:_MAX_CONVERSATION_TARGETS]
    impostors = [speaker for speaker in speakers if not speaker.enrolled_name][:1]
    segments = [(speaker, 0) for speaker in targets + impostors]
    segments += [(speaker, 1) for speaker in targets if len(speaker.utterances) > 1]
    is_synthetic = any(speaker.selection.unfiltered.is_synthetic for speaker, _ in segments)
    label = f"Held-out {'synthetic' if is_synthetic else 'corpus'} speech, joined end to end"
    return Probe(label, segments=tuple(segments))


def render_probe_input(gallery_set: GallerySet, is_conversation: bool) -> Probe | None:
    """Render the probe controls. Return the probe, or None if there is no audio to test."""
    source = render_segmented_control(
        "Test on", ["Microphone", "File", "Corpus"], "who.test", "Corpus", width="stretch"
    )
    if source != "Corpus":
        recording = render_recording_input("who-test", source)
        return Probe(recording.label, recording) if recording else None
    if not (speakers := list_probe_speakers(gallery_set)):
        st.caption("All of the corpus's speech may have been enrolled, so none of it makes a fair test.")
        return None
    if is_conversation:
        st.caption("Held-out speech takes turns. Record or drop a conversation to try a real one.")
        return _build_conversation(speakers.values())
    label = render_selectbox("Voice", speakers, "who.voice", in_url=False, label_visibility="collapsed")
    speaker, clip_number = (
        speakers[label],
        st.number_input("Clip", 1, 999, 1, **register_widget("who.clip", 1)),
    )
    index = (clip_number - 1) % len(speaker.utterances)
    kind = "synthetic speech" if speaker.selection.unfiltered.is_synthetic else "speech"
    prefix = "Held-out" if speaker.enrolled_name else "Unheard"
    return Probe(f"{prefix} {kind} of {label}", segments=((speaker, index),))
