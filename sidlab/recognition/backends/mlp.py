"""A multilayer perceptron that classifies each frame as one enrolled speaker or as background."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from sidlab._runtime.parallel import Progress, open_thread_pool
from sidlab._runtime.simd import kernel
from sidlab.audio import Floats
from sidlab.recognition.backends.base import BackEnd, DistortionFunction, TrainingSet

_BATCH_FRAMES = 128
_N_REPLICAS, _AVERAGING_STEPS = 2, 25  # fixed, so that the result does not depend on the number of cores
_WARM_UP_FRACTION = 0.05  # of the steps; the learning rate then decays linearly to zero
_WEIGHT_DECAY = 0.1


@dataclass(frozen=True, eq=False)
class NetworkModel:
    """Each layer's weights, (n_inputs + 1, n_outputs). The last row is the bias."""

    layers: tuple[Floats, ...]


class Network(BackEnd[NetworkModel]):
    """Rectified layers, trained from scratch by AdamW (Loshchilov and Hutter 2019) on cross-entropy.

    An extra background class takes the synthetic impostors and the frames that noise has masked.
    Two replicas train on different batches in parallel, and are averaged every 25 steps.
    """

    model_type: ClassVar[type] = NetworkModel

    n_layers: int = Field(2, ge=1, le=8, title="Layers", description="Hidden layers of the network.")
    n_units: int = Field(256, ge=8, le=2048, title="Units", description="Width of each hidden layer.")
    frames_per_voice: int = Field(
        28_000, ge=500, le=10**6, title="Training length", description="Training frames for each speaker."
    )
    learning_rate: float = Field(
        0.006, ge=1e-5, le=0.1, title="Learning rate", description="The peak of the schedule."
    )

    def fit(self, training_set: TrainingSet, rng: Generator, progress: Progress) -> NetworkModel:
        frames = training_set.values.reshape(len(training_set.values), -1)
        n_speakers = training_set.n_speakers
        sample = frames[:: 1 + len(frames) // 2000]
        centre, scale = sample.mean(axis=0), 1 / (np.sqrt(sample.var(axis=0).mean()) + np.float32(1e-20))
        sizes = [frames.shape[1], *[self.n_units] * self.n_layers, n_speakers + 1]
        layers = [
            np.pad(rng.standard_normal((n_in, n_out), np.float32) * (2 * n_in) ** -0.5, ((0, 1), (0, 0)))
            for n_in, n_out in pairwise(sizes)
        ]
        n_training_frames = self.frames_per_voice * n_speakers / np.mean(training_set.labels < n_speakers)
        n_steps = int(n_training_frames / (_N_REPLICAS * _BATCH_FRAMES))
        rows = np.arange(_BATCH_FRAMES)

        def train_replica(
            initial_layers: list[Floats], steps: range, replica: tuple[Generator, list[Floats]]
        ) -> list[Floats]:
            (batch_rng, moments), replica_layers = replica, [layer.copy() for layer in initial_layers]
            batches = batch_rng.integers(len(frames), size=(len(steps), _BATCH_FRAMES))
            inputs_by_step = (frames[batches] - centre) * scale
            speech_weights = training_set.speech_weights[batches]
            classes, noise_weights = np.minimum(training_set.labels[batches], n_speakers), 1 - speech_weights
            for index, step in enumerate(steps):
                *inputs, errors = _run_forward_pass(inputs_by_step[index], replica_layers)
                errors[rows, classes[index]] -= speech_weights[index]
                errors[:, n_speakers] -= noise_weights[index]
                ramp = min(step / _WARM_UP_FRACTION, (n_steps + 1 - step) / (1 - _WARM_UP_FRACTION))
                rate = self.learning_rate * (ramp / n_steps)
                gradients = _compute_gradients(inputs, errors, replica_layers)
                for layer, moment, gradient in zip(replica_layers, moments, gradients, strict=True):
                    _apply_adam_step(layer.ravel(), gradient.ravel(), moment, rate, step)
            return replica_layers

        replicas = [
            (batch_rng, [np.zeros((2, layer.size), np.float32) for layer in layers])
            for batch_rng in rng.spawn(_N_REPLICAS)
        ]
        with open_thread_pool() as pool:
            for n_done in range(0, n_steps, _AVERAGING_STEPS):
                steps = range(1, n_steps + 1)[n_done : n_done + _AVERAGING_STEPS]
                trained_replicas = pool.map(partial(train_replica, layers, steps), replicas)
                layers = [
                    sum(rest, first) / _N_REPLICAS for first, *rest in zip(*trained_replicas, strict=True)
                ]
                progress(steps[-1], n_steps)
        layers[0][:-1] *= scale
        layers[0][-1] -= centre @ layers[0][:-1]
        return NetworkModel(tuple(layers))

    def create_distortion_function(self, model: NetworkModel) -> DistortionFunction:
        def compute_distortions(values: Floats) -> Floats:
            # Mixing with the uniform distribution bounds the distortion of any one frame.
            probabilities = _run_forward_pass(values.reshape(len(values), -1), model.layers)[-1]
            return -np.log((probabilities[:, :-1].T[:, None] * probabilities.shape[1] + 1) / 2)

        return compute_distortions


def _run_forward_pass(frames: Floats, layers: Sequence[Floats]) -> list[Floats]:
    """Return each layer's input, followed by the probabilities (n_frames, n_classes)."""
    layer_inputs = [frames]
    for layer in layers:
        activations = layer_inputs[-1] @ layer[:-1]
        activations += layer[-1]
        if layer is not layers[-1]:
            layer_inputs.append(np.maximum(activations, 0, out=activations))
    # The lower bound prevents denormal gradients.
    odds = np.exp(np.maximum(activations - activations.max(axis=1, keepdims=True), -25))
    odds /= odds.sum(axis=1, keepdims=True)
    return [*layer_inputs, odds]


def _compute_gradients(inputs: Sequence[Floats], errors: Floats, layers: Sequence[Floats]) -> list[Floats]:
    """Backpropagate the summed cross-entropy. `errors` are the probabilities minus their targets."""
    gradients = [np.empty_like(layer) for layer in layers]
    for index in reversed(range(len(layers))):
        np.matmul(inputs[index].T, errors, out=gradients[index][:-1])
        errors.sum(axis=0, out=gradients[index][-1])
        if index:
            errors = errors @ layers[index][:-1].T
            errors *= inputs[index] > 0
    return gradients


@kernel
def _apply_adam_step(weights: Floats, gradient: Floats, moments: Floats, rate: float, step: int) -> None:
    mean, square = moments[0], moments[1]
    step_size, decay = np.float32(rate * np.sqrt(1 - 0.99**step)), np.float32(1 - rate * _WEIGHT_DECAY)
    for i in range(len(weights)):
        derivative = gradient[i] + np.float32(1e-12)  # a dead unit's moments would decay into denormals
        mean[i] += np.float32(0.1) * (derivative - mean[i])
        square[i] += np.float32(0.01) * (derivative * derivative - square[i])
        weights[i] = decay * weights[i] - step_size * mean[i] / (np.sqrt(square[i]) + np.float32(1e-6))
