"""Synthetic speakers and utterances of the demo corpus, derived from one seed."""

import numpy as np

from sidlab.audio import SPEECH_RMS, Audio
from sidlab.sounds.syllables import Syllables
from sidlab.sounds.voice import Voice
from sidlab.spec import generator

_NOISE_FLOOR_DB = -45  # relative to the speech level


def demo_voice(seed: int, speaker_index: int) -> Voice:
    """Return a demo speaker's voice, without session variability.

    Parameters
    ----------
    seed : int
        Random seed of the corpus.
    speaker_index : int
        Zero-based index of the speaker.

    Returns
    -------
    Voice
    """
    return Voice.random(generator(seed, "demo speaker", int(speaker_index)))


def demo_utterance(
    seed: int,
    speaker_index: int,
    session_index: int,
    utterance_index: int,
    duration_s: float,
    rate_hz: int = 16000,
) -> Audio:
    """Synthesise one utterance of the demo corpus.

    Pitch, vocal effort, speaking rate, tract length and microphone response vary between sessions.

    Parameters
    ----------
    seed : int
        Random seed of the corpus.
    speaker_index, session_index, utterance_index : int
        Zero-based indices, with no upper limit.
    duration_s : float
        Length in seconds.
    rate_hz : int, default 16000
        Sample rate.

    Returns
    -------
    Audio
        Speech at an RMS of at most 0.05, with a noise floor 45 dB below it.
    """
    labels = int(speaker_index), int(session_index)
    voice, session_rng = demo_voice(seed, speaker_index), generator(seed, "demo session", *labels)
    pitch_z, effort_z, rate_z, length_z, microphone_z = session_rng.standard_normal(5).clip(-2, 2).tolist()
    changes = {
        "pitch_hz": voice.pitch_hz * 1.03**pitch_z * 1.01**effort_z,
        "tilt_db": voice.tilt_db * 0.85**effort_z,
        "breathiness": voice.breathiness * 0.9**effort_z,
        "syllables_per_s": voice.syllables_per_s * 1.04**rate_z,
        "tract_length_cm": voice.tract_length_cm * 1.004**length_z,
    }
    rng = generator(seed, "demo utterance", *labels, int(utterance_index))
    sound = Syllables(voice=voice.replace(changes), duration_s=duration_s, seed=int(rng.integers(2**32)))
    samples = sound.render(rate_hz).samples

    # Microphone response: a weak echo at 0.125 ms tilts the spectrum up to 4 kHz.
    lag = max(1, round(rate_hz / 8000))
    samples[lag:] += 0.06 * microphone_z * samples[:-lag]
    noise_range = 12**0.5 * SPEECH_RMS * 10 ** (_NOISE_FLOOR_DB / 20)
    samples += (rng.random(len(samples), np.float32) - 0.5) * noise_range
    audio = Audio(samples, rate_hz)
    return audio.normalise(min(SPEECH_RMS, 0.99 * audio.rms / float(np.abs(samples).max())))
