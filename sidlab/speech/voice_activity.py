"""Pause removal that also removes tones, music and long stretches of noise."""

import numpy as np

from sidlab.audio import Audio
from sidlab.speech.silence_removal import (
    STEP_S,
    GatedSpeech,
    PauseGate,
    join_steps,
    measure_powers,
    split_steps,
)
lazy from sidlab.speech.activity_features import HOP_S
lazy from sidlab.speech.speech_detection import detect_speech_frames, find_runs

_MIN_SOUND_S = 0.25  # the level gate has failed if it retains this much of one non-speech segment


class VoiceActivity(PauseGate):
    """Voice activity detection, followed by the level gate on the speech alone.

    It removes tones, hum, music and long stretches of noise. Where the level gate retains none of these, or
    there is no speech at all, the result is that of `PauseGate`.
    """

    def __call__(self, audio: Audio) -> GatedSpeech:
        """Extract the speech of `audio`. Raises `AudioError` if it is silent or shorter than one step."""
        powers = measure_powers(steps := split_steps(audio))
        is_retained = self._select_steps(powers)
        centres_s = (np.arange(len(steps)) + 0.5) * steps.shape[1] / audio.rate_hz
        is_speech = detect_speech_frames(audio).take(np.rint(centres_s / HOP_S).astype(int), mode="clip")
        has_speech = bool((powers[is_speech] > 0).any())
        retained_counts = (is_retained[start:stop].sum() for start, stop in find_runs(~is_speech))
        if has_speech and max(retained_counts, default=0) * STEP_S >= _MIN_SOUND_S:
            is_retained = is_speech.copy()
            is_retained[is_speech] = self._select_steps(powers[is_speech])
        return join_steps(steps, is_retained, audio.rate_hz, has_speech)
