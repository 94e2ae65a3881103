"""The gammatone filterbank, a linear cochlea."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from sidlab._runtime.simd import (
    FLUSH_INTERVAL,
    LANES,
    allocate_aligned,
    flush_denormals,
    fma,
    inline,
    kernel,
    load,
    pad_last_axis,
    store,
)
from sidlab.audio import Doubles, Floats
from sidlab.auditory.cochleas.base import Cochlea, CochleaBlock, compute_erb_hz
from sidlab.errors import SettingError

_ORDER = 4


class Gammatone(Cochlea):
    """A bank of fourth-order gammatone filters, evenly spaced in ERB number.

    The impulse response at centre frequency f is t^3 exp(-2 pi b ERB(f) t) cos(2 pi f t), scaled to a gain
    of 1 at f. Each filter is computed as the real part of four cascaded complex one-pole filters. This
    equals Slaney's four biquads, and is stable and accurate in single precision at any sample rate.

    Parameters
    ----------
    n_channels : int
        Number of filters. Iliadi and Bleeck use 64.
    low_hz, high_hz : float
        Lowest and highest centre frequency. The paper gives no range; the default is aim-mat's.
    bandwidth_erb : float
        The bandwidth factor b.

    References
    ----------
    Slaney (1993) for the recursive filter; Glasberg and Moore (1990) for the equivalent rectangular
    bandwidth (ERB).
    """

    n_channels: int = Field(
        64, ge=2, le=256, title="Channels", description="Places along the basilar membrane, one filter each."
    )
    low_hz: float = Field(
        100, ge=20, le=4000, title="Lowest centre", description="Tuning of the channel nearest the apex."
    )
    high_hz: float = Field(
        6000, ge=200, le=20000, title="Highest centre", description="Tuning of the channel nearest the base."
    )
    bandwidth_erb: float = Field(
        1.019, ge=0.25, le=4, title="Bandwidth", description="1.019 is a healthy ear; damage widens it."
    )

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.low_hz >= self.high_hz:
            raise SettingError(f"low_hz ({self.low_hz:g}) must lie below high_hz ({self.high_hz:g})")
        return self

    @property
    def centres_hz(self) -> Doubles:
        """Centre frequencies, shape (n_channels,). They do not depend on the sample rate."""
        return _compute_centres_hz(self.low_hz, self.high_hz, self.n_channels).copy()

    def validate_rate(self, rate_hz: int) -> None:
        if self.high_hz >= rate_hz / 2:
            raise SettingError(
                f"high_hz ({self.high_hz:g}) must lie below half the model's rate of {rate_hz} Hz; "
                "lower it, or raise rate_hz"
            )

    def get_centres_hz(self, rate_hz: int) -> Doubles:  # noqa: ARG002
        return self.centres_hz

    def _compute_poles(self, rate_hz: int) -> NDArray[np.complex128]:
        self.validate_rate(rate_hz)
        bandwidths_hz = self.bandwidth_erb * compute_erb_hz(self.centres_hz)
        return np.exp(2 * np.pi * (1j * self.centres_hz - bandwidths_hz) / rate_hz)

    def compute_gains(self, frequencies_hz: ArrayLike, rate_hz: int) -> Doubles:
        """Evaluate the analytic magnitude response at `frequencies_hz`, (n_frequencies, n_channels)."""
        poles = self._compute_poles(rate_hz)
        delays = np.exp(-2j * np.pi * np.asarray(frequencies_hz)[:, None] / rate_hz)
        return _compute_magnitude(poles, delays) * _compute_input_gains(poles)

    def filter_blocks(self, pressure_pa: Iterable[Floats], rate_hz: int) -> Iterator[CochleaBlock]:
        coefficients = _compute_coefficients(self, rate_hz)
        state = np.zeros((2 * _ORDER, coefficients.shape[1]), np.float32)
        sample_offset = 0
        for block in pressure_pa:
            samples = np.ascontiguousarray(block, np.float32)
            bmm = allocate_aligned(len(block), coefficients.shape[1])
            _filter_samples(samples, sample_offset, coefficients, state, bmm)
            sample_offset += len(samples)
            yield CochleaBlock(bmm[:, : self.n_channels])


@lru_cache(maxsize=16)
def _compute_centres_hz(low_hz: float, high_hz: float, n_channels: int) -> Doubles:
    """Space the centres by equal bandwidth ratios, which are equal steps in ERB number."""
    return (np.geomspace(compute_erb_hz(low_hz), compute_erb_hz(high_hz), n_channels) / 24.7 - 1) / 0.00437


@lru_cache(maxsize=16)
def _compute_coefficients(filterbank: Gammatone, rate_hz: int) -> Floats:
    poles = filterbank._compute_poles(rate_hz)
    return pad_last_axis([poles.real, poles.imag, _compute_input_gains(poles)])


def _compute_magnitude(poles: NDArray, delays: NDArray) -> Doubles:
    return np.abs((1 - poles * delays) ** -_ORDER + (1 - poles.conj() * delays) ** -_ORDER) / 2


def _compute_input_gains(poles: NDArray) -> Doubles:
    return 1 / _compute_magnitude(poles, np.abs(poles) / poles)


@inline
def _apply_pole(a, b, x_re, x_im, y_re, y_im):  # type: ignore[no-untyped-def]
    """Return the real and imaginary parts of x + (a + jb) y."""
    return fma(a, y_re, fma(0.0 - b, y_im, x_re)), fma(a, y_im, fma(b, y_re, x_im))


@kernel
def _filter_samples(
    samples: Floats, sample_offset: int, coefficients: Floats, state: Floats, bmm: Floats
) -> None:
    for c in range(0, bmm.shape[1], LANES):
        a, b, gain = load(coefficients, (0, c)), load(coefficients, (1, c)), load(coefficients, (2, c))
        re1, im1 = load(state, (0, c)), load(state, (4, c))
        re2, im2 = load(state, (1, c)), load(state, (5, c))
        re3, im3 = load(state, (2, c)), load(state, (6, c))
        re4, im4 = load(state, (3, c)), load(state, (7, c))
        for n in range(len(samples)):
            re1, im1 = _apply_pole(a, b, gain * samples[n], 0.0, re1, im1)
            re2, im2 = _apply_pole(a, b, re1, im1, re2, im2)
            re3, im3 = _apply_pole(a, b, re2, im2, re3, im3)
            re4, im4 = _apply_pole(a, b, re3, im3, re4, im4)
            store(bmm, (n, c), re4)
            if (sample_offset + n) % FLUSH_INTERVAL == 0 and samples[n] == 0:
                re1, im1 = flush_denormals(re1), flush_denormals(im1)
                re2, im2 = flush_denormals(re2), flush_denormals(im2)
                re3, im3 = flush_denormals(re3), flush_denormals(im3)
                re4, im4 = flush_denormals(re4), flush_denormals(im4)
        for row, value in enumerate((re1, re2, re3, re4, im1, im2, im3, im4)):
            store(state, (row, c), value)
