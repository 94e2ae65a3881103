import numpy as np
import pytest

from sidlab import AIM, Audio, Hearing
from sidlab.auditory.comparison import compare_hearings
from sidlab.errors import SettingError
from sidlab.plots.comparison import plot_comparison
from sidlab.plots.movie import build_movies
from sidlab.sounds import Vowel

VOWEL = Vowel(duration_s=0.5).render(20_000)
LOUD_VOWEL = Audio(2 * VOWEL.samples, 20_000)


def compare_with_default(changes=None, audio=VOWEL, **options):
    return compare_hearings(Hearing(VOWEL, AIM()), Hearing(audio, AIM().replace(changes or {})), **options)


def concatenate_frames(side: Hearing):
    return np.concatenate([block.values for block in side.iterate_images()])


def test_identical_models_are_not_interpolated():
    comparison = compare_with_default(audio=LOUD_VOWEL)
    assert not comparison.notes
    np.testing.assert_array_equal(concatenate_frames(comparison.a), AIM().sai(VOWEL).values)
    np.testing.assert_allclose(
        comparison.difference.values, concatenate_frames(comparison.a).mean(axis=0), rtol=1e-3, atol=1e-6
    )


def test_match_levels_removes_level_difference():
    comparison = compare_with_default(audio=LOUD_VOWEL, match_levels=True)
    assert np.abs(comparison.difference.values).max() < 1e-3
    assert comparison.b.digest != compare_with_default(audio=LOUD_VOWEL).b.digest


def test_different_compressions_are_normalised_to_unit_mean():
    comparison = compare_with_default({"compression": "log"})
    assert [concatenate_frames(side).mean() for side in (comparison.a, comparison.b)] == pytest.approx(
        [1, 1], rel=1e-3
    )
    assert "Compression changes the unit" in comparison.notes[0]


@pytest.mark.parametrize(
    ("changes", "shape"),
    [
        ({"n_channels": 100}, (50, 64, 704)),
        ({"low_hz": 300, "high_hz": 8000}, (50, 53, 704)),
        ({"n_lags": 400}, (50, 64, 400)),
        ({"hop_ms": 25}, (20, 64, 704)),
        ({"rate_hz": 32_000, "n_lags": 1200}, (50, 64, 704)),
    ],
)
def test_different_axes_are_interpolated_to_a_common_grid(changes, shape):
    comparison = compare_with_default(changes)
    assert concatenate_frames(comparison.a).shape == concatenate_frames(comparison.b).shape == shape
    assert (
        np.corrcoef(concatenate_frames(comparison.a).ravel(), concatenate_frames(comparison.b).ravel())[0, 1]
        > 0.9
    )
    assert "interpolated" in comparison.notes[0]
    assert [len(movie.frames) for movie in build_movies([comparison.a, comparison.b], "AB", True)] == [
        shape[0]
    ] * 3


def test_longer_audio_is_cropped_with_a_note():
    comparison = compare_with_default(audio=Vowel(duration_s=2).render(44_100))
    assert comparison.a.n_frames == comparison.b.n_frames == 50
    assert comparison.notes == ("B is longer: only its first 0.5 s are compared.",)


def test_disjoint_frequency_ranges_are_rejected():
    low_aim, high_aim = AIM().replace({"high_hz": 500}), AIM().replace({"low_hz": 1000})
    with pytest.raises(SettingError, match="share no frequencies"):
        compare_hearings(Hearing(VOWEL, low_aim), Hearing(VOWEL, high_aim))


def test_figure_shares_one_scale_and_plots_b_minus_a():
    a, b, difference = plot_comparison(compare_with_default(audio=LOUD_VOWEL)).data[:3]
    assert a.zmax == b.zmax == difference.zmax == -difference.zmin == b.z.max()
    np.testing.assert_allclose(difference.z, a.z, atol=1e-4 * a.zmax)
