"""Strobes: the NAP peaks in each channel from which the auditory image measures lags."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import ClassVar

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray
from pydantic import Field

from sidlab._runtime.simd import (
    LANES,
    allocate_aligned,
    fma,
    kernel,
    load,
    pack_mask,
    pad_last_axis,
    store,
    where,
)
from sidlab.audio import Floats
from sidlab.spec import Spec

Indices = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class StrobedNAP:
    """A block of NAP with its strobes.

    Attributes
    ----------
    nap : ndarray, shape (n_samples, n_channels)
        Neural activity pattern.
    samples, counts : ndarray of int32
        The strobes of channel c are at `samples[c, :counts[c]]`, relative to the start of the block.
    thresholds : ndarray, shape (n_samples, n_channels) or (0, n_channels)
        Strobe thresholds; empty unless `with_thresholds` was set.
    """

    nap: Floats
    samples: Indices
    counts: Indices
    thresholds: Floats

    def of(self, channel: int) -> Indices:
        """Return the sample indices of the strobes in `channel`, ascending."""
        return self.samples[channel, : self.counts[channel]]

    def to_mask(self) -> NDArray[np.bool_]:
        """Return a Boolean array of the NAP's shape that is true at each strobe."""
        mask = np.zeros(self.nap.shape, bool)
        channels, ranks = np.nonzero(np.arange(self.counts.max()) < self.counts[: self.nap.shape[1], None])
        mask[self.samples[channels, ranks], channels] = True
        return mask


class Strobing(Spec):
    """Base class of strobe rules.

    A sample is a strobe if it exceeds both its neighbours and reaches an adaptive threshold. After a peak of
    height A, the threshold falls by A every `decay_ms`, down to zero.
    """

    has_arch: ClassVar[bool] = False  # whether the threshold rises further after a strobe

    decay_ms: float = Field(
        20, ge=1, le=100, title="Threshold decay", description="Time for the threshold to fall to zero."
    )

    def __call__(
        self, blocks: Iterable[Floats], centres_hz: NDArray, rate_hz: int, with_thresholds: bool = False
    ) -> Iterator[StrobedNAP]:
        """Detect the strobes in consecutive `blocks` of NAP (n_samples, n_channels)."""
        coefficients = pad_last_axis(self._compute_coefficients(centres_hz, rate_hz))
        decay_rate = np.float32(1000 / (self.decay_ms * rate_hz))
        width = coefficients.shape[1]
        state = allocate_aligned(4, width, fill=0)
        state[2] = 1e9  # samples since the last strobe: the first strobe is never locked out
        # Peak detection needs one sample of look-ahead, which comes from the next block.
        for nap, next_nap in pairwise(chain((block for block in blocks if len(block)), [None])):
            assert nap is not None
            look_ahead = pad_last_axis(nap[-1] if next_nap is None else next_nap[0])
            samples, counts = np.empty((width, len(nap) // 2 + 1), np.int32), np.zeros(width, np.int32)
            thresholds = np.empty((len(nap) * with_thresholds, width), np.float32)
            _detect_strobes(
                pad_last_axis(nap),
                look_ahead,
                self.has_arch,
                coefficients,
                decay_rate,
                state,
                samples,
                counts,
                thresholds,
            )
            yield StrobedNAP(nap, samples, counts, thresholds[:, : len(centres_hz)])

    @abstractmethod
    def _compute_coefficients(self, centres_hz: NDArray, rate_hz: int) -> list[NDArray]:
        """Return the lock-out in samples, arch top, arch phase step and arch duration per unit height."""


class LocalMax(Strobing):
    """Strobe rule whose threshold jumps to each peak and decays linearly.

    Parameters
    ----------
    decay_ms : float
        Time for the threshold to fall to zero.
    lockout_ms : float
        Minimum time between two strobes of a channel.

    References
    ----------
    The local-maximum rule of AIM-C.
    """

    lockout_ms: float = Field(
        3, ge=0, le=20, title="Lock-out", description="The shortest time between two strobes of a channel."
    )

    def _compute_coefficients(self, centres_hz: NDArray, rate_hz: int) -> list[NDArray]:
        zeros = np.zeros_like(centres_hz)
        return [zeros + int(self.lockout_ms * rate_hz / 1000), zeros, zeros, zeros]


class Parabola(Strobing):
    """Strobe rule whose threshold follows a parabola over the filter's ringing, then decays linearly.

    At time t after a strobe of height A, the threshold is A (h - (h - 1) (2 t / w - 1)^2) until
    t = w / 2 + A w^2 / (8 (h - 1)).

    Parameters
    ----------
    decay_ms : float
        Time for the threshold to fall by A.
    height : float
        The top of the parabola, h.
    width_cycles : float
        The width w, in cycles of the centre frequency.

    References
    ----------
    The sf2003 algorithm of aim-mat, in the form that AIM-C implements.
    """

    has_arch: ClassVar[bool] = True

    height: float = Field(
        1.2, ge=1.01, le=3, title="Arch height", description="Top of the arch, relative to the strobe's peak."
    )
    width_cycles: float = Field(
        1.5, ge=0.5, le=10, title="Arch width", description="In cycles of the channel's centre frequency."
    )

    def _compute_coefficients(self, centres_hz: NDArray, rate_hz: int) -> list[NDArray]:
        width_s, zeros = self.width_cycles / centres_hz, np.zeros_like(centres_hz)
        # The arch lasts longer after a higher peak. That adds an amplitude to a time, as AIM does.
        samples_per_height = rate_hz * width_s**2 / (8 * (self.height - 1))
        return [zeros - 1, zeros + self.height, 2 / (width_s * rate_hz), samples_per_height]


@kernel
def _detect_strobes(
    nap: Floats,
    look_ahead: Floats,
    has_arch: bool,
    coefficients: Floats,
    decay_rate: np.float32,
    state: Floats,
    samples: Indices,
    counts: Indices,
    thresholds: Floats,
) -> None:
    width = nap.shape[1]
    detections, n_detections = np.empty((len(nap) * (width // LANES) + 1, 2), np.int64), 0
    # Channels are the inner loop: each depends on its previous sample, but not on other channels.
    for n in range(len(nap)):
        for c in range(0, width, LANES):
            threshold, height = load(state, (0, c)), load(state, (1, c))
            age, previous_value, value = load(state, (2, c)), load(state, (3, c)), load(nap, (n, c))
            next_value = load(nap, (n + 1, c)) if n + 1 < len(nap) else load(look_ahead, (c,))
            is_at_threshold = value >= threshold
            is_peak = (value > previous_value) & (value > next_value)
            is_strobe = is_at_threshold & is_peak & (age > load(coefficients, (0, c)))
            row = np.uint64(n_detections)
            detections[row, 0], detections[row, 1] = n * width + c, pack_mask(is_strobe)
            n_detections += pack_mask(is_strobe) != 0  # branchless, as a branch here would be mispredicted
            age = where(is_strobe, 0.0, age)
            height = where(is_strobe if has_arch else is_at_threshold, value, height)
            threshold = max(value, threshold)
            if len(thresholds):
                store(thresholds, (n, c), threshold)
            threshold = max(fma(-decay_rate, height, threshold), 0.0)
            if has_arch:
                arch_top, phase_step = load(coefficients, (1, c)), load(coefficients, (2, c))
                arch_phase = fma(age, phase_step, -1.0)
                arch = height * fma((1.0 - arch_top) * arch_phase, arch_phase, arch_top)
                final_phase = height * load(coefficients, (3, c)) * phase_step
                threshold = where(arch_phase > final_phase, threshold, arch)
            store(state, (0, c), threshold)
            store(state, (1, c), height)
            store(state, (2, c), age + 1.0)
            store(state, (3, c), value)
    for i in range(n_detections):
        (n, c), lanes = divmod(detections[i, 0], width), detections[i, 1]
        while lanes:
            channel = c + trailing_zeros(lanes)
            samples[channel, counts[channel]] = n
            counts[channel] += 1
            lanes &= lanes - 1
