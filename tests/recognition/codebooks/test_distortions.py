import numpy as np
import pytest
from numpy.random import default_rng
from scipy.spatial.distance import cdist

from sidlab import LBG, VQ
from sidlab.recognition.backends.vq import CodebookModel
from sidlab.recognition.codebooks.distortions import Distortion


def generate_frames(seed):
    """Generate 300 frames of two streams, each with four correlated dimensions of unequal scale."""
    mixing_matrix = default_rng(0).normal(0, 0.3, (4, 4)) + np.eye(4)
    return (
        default_rng(seed).normal(seed, 1 + seed / 4, (300, 2, 4)) @ mixing_matrix * [1, 5, 0.2, 2]
    ).astype(np.float32)


def compute_distortions(back_end, speakers, frames):
    return back_end.create_distortion_function(CodebookModel.from_speakers(speakers))(frames)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("distortion", ["euclidean", "weighted", "mahalanobis", "root-power-sum"])
def test_distances_match_scipy(distortion, squared):
    back_end = VQ(learner=LBG(n_codewords=8), distortion=distortion, squared=squared)
    speakers = [back_end.train_codebooks(generate_frames(seed), default_rng(0)) for seed in (1, 2)]
    pooled_covariance = np.mean([np.cov(generate_frames(seed)[:, 1].T, bias=True) for seed in (1, 2)], axis=0)
    metric = {
        "euclidean": {"metric": "euclidean"},
        "weighted": {"metric": "seuclidean", "V": pooled_covariance.diagonal()},
        "mahalanobis": {"metric": "mahalanobis", "VI": np.linalg.inv(pooled_covariance)},
        "root-power-sum": {"metric": "euclidean", "w": [1, 4, 9, 16]},
    }[distortion]
    frames = generate_frames(3)
    expected = cdist(frames[:, 1], speakers[0].codebooks[1], **metric).min(axis=1) ** (1 + squared)
    np.testing.assert_allclose(compute_distortions(back_end, speakers, frames)[0, 1], expected, rtol=0.01)


@pytest.mark.parametrize("distortion", Distortion.get_kinds())
class TestDistortionContract:
    def test_codewords_are_in_feature_units(self, distortion):
        back_end, frames = VQ(learner=LBG(n_codewords=1), distortion=distortion), generate_frames(1)
        model = back_end.train_codebooks(frames, default_rng(0))
        np.testing.assert_allclose(model.codebooks[:, 0], frames.mean(axis=0), rtol=1e-4)

    def test_zero_mean_and_constant_features_give_finite_distances(self, distortion):
        values = generate_frames(1) - generate_frames(1).mean(axis=2, keepdims=True)
        values[:, 1] = 0
        back_end = VQ(distortion=distortion)
        speakers = [back_end.train_codebooks(values, default_rng(0))]
        assert np.isfinite(compute_distortions(back_end, speakers, values)).all()
