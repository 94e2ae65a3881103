import numpy as np
import pytest

from sidlab import Audio, Gallery, preset
from sidlab.errors import AudioError
from sidlab.sounds import Tone, demo_utterance
from sidlab.timeline import diarisation, timeline

RATE_HZ = 16_000


def synthesise_speech(speaker_index, utterance_index, duration_s):
    audio = demo_utterance(1, speaker_index, 0, utterance_index, max(4, duration_s))
    return audio.resample(RATE_HZ).crop(0, duration_s).normalise()


def create_silence(duration_s):
    return Audio(np.zeros(duration_s * RATE_HZ), RATE_HZ)


def concatenate_audio(*parts):
    return Audio(np.concatenate([part.samples for part in parts]), RATE_HZ)


def assert_turns(turns, expected):
    assert [turn.speaker for turn in turns] == [speaker for _, _, speaker in expected]
    np.testing.assert_allclose([turn[:2] for turn in turns], [turn[:2] for turn in expected], atol=0.35)


@pytest.fixture(scope="module")
def gallery():
    return Gallery("mfcc").enroll({"a": synthesise_speech(0, 0, 12), "b": synthesise_speech(2, 0, 12)})


def test_one_second_interjection_is_kept(gallery):
    parts = [synthesise_speech(*arguments) for arguments in [(2, 1, 5), (0, 1, 6), (2, 2, 1), (0, 2, 6)]]
    turns = timeline(gallery, concatenate_audio(*parts))
    assert_turns(turns, [(0, 5, "b"), (5, 11, "a"), (11, 12, "b"), (12, 18, "a")])


def test_one_speaker_gallery_gives_unknown_turn_a_best_match(gallery):
    audio = concatenate_audio(synthesise_speech(0, 1, 6), synthesise_speech(2, 1, 6))
    turns = timeline(gallery := gallery.remove("b"), audio)
    assert_turns(turns, [(0, 6, "a"), (6, 12, None)])
    assert [turn.best_match for turn in turns] == ["a", "a"]


def test_turns_span_blocks_and_short_pauses_but_not_silent_blocks(gallery, monkeypatch):
    monkeypatch.setattr(diarisation, "_MAX_BLOCK_S", 5)
    speech = synthesise_speech(0, 1, 4)
    audio = concatenate_audio(speech, create_silence(1), speech, create_silence(7), speech)
    assert_turns(timeline(gallery, audio), [(0, 9, "a"), (16, 20, "a")])


def test_closed_set_gallery_names_every_voice_without_confidence():
    gallery = Gallery(preset("mfcc").replace({"open_set": None})).enroll({"a": synthesise_speech(0, 0, 4)})
    (turn,) = timeline(gallery, synthesise_speech(2, 1, 3))
    assert (turn.speaker, turn.confidence) == ("a", None)


def test_tone_has_no_turns_and_silence_raises(gallery):
    assert timeline(gallery, Tone(duration_s=3).render(RATE_HZ)) == ()
    with pytest.raises(AudioError, match="contains only silence"):
        timeline(gallery, create_silence(3))
