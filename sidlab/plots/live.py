"""Display data of the live view: the latest auditory image frame and the new pitchogram columns."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sidlab.audio import Audio
from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.image import Image
from sidlab.auditory.aim.model import AIM
from sidlab.auditory.pitch import find_pitch
from sidlab.auditory.pitchogram import compute_ridge_heights, compute_row_lags_s
from sidlab.plots.movie import build_movies
from sidlab.sounds import Vowel

SPAN_S = 5.0
_SCALE_HALF_LIFE_S = 2.0
_MIN_FULL_SCALE_RMS = 0.004  # -48 dBFS: a vowel at this level fills the colour scale, but room noise does not


@dataclass(frozen=True, eq=False)
class _SingleFrameHearing(Hearing):
    """An adapter that passes one precomputed frame, `image`, to `build_movies`."""

    image: Image

    @property
    def n_frames(self) -> int:
        return 1

    def iterate_images(self) -> Iterator[Image]:
        yield self.image


class LiveDisplay:
    """A buffer of the latest frame and of all temporal profiles since the last snapshot.

    The microphone's gain is unknown, so the display scales track the peak level with a 2 s half-life.
    """

    def __init__(self, aim: AIM) -> None:
        self.aim, self._silence = aim, Audio(np.zeros(aim.rate_hz // 4, np.float32), aim.rate_hz)
        self._profiles: deque[Any] = deque(maxlen=round(SPAN_S / aim.hop_s))
        vowel = Vowel(duration_s=0.2).render(aim.rate_hz).normalise(_MIN_FULL_SCALE_RMS)
        self._latest_frame = aim.sai(vowel)[-1:]
        self._scales = self._min_scales = _measure_peaks(self._latest_frame)

    def add_frames(self, frames: Image) -> None:
        """Buffer `frames`, of shape (n_frames, n_channels, n_lags), and update the display scales."""
        self._profiles.extend(frames.temporal_profile)
        self._latest_frame = frames[-1:]
        decay = 0.5 ** (len(frames) * self.aim.hop_s / _SCALE_HALF_LIFE_S)
        self._scales = np.max([self._min_scales, self._scales * decay, _measure_peaks(frames)], axis=0)

    def build_snapshot(self) -> dict[str, Any]:
        """Return the data that static/live.js draws, and clear the buffer. Call `add_frames` first."""
        aim, profiles = self.aim, np.array(self._profiles)
        self._profiles.clear()
        (movie,) = build_movies([_SingleFrameHearing(self._silence, aim, self._latest_frame)], [""])
        pitch, lags_s = find_pitch(profiles, aim.rate_hz), compute_row_lags_s(profiles.shape[1], aim.rate_hz)
        # A decaying image retains its ridges, so without this gate the pitch would outlast the sound.
        is_active = profiles.max(axis=1) > 0.1 * self._scales[1]
        pitches_hz = np.where(pitch.is_clear & is_active, pitch.hz, np.nan)
        columns = np.sqrt(compute_ridge_heights(profiles, aim.rate_hz) / (0.6 * self._scales[1])).clip(0, 1)
        formants_hz = np.where(is_active[-1], movie.formants_hz, np.nan)
        return {
            "movie": vars(movie) | {"pitches_hz": pitches_hz[-1:], "formants_hz": formants_hz, "wav": None},
            "scales": dict(zip(("image", "temporal", "spectral"), self._scales.tolist(), strict=True)),
            "columns": (255 * columns).astype(np.uint8),
            "pitches_hz": pitches_hz,
            "n_columns": self._profiles.maxlen,
            "n_rows": len(lags_s),
            "lag_range_ms": [1000 * lags_s[0], 1000 * lags_s[-1]],
            "span_s": SPAN_S,
        }


def _measure_peaks(frames: Image) -> np.ndarray:
    """Return the maxima of the image, the temporal profile and the spectral profile, each at least 1e-12."""
    arrays = frames.values, frames.temporal_profile, frames.spectral_profile
    return np.array([max(array.max(), 1e-12) for array in arrays])
