import numpy as np
import pytest

from sidlab import Audio, Features
from sidlab.audio import SPEECH_RMS
from sidlab.errors import AudioError
from sidlab.features import collect_features, iterate_batches, sample_frames
from sidlab.speech.silence_removal import PauseGate


def generate_tone(duration_s, rate_hz=16_000):
    return np.sin(2 * np.pi * 500 * np.arange(round(duration_s * rate_hz)) / rate_hz)


@pytest.mark.parametrize("rate_hz", [8000, 11_025, 44_101, 192_000])
def test_resample_preserves_waveform_and_timing(rate_hz):
    output = Audio(generate_tone(0.2, rate_hz), rate_hz).resample(20_000)
    np.testing.assert_allclose(output.samples[500:3500], generate_tone(0.2, 20_000)[500:3500], atol=1e-3)


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (30_000, 0), (0.1, 0.5)])
def test_normalise_removes_gain_and_offset(gain, offset):
    output = Audio(gain * generate_tone(0.1) + offset, 16_000).normalise()
    np.testing.assert_allclose(output.samples, SPEECH_RMS * 2**0.5 * generate_tone(0.1), atol=1e-6)


def test_pause_gate_removes_pauses_and_restores_original_times():
    hum = 1e-3 * generate_tone(20)
    speech = PauseGate()(
        Audio(np.concatenate([hum, generate_tone(0.5), hum, generate_tone(0.5)]) + 0.2, 16_000)
    )
    assert speech.audio.duration_s == pytest.approx(1.06)
    np.testing.assert_allclose(speech.restore_times_s(np.array([0.27, 0.81])), [20.25, 40.75])


def test_pause_gate_threshold_ignores_a_loud_click():
    samples = 0.01 * generate_tone(5)
    samples[8000:8100] = 1
    assert PauseGate()(Audio(samples, 16_000)).audio.duration_s == 5


@pytest.mark.parametrize("level", [0, 0.3])
def test_pause_gate_and_normalise_reject_silence(level):
    for step in (PauseGate(), Audio.normalise):
        with pytest.raises(AudioError, match="only silence"):
            step(Audio(np.full(16_000, level), 16_000))


def build_indexed_blocks(n_frames, block_size):
    features = Features(np.arange(n_frames, dtype=np.float32)[:, None, None], np.arange(n_frames) / 100)
    return [features[start : start + block_size] for start in range(0, n_frames, block_size)]


def test_batches_preserve_all_frames():
    output_batches = list(iterate_batches(build_indexed_blocks(100, 7), 30))
    assert list(map(len, output_batches)) == [30, 30, 30, 10]
    assert Features.from_blocks(output_batches).values.ravel().tolist() == list(range(100))


def test_frame_sample_is_uniform_and_independent_of_block_size():
    sample, large_block_sample = (
        sample_frames(build_indexed_blocks(20_000, block_size), 1000, np.random.default_rng(0))
        for block_size in (7, 900)
    )
    np.testing.assert_array_equal(sample, large_block_sample)
    assert len(np.unique(sample)) == 1000
    assert np.histogram(sample, 4, (0, 20_000))[0] == pytest.approx([250] * 4, abs=50)


@pytest.mark.parametrize("expected_s", [0.01, 1, 50])
def test_collect_preserves_all_frames_for_any_duration_estimate(expected_s):
    features = collect_features(build_indexed_blocks(100, 7), expected_s, lambda _: None)
    assert features.values.ravel().tolist() == (features.times_s * 100).round().tolist() == list(range(100))


def test_collect_rejects_oversized_features_after_the_first_batch():
    blocks = iter(build_indexed_blocks(100, 7))
    with pytest.raises(AudioError, match="2 GB of features"):
        collect_features(blocks, 1e7, lambda _: None)
    assert next(blocks).times_s[0] < 0.3
