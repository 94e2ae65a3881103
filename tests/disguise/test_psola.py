import numpy as np
import pytest
from scipy import signal
from scipy.interpolate import make_interp_spline
lazy import librosa

import sidlab
from sidlab.analysis.disguise_evaluation import TARGET_NAME, DisguiseEvaluation, TargetSpeaker
from sidlab.audio import Audio
from sidlab.disguise import VoiceChange
from sidlab.disguise.pitch_marks import find_pitch_marks
from sidlab.errors import AudioError
from sidlab.recognition.gallery import Gallery
from sidlab.sounds import Hiss, Syllables, Voice, Vowel
from sidlab.speech.voicing import voicing

RATE_HZ = 16_000
CHANGES = [(7, 100), (-7, 100), (0, 75), (0, 130), (12, 70), (-5, 80), (5, 125)]


def measure_pitch_shift_semitones(original, output):
    """Measure the median pitch shift over the voiced frames with librosa's YIN."""
    tracks = [
        librosa.yin(audio.samples, fmin=50, fmax=800, sr=audio.rate_hz, frame_length=1024, hop_length=160)
        for audio in (original, output)
    ]
    is_voiced = (
        voicing(original).interpolate_probability(np.arange(len(tracks[0])) * 160 / original.rate_hz) > 0.9
    )
    return np.median(12 * np.log2(tracks[1] / tracks[0])[is_voiced])


def measure_formant_ratio(original, output):
    """Find the frequency scale factor that best aligns the spectral envelopes of the two signals."""

    def compute_envelopes(audio):
        frequencies_hz, _, power = signal.spectrogram(audio.samples, audio.rate_hz, "hann", 64, 48, 512)
        mean_power = power[:, : power.shape[1] // 10 * 10].reshape(len(frequencies_hz), -1, 10).mean(axis=2)
        return frequencies_hz, np.log(mean_power + 1e-14).T

    (frequencies_hz, original_envelopes), (_, output_envelopes) = (
        compute_envelopes(original),
        compute_envelopes(output),
    )
    is_loud = original_envelopes.max(axis=1) > np.median(original_envelopes.max(axis=1))
    band_hz, ratios = np.geomspace(600, 4000, 80), np.geomspace(0.6, 1.7, 200)
    expected = make_interp_spline(frequencies_hz, original_envelopes[is_loud], k=1, axis=1)(band_hz)
    actual = make_interp_spline(frequencies_hz, output_envelopes[is_loud], k=1, axis=1)(
        np.outer(ratios, band_hz)
    )
    return ratios[(actual - expected[:, None]).var(axis=2).mean(axis=0).argmin()]


def assert_change_is_accurate(audio, semitones, percent):
    output = VoiceChange(pitch_semitones=semitones, tract_length_percent=percent)(audio)
    assert (len(output), output.rate_hz) == (len(audio), audio.rate_hz)
    assert output.rms == pytest.approx(audio.rms, rel=0.1)
    assert measure_pitch_shift_semitones(audio, output) == pytest.approx(semitones, abs=0.1)
    assert measure_formant_ratio(audio, output) == pytest.approx(100 / percent, rel=0.03)


@pytest.mark.parametrize(("semitones", "percent"), CHANGES)
def test_pitch_and_formants_shift_independently_in_synthetic_speech(semitones, percent):
    assert_change_is_accurate(Syllables(duration_s=2).render(RATE_HZ), semitones, percent)


@pytest.mark.parametrize("speaker", ["19", "26", "1088"])
@pytest.mark.parametrize(("semitones", "percent"), [(7, 100), (0, 75), (-5, 80), (5, 125)])
def test_pitch_and_formants_shift_independently_in_real_speech(shared_directory, speaker, semitones, percent):
    path = min((shared_directory / "data/librispeech" / speaker).rglob("*.flac"))
    assert_change_is_accurate(sidlab.read(path).crop(0, 4), semitones, percent)


@pytest.mark.parametrize("pitch_hz", [70, 110, 240, 400])
def test_pitch_marks_are_one_period_apart(pitch_hz):
    (marks_s,) = find_pitch_marks(Vowel(voice=Voice(pitch_hz=pitch_hz)).render(44_100))
    assert len(marks_s) == pytest.approx(pitch_hz, abs=4)
    assert np.median(np.diff(marks_s)) == pytest.approx(1 / pitch_hz, rel=0.005)


def test_near_identity_change_preserves_the_waveform():
    audio = Syllables().render(RATE_HZ)
    output = VoiceChange(tract_length_percent=100.001)(audio)
    assert Audio(output.samples - audio.samples, RATE_HZ).rms < 0.1 * audio.rms


def test_shifted_noise_remains_unvoiced():
    noise = Hiss().render(RATE_HZ)
    assert not find_pitch_marks(VoiceChange(pitch_semitones=7, tract_length_percent=80)(noise))


@pytest.mark.parametrize("n_samples", [1, 100, 5000])
def test_silent_input_gives_silent_output(n_samples):
    output = VoiceChange(pitch_semitones=3)(Audio(np.zeros(n_samples), RATE_HZ))
    assert len(output) == n_samples
    assert not output.samples.any()


def test_recording_is_split_into_disjoint_enrolment_and_test_audio():
    audio = Audio(np.random.default_rng(0).permutation(6 * RATE_HZ) / RATE_HZ - 3, RATE_HZ)
    target = TargetSpeaker.from_audio(audio)
    assert (target.enrolment.duration_s, target.test.duration_s) == (4, 2)
    assert not np.intersect1d(target.enrolment.samples, target.test.samples).size
    with pytest.raises(AudioError, match="record 3 s or more"):
        TargetSpeaker.from_audio(audio.crop(0, 2))


def test_disguise_changes_the_top_ranked_speaker(monkeypatch):
    evaluation = DisguiseEvaluation.from_target(TargetSpeaker.from_voice(Voice()), ["sai", "mfcc"])
    monkeypatch.delattr(Gallery, "enroll")
    for result in evaluation.evaluate_disguise(
        VoiceChange(pitch_semitones=12, tract_length_percent=70)
    ).values():
        assert result.undisguised.ranking[0].speaker == TARGET_NAME
        assert result.disguised.ranking[0].speaker == "speaker-e"
