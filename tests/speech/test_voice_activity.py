"""Voice activity detection, on synthetic speech and synthetic non-speech sounds."""

from functools import cache

import numpy as np
import pytest
from numpy.random import default_rng

from benchmarks.non_speech_sounds import RATE_HZ, SYNTHESISERS, convert_to_whisper, synthesise_sound
from sidlab import Audio, Experiment, Gallery, preset
from sidlab.errors import AudioError
from sidlab.papers import colombi, iliadi
from sidlab.recognition.presets import PRESETS
from sidlab.sounds import Vowel, demo_utterance
from sidlab.speech import activity_features
from sidlab.speech.silence_removal import PauseGate
from sidlab.speech.speech_detection import is_speech
from sidlab.speech.voice_activity import VoiceActivity

SPEECH_S = 3


@cache
def create_speech(speaker_index=0):
    """Return 3 s of speech without pauses, with an RMS of 1."""
    speech = PauseGate()(demo_utterance(0, speaker_index, 0, 0, 5)).audio
    return speech.crop(0, SPEECH_S).normalise(1).samples


def compute_retained_s(samples, speech_starts_s):
    """Return the seconds that the detector retains inside and outside the speech at `speech_starts_s`."""
    result = VoiceActivity()(Audio(samples, RATE_HZ))
    offsets_s = result.step_indices[:, None] * result.step_s - np.array(speech_starts_s)
    is_inside = ((offsets_s >= 0) & (offsets_s < SPEECH_S)).any(axis=1)
    return is_inside.sum() * result.step_s, (~is_inside).sum() * result.step_s


@pytest.mark.parametrize("speaker_index", range(6))
def test_clean_speech_gives_the_result_of_the_level_gate(speaker_index):
    audio, settings = demo_utterance(0, speaker_index, 0, 0, 5), {"depth_db": 25, "margin_ms": 30}
    result = VoiceActivity(**settings)(audio)
    np.testing.assert_array_equal(result.step_indices, PauseGate(**settings)(audio).step_indices)
    assert result.is_speech


@pytest.mark.parametrize("name", SYNTHESISERS)
def test_sound_around_and_between_speech_is_removed(name):
    sound = synthesise_sound(name, 2, default_rng(0))
    samples = np.concatenate([sound, create_speech(0), sound, create_speech(1), sound])
    speech_s, other_s = compute_retained_s(samples, [2, 7])
    assert speech_s > 0.9 * 2 * SPEECH_S
    assert other_s < 0.6


@pytest.mark.parametrize("name", SYNTHESISERS)
def test_sound_alone_is_not_speech_and_gives_the_result_of_the_level_gate(name):
    audio = Audio(synthesise_sound(name, 3, default_rng(1)), RATE_HZ)
    result = VoiceActivity()(audio)
    assert result.is_speech is False
    np.testing.assert_array_equal(result.step_indices, PauseGate()(audio).step_indices)


@pytest.mark.parametrize("name", ["425 Hz tone", "DTMF keys", "room tone"])
def test_loud_sound_does_not_set_the_level(name):
    samples = np.append(30 * synthesise_sound(name, 2, default_rng(0)), create_speech())
    assert PauseGate()(Audio(samples, RATE_HZ)).audio.duration_s < 2 + 0.7 * SPEECH_S
    speech_s, other_s = compute_retained_s(samples, [2])
    assert speech_s > 0.9 * SPEECH_S
    assert other_s < 0.05


@pytest.mark.parametrize("snr_db", [10, 20])
def test_long_wait_in_noise_is_removed(snr_db):
    noise = 10 ** (-snr_db / 20) * synthesise_sound("room tone", 28, default_rng(0))
    speech_s, other_s = compute_retained_s(np.pad(create_speech(), (20 * RATE_HZ, 5 * RATE_HZ)) + noise, [20])
    assert speech_s > 0.9 * SPEECH_S
    assert other_s < 0.5


def test_quiet_speaker_after_a_loud_one_is_retained():
    assert compute_retained_s(np.append(create_speech(0), 0.25 * create_speech(1)), [SPEECH_S])[0] > 2


@pytest.mark.parametrize(
    ("name", "snr_db"), [("white noise", -5), ("room tone", 0), ("rain", 0), ("mains hum", 0), ("chords", 15)]
)
def test_speech_over_a_sound_is_retained(name, snr_db):
    noise = 10 ** (-snr_db / 20) * synthesise_sound(name, SPEECH_S, default_rng(0))
    for speaker_index in range(3):
        result = VoiceActivity()(Audio(create_speech(speaker_index) + noise, RATE_HZ))
        assert result.is_speech
        assert result.audio.duration_s > 0.9 * SPEECH_S


def test_whisper_is_speech():
    assert is_speech(Audio(convert_to_whisper(create_speech(), default_rng(0)), RATE_HZ))


@pytest.mark.parametrize(("rate_hz", "gain"), [(8000, 1e-6), (11_025, 1), (48_000, 1e6)])
def test_result_does_not_depend_on_rate_gain_or_offset(rate_hz, gain):
    samples = np.append(synthesise_sound("busy tone", 2, default_rng(0)), create_speech())
    converted_samples = gain * (Audio(samples, RATE_HZ).resample(rate_hz).samples + 2)
    result = VoiceActivity()(Audio(converted_samples, rate_hz))
    assert result.restore_times_s(np.array([0, result.audio.duration_s])) == pytest.approx([2, 5], abs=0.2)


def test_features_do_not_depend_on_the_block_size(monkeypatch):
    tone = synthesise_sound("425 Hz tone", 2 * SPEECH_S, default_rng(0))
    audio = Audio(np.append(create_speech(0), create_speech(1)) + 0.3 * tone, RATE_HZ)
    expected = activity_features.compute_activity_features(audio)
    monkeypatch.setattr(activity_features, "BLOCK_S", 1)
    np.testing.assert_allclose(activity_features.compute_activity_features(audio), expected, atol=0.01)


@pytest.mark.parametrize("n_samples", [160, 161, 700, 2000, 4100])
def test_very_short_audio_is_returned_whole(n_samples):
    audio = Audio(default_rng(0).standard_normal(n_samples), RATE_HZ)
    assert len(VoiceActivity()(audio).audio) == n_samples // 160 * 160


def test_digital_silence_longer_than_a_block_is_removed():
    n_samples = (activity_features.BLOCK_S + 5) * RATE_HZ
    speech_s, other_s = compute_retained_s(np.pad(create_speech(), (0, n_samples)), [0])
    assert speech_s > 0.9 * SPEECH_S
    assert other_s < 0.05
    assert not is_speech(Audio(np.zeros(RATE_HZ), RATE_HZ))


def test_sustained_vowel_gives_features():
    assert len(preset("mfcc").features(Vowel(duration_s=2).render(RATE_HZ))) > 150


def test_enrolling_a_tone_fails_unless_the_level_gate_is_selected():
    speech = {"phone": Audio(synthesise_sound("melody", 3, default_rng(0)), RATE_HZ)}
    with pytest.raises(AudioError, match="contains no speech"):
        Gallery(preset("mfcc")).enroll(speech)
    assert list(Gallery(preset("mfcc").replace({"pauses": "pause-gate"})).enroll(speech).speakers) == [
        "phone"
    ]


def test_presets_detect_voice_activity_and_papers_use_the_level_gate():
    assert {Experiment().pauses, *(preset(name).pauses for name in PRESETS)} == {VoiceActivity()}
    experiments = [*iliadi.EXPERIMENTS.values(), *colombi.EXPERIMENTS.values(), colombi.CROSS_SESSION]
    assert {experiment.pauses for experiment in experiments} == {PauseGate()}
    assert preset("mfcc").replace({"pauses.depth_db": 20}).pauses == VoiceActivity(depth_db=20)
