"""Evaluate how a voice disguise affects each system, in a gallery with five synthetic speakers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sidlab._runtime.parallel import Progress, ignore_progress, split_progress
from sidlab.audio import Audio
from sidlab.disguise.psola import VoiceChange
from sidlab.errors import AudioError
from sidlab.recognition.gallery import Gallery, Identification
from sidlab.recognition.presets import list_systems, preset
from sidlab.sounds import Syllables, Voice
from sidlab.speech.silence_removal import PauseGate

TARGET_NAME = "original"
ENROLMENT_S, TEST_S = 10.0, 4.0
MIN_SPEECH_S = 3.0
_RATE_HZ = 16_000
_GROUP_TRAINING_COST = 12  # relative to codebook enrolment, for progress reporting

# Speaker b has a low pitch with a short vocal tract, and c a high pitch with a long one. They show which of
# the two cues a recogniser relies on.
NONTARGET_VOICES = {
    f"speaker-{letter}": Voice(pitch_hz=pitch_hz, tract_length_cm=length_cm, quirks=0.5, quirk_seed=seed)
    for seed, (letter, pitch_hz, length_cm) in enumerate(
        [("a", 75, 21), ("b", 110, 14), ("c", 180, 17.5), ("d", 165, 14.5), ("e", 240, 12.5)]
    )
}


@dataclass(frozen=True, eq=False)
class TargetSpeaker:
    """The target speaker's enrolment speech, and separate test speech to disguise."""

    enrolment: Audio
    test: Audio | Syllables

    @classmethod
    def from_voice(cls, voice: Voice) -> TargetSpeaker:
        """Synthesise `ENROLMENT_S` of enrolment speech and `TEST_S` of test speech in `voice`."""
        return cls(_synthesise_speech(voice, seed=1), Syllables(voice=voice, duration_s=TEST_S, seed=0))

    @classmethod
    def from_audio(cls, audio: Audio) -> TargetSpeaker:
        """Split the speech of `audio`: two thirds, up to `ENROLMENT_S`, then up to `TEST_S` for the test."""
        speech = PauseGate()(audio).audio
        if (speech_s := speech.duration_s) < MIN_SPEECH_S:
            raise AudioError(
                f"holds {speech_s:.1f} s of speech, too little to enrol on one part and test on another; "
                f"record {MIN_SPEECH_S:g} s or more",
                "The recording",
            )
        enrolment_s = min(ENROLMENT_S, speech_s * 2 / 3)
        return cls(speech.crop(0, enrolment_s), speech.crop(enrolment_s, TEST_S))

    def apply_disguise(self, change: VoiceChange) -> Audio:
        """Return the test speech with `change` applied, by PSOLA or, if it is synthetic, by resynthesis."""
        if isinstance(self.test, Audio):
            return change(self.test)
        return change.modify_sound(self.test).render(_RATE_HZ)


class DisguiseResult(NamedTuple):
    """One system's identifications of the test speech, without and with the disguise."""

    undisguised: Identification
    disguised: Identification


@dataclass(frozen=True, eq=False)
class DisguiseEvaluation:
    """Each system's gallery, and its identification of the undisguised test speech, by system name."""

    target: TargetSpeaker
    galleries: Mapping[str, Gallery]
    baselines: Mapping[str, Identification]

    @classmethod
    def from_target(
        cls, target: TargetSpeaker, systems: Iterable[str] | None = None, progress: Progress = ignore_progress
    ) -> DisguiseEvaluation:
        """Enrol `target` and the non-target voices with each of `systems` (default: `list_systems()`).

        All speakers have the same enrolment duration, so that it does not bias the ranking.
        """
        names = list_systems() if systems is None else list(systems)
        synthesise = partial(_synthesise_speech, duration_s=target.enrolment.duration_s)
        speech = {name: synthesise(voice, 2 + voice.quirk_seed) for name, voice in NONTARGET_VOICES.items()}
        speech[TARGET_NAME] = target.enrolment
        test, galleries, baselines = target.apply_disguise(VoiceChange()), {}, {}
        costs = [_GROUP_TRAINING_COST if preset(name).stores_audio else 1 for name in names]
        for name, system_progress in zip(names, split_progress(progress, costs), strict=True):
            galleries[name] = Gallery(preset(name)).enroll(speech, system_progress)
            baselines[name] = galleries[name].identify(test)
        return cls(target, galleries, baselines)

    def evaluate_disguise(
        self, change: VoiceChange, progress: Progress = ignore_progress
    ) -> dict[str, DisguiseResult]:
        """Identify the test speech, disguised by `change`, with every gallery. Nothing is retrained."""
        test, results = self.target.apply_disguise(change), {}
        for n_done, (name, gallery) in enumerate(self.galleries.items()):
            progress(n_done, len(self.galleries))
            results[name] = DisguiseResult(self.baselines[name], gallery.identify(test))
        return results


def _synthesise_speech(voice: Voice, seed: int, duration_s: float = ENROLMENT_S) -> Audio:
    return Syllables(voice=voice, duration_s=duration_s, seed=seed).render(_RATE_HZ)
