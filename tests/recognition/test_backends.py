import numpy as np
import pytest
from numpy.random import default_rng
from sklearn.mixture import GaussianMixture

from sidlab import Features
from sidlab._runtime.parallel import ignore_progress
from sidlab.frontends.transforms import AppendedDelta, Delta
from sidlab.recognition.backends import BackEnd, TrainingSet, mlp
from sidlab.recognition.backends.gmm import GMM
from sidlab.recognition.state import dump_state
from sidlab.recognition.whitening import Whitening


def sample_cluster(label, seed=0, n_frames=600):
    """Sample Gaussian frames (n_frames, 2, 3) with a large offset and a mean that depends on `label`."""
    return (
        default_rng([label, seed]).standard_normal((n_frames, 2, 3), np.float32)
        + 50
        + 2 * np.eye(3, dtype="f")[label]
    )


def fit_back_end(back_end, n_speakers=3, speech_weights=1):
    values, labels = np.concatenate([sample_cluster(label) for label in range(3)]), np.repeat(range(3), 600)
    training_set = TrainingSet(values, labels, np.ones(1800, np.float32) * speech_weights, n_speakers)
    return back_end.fit(training_set, default_rng(0), ignore_progress)


@pytest.mark.parametrize("back_end_type", BackEnd.get_kinds().values())
def test_back_end_separates_clusters_deterministically(back_end_type):
    model = fit_back_end(back_end_type())
    distortions = np.stack(
        [
            back_end_type().create_distortion_function(model)(sample_cluster(label, seed=1)).mean(axis=-1)
            for label in range(3)
        ]
    )
    assert back_end_type().compute_scores(distortions).argmax(axis=1).tolist() == [0, 1, 2]
    np.testing.assert_equal(dump_state(model, ""), dump_state(fit_back_end(back_end_type()), ""))


def test_network_gradients_match_finite_differences():
    rng = default_rng(0)
    layers, frames = (
        [rng.normal(size=shape) for shape in [(4, 5), (6, 5), (6, 2)]],
        rng.normal(size=(7, 3)) / 3,
    )
    *inputs, probabilities = mlp._run_forward_pass(frames, layers)
    for layer, gradient in zip(
        layers, mlp._compute_gradients(inputs, probabilities - [1, 0], layers), strict=True
    ):
        for index in np.ndindex(layer.shape):
            layer[index] += 1e-6
            loss_change = np.log(probabilities[:, 0] / mlp._run_forward_pass(frames, layers)[-1][:, 0]).sum()
            layer[index] -= 1e-6
            assert gradient[index] == pytest.approx(loss_change / 1e-6, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    "training_options", [{"n_speakers": 2}, {"speech_weights": np.repeat([1, 1, 0], 600)}]
)
def test_network_assigns_impostors_and_masked_frames_to_background(training_options):
    compute_distortions = mlp.Network().create_distortion_function(
        fit_back_end(mlp.Network(), **training_options)
    )
    assert -compute_distortions(sample_cluster(2, seed=1)).mean(axis=-1).min() < -0.3
    assert -compute_distortions(sample_cluster(0, seed=1)).mean(axis=-1).min() > 0.3


def test_gmm_score_matches_scikit_learn_likelihood_ratio():
    model, frames = (
        fit_back_end(GMM(n_components=5)),
        sample_cluster(1, seed=1).reshape(600, -1).astype(float),
    )

    def compute_log_likelihood(means):
        mixture = GaussianMixture(5, covariance_type="diag")
        mixture.weights_, mixture.means_ = model.weights, means.astype(float)
        mixture.precisions_cholesky_ = model.variances.astype(float) ** -0.5
        return mixture.score_samples(frames)

    expected = compute_log_likelihood(model.means + model.shifts[1]) - compute_log_likelihood(model.means)
    np.testing.assert_allclose(
        -GMM(n_components=5).create_distortion_function(model)(sample_cluster(1, seed=1))[1, 0],
        expected,
        atol=0.01,
    )


def test_whitening_decorrelates_features_with_a_constant_dimension():
    values = sample_cluster(0, n_frames=5000) @ np.float32([[9, 1, 0], [0, 1, 0], [5, 1, 0]])
    whitened_values = Whitening(ridge=0.001).fit(values)(values)[:, 1]
    np.testing.assert_allclose(np.cov(whitened_values.T), np.diag([0, 1.5, 1.5]), atol=0.08)


@pytest.mark.parametrize("block_size", [1, 2, 7, 50])
def test_appended_deltas_are_independent_of_block_size(block_size):
    features = Features(sample_cluster(0, n_frames=20), np.arange(20.0))
    actual = Features.from_blocks(
        AppendedDelta()(lambda: (features[start : start + block_size] for start in range(0, 20, block_size)))
    )
    deltas = Features.from_blocks(Delta()(lambda: iter([features])))
    np.testing.assert_array_equal(actual.values, np.concatenate([features.values, deltas.values], axis=2))
    np.testing.assert_array_equal(actual.times_s, features.times_s)
