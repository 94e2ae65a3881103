"""Pitch marking: a Viterbi pitch track, then one mark per glottal cycle. All constants are our choice."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sidlab._runtime.simd import inline, kernel
from sidlab.audio import Audio, Doubles, Floats
from sidlab.speech.correlation import compute_autocorrelations

_RATE_HZ = 8000
_HOP_SAMPLES, _WINDOW_SAMPLES = 80, 200
_MIN_LAG, _MAX_LAG = 13, 160  # 615 to 50 Hz
_UNVOICED_COST = 0.55  # the cost of a voiced frame is 1 - correlation
_OCTAVE_COST = 0.04  # breaks the tie between the period and its multiples
_OCTAVE_JUMP_COST = 1.0
_SWITCH_COST = 0.3
_ENERGY_FLOOR_RATIO = 10 ** (-38 / 10)  # relative to the 95th percentile of frame energy


def find_pitch_marks(audio: Audio) -> list[Doubles]:
    """Return, for each voiced segment of `audio`, the times in seconds of its cycles' energy peaks."""
    samples = np.pad(audio.resample(_RATE_HZ).samples, 2 * _MAX_LAG)
    # High-pass filter: low-frequency noise correlates at every lag.
    taps = np.hanning(_MAX_LAG + 1).astype(np.float32)
    samples -= np.convolve(samples, taps / taps.sum(), "same")
    periods = _estimate_periods(samples)
    energy = np.diff(samples, prepend=np.float32(0)) ** 2
    edges = np.flatnonzero(np.diff(periods > 0, prepend=False, append=False)).reshape(-1, 2)
    segments: list[Doubles] = []
    for first_frame, stop_frame in edges:
        centres = 2.0 * _MAX_LAG + _HOP_SAMPLES * np.arange(first_frame, stop_frame)
        start, end = int(centres[0]) - _HOP_SAMPLES, int(centres[-1]) + _HOP_SAMPLES
        anchor = float(start + np.convolve(energy[start:end], np.hanning(_MIN_LAG), "same").argmax())
        left_marks, right_marks = (
            _trace_marks(samples, energy, anchor, limit, centres, periods[first_frame:stop_frame])
            for limit in (start, end)
        )
        marks_s = (np.concatenate([left_marks[:0:-1], right_marks]) - 2 * _MAX_LAG) / _RATE_HZ
        marks_s = marks_s[(marks_s > (segments[-1][-1] if segments else 0)) & (marks_s < audio.duration_s)]
        if len(marks_s) >= 3:
            segments.append(marks_s)
    return segments


def _estimate_periods(samples: Floats) -> Doubles:
    """Estimate the period in samples at each hop of `samples`, or 0 where it is unvoiced."""
    frame_size = _WINDOW_SAMPLES + _MAX_LAG
    frames = sliding_window_view(samples[2 * _MAX_LAG - frame_size // 2 :], frame_size)[::_HOP_SAMPLES]
    frames = frames[: (len(samples) - 4 * _MAX_LAG) // _HOP_SAMPLES + 1]
    lags = np.arange(_MIN_LAG, _MAX_LAG)
    floor = _ENERGY_FLOOR_RATIO * np.percentile(np.vecdot(frames, frames), 95) + 1e-20
    correlations = compute_autocorrelations(frames, _MAX_LAG, floor)[:, lags - 1]
    is_peak = (correlations > np.roll(correlations, 1, 1)) & (correlations >= np.roll(correlations, -1, 1))
    is_peak[:, [0, -1]] = False
    octaves = np.log2(lags / _MIN_LAG)
    costs = np.where(is_peak, 1 - correlations + _OCTAVE_COST * (octaves - 2), np.inf)
    return np.append(lags, 0.0)[_find_viterbi_path(np.ascontiguousarray(costs), octaves)]


@kernel
def _find_viterbi_path(costs: Doubles, octaves: Doubles) -> NDArray[np.int64]:
    """Find the Viterbi path through `costs` (n_frames, n_lags). State `n_lags` means unvoiced."""
    n_frames, n_lags = costs.shape
    totals, backpointers = np.zeros(n_lags + 1), np.zeros((n_frames, n_lags + 1), np.int64)
    for frame in range(n_frames):
        new_totals = np.full(n_lags + 1, np.inf)
        for state in range(n_lags + 1):
            cost = _UNVOICED_COST if state == n_lags else costs[frame, state]
            for source in range(n_lags + 1 if cost < 1 else 0):
                if max(state, source) == n_lags:
                    transition = _SWITCH_COST * (state != source)
                else:
                    transition = _OCTAVE_JUMP_COST * abs(octaves[state] - octaves[source])
                if totals[source] + transition + cost < new_totals[state]:
                    new_totals[state], backpointers[frame, state] = totals[source] + transition + cost, source
        totals = new_totals
    path = np.full(n_frames, totals.argmin())
    for frame in range(n_frames - 1, 0, -1):
        path[frame - 1] = backpointers[frame, path[frame]]
    return path


@inline
def _correlate_cycles(samples: Floats, reference: int, candidate: int, half_width: int) -> float:
    """Correlate the windows at `reference` and `candidate`, normalised by the latter's energy."""
    product, energy = 0.0, 1e-20
    for j in range(-half_width, half_width + 1):
        product += samples[reference + j] * samples[candidate + j]
        energy += samples[candidate + j] ** 2
    return product / np.sqrt(energy)


@kernel
def _trace_marks(
    samples: Floats, energy: Floats, mark: float, limit: int, centres: Doubles, periods: Doubles
) -> Doubles:
    """Trace pitch marks from `mark` towards `limit`, maximising the correlation of adjacent cycles."""
    marks, sign = [mark], 1 if limit > mark else -1
    while True:
        period = periods[min(max(round((mark - centres[0]) / _HOP_SAMPLES), 0), len(periods) - 1)]
        if (mark + sign * period - limit) * sign > 0:
            return np.array(marks)
        index, half_width, min_lag = round(mark), int(period / 2), int(0.85 * period)
        correlations = np.empty(int(1.15 * period) + 2 - min_lag)
        for i in range(len(correlations)):
            correlations[i] = _correlate_cycles(samples, index, index + sign * (min_lag + i), half_width)
        peak_index = 1 + correlations[1:-1].argmax()
        left, peak, right = correlations[peak_index - 1 : peak_index + 2]
        offset = (left - right) / (2 * min(left - 2 * peak + right, -1e-20))
        mark += sign * (min_lag + peak_index + min(max(offset, -0.5), 0.5))
        # Errors accumulate, so shift each mark slightly towards its cycle's energy centroid.
        moment, total_energy = 0.0, 1e-20
        for j in range(-half_width, half_width + 1):
            moment += energy[round(mark) + j] * np.sin(2 * np.pi * j / period)
            total_energy += energy[round(mark) + j]
        mark += 0.02 * period * moment / total_energy
        marks.append(mark)
