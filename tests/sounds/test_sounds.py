import numpy as np
import pytest
from scipy import signal

import sidlab
from sidlab.audio import SPEECH_RMS
from sidlab.errors import SettingError
from sidlab.noise import Babble, Degradation
from sidlab.sounds import (
    Clicks,
    Harmonics,
    RippledNoise,
    Sound,
    Syllables,
    Tone,
    Voice,
    Vowel,
    demo_utterance,
    demo_voice,
)
from sidlab.sounds.phones import VOWELS
from sidlab.spec import generator
from sidlab.speech.silence_removal import PauseGate

PERIODIC_SOURCE = {"jitter_percent": 0, "shimmer_percent": 0, "breathiness": 0}


def compute_spectrum(audio):
    """Compute the power spectrum of `audio`; the bin spacing is 1 Hz for a duration of 1 s."""
    return np.abs(np.fft.rfft(audio.samples * signal.get_window("blackmanharris", len(audio)))) ** 2


def compute_autocorrelation(audio):
    values = np.fft.irfft(np.abs(np.fft.rfft(audio.samples, 2 * len(audio))) ** 2)
    return values / values[0]


def measure_octave_levels_db(audio):
    frequencies_hz, power = signal.welch(
        PauseGate()(audio).audio.normalise().samples, audio.rate_hz, nperseg=512
    )
    return [
        10 * np.log10(power[(frequencies_hz >= low_hz) & (frequencies_hz < 2 * low_hz)].sum())
        for low_hz in 125 * 2 ** np.arange(6)
    ]


@pytest.mark.parametrize("kind", Sound.get_kinds())
@pytest.mark.parametrize("rate_hz", [8000, 22050, 96000])
@pytest.mark.parametrize("duration_s", [0.05, 0.7])
def test_sound_has_the_requested_length_and_level_and_is_seeded(kind, rate_hz, duration_s):
    sound = Sound.from_dict({"kind": kind, "duration_s": duration_s})
    audio = sound.render(rate_hz)
    assert (len(audio), audio.rate_hz) == (round(duration_s * rate_hz), rate_hz)
    peak = np.abs(audio.samples).max()
    assert peak <= 1
    assert audio.rms == pytest.approx(SPEECH_RMS, rel=1e-3) or (peak == 1 and audio.rms < SPEECH_RMS)
    assert "synthetic" in sound.label
    assert np.array_equal(Sound.from_dict(sound.to_dict()).render(rate_hz).samples, audio.samples)
    if hasattr(sound, "seed"):
        assert not np.array_equal(sound.replace({"seed": 1}).render(rate_hz).samples, audio.samples)


def test_extreme_voice_settings_render_audible_output():
    field_bounds = {
        name: [getattr(bound, "ge", getattr(bound, "le", None)) for bound in field.metadata]
        for name, field in Voice.model_fields.items()
    }
    rng = np.random.default_rng(0)
    for seed in range(60):
        voice = Voice(**{name: bounds[rng.integers(2)] for name, bounds in field_bounds.items()})
        for sound in (Vowel(voice=voice, duration_s=0.2), Syllables(voice=voice, seed=seed, duration_s=1)):
            assert sound.render(8000).rms > SPEECH_RMS / 4


def test_sparse_clicks_are_attenuated_instead_of_clipped():
    audio = Clicks(pitch_hz=4).render(16000)
    assert np.flatnonzero(audio.samples > 0.5).tolist() == [0, 4000, 8000, 12000]
    assert audio.samples.max() == 1


def test_harmonics_have_equal_power_and_omit_the_fundamental():
    power = compute_spectrum(Harmonics(pitch_hz=210, lowest=3, highest=6).render(16000))
    peaks, properties = signal.find_peaks(power, height=power.max() * 1e-8)
    assert peaks.tolist() == [630, 840, 1050, 1260]
    assert properties["peak_heights"] == pytest.approx(power.max(), rel=1e-3)


def test_aliasing_frequency_and_inverted_harmonic_range_are_rejected():
    with pytest.raises(SettingError, match="stay below 4000 Hz"):
        Tone(frequency_hz=5000).render(8000)
    with pytest.raises(SettingError, match="lowest harmonic"):
        Harmonics(lowest=5, highest=4)


@pytest.mark.parametrize("sound", [Clicks(pitch_hz=437), Vowel(voice=Voice(pitch_hz=437, **PERIODIC_SOURCE))])
@pytest.mark.parametrize("rate_hz", [8000, 44100])
def test_periodic_sounds_do_not_alias(sound, rate_hz):
    power = compute_spectrum(sound.render(rate_hz))
    is_inharmonic = (np.arange(len(power)) + 8) % 437 > 16
    assert power[is_inharmonic].sum() < 1e-7 * power.sum()


@pytest.mark.parametrize(
    ("gain", "iterations", "height"), [(1, 1, 1 / 2), (1, 8, 8 / 9), (-1, 1, -1 / 2), (0, 8, 0)]
)
def test_rippled_noise_autocorrelation_matches_theory(gain, iterations, height):
    audio = RippledNoise(delay_ms=5, gain=gain, iterations=iterations, duration_s=2).render(16000)
    assert compute_autocorrelation(audio)[80] == pytest.approx(height, abs=0.02)


def test_default_vowel_has_a_constant_ridge_at_9_1_ms():
    image = sidlab.AIM().sai(Vowel().render(20000))[20:90]
    ridges_ms = 1000 * image.lags_s[60 + image.temporal_profile[:, 60:300].argmax(axis=1)]
    assert ridges_ms == pytest.approx(9.1, abs=0.1)


@pytest.mark.parametrize("vowel", VOWELS)
@pytest.mark.parametrize("tract_length_cm", [17.5, 12.5])
def test_vowel_spectrum_peaks_at_formants_hz(vowel, tract_length_cm):
    sound = Vowel(vowel=vowel, voice=Voice(pitch_hz=50, tract_length_cm=tract_length_cm, **PERIODIC_SOURCE))
    assert sound.formants_hz[0] == pytest.approx(Vowel(vowel=vowel).formants_hz[0] * 17.5 / tract_length_cm)
    harmonics = compute_spectrum(sound.render(16000))[::50]
    peaks_hz = 50 * signal.find_peaks(10 * np.log10(harmonics), prominence=1)[0]
    for formant_hz in sound.formants_hz[:3]:
        assert np.abs(peaks_hz - formant_hz).min() <= 50


@pytest.mark.parametrize("change", [{"breathiness": 0.8}, {"jitter_percent": 3}, {"shimmer_percent": 20}])
def test_breathiness_jitter_and_shimmer_reduce_periodicity(change):
    def measure_aperiodicity(settings):
        return 1 - compute_autocorrelation(Vowel(voice=Voice(pitch_hz=100, **settings)).render(16000))[160]

    assert measure_aperiodicity(PERIODIC_SOURCE | change) > measure_aperiodicity(PERIODIC_SOURCE) + 0.001


def test_tilt_db_is_the_attenuation_at_3_khz():
    flat_power, tilted_power = (
        compute_spectrum(Vowel(voice=Voice(pitch_hz=100, tilt_db=tilt_db, **PERIODIC_SOURCE)).render(16000))
        for tilt_db in (0, 12)
    )
    assert 10 * np.log10(
        flat_power[3000] / flat_power[100] * tilted_power[100] / tilted_power[3000]
    ) == pytest.approx(12, abs=0.3)


def test_syllables_are_independent_of_sample_rate():
    low_rate_audio, high_rate_audio = Syllables().render(16000), Syllables().render(48000).resample(16000)
    assert np.corrcoef(low_rate_audio.samples, high_rate_audio.samples)[0, 1] > 0.999


def test_syllables_contain_pauses_vowels_and_fricatives():
    audio = Syllables(duration_s=20).render(16000)
    speech = PauseGate()(audio).audio
    assert 0.75 < len(speech) / len(audio) < 0.95
    frequencies_hz, _, power = signal.spectrogram(speech.samples, 16000)
    assert (
        0.08
        < np.mean(power[frequencies_hz > 3000].sum(axis=0) > power[frequencies_hz < 3000].sum(axis=0))
        < 0.35
    )


def test_random_voices_span_adult_and_child_ranges():
    voices = [demo_voice(0, index) for index in range(300)]
    pitches_hz, tracts_cm = np.array([(voice.pitch_hz, voice.tract_length_cm) for voice in voices]).T
    assert 0.3 < np.mean(pitches_hz < 150) < 0.55
    assert 0.08 < np.mean(tracts_cm < 13.5) < 0.25
    assert np.corrcoef(pitches_hz, tracts_cm)[0, 1] < -0.7


def test_demo_utterance_is_determined_by_seed_and_indices():
    reference_samples = demo_utterance(0, 0, 0, 0, 0.5).samples
    for indices in np.eye(4, dtype=int).tolist():
        assert not np.array_equal(demo_utterance(*indices, 0.5).samples, reference_samples)
    assert np.array_equal(demo_utterance(0, np.int64(0), 0, 0, 0.5).samples, reference_samples)


def test_demo_accuracy_is_high_in_quiet_and_low_in_babble():
    gallery = sidlab.Gallery(sidlab.preset("mfcc")).enroll(
        {str(index): demo_utterance(0, index, 0, 0, 15) for index in range(10)}
    )
    trials = [(index, demo_utterance(0, index, session, 0, 5)) for index in range(10) for session in (1, 2)]

    def measure_accuracy(degradation):
        return np.mean(
            [
                gallery.identify(degradation(audio, generator(0, index))).ranking[0].speaker == str(index)
                for index, audio in trials
            ]
        )

    assert measure_accuracy(Degradation()) >= 0.95
    assert measure_accuracy(Degradation(noise=Babble(), snr_db=-5)) <= 0.5


def test_demo_speech_matches_the_long_term_spectrum_of_real_speech(shared_directory):
    real_levels_db = [
        measure_octave_levels_db(sidlab.read(path))
        for path in (shared_directory / "data/talkers").rglob("*.flac")
    ]
    synthetic_levels_db = [measure_octave_levels_db(demo_utterance(0, index, 0, 0, 6)) for index in range(40)]
    assert np.mean(synthetic_levels_db, axis=0) == pytest.approx(np.mean(real_levels_db, axis=0), abs=3)
