import tracemalloc

import numpy as np
import pytest
from scipy.signal import lfilter

from sidlab import Features
from sidlab.frontends.transforms import AppendedDelta, Delta, Lifter, Rasta, RemoveMean, Transform, Transforms

VALUES = np.random.default_rng(0).normal(3, 1, (50, 3, 10)).astype(np.float32)


def apply_transform(transform, values=VALUES, block_frames=1000):
    times_s = np.arange(len(values)) / 100
    block_slices = [slice(start, start + block_frames) for start in range(0, len(values), block_frames)]
    blocks = list(
        transform(
            lambda: (Features(values[block_slice], times_s[block_slice]) for block_slice in block_slices)
        )
    )
    assert all(len(block) and block.values.dtype == np.float32 for block in blocks)
    features = Features.from_blocks(blocks)
    n_frames, n_streams, n_dims = values.shape
    assert features.values.shape == (n_frames, n_streams, n_dims * (1 + isinstance(transform, AppendedDelta)))
    np.testing.assert_array_equal(features.times_s, times_s)
    return features.values


def test_lifter_weights_are_a_raised_sine():
    weights = apply_transform(Lifter(), np.ones((1, 1, 10), np.float32)).ravel()
    assert weights[[0, 4, 8, 9]] == pytest.approx([2.545, 6, 2.545, 1], abs=1e-3)


def test_remove_mean_subtracts_time_average():
    np.testing.assert_allclose(apply_transform(RemoveMean()), VALUES - VALUES.mean(axis=0), atol=1e-5)


def test_rasta_matches_lfilter_after_four_initial_frames():
    slopes = lfilter([0.2, 0.1, 0, -0.1, -0.2], 1, VALUES, axis=0)
    slopes[:4] = 0
    np.testing.assert_allclose(
        apply_transform(Rasta(), VALUES + 7), lfilter([1], [1, -0.94], slopes, axis=0), atol=1e-5
    )


@pytest.mark.parametrize("span", range(1, 7))
def test_delta_is_central_difference_with_edge_padding(span):
    frames = np.arange(50)
    expected = VALUES[np.minimum(frames + span, 49)] - VALUES[np.maximum(frames - span, 0)]
    np.testing.assert_array_equal(apply_transform(Delta(n_frames=span), block_frames=4), expected)


def test_transforms_apply_in_field_order():
    chain = Transforms(lifter="lifter", remove_mean="remove-mean", delta={"n_frames": 4})
    expected = apply_transform(Delta(n_frames=4), apply_transform(Lifter()))
    np.testing.assert_allclose(apply_transform(chain, block_frames=7), expected, atol=1e-5)


@pytest.mark.parametrize("transform_class", Transform.get_kinds().values())
class TestEveryTransform:
    @pytest.mark.parametrize("n_frames", [1, 3, 50])
    @pytest.mark.parametrize("block_frames", [1, 3, 17])
    def test_output_is_independent_of_block_size(self, transform_class, n_frames, block_frames):
        values = VALUES[:n_frames]
        np.testing.assert_allclose(
            apply_transform(transform_class(), values, block_frames),
            apply_transform(transform_class(), values),
            atol=1e-6,
        )

    def test_empty_source_gives_no_blocks(self, transform_class):
        assert list(transform_class()(lambda: iter([]))) == []

    def test_peak_memory_is_bounded_for_long_input(self, transform_class):
        def generate_blocks():
            return (Features(np.ones((16, 154, 48), np.float32), np.zeros(16)) for _ in range(100))

        tracemalloc.start()
        n_bytes = sum(block.values.nbytes for block in transform_class()(generate_blocks))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < n_bytes / 8
