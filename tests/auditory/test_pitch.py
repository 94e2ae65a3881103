import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from sidlab import AIM, Audio, read
from sidlab.auditory.pitch import find_pitch
from sidlab.sounds import Clicks, Harmonics, Hiss, RippledNoise, Tone, Vowel
from sidlab.sounds.phones import VOWELS
from tests.auditory.helpers import (
    RATE_HZ,
    build_vowel,
    compute_frame,
)


def apply_high_pass(audio, frequency_hz):
    return Audio(
        sosfiltfilt(butter(4, frequency_hz, "high", fs=audio.rate_hz, output="sos"), audio.samples),
        audio.rate_hz,
    )


@pytest.mark.parametrize("pitch_hz", [60, 110, 220, 400, 580])
def test_pitch_of_every_vowel_is_within_3_percent(pitch_hz):
    profiles = np.array([compute_frame(build_vowel(name, pitch_hz)).temporal_profile for name in VOWELS])
    assert find_pitch(profiles, RATE_HZ).hz == pytest.approx(pitch_hz, rel=0.03)


@pytest.mark.parametrize("frequency_hz", [200, 440, 700, 1000])
def test_pure_tone_has_no_octave_error(frequency_hz):
    assert find_pitch(
        compute_frame(Tone(frequency_hz=frequency_hz)).temporal_profile, RATE_HZ
    ).hz == pytest.approx(frequency_hz, rel=0.02)


@pytest.mark.parametrize(
    ("sound", "pitch_hz"),
    [
        (Clicks(pitch_hz=125), 125),
        (Vowel(), 110),
        (Vowel().replace({"pitch_hz": 230, "vowel": "iy"}), 230),
        (Harmonics(pitch_hz=200, lowest=4), 200),
        (RippledNoise(delay_ms=8), 125),
    ],
)
def test_pitch_of_periodic_sounds_is_accurate_and_clear(sound, pitch_hz):
    pitch = find_pitch(AIM().sai(sound.render(RATE_HZ))[20:80].temporal_profile, RATE_HZ)
    assert np.median(pitch.hz) == pytest.approx(pitch_hz, rel=0.015)
    assert pitch.is_clear.mean() > 0.9


def test_noise_and_silence_have_no_clear_pitch():
    assert not find_pitch(AIM().sai(Hiss().render(RATE_HZ))[10:].temporal_profile, RATE_HZ).is_clear.any()
    assert find_pitch(np.zeros(704), RATE_HZ).strength == 0


@pytest.mark.soak
def test_pitch_matches_pyin_on_full_band_and_high_passed_speech(shared_directory):
    import librosa

    matches = {0: [], 300: []}
    for speaker in sorted((shared_directory / "data/librispeech").glob("[0-9]*"))[1:48:3]:
        audio = read(min(speaker.rglob("*.flac"))).crop(0.5, 3).normalise()
        settings = {"fmin": 65, "fmax": 450, "sr": 8000, "frame_length": 400, "hop_length": 80}
        expected_hz = librosa.pyin(
            apply_high_pass(audio.resample(8000), 70).samples, resolution=0.25, **settings
        )[0]
        for cutoff_hz, frames in matches.items():
            profiles = AIM().sai(apply_high_pass(audio, cutoff_hz) if cutoff_hz else audio).temporal_profile
            ratios = find_pitch(profiles[2:], RATE_HZ).hz / expected_hz[: len(profiles) - 2]  # 30 ms behind
            frames.extend(np.abs(ratios[np.isfinite(ratios)] - 1) < 0.2)
    print({cutoff_hz: (len(frames), np.mean(frames)) for cutoff_hz, frames in matches.items()})
    assert np.mean(matches[0]) > 0.92
    assert np.mean(matches[300]) > 0.87
