from collections import Counter

import numpy as np
import pytest

from sidlab import SingleBox, Tiling
from sidlab.auditory.aim.boxes import Box, Cutting, compute_area_weights
from sidlab.errors import SettingError


def test_default_tiling_has_154_boxes():
    boxes = Tiling().list_boxes(64, 704)
    assert Counter((box.n_lags, box.n_channels, box.first_channel) for box in boxes) == {
        (16, 32, 0): 44,
        (16, 32, 16): 44,
        (16, 32, 32): 44,
        (32, 64, 0): 22,
    }
    assert len(set(boxes)) == 154
    assert SingleBox().list_boxes(64, 704) == (Box(0, 256, 0, 64),)


@pytest.mark.parametrize(
    ("tiling", "n_lags", "n_boxes"),
    [
        (Tiling(), 640, 140),
        (Tiling(doubling="separately"), 640, 312),
        (Tiling(doubling="none", channel_shift=1), 64, 8),
    ],
)
def test_box_count_follows_tiling_settings(tiling: Tiling, n_lags, n_boxes):
    assert len(tiling.list_boxes(64, n_lags)) == n_boxes


def test_area_weights_split_boundary_cells():
    np.testing.assert_allclose(compute_area_weights(3, 2) * 3, [[2, 1, 0], [0, 1, 2]], atol=1e-6)
    np.testing.assert_allclose(compute_area_weights(2, 3), [[1, 0], [0.5, 0.5], [0, 1]])


@pytest.mark.parametrize(
    ("cutting", "shape"),
    [
        (Tiling(), (64, 704)),
        (SingleBox(), (64, 256)),
        (SingleBox(box_first_lag=13, box_lags=101, box_first_channel=5, box_channels=21), (37, 150)),
        (Tiling(base_lags=5, base_channels=3, lag_shift=0.5), (7, 33)),
    ],
)
def test_features_equal_margins_of_reduced_box(cutting: Cutting, shape):
    frames, boxes = np.random.default_rng(0).random((3, *shape), np.float32), cutting.list_boxes(*shape)
    features, height, width = cutting.compute_margins(frames, boxes), cutting.base_channels, cutting.base_lags
    assert features.shape == (3, len(boxes), height + width)
    for index, box in enumerate(boxes):
        # After upsampling to a common multiple, area weighting is an unweighted mean.
        upsampled_box = frames[2, box.channels, box.lags].repeat(height, axis=0).repeat(width, axis=1)
        reduced_box = upsampled_box.reshape(height, box.n_channels, width, box.n_lags).mean(
            axis=(1, 3), dtype=float
        )
        np.testing.assert_allclose(cutting.reduce_box(frames[2], box), reduced_box, rtol=1e-5)
        np.testing.assert_allclose(
            features[2, index], [*reduced_box.mean(axis=1), *reduced_box.mean(axis=0)], rtol=1e-5
        )


@pytest.mark.parametrize(
    "cutting", [Tiling(base_channels=65), SingleBox(box_first_lag=500), SingleBox(box_first_channel=64)]
)
def test_box_outside_image_is_rejected(cutting: Cutting):
    with pytest.raises(SettingError, match="does not fit"):
        cutting.list_boxes(64, 704)
