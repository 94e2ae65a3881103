"""The neural activity pattern (NAP): rectified, compressed and low-pass filtered BMM."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from sidlab._runtime.simd import (
    FLUSH_INTERVAL,
    LANES,
    allocate_aligned,
    flush_denormals,
    fma,
    kernel,
    load,
    pad_last_axis,
    store,
)
from sidlab.audio import Floats
from sidlab.auditory.cochleas import CochleaBlock
from sidlab.spec import Spec

_FULL_SCALE = 32768  # log compression is in dB relative to one 16-bit quantisation step


class HairCell(Spec):
    """AIM's inner hair cell.

    The BMM is half-wave rectified to u, compressed to u, sqrt(u) or 20 log10(max(32768 u, 1)), and filtered
    twice by y[n] = a y[n - 1] + (1 - a) u[n], where a = exp(-2 pi cutoff_hz / rate_hz).

    Parameters
    ----------
    compression : {"none", "sqrt", "log"}
        Iliadi and Bleeck name no compression; only "none" reproduces their result in noise.
    cutoff_hz : float
        Corner frequency of each low-pass section.

    References
    ----------
    The HCL modules of AIM-C and aim-mat.
    """

    compression: Literal["none", "sqrt", "log"] = Field(
        "none", title="Compression", description="Compression lifts weak channels, and the noise in them."
    )
    cutoff_hz: float = Field(
        1200,
        ge=50,
        le=8000,
        title="Phase-locking limit",
        description="Above it, the nerve follows the envelope and not single cycles.",
    )

    def __call__(self, blocks: Iterable[CochleaBlock], rate_hz: int) -> Iterator[Floats]:
        """Convert cochlear output `blocks` to blocks of NAP (n_samples, n_channels).

        A NAP that the cochlea supplies is only half-wave rectified.
        """
        pole = np.float32(np.exp(-2 * np.pi * self.cutoff_hz / rate_hz))
        state, sample_offset = None, 0
        for bmm, cochlear_nap in blocks:
            if cochlear_nap is not None:
                yield np.maximum(cochlear_nap, 0)
                continue
            drive = self._compress_bmm(pad_last_axis(bmm))
            if state is None:
                state = np.zeros((2, drive.shape[1]), np.float32)
            nap = allocate_aligned(*drive.shape)
            _compute_nap(drive, sample_offset, pole, state, nap)
            sample_offset += len(bmm)
            yield nap[:, : bmm.shape[1]]

    def _compress_bmm(self, bmm: Floats) -> Floats:
        if self.compression == "none":
            return bmm
        if self.compression == "sqrt":
            drive = np.maximum(bmm, 0, out=allocate_aligned(*bmm.shape))
            return np.sqrt(drive, out=drive)
        drive = np.multiply(bmm, _FULL_SCALE, out=allocate_aligned(*bmm.shape))
        np.log(np.maximum(drive, 1, out=drive), out=drive)
        return np.multiply(drive, np.float32(20 / np.log(10)), out=drive)


@kernel
def _compute_nap(drive: Floats, sample_offset: int, pole: np.float32, state: Floats, nap: Floats) -> None:
    for c in range(0, nap.shape[1], LANES):
        stage_1, stage_2 = load(state, (0, c)), load(state, (1, c))
        for n in range(len(nap)):
            stage_1 = fma(pole, stage_1, (1 - pole) * max(load(drive, (n, c)), 0.0))
            stage_2 = fma(pole, stage_2, (1 - pole) * stage_1)
            store(nap, (n, c), stage_2)
            if (sample_offset + n) % FLUSH_INTERVAL == 0:
                stage_1, stage_2 = flush_denormals(stage_1), flush_denormals(stage_2)
        store(state, (0, c), stage_1)
        store(state, (1, c), stage_2)
