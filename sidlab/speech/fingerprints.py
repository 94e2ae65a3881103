"""Acoustic fingerprints, which find copies and excerpts of a recording (Haitsma and Kalker 2002).

A fingerprint has one 32-bit hash per frame. Each bit is the sign of the change over time in the energy
difference of two adjacent bands, so it does not depend on gain or polarity and survives resampling and lossy
coding. It holds no waveform. Frame sizes and thresholds are our choice.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
lazy from scipy import fft

from sidlab.audio import Audio, Floats

type Fingerprint = NDArray[np.uint32]
type Mask = NDArray[np.bool_]

_RATE_HZ = 4000
_WINDOW_SAMPLES, _HOP_SAMPLES = 512, 64
HOP_S = _HOP_SAMPLES / _RATE_HZ
_DELTA_FRAMES = 4
_WINDOW = np.hanning(_WINDOW_SAMPLES).astype(np.float32)
_BAND_EDGE_BINS = np.rint(np.geomspace(250, 1850, 34) * _WINDOW_SAMPLES / _RATE_HZ).astype(np.intp)
_BLOCK_FRAMES = 4096
_ACTIVE_RANGE_DB = 30  # quieter frames get the hash 0, since codecs replace their content
_MATCH_WINDOW_FRAMES = 48
_MAX_BIT_ERROR_RATE = 0.2  # unrelated frames give 0.5
_KEY_MASKS = (0x003F_FFFF, 0xFFFF_FC00)  # a lossy copy seldom keeps all 32 bits of a hash
_N_NEIGHBOURS = 3  # earlier frames with the same key that each frame is paired with
_CHECK_OFFSETS = (-12, -6, 6, 12)


def compute_fingerprint(audio: Audio) -> Fingerprint:
    """Hash every frame of `audio`. Returns shape (n_frames,), one frame per `HOP_S`; 0 marks a pause."""
    samples = audio.resample(_RATE_HZ).samples
    samples = samples - samples.mean(dtype=np.float64).astype(np.float32) if len(samples) else samples
    margin = (_WINDOW_SAMPLES + _DELTA_FRAMES * _HOP_SAMPLES) // 2  # centres frame i at i * HOP_S
    padded_samples = np.pad(samples / (np.abs(samples).max(initial=0) or 1), margin)
    frames = sliding_window_view(padded_samples, _WINDOW_SAMPLES)[::_HOP_SAMPLES]
    blocks = (frames[start : start + _BLOCK_FRAMES] for start in range(0, len(frames), _BLOCK_FRAMES))
    energies = np.concatenate([_compute_band_energies(block) for block in blocks])
    slopes = np.diff(energies)
    bits = slopes[_DELTA_FRAMES:] > slopes[:-_DELTA_FRAMES]
    hashes = np.packbits(bits, axis=1).view("<u4")[:, 0]
    totals = energies.sum(axis=1)
    levels = totals[_DELTA_FRAMES:] + totals[:-_DELTA_FRAMES]
    speech_level = np.median(levels[levels >= levels.mean()])
    return hashes * (levels > speech_level * 10 ** (-_ACTIVE_RANGE_DB / 10))


def find_repeated_frames(fingerprints: Sequence[Fingerprint]) -> dict[tuple[int, int], Mask]:
    """Find the frames of each fingerprint that also occur in an earlier one.

    Returns a mask over the frames of `fingerprints[later]` for each `(later, earlier)` with any such frame.
    """
    masks: dict[tuple[int, int], Mask] = {}
    for query_index, match_index, offset in _find_alignments(fingerprints):
        mask = _match_frames(fingerprints[query_index], fingerprints[match_index], offset)
        if mask.any():
            masks[query_index, match_index] = mask | masks.get((query_index, match_index), False)
    return masks


def _compute_band_energies(frames: Floats) -> Floats:
    spectra = fft.rfft(frames * _WINDOW)[:, : _BAND_EDGE_BINS[-1]]
    return np.add.reduceat(spectra.real**2 + spectra.imag**2, _BAND_EDGE_BINS[:-1], axis=1)


def _find_alignments(fingerprints: Sequence[Fingerprint]) -> list[list[int]]:
    """List each `[later, earlier, offset]` for which `later[i]` matches some `earlier[i + offset]`."""
    hashes = np.concatenate([np.empty(0, np.uint32), *fingerprints])
    starts = np.cumsum([0, *map(len, fingerprints)])
    pairs = np.hstack([_pair_equal_keys(hashes, key_mask) for key_mask in _KEY_MASKS])
    sources = np.searchsorted(starts, pairs, side="right") - 1
    frames = pairs - starts[sources]
    alignments = np.vstack([sources, frames[1] - frames[0]])[:, sources[0] != sources[1]]
    return np.unique(alignments, axis=1).T.tolist()


def _pair_equal_keys(hashes: Fingerprint, key_mask: int) -> NDArray[np.intp]:
    """Return indices (2, n_pairs) of later and earlier `hashes` that are equal under `key_mask`."""
    active_indices = np.flatnonzero(hashes).astype(np.uint64)
    # Sorting packed keys and indices is faster than argsort.
    table = np.sort((hashes[active_indices] & key_mask).astype(np.uint64) << 32 | active_indices)
    keys, indices = table >> 32, (table & 0xFFFF_FFFF).astype(np.intp)
    rows = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    # The first frame of each key is included so that every copy of a recording finds the original.
    first_rows = np.searchsorted(keys, keys[rows])
    partners = [first_rows, *(np.maximum(rows - i, first_rows) for i in range(1, _N_NEIGHBOURS + 1))]
    pairs = indices[np.hstack([[rows, partner] for partner in partners])]
    # Chance matches far outnumber real ones, and do not extend to nearby frames.
    neighbours = (hashes.take(pairs + offset, mode="clip") for offset in _CHECK_OFFSETS)
    n_similar = sum((np.bitwise_count(left ^ right) <= 8) & (left != 0) for left, right in neighbours)
    return pairs[:, n_similar >= 2]


def _match_frames(query: Fingerprint, reference: Fingerprint, offset: int) -> Mask:
    """Mark the frames of `query` in any window with few bit errors against `reference` at `offset`."""
    start, stop = max(0, -offset), min(len(query), len(reference) - offset)
    query_hashes, reference_hashes = query[start:stop], reference[start + offset : stop + offset]
    indices = np.flatnonzero((query_hashes != 0) & (reference_hashes != 0))
    mask = np.zeros(len(query), bool)
    # A recording that is shorter than the window is compared whole.
    window_size = min(_MATCH_WINDOW_FRAMES, max(8, int(0.8 * min(map(np.count_nonzero, (query, reference))))))
    if len(indices) >= window_size:
        bit_errors = np.bitwise_count(query_hashes[indices] ^ reference_hashes[indices])
        errors = np.cumulative_sum(bit_errors, include_initial=True)
        is_match = errors[window_size:] - errors[:-window_size] < _MAX_BIT_ERROR_RATE * 32 * window_size
        if is_match.any():
            mask[start + indices] = np.convolve(is_match, np.ones(window_size)) > 0
    return mask
