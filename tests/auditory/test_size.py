import numpy as np
import pytest

from sidlab.auditory.size import CYCLES, CYCLES_PER_OCTAVE, ROWS_PER_OCTAVE, SizeShape, size_shape
from sidlab.sounds.phones import VOWELS
from tests.auditory.helpers import (
    build_vowel,
    compute_frame,
)


def test_tract_scaling_shifts_size_shape_image_by_the_same_ratio():
    long_tract, short_tract = (
        size_shape(compute_frame(build_vowel(tract_cm=tract_cm))).values for tract_cm in (20, 20 / np.sqrt(2))
    )
    shift = max(range(-20, 20), key=lambda rows: (np.roll(long_tract, rows, 0) * short_tract).sum())
    assert shift == pytest.approx(ROWS_PER_OCTAVE / 2, abs=1)


def test_mellin_image_peaks_at_ripple_density():
    frequencies_hz = np.geomspace(100, 6400, 97)
    ripple = np.cos(2 * np.pi * 1.5 * np.log2(frequencies_hz))[:, None] * np.ones(len(CYCLES))
    assert CYCLES_PER_OCTAVE[SizeShape(ripple, frequencies_hz).mellin[:, 0].argmax()] == pytest.approx(1.5)


@pytest.mark.parametrize(("pitch_hz", "min_correct"), [(110, 35), (200, 26)])
def test_mellin_image_classifies_vowels_across_tract_lengths_better_than_sai(pitch_hz, min_correct):
    frames = [
        [compute_frame(build_vowel(name, pitch_hz, tract_cm)) for name in VOWELS]
        for tract_cm in (17.5, 12.5, 15, 20, 23)
    ]

    def count_correct(transform):
        templates, *probe_sets = (
            [transform(frame).ravel() for frame in size_frames] for size_frames in frames
        )
        return sum(
            (np.corrcoef(size_frames, templates)[:10, 10:].argmax(1) == range(10)).sum()
            for size_frames in probe_sets
        )

    n_correct_sai, n_correct_mellin = (
        count_correct(lambda frame: frame.values),
        count_correct(lambda frame: size_shape(frame).mellin),
    )
    print(pitch_hz, n_correct_sai, n_correct_mellin)
    assert n_correct_mellin >= min_correct
    assert n_correct_sai < 16
