import tracemalloc

import numpy as np
import pytest

from sidlab import AIM, Audio, Hearing
from sidlab.auditory.pitchogram import pitchogram
from sidlab.plots.pitchogram import plot_pitchogram
from tests.auditory.helpers import (
    RATE_HZ,
    build_hearing,
    build_sine,
    build_vowel,
)


def build_click_hearing(*rates_hz, segment_s=0.5):
    parts = [np.arange(round(20_000 * segment_s)) % round(20_000 / pitch_hz) == 0 for pitch_hz in rates_hz]
    return Hearing(Audio(np.concatenate(parts), 20_000).normalise(), AIM())


@pytest.mark.parametrize("max_columns", [2000, 15])
def test_ridge_and_pitch_track_a_frequency_step(max_columns):
    result = pitchogram(build_click_hearing(100, 160), max_columns)
    assert len(result.values) == min(100, max_columns)
    for time_s, pitch_hz in ((0.35, 100), (0.85, 160)):
        column = np.abs(result.times_s - time_s).argmin()
        ridge_s = result.lags_s[(result.values[column] * (result.lags_s > 0.002)).argmax()]
        assert 1 / ridge_s == pytest.approx(pitch_hz, rel=0.03)
        assert result.pitch.hz[column] == pytest.approx(pitch_hz, rel=0.01)


def test_peak_memory_is_bounded_for_long_audio():
    hearing = build_click_hearing(100, segment_s=20)  # whose images would fill 360 MB
    pitchogram(build_click_hearing(100))
    tracemalloc.start()
    pitchogram(hearing, 100)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 30e6


def test_figure_uses_pitchogram_values_and_physical_axes():
    result = pitchogram(build_click_hearing(100))
    heatmap, pitch, _ = plot_pitchogram(result, start_s=2).data
    assert np.array_equal(heatmap.z[::-1].T, result.values)
    assert heatmap.x[0] == pytest.approx(2.01)
    assert np.nanmedian(pitch.y) == pytest.approx(100, rel=0.01)


def test_hum_in_pause_has_no_clear_pitch():
    samples = np.append(build_hearing(build_vowel()).audio.samples, build_sine(150, 0.0005).samples)
    is_clear = pitchogram(Hearing(Audio(samples, RATE_HZ), AIM())).pitch.is_clear
    assert is_clear[10:28].all()
    assert not is_clear[55:].any()
