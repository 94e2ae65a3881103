"""Auditory image sequences quantised to 8 bits for playback, with their profiles, pitch and audio."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Floats
from sidlab.auditory.aim.analysis import Hearing
from sidlab.auditory.aim.image import Image
from sidlab.auditory.formants import find_formants
from sidlab.auditory.pitch import find_pitch
from sidlab.errors import SettingError
from sidlab.plots import theme
from sidlab.plots.axes import compute_frequency_ticks, convert_hz_to_channels

MAX_BYTES = 64e6  # frames are skipped to keep all movies together under this size


@dataclass(frozen=True, eq=False)
class Movie:
    """A quantised image sequence. The scripts in ui/static read these fields by name.

    Attributes
    ----------
    ink, colours
        The colour of the title and profiles, and the image's RGBA lookup table, of shape (256, 4).
    first_s, step_s
        Frame `index` is at time `first_s + index * step_s`.
    frames, peaks
        Square roots of the values over each frame's peak, of shape (n_frames, n_channels, n_lags), and those
        peaks. If `is_signed`, zero is stored as 128.
    temporal, spectral
        The profiles, of shapes (n_frames, n_lags) and (n_frames, n_channels).
    formants_hz, formant_places
        Formants in Hz and as fractional channel indices, of shape (n_frames, 3). NaN without a clear pitch.
    scales
        The full-scale values of the "image", "temporal" and "spectral" plots.
    """

    title: str
    ink: str
    colours: NDArray[np.uint8]
    is_signed: bool
    rate_hz: int
    n_lags: int
    centres_hz: NDArray
    frequency_ticks: list[tuple[float, str]]
    first_s: float
    step_s: float
    frames: NDArray[np.uint8]
    peaks: Floats
    temporal: Floats
    spectral: Floats
    pitches_hz: NDArray
    formants_hz: NDArray
    formant_places: NDArray
    scales: dict[str, float]
    clearest_frame: int
    wav: NDArray[np.uint8]

    def get_frame_index(self, time_s: float) -> int:
        """Return the index of the frame nearest to `time_s`."""
        return int(np.clip(round((time_s - self.first_s) / self.step_s), 0, len(self.frames) - 1))


def build_movies(
    hearings: Sequence[Hearing], titles: Sequence[str], with_difference: bool = False
) -> list[Movie]:
    """Build one movie per hearing and, if `with_difference`, a signed movie of the second minus the first."""
    movie_bytes = max(math.prod(_get_shape(hearing)) for hearing in hearings)
    stride = math.ceil(movie_bytes * (len(hearings) + with_difference) / MAX_BYTES)
    if len(hops_s := {hearing.aim.hop_s for hearing in hearings}) > 1:
        raise SettingError(f"the models have frame steps of {sorted(hops_s)} s; give them the same hop_ms")
    outputs = [
        _build_movie(_iterate_frames(hearing, stride), hearing, stride, title, colour, hearing.audio.to_wav())
        for hearing, title, colour in zip(hearings, titles, theme.PALETTE, strict=False)
    ]
    if with_difference:
        pairs = zip(_iterate_frames(hearings[0], stride), _iterate_frames(hearings[1], stride), strict=False)
        differences = (second - first for first, second in pairs)
        title = f"{titles[1]} − {titles[0]}"
        outputs.append(_build_movie(differences, hearings[0], stride, title, theme.GREY, None))
    return outputs


def _get_shape(hearing: Hearing, stride: int = 1) -> tuple[int, int, int]:
    return -(-hearing.n_frames // stride), hearing.aim.n_channels, hearing.aim.integration.n_lags


def _iterate_frames(hearing: Hearing, stride: int) -> Iterable[Image]:
    frames = (block[index] for block in hearing.iterate_images() for index in range(len(block)))
    return islice(frames, 0, None, stride)


def _build_movie(
    images: Iterable[Image], hearing: Hearing, stride: int, title: str, colour: str, wav: bytes | None
) -> Movie:
    """Quantise `images`, which are every `stride`-th frame. `wav` is None for a signed difference movie."""
    aim, is_signed = hearing.aim, wav is None
    frames = np.empty(_get_shape(hearing, stride), np.uint8)
    rows = [
        (_quantise_frame(image.values, is_signed, frame), image.temporal_profile, image.spectral_profile)
        for image, frame in zip(images, frames, strict=False)
    ]
    peaks, temporal, spectral = map(np.array, zip(*rows, strict=True))
    pitch = find_pitch(temporal, aim.rate_hz).mask_pauses(np.abs(temporal).mean(axis=-1))
    is_marked = pitch.is_clear & (not is_signed)
    formants_hz = np.where(is_marked[:, None], find_formants(np.abs(spectral), aim), np.nan)
    return Movie(
        title=title,
        ink=colour,
        colours=theme.build_colour_table(theme.SIGNED_COLOURS if is_signed else theme.MAGNITUDE_COLOURS),
        is_signed=is_signed,
        rate_hz=aim.rate_hz,
        n_lags=aim.integration.n_lags,
        centres_hz=aim.centres_hz,
        frequency_ticks=compute_frequency_ticks(aim.centres_hz),
        first_s=aim.hop_s,
        step_s=aim.hop_s * stride,
        frames=frames[: len(rows)],
        peaks=peaks,
        temporal=temporal,
        spectral=spectral,
        pitches_hz=np.where(is_marked, pitch.hz, np.nan),
        formants_hz=formants_hz,
        formant_places=convert_hz_to_channels(formants_hz, aim.centres_hz),
        scales={
            "image": float(np.percentile(peaks, 90)),  # the maximum would let a few loud frames dominate
            "temporal": float(temporal.max()),
            "spectral": float(spectral.max()),
        },
        clearest_frame=int(np.argmax(pitch.strength * np.minimum(peaks, np.percentile(peaks, 90)))),
        wav=np.frombuffer(wav or b"", np.uint8),
    )


def _quantise_frame(values: Floats, is_signed: bool, frame: NDArray[np.uint8]) -> float:
    """Write the square root of `values` over their peak magnitude to `frame`, and return that peak."""
    magnitudes = np.abs(values)
    peak = magnitudes.max()
    np.sqrt(magnitudes, out=magnitudes)
    magnitudes *= 255 / np.sqrt(max(peak, 1e-30))
    frame[:] = np.copysign(magnitudes, values) / 2 + 128 if is_signed else magnitudes
    return peak
