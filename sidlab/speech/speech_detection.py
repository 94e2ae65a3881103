"""Segmentation of a recording into speech, tonal sounds (tones, hum, music) and background noise.

Each frame gets a score for a class, and a two-state Viterbi search turns the scores into segments. The method
and its constants are our choice; docs/voice-activity.md explains them.
"""

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.simd import kernel
from sidlab.audio import Audio, Floats
from sidlab.speech.activity_features import (
    ActivityFeatures,
    compute_activity_features,
    compute_running_maximum,
)

type Mask = NDArray[np.bool_]

# Frames this far below the loudest nearby frame are pauses, and are evidence for no class.
_AUDIBLE_RANGE_DB, _NEARBY_FRAMES = 25, 15
_GLIDE_WEIGHT = 30

# The values at which a feature scores 0 and 1 for a tonal sound.
_COHERENCE_SCALE, _REPETITION_SCALE = (0.3, 0.55), (0.95, 0.99)
_STATIONARITY_SCALE, _PURITY_SCALE = (0.98, 1), (0.98, 0.985)
_TONAL_SWITCH_COST, _TONAL_MARGIN_FRAMES = 10, 2
_MIN_TONAL_SCORE = 35  # a steady vowel of 0.6 s scores less

# Piecewise-linear maps, as (inputs, outputs in dB of evidence for speech).
_THRESHOLD_BY_LEVEL_RANGE = (0, 25), (1.6, 2.6)  # noise reduces the modulation and the range of level alike
_EVIDENCE_BY_HARMONICITY = (1.1, 1.45), (-0.5, 1.5)
_PENALTY_BY_REPETITION = (0.15, 0.25), (0, 0.8)  # narrow-band noise fluctuates more than broadband noise
_PENALTY_BY_LEVEL_DEFICIT = (4, 8), (0, 2)  # distant voices are modulated too
_MASKED_RANGE_DB = 12  # a smaller range of level indicates steady noise
_SPEECH_SWITCH_COST, _SPEECH_MARGIN_FRAMES = 12, 5
# The weak parts of speech with less modulation resemble noise, so only long gaps in it are removed.
_CLEAR_MODULATION_DB, _MIN_GAP_FRAMES = 3.5, 200

# Within 3 s of music, a passage with spectral lines needs this sum of glides, plus this much per frame.
_MUSIC_RADIUS_FRAMES, _MIN_MUSIC_FRAMES, _LINE_REPETITION = 150, 50, 0.35
_MIN_GLIDE_SUM, _MIN_GLIDE_PER_FRAME = 1, 0.005


def is_speech(audio: Audio) -> bool:
    """Return whether `audio` contains any speech."""
    return len(audio) > 0 and bool(detect_speech_frames(audio).any())


def detect_speech_frames(audio: Audio) -> Mask:
    """Mark the frames of non-empty `audio` that are in a segment of speech, short pauses included."""
    features = compute_activity_features(audio)
    peak_level_db = compute_running_maximum(features.level_db, _NEARBY_FRAMES)
    is_audible = features.level_db > peak_level_db - _AUDIBLE_RANGE_DB
    is_tonal = _detect_tonal_frames(features, is_audible)
    evidence_db = _compute_evidence_db(features, peak_level_db)
    is_active = _segment_speech(evidence_db, is_audible, is_tonal)
    _remove_music_passages(is_active, features, is_tonal & is_audible)
    if not (is_audible_speech := is_active & is_audible).any():
        return is_audible_speech
    # Weighting by glides selects the nearest voice, even if distant ones last longer.
    weights = features.glide[is_audible_speech] ** 2 + 1e-6
    speech_level_db = np.quantile(
        peak_level_db[is_audible_speech], 0.5, weights=weights, method="inverted_cdf"
    )
    evidence_db -= np.interp(speech_level_db - peak_level_db, *_PENALTY_BY_LEVEL_DEFICIT)
    is_foreground = is_active & _segment_speech(evidence_db, is_audible, is_tonal)
    if (is_foreground & is_audible).any():
        is_active = is_foreground
    if features.modulation_db[is_active & is_audible].mean() < _CLEAR_MODULATION_DB:
        for start, stop in find_runs(~is_active):
            is_active[start:stop] = stop - start < _MIN_GAP_FRAMES
    is_margin = compute_running_maximum(is_active, _SPEECH_MARGIN_FRAMES)
    return (is_active | (is_margin & (features.level_db < speech_level_db))) & ~is_tonal


def find_runs(mask: Mask) -> NDArray[np.intp]:
    """Return the start and stop index of each run of True in `mask`, shape (n_runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _rescale(values: Floats, scale: tuple[float, float]) -> Floats:
    return (values - scale[0]) / (scale[1] - scale[0])


def _detect_tonal_frames(features: ActivityFeatures, is_audible: Mask) -> Mask:
    # Coherence and purity dip wherever the window spans the start or the end of a note.
    coherence, purity = (compute_running_maximum(row, 2) for row in (features.coherence, features.purity))
    steady_scores = np.maximum(
        _rescale(features.repetition, _REPETITION_SCALE), _rescale(features.stationarity, _STATIONARITY_SCALE)
    )
    scores = np.maximum(steady_scores, _rescale(coherence, _COHERENCE_SCALE)).clip(-1, 1)
    scores = np.maximum(scores, np.minimum(_rescale(purity, _PURITY_SCALE), 3))
    # Glides protect speech over music. Vibrato glides too, but it repeats.
    scores -= _GLIDE_WEIGHT * features.glide * (compute_running_maximum(steady_scores, 2) < 0)
    scores[~is_audible] = 0
    is_tonal = _find_best_path(scores, _TONAL_SWITCH_COST)
    for start, stop in find_runs(is_tonal):
        is_whole_clip = stop - start == len(scores)
        is_tonal[start:stop] = is_whole_clip or scores[start:stop].sum() >= _MIN_TONAL_SCORE
    return compute_running_maximum(is_tonal, _TONAL_MARGIN_FRAMES)


def _compute_evidence_db(features: ActivityFeatures, peak_level_db: Floats) -> Floats:
    """Score each frame for speech against noise; positive values favour speech."""
    level_range_db = peak_level_db + compute_running_maximum(-features.level_db, _NEARBY_FRAMES)
    evidence_db = features.modulation_db + _GLIDE_WEIGHT * features.glide
    evidence_db -= np.interp(level_range_db, *_THRESHOLD_BY_LEVEL_RANGE)
    masked_evidence_db = np.maximum(evidence_db, np.interp(features.harmonicity, *_EVIDENCE_BY_HARMONICITY))
    # The minimum over 0.3 s is that of the noise, whose lines outlast a syllable's.
    noise_repetition = -compute_running_maximum(-features.repetition, _NEARBY_FRAMES // 2)
    masked_evidence_db -= np.interp(noise_repetition, *_PENALTY_BY_REPETITION)
    return np.where(level_range_db < _MASKED_RANGE_DB, masked_evidence_db.astype(np.float32), evidence_db)


def _remove_music_passages(is_active: Mask, features: ActivityFeatures, is_tonal: Mask) -> None:
    """Clear the runs of `is_active` that are less steady passages, such as drum breaks, of nearby music."""
    is_music = is_tonal & (np.maximum(features.purity, features.stationarity) < 0.9)  # not a tone or hum
    for start, stop in find_runs(is_active):
        n_music_frames = is_music[max(start - _MUSIC_RADIUS_FRAMES, 0) : stop + _MUSIC_RADIUS_FRAMES].sum()
        if n_music_frames >= _MIN_MUSIC_FRAMES and features.repetition[start:stop].mean() > _LINE_REPETITION:
            is_active[start:stop] = (features.glide[start:stop] - _MIN_GLIDE_PER_FRAME).sum() > _MIN_GLIDE_SUM


def _segment_speech(evidence_db: Floats, is_audible: Mask, is_tonal: Mask) -> Mask:
    # The limits set the shortest gap (1 s) and the shortest speech (0.2 s) that pay for two switches.
    scores = np.where(is_audible, evidence_db.clip(-0.5, 3), -0.25)
    return _find_best_path(np.where(is_tonal, -2, scores), _SPEECH_SWITCH_COST) & ~is_tonal


@kernel
def _find_best_path(scores: Floats, switch_cost: int) -> Mask:
    """Find the mask that maximises the sum of its `scores`, less `switch_cost` for each change of state."""
    # With two states, the Viterbi recursion needs only the lead of one over the other.
    leads, lead = np.empty(len(scores)), 0.0
    for i in range(len(scores)):
        leads[i] = lead = scores[i] + min(max(lead, -switch_cost), switch_cost)
    path, state = np.empty(len(scores), np.bool_), lead > 0
    for i in range(len(scores) - 1, -1, -1):
        if abs(leads[i]) > switch_cost:
            state = leads[i] > 0
        path[i] = state
    return path
