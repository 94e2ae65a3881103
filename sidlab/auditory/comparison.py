"""Comparison of two auditory images on a common grid of times, channels and lags, and in a common unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Floats
from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.image import Image
from sidlab.auditory.aim.model import AIM
from sidlab.auditory.cochleas.gammatone import Gammatone
from sidlab.errors import SettingError


@dataclass(frozen=True, eq=False)
class RegriddedHearing(Hearing):
    """The frames that `source_aim` computes, interpolated to the frame times, channels and lags of `aim`."""

    source_aim: AIM
    is_relative: bool = False  # whether frames are divided by their mean activity

    @cached_property
    def digest(self) -> str:
        return f"{Hearing(self.audio, self.aim).digest}-{self.source_aim.compute_digest()}-{self.is_relative}"

    @cached_property
    def _mean_frame(self) -> Floats:
        total = np.zeros((self.aim.n_channels, self.aim.integration.n_lags), np.float32)
        for frames in self._iterate_frames():
            total += frames.sum(axis=0) / self.n_frames
        return total

    @property
    def _gain(self) -> float:
        return 1 / max(float(self._mean_frame.mean()), 1e-30) if self.is_relative else 1

    @property
    def mean_image(self) -> Image:
        """Mean over all frames, shape (n_channels, n_lags)."""
        return Image(self._mean_frame * self._gain, self.aim.centres_hz, self.aim.rate_hz)

    def iterate_images(self) -> Iterator[Image]:
        gain, centres_hz = self._gain, self.aim.centres_hz
        return (Image(frames * gain, centres_hz, self.aim.rate_hz) for frames in self._iterate_frames())

    def _iterate_frames(self) -> Iterator[Floats]:
        aim, source_aim, source = self.aim, self.source_aim, Hearing(self.audio, self.source_aim)
        times_s = np.arange(1, self.n_frames + 1) * aim.hop_s
        indices = (np.round(times_s / source_aim.hop_s).astype(int) - 1).clip(0, source.n_frames - 1)
        channels = np.interp(aim.centres_hz, source_aim.centres_hz, np.arange(source_aim.n_channels))
        lags = np.arange(aim.integration.n_lags) * source_aim.rate_hz / aim.rate_hz
        for block in source.iterate_images():
            if len(frames := block.values[indices[(indices >= 0) & (indices < len(block))]]):
                yield _interpolate_axis(_interpolate_axis(frames, channels, 1), lags, 2)
            indices -= len(block)


def _interpolate_axis(values: Floats, positions: NDArray, axis: int) -> Floats:
    """Interpolate `values` linearly at the fractional indices `positions` along `axis`."""
    size = values.shape[axis]
    if np.array_equal(positions, np.arange(size)):
        return values
    lower = np.minimum(positions.astype(int), size - 2)
    fraction = (positions - lower).clip(0, 1).astype(np.float32).reshape(-1, *[1] * (values.ndim - 1 - axis))
    return values.take(lower, axis) * (1 - fraction) + values.take(lower + 1, axis) * fraction


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two hearings, `a` and `b`, on one grid. `notes` has one sentence for each adjustment made."""

    a: RegriddedHearing
    b: RegriddedHearing
    notes: tuple[str, ...]

    @property
    def difference(self) -> Image:
        """The mean image of `b` minus that of `a`."""
        return self.b.mean_image - self.a.mean_image


def compare_hearings(a: Hearing, b: Hearing, match_levels: bool = False) -> Comparison:
    """Bring two hearings to the coarser grid over the range that both cover, without extrapolation.

    Parameters
    ----------
    a, b : Hearing
        The sounds and their models.
    match_levels : bool
        Divide each side by its mean activity, so that the difference shows the distribution of activity
        and not its amount. Always done if the compressions or cochlea kinds, and so the units, differ.

    Returns
    -------
    Comparison

    Raises
    ------
    SettingError
        If the frequency ranges of the models do not overlap.
    """
    aims, notes = (a.aim, b.aim), []
    has_different_cochleas = a.aim.filterbank.kind != b.aim.filterbank.kind
    has_different_units = has_different_cochleas or a.aim.nap_compression != b.aim.nap_compression
    if is_relative := has_different_units or match_levels:
        cause = "The cochlea" if has_different_cochleas else "Compression"
        subject = f"{cause} changes the unit, so each" if has_different_units else "Each"
        notes.append(f"{subject} side is divided by its own mean activity: compare patterns, not amounts.")
    axes = _find_common_axes(*aims)
    grid = a.aim.replace(axes)
    if len({(aim.rate_hz, aim.hop_s, aim.integration.n_lags, *aim.centres_hz) for aim in aims}) > 1:
        notes.append(
            f"The models' axes differ, so both are interpolated to what they share: {grid.n_channels} "
            f"channels from {grid.centres_hz[0]:g} to {grid.centres_hz[-1]:g} Hz, intervals to "
            f"{1000 * grid.integration.n_lags / grid.rate_hz:.0f} ms, "
            f"a frame every {1000 * grid.hop_s:.0f} ms."
        )
    duration_s = min(a.audio.duration_s, b.audio.duration_s)
    if abs(a.audio.duration_s - b.audio.duration_s) > grid.hop_s:
        longer_label = "A" if a.audio.duration_s > duration_s else "B"
        notes.append(f"{longer_label} is longer: only its first {duration_s:.1f} s are compared.")
    regridded_a = RegriddedHearing(a.audio.crop(0, duration_s), grid, a.aim, is_relative)
    regridded_b = RegriddedHearing(b.audio.crop(0, duration_s), b.aim.replace(axes), b.aim, is_relative)
    return Comparison(regridded_a, regridded_b, tuple(notes))


def _find_common_axes(a: AIM, b: AIM) -> dict[str, object]:
    """Return the `AIM.replace` settings of the grid that both models cover."""
    rate_hz = min(a.rate_hz, b.rate_hz)
    axes: dict[str, object] = {
        "rate_hz": rate_hz,
        "integration.n_lags": min(aim.integration.n_lags * rate_hz // aim.rate_hz for aim in (a, b)),
        "integration.first_lag": 0,
        "integration.hop_ms": max(a.integration.hop_ms, b.integration.hop_ms),
    }
    if a.rate_hz == b.rate_hz and np.array_equal(a.centres_hz, b.centres_hz):
        return axes
    low_hz = round(max(a.centres_hz[0], b.centres_hz[0], 20), 6)
    high_hz = round(min(a.centres_hz[-1], b.centres_hz[-1], 20_000), 6)
    if low_hz >= high_hz:
        ranges = " and ".join(f"{aim.centres_hz[0]:g}–{aim.centres_hz[-1]:g} Hz" for aim in (a, b))
        raise SettingError(f"The two models share no frequencies ({ranges}); make the ranges overlap")
    counts = (((aim.centres_hz > low_hz - 0.01) & (aim.centres_hz < high_hz + 0.01)).sum() for aim in (a, b))
    n_channels = int(np.clip(min(counts), 2, 256))
    # This filterbank never runs: whatever the two cochleas are, it only defines an ERB-spaced channel axis.
    return axes | {"filterbank": Gammatone(n_channels=n_channels, low_hz=low_hz, high_hz=high_hz)}
