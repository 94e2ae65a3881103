"""Kohonen's self-organising map, and competitive learning (Colombi et al., section 2.3).

The paper specifies the map size, the number of epochs and the shapes of the schedules. The learning rates,
the radius, the conical neighbourhood and the initialisation from random frames are our choice.
"""

from typing import Any, Literal

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from sidlab._runtime.simd import (
    LANES,
    allocate_aligned,
    fma,
    inline,
    kernel,
    load,
    pack_mask,
    reduce_min,
    splat,
    store,
    where,
)
from sidlab.audio import Doubles, Floats
from sidlab.recognition.codebooks.base import Learner

N_TEETH = 4
_UNITS_PER_PASS = 4 * LANES  # four independent accumulators hide the latency of `fma`
CONSCIENCE_RATE, CONSCIENCE_BIAS = 1e-4, 10.0  # DeSieno's B and C; we scale C by the frames' variance


class Competitive(Learner):
    """Competitive learning: each training vector moves only its nearest codeword.

    Parameters
    ----------
    n_codewords : int, default 64
        Codebook size.
    n_epochs : int, default 40
        Number of passes over the training vectors.
    learning_rate : float, default 0.3
        Initial step size, as a fraction of the distance to the training vector.
    schedule : {"linear", "saw-tooth"}, default "linear"
        One linear decay to zero, or four with decreasing initial rates.
    conscience : bool, default False
        Whether to penalise frequent winners by DeSieno's rule, which equalises codeword usage.

    References
    ----------
    Colombi et al., section 2.3.
    """

    n_epochs: int = Field(40, ge=1, le=400, title="Epochs", description="Passes over the speaker's frames.")
    learning_rate: float = Field(0.3, ge=0.001, le=1, title="Learning rate", description="Initial step size.")
    schedule: Literal["linear", "saw-tooth"] = Field(
        "linear", title="Schedule", description="One linear decay, or four of decreasing height."
    )
    conscience: bool = Field(False, title="Conscience", description="Penalises frequent winners.")

    def compute_learning_rates(self, progress: Doubles) -> Doubles:
        """Compute the learning rate at each value of `progress`, the completed fraction of training."""
        n_teeth = N_TEETH if self.schedule == "saw-tooth" else 1
        tooth = np.floor(teeth := progress * n_teeth)
        return self.learning_rate * (1 - tooth / n_teeth) * (1 - (teeth - tooth))

    def compute_radii(self, progress: Doubles) -> Doubles:
        """Compute the neighbourhood radius at each value of `progress`. At 1, only the winner moves."""
        return np.ones_like(progress)

    def get_map_positions(self) -> NDArray[np.intp]:
        """Return each codeword's row and column on the square map, shape (n_codewords, 2)."""
        return np.column_stack(np.divmod(np.arange(self.n_codewords), int(np.ceil(self.n_codewords**0.5))))

    def learn_codebook(self, vectors: Floats, rng: Generator) -> Floats:
        (n_frames, n_dims), n_units = vectors.shape, self.n_codewords
        width = -(-n_units // _UNITS_PER_PASS) * _UNITS_PER_PASS
        weights = allocate_aligned(width // LANES, n_dims, LANES, fill=0)
        unit_slots = np.s_[np.arange(n_units) // LANES, :, np.arange(n_units) % LANES]
        weights[unit_slots] = vectors[rng.choice(n_frames, n_units, replace=False)]
        map_distances = np.full((n_units, width), np.inf, np.float32)
        positions = self.get_map_positions()
        map_distances[:, :n_units] = np.linalg.norm(positions[:, None] - positions, axis=2)
        win_rates = np.full(width, 1 / n_units, np.float32)
        bias = np.float32(CONSCIENCE_BIAS * vectors.var(axis=0).sum() if self.conscience else 0)
        for epoch in range(self.n_epochs):
            progress = (epoch + np.arange(n_frames) / n_frames) / self.n_epochs
            order = rng.permutation(n_frames)
            rates, radii = self.compute_learning_rates(progress), self.compute_radii(progress)
            _train_epoch(vectors, order, rates, radii, map_distances, bias, weights, win_rates)
        return weights[unit_slots]


class Kohonen(Competitive):
    """A square self-organising map: each training vector moves its nearest codeword and its neighbours.

    Parameters
    ----------
    n_codewords, n_epochs, learning_rate, schedule, conscience
        As for `Competitive`.
    neighbourhood : float, default 0.5
        Initial radius, as a fraction of the map's side. It shrinks linearly, to a minimum of one cell.

    References
    ----------
    Colombi et al., section 2.3.
    """

    neighbourhood: float = Field(
        0.5, ge=0, le=2, title="Neighbourhood", description="Initial radius, as a fraction of the map's side."
    )

    def compute_radii(self, progress: Doubles) -> Doubles:
        return np.maximum(self.neighbourhood * self.n_codewords**0.5 * (1 - progress), 1)


@inline
def _update_weight(cost: Any, weights: Floats, index: tuple, rate: Any, x: float, y: float) -> Any:
    weight = fma(splat(x) - load(weights, index), rate, load(weights, index))
    store(weights, index, weight)
    return fma(weight - y, weight - y, cost)


@inline
def _update_units(weights: Floats, rates: Floats, vectors: Floats, i: int, j: int, costs: Floats) -> None:
    """Move `weights` towards `vectors[i]`, and add the distances to `vectors[j]` to `costs`."""
    for row in range(0, len(weights), 4):
        k = row * LANES
        rate_a, rate_b = load(rates, (k,)), load(rates, (k + LANES,))
        rate_c, rate_d = load(rates, (k + 2 * LANES,)), load(rates, (k + 3 * LANES,))
        a = b = c = d = splat(0.0)
        for dim in range(vectors.shape[1]):
            x, y = vectors[np.uint64(i), dim], vectors[np.uint64(j), dim]
            a = _update_weight(a, weights, (row, dim, 0), rate_a, x, y)
            b = _update_weight(b, weights, (row + 1, dim, 0), rate_b, x, y)
            c = _update_weight(c, weights, (row + 2, dim, 0), rate_c, x, y)
            d = _update_weight(d, weights, (row + 3, dim, 0), rate_d, x, y)
        for offset, cost in enumerate((a, b, c, d)):
            store(costs, (k + offset * LANES,), cost + load(costs, (k + offset * LANES,)))


@inline
def _find_winner(costs: Floats, indices: Floats, scratch: Floats) -> int:
    """Return the index of the minimum of `costs`. `indices` is 0, 1, 2, ...; `scratch` is (LANES,)."""
    min_cost, unit = load(costs, (0,)), load(indices, (0,))
    for k in range(LANES, len(costs), LANES):
        cost = load(costs, (k,))
        min_cost, unit = min(cost, min_cost), where(cost < min_cost, load(indices, (k,)), unit)
    store(scratch, (0,), unit)
    return int(scratch[trailing_zeros(~pack_mask(min_cost > reduce_min(min_cost)))])


@kernel
def _train_epoch(
    vectors: Floats,
    order: NDArray[np.int64],
    rates: Doubles,
    radii: Doubles,
    map_distances: Floats,
    bias: np.float32,
    weights: Floats,
    win_rates: Floats,
) -> None:
    """Train for one epoch, updating `weights` (n_rows, n_dims, LANES) and `win_rates` in place."""
    width = len(win_rates)
    costs, scratch = np.empty(width, np.float32), np.empty(LANES, np.float32)
    indices, padding_costs = np.empty(width, np.float32), np.empty(width, np.float32)
    unit_rates = np.zeros(width, np.float32)
    for k in range(width):
        indices[k], padding_costs[k] = k, 0 if k < len(map_distances) else np.inf
        costs[k] = padding_costs[k]
    _update_units(weights, unit_rates, vectors, order[0], order[0], costs)
    for step, frame in enumerate(order):
        winner = _find_winner(costs, indices, scratch)
        if bias > 0:
            for k in range(0, width, LANES):
                unit = load(indices, (k,))
                is_winner = where((unit < winner) | (unit > winner), 0.0, 1.0)
                win_rate = fma(is_winner - load(win_rates, (k,)), CONSCIENCE_RATE, load(win_rates, (k,)))
                store(win_rates, (k,), win_rate)
                store(costs, (k,), fma(win_rate, bias, load(costs, (k,))))
            winner = _find_winner(costs, indices, scratch)
        for k in range(0, width, LANES):
            rate = max(fma(load(map_distances, (winner, k)), -1 / radii[step], 1.0), 0.0) * rates[step]
            store(unit_rates, (k,), rate)
            store(costs, (k,), load(padding_costs, (k,)))
        _update_units(weights, unit_rates, vectors, frame, order[min(step + 1, len(order) - 1)], costs)
