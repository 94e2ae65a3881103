"""The `Features` type, which front ends produce, and operations on streams of feature blocks."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike, NDArray

from sidlab._runtime.outputs import OutputKind, open_output
from sidlab.audio import Doubles, Floats
from sidlab.errors import AudioError
from sidlab.limits import MAX_FEATURE_BYTES


def _is_features_file(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()[:2] == ["values.npy", "times_s.npy"]


FEATURES_OUTPUT = OutputKind("a sidlab features file", _is_features_file)


@dataclass(frozen=True, eq=False)
class Features:
    """A feature vector for each frame and stream.

    Cepstral front ends have one stream. An auditory image divided into boxes has one stream per box. `len`
    gives the number of frames, and indexing with a slice or an array selects frames.

    Attributes
    ----------
    values : ndarray of float32, shape (n_frames, n_streams, n_dims)
        Feature vectors.
    times_s : ndarray of float64, shape (n_frames,)
        Centre of each analysis window, or the sampling time of each image, in seconds.
    """

    values: Floats
    times_s: Doubles

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(self.values, dtype, copy=copy)

    def __getitem__(self, frames: slice | NDArray) -> Features:
        return Features(self.values[frames], self.times_s[frames])

    def save(self, path: str | PathLike[str], **metadata: str) -> None:
        """Write the features to a NumPy .npz file, atomically.

        Parameters
        ----------
        path : path-like
            Output file. It receives `values`, `times_s` and, for `CorpusFeatures`, the rows' labels.
        **metadata : str
            Additional entries of the file.

        Raises
        ------
        SaveError
            If `path` is unwritable, or exists and is not a features file.
        """
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        # `np.savez` cannot write an array named "file", which `CorpusFeatures` has.
        with open_output(path, FEATURES_OUTPUT) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in dict(**arrays, **metadata).items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, np.asarray(array), allow_pickle=False)

    @classmethod
    def from_blocks(cls, blocks: Iterable[Features]) -> Features:
        """Concatenate blocks along the frame axis.

        Parameters
        ----------
        blocks : iterable of Features
            One or more blocks with equal `n_streams` and `n_dims`.

        Returns
        -------
        Features
            A copy of all frames, in order.
        """
        parts = list(blocks)
        values = np.concatenate([part.values for part in parts])
        return cls(values, np.concatenate([part.times_s for part in parts]))


def iterate_batches(blocks: Iterable[Features], n_frames: int) -> Iterator[Features]:
    """Regroup `blocks` into batches of `n_frames` frames. The last batch may be shorter."""
    pending_blocks: list[Features] = []
    n_pending = 0
    for block in blocks:
        while n_pending + len(block) >= n_frames:
            yield Features.from_blocks([*pending_blocks, block[: n_frames - n_pending]])
            block, pending_blocks, n_pending = block[n_frames - n_pending :], [], 0
        pending_blocks.append(block)
        n_pending += len(block)
    if n_pending:
        yield Features.from_blocks(pending_blocks)


def collect_features(
    blocks: Iterable[Features], duration_s: float, report_time: Callable[[float], None]
) -> Features:
    """Concatenate `blocks` into one array, preallocated for the estimated `duration_s`.

    Calls `report_time` with the latest frame time in seconds. Raises `AudioError` as soon as the estimated
    size exceeds `MAX_FEATURE_BYTES`.
    """
    values = np.empty((0, 0, 0), np.float32)
    times_s: list[float] = []
    for batch in iterate_batches(blocks, 16):
        n_stored, n_frames = len(times_s), len(times_s) + len(batch)
        if n_frames > len(values):
            n_expected = max(n_frames, int(duration_s / np.diff(batch.times_s).min(initial=np.inf)))
            if n_expected * batch.values[0].nbytes > MAX_FEATURE_BYTES:
                raise AudioError(f"has over {MAX_FEATURE_BYTES / 1e9:g} GB of features; cut it into parts")
            old_values = values
            values = np.empty((n_expected + n_frames, *batch.values.shape[1:]), np.float32)
            if n_stored:
                values[:n_stored] = old_values[:n_stored]
        values[n_stored:n_frames] = batch.values
        times_s += batch.times_s.tolist()
        report_time(times_s[-1])
    return Features(values[: len(times_s)], np.array(times_s))


def sample_frames(blocks: Iterable[Features], n_frames: int, rng: Generator) -> Floats:
    """Return the values of a uniform random sample of at most `n_frames` frames from `blocks`."""
    reservoir, n_seen = np.empty((0, 0, 0), np.float32), 0
    for block in blocks:
        if not n_seen:
            reservoir = np.empty((n_frames, *block.values.shape[1:]), np.float32)
        draws, n_free = rng.random(len(block)), max(0, n_frames - n_seen)
        reservoir[n_seen : n_seen + len(block)] = block.values[:n_free]
        if len(block) > n_free:
            # Reservoir sampling: frame i draws one of i + 1 slots, and is stored if slot < n_frames.
            slots = (draws * np.arange(n_seen + 1, n_seen + 1 + len(block))).astype(int)[n_free:]
            reservoir[slots[slots < n_frames]] = block.values[n_free:][slots < n_frames]
        n_seen += len(block)
    return reservoir[:n_seen]
