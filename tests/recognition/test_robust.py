"""The default system and its parts, on synthetic speech except where a test name says "real"."""

import tracemalloc
from functools import cache
from io import BytesIO

import numpy as np
import pytest
from numpy.random import default_rng

from sidlab import Audio, Gallery, System, preset, read
from sidlab.errors import AudioError
from sidlab.frontends.cochleagram import Cochleagram
from sidlab.noise import Babble, Degradation, SimulatedRoom, TelephoneLine, White
from sidlab.recognition.augmentation import Augmentation, AugmentationSources
from sidlab.sounds import Tone, demo_utterance
from sidlab.speech.frame_weighting import FramePowers, FrameWeighting
from sidlab.timeline import evidence, timeline

FAST_SYSTEM = preset("robust").replace({"copies_s": 10, "frames_per_voice": 2000, "n_units": 32})


@cache
def synthesise_speech(speaker_index, utterance_index=0, duration_s=12):
    return demo_utterance(1, speaker_index, 0, utterance_index, duration_s)


@pytest.fixture(scope="module")
def gallery():
    return Gallery().enroll({f"speaker-{index}": synthesise_speech(index) for index in range(4)})


def test_cochleagram_peaks_at_tone_frequency_with_unit_power():
    front_end = Cochleagram()
    tone = Tone(frequency_hz=front_end.filterbank.centres_hz[30], duration_s=7).render(44_100)
    features = System(front_end=front_end, pauses=None).features(tone)
    assert features.values[10:-10, 0].argmax(axis=1).tolist() == [30] * 330
    np.testing.assert_allclose(features.values[10:-10, 0, 30], 0, atol=0.05)
    np.testing.assert_allclose(features.times_s, 0.01 + 0.02 * np.arange(350))


def test_augmentation_snr_spans_configured_range():
    samples = default_rng(0).standard_normal(160_000, np.float32)
    augmentation = Augmentation(copies_s=30, noisy=1, narrow=0, reverberant=0, least_snr_db=-5)
    augmented_speech = augmentation(
        samples, AugmentationSources.from_speech([samples], default_rng(1)), default_rng(2)
    )
    assert augmented_speech.audio.duration_s == 30
    np.testing.assert_allclose(np.percentile(augmented_speech.snr_db, [10, 50, 90]), [-3, 4, 11], atol=2.5)


def test_frame_weights_are_uniform_in_quiet_and_follow_power_in_noise():
    powers = np.geomspace(1e-4, 1, 100, dtype=np.float32)
    assert (FramePowers(powers).noisiness, FramePowers(np.ones(9)).noisiness) == (0, 1)
    np.testing.assert_array_equal(FrameWeighting()(FramePowers(powers)), 1)
    weights = FrameWeighting()(FramePowers(powers + 0.2))
    assert weights[0] < 0.01 < 0.5 < weights[-1]


@pytest.mark.parametrize(
    "degradation",
    [
        Degradation(noise=White(), snr_db=5),
        Degradation(noise=Babble(), snr_db=5),
        Degradation(room=SimulatedRoom()),
        Degradation(channel=TelephoneLine()),
    ],
)
def test_degraded_targets_rank_first(gallery, degradation):
    clips = [degradation(synthesise_speech(index, 1, 4), default_rng(index)) for index in range(4)]
    assert tuple(gallery.identify(clip).ranking[0].speaker for clip in clips) == gallery.speakers


def test_loaded_gallery_identifies_without_training(gallery, monkeypatch):
    content = gallery.to_bytes()
    monkeypatch.setattr(System, "fit_model", None)
    monkeypatch.setattr(System, "compute_voiceprint", None)
    assert Gallery.load(content).identify(synthesise_speech(1, 1, 4)) == gallery.identify(
        synthesise_speech(1, 1, 4)
    )


def test_gallery_is_independent_of_enrolment_order_and_removed_speakers():
    expected_gallery = Gallery(FAST_SYSTEM).enroll({"a": synthesise_speech(0), "b": synthesise_speech(1)})
    initial_gallery = Gallery(FAST_SYSTEM).enroll({"c": synthesise_speech(2), "b": synthesise_speech(1)})
    actual_gallery = (
        Gallery.load(initial_gallery.to_bytes()).enroll({"a": synthesise_speech(0)}, train=False).remove("c")
    )
    np.testing.assert_equal(
        *(dict(np.load(BytesIO(result.to_bytes()))) for result in (actual_gallery, expected_gallery))
    )
    assert expected_gallery.holds_audio
    assert len(expected_gallery.remove("a", "b").to_bytes()) < 5000
    assert not Gallery(preset("mfcc")).enroll({"a": synthesise_speech(0)}).holds_audio


def test_progress_increases_monotonically_to_one():
    fractions = []
    Gallery(FAST_SYSTEM).enroll(
        {"a": synthesise_speech(0)}, lambda n_done, n_total: fractions.append(n_done / n_total)
    )
    assert len(fractions) > 10
    assert np.diff(fractions).min() > -1e-9
    assert fractions[-1] == pytest.approx(1)


def test_template_stores_at_most_60_s_and_requires_1_s():
    assert 58 < len(FAST_SYSTEM.create_template([synthesise_speech(0)] * 8).speech) / 16_000 <= 60
    with pytest.raises(AudioError, match="speaker a has too little speech"):
        Gallery(FAST_SYSTEM).enroll({"a": synthesise_speech(0).crop(0.2, 0.5)})


def test_evidence_sums_to_scores_and_localises_speaker(gallery):
    clip = Audio(
        np.concatenate([synthesise_speech(0, 1, 3).samples, synthesise_speech(1, 1, 3).samples]), 16_000
    )
    frame_evidence = evidence(gallery, clip)
    for speaker, score in gallery.identify(clip).ranking:
        assert frame_evidence.of(speaker).sum() == pytest.approx(score, abs=1e-4)
    assert (
        frame_evidence.of("speaker-0")[frame_evidence.times_s < 3].sum()
        > 0
        > frame_evidence.of("speaker-0")[frame_evidence.times_s > 3].sum()
    )


def test_timeline_segments_targets_impostors_and_pauses(gallery):
    segments = [
        synthesise_speech(0, 1, 6),
        synthesise_speech(2, 1, 6),
        Audio(np.zeros(48_000), 16_000),
        synthesise_speech(21, 1, 6),
        synthesise_speech(0, 2, 6),
    ]
    turns = timeline(gallery, Audio(np.concatenate([segment.samples for segment in segments]), 16_000))
    assert [turn.speaker for turn in turns] == ["speaker-0", "speaker-2", None, "speaker-0"]
    np.testing.assert_allclose([turn[:2] for turn in turns], [(0, 6), (6, 12), (15, 21), (21, 27)], atol=0.3)


def test_identify_peak_memory_is_bounded_by_audio_size(gallery):
    audio = Audio(np.tile(synthesise_speech(0, 1, 6).samples, 50), 16_000)
    tracemalloc.start()
    assert gallery.identify(audio).speaker == "speaker-0"
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 3 * audio.samples.nbytes


@pytest.mark.usefixtures("full_training")
def test_real_speakers_rank_first_in_babble(shared_directory):
    directories = sorted(path for path in (shared_directory / "data/librispeech").iterdir() if path.is_dir())[
        :10
    ]
    files = {directory.name: sorted(directory.rglob("*.flac")) for directory in directories}
    talkers = [read(path) for path in sorted((shared_directory / "data/talkers").rglob("*.flac"))[:8]]
    gallery = Gallery(preset().replace({"open_set": None})).enroll(
        {speaker: list(map(read, paths[::2])) for speaker, paths in files.items()}
    )
    clips = {
        speaker: Degradation(noise=Babble())(read(paths[1]), default_rng(0), talkers)
        for speaker, paths in files.items()
    }
    assert sum(gallery.identify(clip).ranking[0].speaker == speaker for speaker, clip in clips.items()) >= 8
