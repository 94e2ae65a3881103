"""Open-set decisions on synthetic targets, impostors and non-speech sounds."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.random import default_rng
from scipy import signal

from sidlab import Audio, Gallery, preset, read
from sidlab.errors import SettingError
from sidlab.noise import Degradation, Pink, TelephoneBand
from sidlab.recognition.presets import PRESETS
from sidlab.speech.speech_detection import is_speech
from tests.processes import synthesise_speech

RATE_HZ = 16_000


@cache
def build_gallery(preset_name, n_speakers):
    return Gallery(preset(preset_name)).enroll(
        {
            f"speaker-{speaker_index}": synthesise_speech(speaker_index, 0, 12)
            for speaker_index in range(n_speakers)
        }
    )


def synthesise_melody(n_harmonics, note_s=0.3, vibrato_depth=0.0, chord_ratios=(1,)):
    times_s = np.arange(round(note_s * RATE_HZ)) / RATE_HZ
    cycles = np.cumsum(1 + vibrato_depth * np.sin(2 * np.pi * 5.5 * times_s)) / RATE_HZ
    partials = [
        (ratio * harmonic, 1 / harmonic) for ratio in chord_ratios for harmonic in range(1, n_harmonics + 1)
    ]
    notes = [
        sum(amplitude * np.sin(2 * np.pi * frequency_hz * ratio * cycles) for ratio, amplitude in partials)
        * np.exp(-4 * times_s)
        for frequency_hz in 130 * 2 ** (default_rng(0).integers(14, size=12) / 12)
    ]
    return np.concatenate(notes)


def synthesise_coughs():
    """Synthesise three noise bursts through two resonators, each followed by 60 ms of glottal pulses."""
    times_s = np.arange(RATE_HZ * 7 // 10) / RATE_HZ
    pulses = np.diff(np.floor(np.cumsum(260 - 200 * times_s) / RATE_HZ), prepend=0)
    source = default_rng(0).standard_normal(len(times_s)) * np.exp(-12 * times_s) + 3 * pulses * (
        abs(times_s - 0.22) < 0.03
    )
    return np.tile(
        sum(
            signal.lfilter(*signal.iirpeak(frequency_hz, 4, RATE_HZ), source) for frequency_hz in (550, 1600)
        ),
        3,
    )


NON_SPEECH_SOUNDS = {
    "white noise": lambda: default_rng(0).standard_normal(3 * RATE_HZ),
    "pink noise": lambda: Pink().render(3 * RATE_HZ, RATE_HZ, default_rng(0), []),
    "tone": lambda: np.sin(2 * np.pi * 440 * np.arange(3 * RATE_HZ) / RATE_HZ),
    "buzz": lambda: signal.sawtooth(2 * np.pi * 120 * np.arange(3 * RATE_HZ) / RATE_HZ),
    "whistled tune": lambda: synthesise_melody(1),
    "plucked tune": lambda: synthesise_melody(12),
    "quick tune": lambda: synthesise_melody(12, note_s=0.15),
    "tune with vibrato": lambda: synthesise_melody(12, vibrato_depth=0.01),
    "chords": lambda: synthesise_melody(6, chord_ratios=(1, 1.26, 1.5)),
    "coughs": synthesise_coughs,
}


@pytest.mark.parametrize("preset_name", ["robust", "mfcc", "sai"])
@pytest.mark.parametrize("sound_name", NON_SPEECH_SOUNDS)
def test_non_speech_is_ranked_but_rejected(preset_name, sound_name):
    samples = NON_SPEECH_SOUNDS[sound_name]()
    samples = samples + 0.003 * samples.std() * default_rng(1).standard_normal(len(samples))
    result = build_gallery(preset_name, 8).identify(Audio(samples, RATE_HZ))
    assert (result.speaker, result.is_speech, len(result.ranking)) == (None, False, 8)


@pytest.mark.parametrize("duration_s", [1, 4, 40])
def test_speech_is_detected_at_any_duration(duration_s):
    assert all(is_speech(synthesise_speech(speaker_index, 1, duration_s)) for speaker_index in range(6))


@pytest.mark.parametrize("n_speakers", [1, 3, 8])
@pytest.mark.parametrize(
    "preset_name", [pytest.param(name, marks=[pytest.mark.soak] * ("boxes" in name)) for name in PRESETS]
)
def test_targets_are_accepted_more_often_than_impostors(preset_name, n_speakers):
    gallery = build_gallery(preset_name, n_speakers)
    target_probes = [(index % n_speakers, 1 + index) for index in range(8)]
    n_correct = sum(
        gallery.identify(synthesise_speech(speaker_index, utterance_index, 4)).speaker
        == f"speaker-{speaker_index}"
        for speaker_index, utterance_index in target_probes
    )
    impostor_probes = [synthesise_speech(speaker_index, 1, 4) for speaker_index in range(20, 28)]
    n_false_acceptances = sum(gallery.identify(probe).speaker is not None for probe in impostor_probes)
    assert n_false_acceptances <= 3
    assert n_correct >= (5 if preset_name.startswith("sai") else 7)


@pytest.mark.parametrize("noise_name", ["wind", "street"])
def test_recorded_noise_is_not_detected_as_speech(shared_directory, noise_name):
    noise = read(shared_directory / f"data/noise/{noise_name}.flac")
    assert not any(is_speech(noise.crop(start_s, 4)) for start_s in (0, 3, 6))


def test_verify_returns_ranking_score_and_accepts_only_the_identified_speaker():
    gallery, clip = build_gallery("robust", 8), synthesise_speech(2, 1, 4)
    for speaker, score in gallery.identify(clip).ranking:
        assert gallery.verify(speaker, clip) == (speaker, score, speaker == "speaker-2")
    with pytest.raises(SettingError, match="no enrolled speaker 'z'"):
        gallery.verify("z", clip)


def test_voiceprints_match_targets_and_leave_ranking_unchanged():
    gallery = build_gallery("robust", 3)
    similarities = np.array(
        [
            gallery.identify(synthesise_speech(speaker_index, 1, 4)).scores.voiceprint_scores
            for speaker_index in (0, 1, 2, 20)
        ]
    )
    assert similarities[:3].argmax(axis=1).tolist() == [0, 1, 2]
    assert similarities[3].max() < similarities.diagonal().min() <= 1
    reduced_gallery = Gallery(gallery.system.replace({"voiceprints": None}), gallery.enrolled, gallery.state)
    assert (
        reduced_gallery.identify(synthesise_speech(0, 1, 4)).ranking
        == gallery.identify(synthesise_speech(0, 1, 4)).ranking
    )


@pytest.mark.parametrize("voiceprints", [{}, None])
@pytest.mark.parametrize(
    ("change", "expected_speakers"),
    [
        ({}, ["speaker-0", None]),
        ({"open_set.margin": -5}, ["speaker-0"] * 2),
        ({"open_set.margin": 5}, [None] * 2),
        ({"open_set.strangers_percent": 100}, ["speaker-0"] * 2),
        ({"open_set.strangers_percent": 0}, [None] * 2),
    ],
)
def test_settings_shift_the_threshold(voiceprints, change, expected_speakers):
    gallery = build_gallery("mfcc", 1)
    adjusted_gallery = Gallery(
        gallery.system.replace(change | {"voiceprints": voiceprints}), gallery.enrolled
    )
    assert [
        adjusted_gallery.identify(synthesise_speech(speaker_index, 1, 4)).speaker for speaker_index in (0, 20)
    ] == expected_speakers


@pytest.mark.parametrize("preset_name", ["robust", "mfcc"])
def test_open_set_none_always_accepts_best_match(preset_name):
    gallery = build_gallery(preset_name, 3)
    closed_set_gallery = Gallery(gallery.system.replace({"open_set": None}), gallery.enrolled, gallery.state)
    for probe in synthesise_speech(20, 1, 4), Audio(NON_SPEECH_SOUNDS["tone"](), RATE_HZ):
        open_set_result, result = gallery.identify(probe), closed_set_gallery.identify(probe)
        assert (open_set_result.speaker, open_set_result.ranking) == (None, result.ranking)
        assert (result.speaker, result.confidence, result.is_speech) == (
            result.ranking[0].speaker,
            None,
            True,
        )
        assert closed_set_gallery.verify(result.speaker, probe).accepted


@pytest.mark.parametrize("change", [{}, {"voiceprints": None}, {"open_set.margin": 0.3}])
@pytest.mark.parametrize("preset_name", ["robust", "mfcc"])
def test_speaker_is_named_exactly_if_confidence_exceeds_half(preset_name, change):
    gallery = build_gallery(preset_name, 3)
    gallery = Gallery(gallery.system.replace(change), gallery.enrolled, gallery.state)
    results = [gallery.identify(synthesise_speech(index, 1, 4)) for index in (0, 1, 2, 20, 21, 22)]
    assert {(result.speaker is not None, result.confidence > 0.5) for result in results} == {
        (True, True),
        (False, False),
    }


@pytest.mark.parametrize("change", [{"speech_s": 1}, {"noise_level": 0.5}])
def test_weak_score_is_accepted_only_for_a_degraded_clip(change):
    gallery = build_gallery("mfcc", 1)
    scores = gallery.identify(synthesise_speech(0, 1, 4)).scores._replace(speech_s=4, noise_level=0)

    def find_threshold(scores):
        candidates = (scores._replace(voiceprint_scores=np.array([x])) for x in np.arange(0, 1, 0.002))
        return next(x.voiceprint_scores for x in candidates if gallery.calibrator.compute_log_odds(x, 0) > 0)

    assert 0 < find_threshold(scores._replace(**change)) < find_threshold(scores)


def test_large_gallery_needs_more_evidence():
    gallery = build_gallery("mfcc", 1)
    scores = gallery.identify(synthesise_speech(0, 1, 4)).scores

    def compute_log_odds(n_speakers):
        calibrator = replace(gallery.calibrator, speakers=gallery.calibrator.speakers * n_speakers)
        return calibrator.compute_log_odds(scores._replace(voiceprint_scores=0.2 * np.eye(n_speakers)[0]), 0)

    assert compute_log_odds(1000) < compute_log_odds(140) < compute_log_odds(30)


def test_two_names_for_one_voice_lower_the_confidence():
    gallery, clip = build_gallery("mfcc", 1), synthesise_speech(0, 1, 4)
    twins = gallery.merge(gallery.rename("speaker-0", "twin"))
    assert twins.identify(clip).confidence < gallery.identify(clip).confidence


def convert_to_telephone(audio):
    return Degradation(channel=TelephoneBand())(audio, default_rng(0))


@pytest.mark.parametrize("preset_name", ["robust", "mfcc"])
def test_wide_band_probe_matches_narrow_band_enrolment(preset_name):
    speech = {f"speaker-{index}": synthesise_speech(index, 0, 12).resample(8000) for index in (1, 2, 3)}
    gallery = Gallery(preset(preset_name)).enroll(speech)
    names = [gallery.identify(synthesise_speech(index, 1, 4)).speaker for index in (1, 2, 3, 20)]
    assert names == [*speech, None]


@pytest.mark.parametrize("preset_name", ["robust", "mfcc"])
def test_narrow_band_speaker_does_not_attract_narrow_band_probes(preset_name, full_training):
    gallery = Gallery(preset(preset_name), build_gallery(preset_name, 3).enrolled).enroll(
        {"caller": convert_to_telephone(synthesise_speech(3, 0, 12))}
    )
    probes = [convert_to_telephone(synthesise_speech(index, 1, 4)) for index in (0, 1, 2, 3, 20, 23)]
    names = [gallery.identify(probe).speaker for probe in probes]
    assert names == ["speaker-0", "speaker-1", "speaker-2", "caller", None, None]
