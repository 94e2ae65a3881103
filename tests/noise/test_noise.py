from collections.abc import Sequence

import numpy as np
import pytest
import soundfile
from numpy.random import default_rng
from scipy import signal

import sidlab
from sidlab.audio import Audio
from sidlab.errors import AudioError, SettingError
from sidlab.noise import (
    Babble,
    Channel,
    Degradation,
    Noise,
    Pink,
    RecordedRoom,
    Recording,
    SimulatedRoom,
    SpeechShaped,
    TelephoneBand,
    TelephoneLine,
    White,
    create_synthetic_talkers,
    mix,
)
from sidlab.noise.filters import convolve
from sidlab.sounds import Hiss, Syllables, Tone, Vowel
from sidlab.speech.silence_removal import PauseGate

RATE_HZ = 16000
SPEECH = Syllables(duration_s=2).render(RATE_HZ)


def power_to_db(power):
    return 10 * np.log10(power)


def measure_octave_levels_db(samples):
    frequencies_hz, power = signal.welch(samples / samples.std(), RATE_HZ, nperseg=4096)
    return power_to_db(
        [
            power[(frequencies_hz >= low_hz) & (frequencies_hz < 2 * low_hz)].sum()
            for low_hz in 125 * 2 ** np.arange(6)
        ]
    )


def write_wav(path, samples, rate_hz=RATE_HZ):
    soundfile.write(path, samples, rate_hz, "FLOAT")
    return str(path)


def build_spec(base, kind, tmp_path):
    spec = base.from_dict({"kind": kind})
    if hasattr(spec, "path"):
        return spec.replace(
            {"path": write_wav(tmp_path / "sound.wav", default_rng(0).normal(size=3000), 22050)}
        )
    return spec


@pytest.mark.parametrize("kind", Noise.get_kinds())
@pytest.mark.parametrize(("n_samples", "rate_hz"), [(101, 8000), (30001, 44100)])
def test_noise_has_the_requested_length_and_is_seeded(kind, n_samples, rate_hz, tmp_path):
    noise = build_spec(Noise, kind, tmp_path)
    talkers = create_synthetic_talkers(0, RATE_HZ) if noise.needs_talkers else []
    first, repeat, reseeded_output = (
        noise.render(n_samples, rate_hz, default_rng(seed), talkers) for seed in (0, 0, 1)
    )
    assert (first.shape, first.dtype) == ((n_samples,), np.float32)
    assert np.array_equal(first, repeat)
    assert not np.array_equal(first, reseeded_output)


@pytest.mark.parametrize("kind", Channel.get_kinds())
@pytest.mark.parametrize(("n_samples", "rate_hz"), [(0, 16000), (101, 8000), (30001, 44100)])
def test_channel_preserves_length_rate_and_silence_and_is_seeded(kind, n_samples, rate_hz, tmp_path):
    channel, audio = build_spec(Channel, kind, tmp_path), Audio(SPEECH.samples[:n_samples], rate_hz)
    first, repeat = (channel.apply(audio, default_rng(0)) for _ in range(2))
    assert (len(first), first.rate_hz) == (n_samples, rate_hz)
    assert np.array_equal(first.samples, repeat.samples)
    assert not channel.apply(Audio(np.zeros(n_samples), rate_hz), default_rng(0)).samples.any()


@pytest.mark.parametrize(("n_samples", "n_taps", "origin"), [(50000, 301, 150), (40, 500, 7), (16384, 1, 0)])
def test_convolve_matches_direct_convolution(n_samples, n_taps, origin):
    samples, taps = (
        default_rng(length).standard_normal(length, np.float32) for length in (n_samples, n_taps)
    )
    expected = np.convolve(samples, taps)[origin : origin + n_samples]
    np.testing.assert_allclose(convolve(samples, taps, origin), expected, atol=1e-4)


@pytest.mark.parametrize("snr_db", [-30, 0, 12.5])
@pytest.mark.parametrize("pause_s", [0, 10])
def test_snr_is_measured_on_active_speech(snr_db, pause_s):
    vowel = Vowel(duration_s=2).render(RATE_HZ)
    speech = Audio(np.pad(vowel.samples, (0, pause_s * RATE_HZ)) + 0.2, RATE_HZ)
    added_noise = mix(speech, default_rng(0).normal(5, 3, len(speech)), snr_db).samples - speech.samples
    assert power_to_db(vowel.rms**2 / np.mean(added_noise**2)) == pytest.approx(snr_db, abs=0.1)


def test_mix_rejects_silent_speech_and_silent_noise():
    with pytest.raises(AudioError, match="only silence"):
        mix(Audio(np.zeros(len(SPEECH)), RATE_HZ), SPEECH.samples, 0)
    with pytest.raises(AudioError, match="noise that is silent"):
        mix(SPEECH, np.zeros(len(SPEECH), np.float32), 0)


@pytest.mark.parametrize(("noise", "slope_db"), [(White(), 3), (Pink(), 0)])
def test_octave_levels_have_the_expected_slope(noise, slope_db):
    levels_db = measure_octave_levels_db(noise.render(30 * RATE_HZ, RATE_HZ, default_rng(0), []))
    assert np.diff(levels_db) == pytest.approx(slope_db, abs=0.4)


def test_speech_shaped_noise_matches_the_spectrum_of_real_speech(shared_directory):
    talkers = [sidlab.read(path).samples for path in (shared_directory / "data/talkers").rglob("*.flac")]
    expected_db = np.mean([measure_octave_levels_db(talker) for talker in talkers], axis=0)
    noise = SpeechShaped().render(10 * RATE_HZ, RATE_HZ, default_rng(0), [])
    assert measure_octave_levels_db(noise) == pytest.approx(expected_db, abs=3)


class ToneTalkers(Sequence):
    """Talkers that are tones of distinct frequency and level, at varying rates. Records each access."""

    def __init__(self):
        self.loaded_indices = []

    def __len__(self):
        return 20

    def __getitem__(self, index):
        self.loaded_indices.append(index)
        return Tone(frequency_hz=100 * (index + 1)).render(8000 * (1 + index % 3)).normalise(0.5**index)


def test_babble_loads_only_selected_talkers_and_equalises_levels():
    talkers = ToneTalkers()
    babble = Babble(n_talkers=5).render(3 * RATE_HZ, RATE_HZ, default_rng(0), talkers)
    tone_amplitudes = np.abs(np.fft.rfft(babble))[300:6001:300]
    assert len(set(talkers.loaded_indices)) == len(talkers.loaded_indices) == 5
    assert tone_amplitudes[talkers.loaded_indices] == pytest.approx(tone_amplitudes.max(), rel=0.02)
    assert np.delete(tone_amplitudes, talkers.loaded_indices).max() < 0.02 * tone_amplitudes.max()


def test_babble_rejects_too_few_talkers():
    with pytest.raises(SettingError, match=r"babble of 8 talkers .* there are 0"):
        Degradation(noise=Babble())(SPEECH, default_rng(0), talkers=[])


def test_synthetic_talkers_are_cached_distinct_and_pause_free():
    talkers = create_synthetic_talkers(0, RATE_HZ)
    assert talkers[2] is create_synthetic_talkers(0, RATE_HZ)[1:][1]
    assert len({talker.samples[:500].tobytes() for talker in talkers[:4]}) == 4
    assert len(PauseGate()(talkers[0]).audio) > 0.98 * len(talkers[0])


def test_recording_is_resampled_and_looped(tmp_path):
    path = write_wav(tmp_path / "hum.wav", np.sin(2 * np.pi * 500 * np.arange(4410) / 44100), 44100)
    noise = Recording(path=path).render(RATE_HZ, RATE_HZ, default_rng(0), [])
    assert np.abs(np.fft.rfft(noise)).argmax() == 500
    assert noise[-1600:].std() == pytest.approx(0.5**0.5, rel=0.01)


@pytest.mark.parametrize(("field", "spec_class"), [("noise", Recording), ("room", RecordedRoom)])
def test_digest_and_output_depend_on_file_content(field, spec_class, tmp_path):
    results = []
    for n_samples in (5000, 6000, 5000):
        path = write_wav(tmp_path / "sound.wav", default_rng(0).normal(size=n_samples))
        degradation = Degradation(**{field: spec_class(path=path)})
        results.append((degradation.compute_digest(), degradation(SPEECH, default_rng(0)).samples.tobytes()))
    assert results[0][0] != results[1][0]
    assert results[0][1] == results[2][1] != results[1][1]
    assert Degradation.from_dict(degradation.to_dict()) == degradation


@pytest.mark.parametrize(("field", "spec_class"), [("noise", Recording), ("room", RecordedRoom)])
def test_unusable_file_error_names_the_path(field, spec_class, tmp_path):
    write_wav(tmp_path / "silent.wav", np.zeros(5000))
    (tmp_path / "text.wav").write_text("not sound")
    for name, cause in [
        ("gone", "cannot be opened"),
        ("silent", "contains only"),
        ("text", "is not a sound"),
    ]:
        with pytest.raises(SettingError, match=f"{name}.wav {cause}"):
            Degradation(**{field: spec_class(path=str(tmp_path / f"{name}.wav"))})(SPEECH, default_rng(0))
    with pytest.raises(SettingError, match="set its path"):
        Degradation(**{field: spec_class()})(SPEECH, default_rng(0))


def measure_response_db(channel, seed=0, duration_s=2):
    """Measure the gain of `channel` in dB, at 50 Hz intervals."""
    noise = Hiss(duration_s=duration_s).render(RATE_HZ)
    output = channel.apply(noise, default_rng(seed))
    return power_to_db(
        signal.welch(output.samples, nperseg=320)[1] / signal.welch(noise.samples, nperseg=320)[1]
    )


def test_telephone_band_passes_300_to_3400_hz_without_delay():
    gains_db = measure_response_db(TelephoneBand())
    assert gains_db[10:61] == pytest.approx(0, abs=0.2)
    assert gains_db[[6, 68]] == pytest.approx(-3, abs=0.7)
    assert max(gains_db[2], gains_db[80:].max()) < -30
    output = TelephoneBand().apply(SPEECH, default_rng(0)).samples
    assert signal.correlate(output, SPEECH.samples).argmax() == len(SPEECH) - 1


def test_telephone_line_response_depends_only_on_the_seed():
    responses_db = np.array([measure_response_db(TelephoneLine(), seed)[12:56] for seed in range(8)])
    assert measure_response_db(TelephoneLine(), 0, duration_s=3)[12:56] == pytest.approx(
        responses_db[0], abs=0.5
    )
    assert np.ptp(responses_db[:, -1] - responses_db[:, 0]) > 4
    assert np.ptp(responses_db.mean(axis=1)) > 4


@pytest.mark.parametrize(("line_snr_db", "low_db", "high_db"), [(15, 9, 21), (80, 34, 42)])
def test_line_noise_and_mu_law_limit_the_snr(line_snr_db, low_db, high_db):
    output = TelephoneLine(line_snr_db=line_snr_db).apply(
        Tone(frequency_hz=1013).render(8000), default_rng(0)
    )
    power = np.abs(np.fft.rfft(output.samples * np.hanning(8000))) ** 2
    tone = power[1003:1024].sum()
    assert low_db < power_to_db(tone / (power.sum() - tone)) < high_db


def measure_rt60_s(taps, centre_hz):
    band = signal.sosfilt(
        signal.butter(4, [centre_hz / 1.3, centre_hz * 1.3], "band", fs=RATE_HZ, output="sos"), taps
    )
    decay_db = power_to_db(np.cumsum(band[::-1] ** 2)[::-1] / np.sum(band**2))
    fit_indices = np.flatnonzero((decay_db < -10) & (decay_db > -35))
    return -60 / np.polyfit(fit_indices / RATE_HZ, decay_db[fit_indices], 1)[0]


@pytest.mark.parametrize(("time_s", "ratio_db"), [(0.3, 6), (1.5, -8)])
def test_simulated_room_has_the_requested_rt60_and_energy_ratio(time_s, ratio_db):
    room = SimulatedRoom(rt60_s=time_s, direct_to_reverberant_db=ratio_db)
    taps, direct_index = room.create_impulse_response(RATE_HZ, default_rng(0))
    assert power_to_db(taps[direct_index] ** 2 / np.sum(taps[direct_index + 40 :] ** 2)) == pytest.approx(
        ratio_db, abs=0.1
    )
    assert measure_rt60_s(taps, 1000) == pytest.approx(time_s, rel=0.12)
    assert measure_rt60_s(taps, 4000) == pytest.approx(time_s * 0.85**2, rel=0.12)
    assert room.apply(SPEECH, default_rng(0)).rms == pytest.approx(SPEECH.rms, rel=1e-4)


def test_recorded_room_aligns_at_the_direct_sound_despite_a_stronger_echo(tmp_path):
    taps, click = np.zeros(4000), np.zeros(2000)
    taps[[1000, 1300]], click[100] = (0.5, 0.8), 1
    output = RecordedRoom(path=write_wav(tmp_path / "room.wav", taps)).apply(
        Audio(click, RATE_HZ), default_rng(0)
    )
    assert np.flatnonzero(np.abs(output.samples) > 0.01).tolist() == [100, 400]


def test_default_degradation_returns_its_input():
    assert Degradation()(SPEECH, default_rng(0)) is SPEECH


@pytest.mark.parametrize("noise", [White(), Babble()])
def test_noise_waveform_is_independent_of_snr_and_room(noise):
    def extract_added_noise(snr_db, room=None):
        output = Degradation(noise=noise, snr_db=snr_db, room=room)(SPEECH, default_rng(1))
        return output.samples - Degradation(room=room)(SPEECH, default_rng(1)).samples

    np.testing.assert_allclose(extract_added_noise(-10), 10 * extract_added_noise(10), atol=1e-5)
    assert np.corrcoef(extract_added_noise(0), extract_added_noise(0, SimulatedRoom()))[0, 1] > 0.9999


def test_telephone_channel_filters_the_added_noise():
    output = Degradation(noise="white", snr_db=-10, channel="telephone-band")(SPEECH, default_rng(0))
    levels_db = measure_octave_levels_db(output.samples)
    assert levels_db[-1] < levels_db[-2] - 50
