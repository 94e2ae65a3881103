"""Strobed temporal integration: from the strobed NAP to the stabilised auditory image (SAI)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from sidlab._runtime.simd import (
    LANES,
    allocate_aligned,
    create_ramp,
    disable_unrolling,
    flush_denormals,
    fma,
    inline,
    kernel,
    load,
    pad_last_axis,
    round_up_to_lanes,
    store,
    transpose_block,
    where,
)
from sidlab.audio import Doubles, Floats, seconds_to_samples
from sidlab.auditory.aim.strobes import Indices, StrobedNAP
from sidlab.errors import SettingError
from sidlab.spec import Spec


class Integration(Spec):
    """Strobed temporal integration.

    At sample n, each strobe s_j of the last `n_lags` samples adds w_j nap[n] to image[n - s_j], and the
    image decays with `half_life_ms`. At each new strobe, the weights become proportional to
    u_j j^-weight_exponent and sum to 1. Here j = 1 is the newest strobe, and u_j is min(1, c / 10) for a
    strobe that follows its predecessor by c cycles of the centre frequency.

    Parameters
    ----------
    n_lags : int
        Image width in samples. The default, 704, is inferred from Iliadi and Bleeck's 154 boxes.
    first_lag : int
        Shorter lags are set to zero.
    hop_ms : float
        Time between frames. The default is Iliadi and Bleeck's; the remaining defaults are AIM's.
    half_life_ms : float
        Half-life of the image's decay.
    weight_exponent : float
        Exponent of the weighting by strobe age.

    References
    ----------
    The ti2003 algorithm of aim-mat, in the form that AIM-C implements.
    """

    n_lags: int = Field(
        704,
        ge=16,
        le=4096,
        title="Lags",
        description="Width of the image in samples: 704 is 35 ms at 20 kHz.",
    )
    first_lag: int = Field(
        0,
        ge=0,
        le=256,
        title="First lag",
        description="Shorter lags stay empty, which hides the strobe itself.",
    )
    hop_ms: float = Field(10, ge=2, le=100, title="Frame step", description="Time between two frames.")
    half_life_ms: float = Field(
        30,
        ge=2,
        le=500,
        title="Half-life",
        description="A longer memory steadies the image and blurs change.",
    )
    weight_exponent: float = Field(
        0.5, ge=0, le=2, title="Strobe weighting", description="How much less each older strobe counts."
    )

    @model_validator(mode="after")
    def _validate_lags(self) -> Self:
        if self.first_lag >= self.n_lags:
            raise SettingError(f"first_lag ({self.first_lag}) must lie below n_lags ({self.n_lags})")
        return self

    def get_hop_length(self, rate_hz: int) -> int:
        """Return `hop_ms` in samples at `rate_hz`."""
        return seconds_to_samples(self.hop_ms / 1000, rate_hz)

    def __call__(
        self,
        blocks: Iterable[StrobedNAP],
        centres_hz: NDArray,
        rate_hz: int,
        n_output_lags: int | None = None,
    ) -> Iterator[Floats]:
        """Convert `blocks` of strobed NAP to non-empty blocks of frames (n_frames, n_channels, n_lags).

        Frame k is the image after k + 1 hops. `n_output_lags` limits the computation to the first lags,
        without changing their values.
        """
        output_width = min(n_output_lags or self.n_lags, self.n_lags)
        n_channels, hop = len(centres_hz), self.get_hop_length(rate_hz)
        decay = 0.5 ** (1000 / (self.half_life_ms * rate_hz))
        max_strobes = self.n_lags // 2 + 2
        constants = _Constants(
            self.n_lags,
            hop,
            np.float32(decay**hop),
            np.pad(decay ** np.arange(hop)[::-1], LANES).astype(np.float32),
            np.arange(1, max_strobes + 1, dtype=np.float64) ** -self.weight_exponent,
            centres_hz / (10 * rate_hz),
        )
        image = allocate_aligned(n_channels, round_up_to_lanes(output_width), fill=0)
        active_strobes = _ActiveStrobes(
            np.zeros(n_channels, np.int64),
            np.zeros((n_channels, max_strobes), np.int64),
            np.zeros((n_channels, max_strobes)),
            np.zeros((n_channels, max_strobes), np.float32),
        )
        offset = 0
        for block in blocks:
            frames = allocate_aligned((offset % hop + len(block.nap)) // hop, *image.shape)
            nap, state = pad_last_axis(block.nap), (*active_strobes,)
            _integrate_nap(nap, block.samples, block.counts, offset, (*constants,), state, image, frames)
            offset += len(block.nap)
            frames[..., : self.first_lag] = 0
            if len(frames):
                yield frames[..., :output_width]


class _Constants(NamedTuple):
    n_lags: int
    hop: int
    decay_per_hop: np.float32
    decay_to_frame: Floats  # decay from each sample of a hop to the end of that hop
    rank_weights: Doubles
    weight_per_sample: Doubles  # a strobe has full weight ten cycles after the previous one


class _ActiveStrobes(NamedTuple):
    """The strobes of the last `n_lags` samples in each channel, oldest first."""

    counts: NDArray[np.int64]
    samples: NDArray[np.int64]
    base_weights: Doubles
    weights: Floats


@inline
def _add_strobe(strobes: _ActiveStrobes, c: int, sample_index: int, constants: _Constants) -> None:
    """Drop the expired strobes of channel `c`, append one at `sample_index`, and renormalise the weights."""
    samples, base_weights, count = strobes.samples, strobes.base_weights, 0
    for j in range(strobes.counts[c]):
        disable_unrolling()
        samples[c, count], base_weights[c, count] = samples[c, j], base_weights[c, j]
        count += sample_index - samples[c, j] <= constants.n_lags + 1
    spacing = (sample_index - samples[c, count - 1]) * constants.weight_per_sample[c] if count else 1.0
    samples[c, count], base_weights[c, count], strobes.counts[c] = sample_index, min(1.0, spacing), count + 1
    weight_sum = 0.0
    for j in range(count + 1):
        disable_unrolling()
        weight_sum += base_weights[c, j] * constants.rank_weights[count - j]
    for j in range(count + 1):
        disable_unrolling()
        strobes.weights[c, j] = base_weights[c, j] * constants.rank_weights[count - j] * (1 / weight_sum)


@kernel
def _integrate_nap(
    nap: Floats,
    new_samples: Indices,
    new_counts: Indices,
    sample_offset: int,
    constants_tuple: tuple,
    strobes_tuple: tuple,
    image: Floats,
    frames: Floats,
) -> None:
    constants, strobes = _Constants(*constants_tuple), _ActiveStrobes(*strobes_tuple)
    rows = np.empty((LANES, len(nap) + 2 * LANES), np.float32)  # masked loads read the padding
    decay_to_frame, width = constants.decay_to_frame, image.shape[1]
    for c in range(len(image)):
        if c % LANES == 0:
            transpose_block(nap, (0, c), (len(nap), LANES), rows, (0, LANES))
        n, phase, strobe_index, frame = 0, sample_offset % constants.hop, 0, 0
        while n < len(nap):
            if strobe_index < new_counts[c] and new_samples[c, strobe_index] == n:
                _add_strobe(strobes, c, sample_offset + n, constants)
                strobe_index += 1
            # Until the next strobe or frame the weights are constant, so each active strobe adds one run.
            next_strobe = new_samples[c, strobe_index] if strobe_index < new_counts[c] else len(nap)
            length = min(next_strobe - n, constants.hop - phase)
            for j in range(strobes.counts[c]):
                first_lag = sample_offset + n - strobes.samples[c, j]
                if first_lag >= width:
                    continue
                stop_lag, weight = min(first_lag + length, width), strobes.weights[c, j]
                lags = create_ramp(first_lag & -LANES)
                for lag in range(first_lag & -LANES, stop_lag, LANES):
                    disable_unrolling()
                    offset = LANES + lag - first_lag
                    is_in_run = (lags >= first_lag) & (lags < stop_lag)
                    segment = where(is_in_run, load(rows, (c % LANES, n + offset)), 0.0)
                    gain = weight * load(decay_to_frame, (phase + offset,))
                    store(image, (c, lag), fma(gain, segment, load(image, (c, lag))))
                    lags = lags + LANES
            n, phase = n + length, phase + length
            if phase == constants.hop:
                for lag in range(0, width, LANES):
                    activity = load(image, (c, lag))
                    store(frames, (frame, c, lag), activity)
                    store(image, (c, lag), flush_denormals(activity * constants.decay_per_hop))
                phase, frame = 0, frame + 1
