"""Diarisation with a gallery: cluster the speech by voice, then identify each cluster's pooled speech."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import ceil

import numpy as np

from sidlab._runtime.parallel import Progress, count_cores, ignore_progress, map_in_threads
from sidlab.audio import Audio, Doubles
from sidlab.errors import AudioError
from sidlab.features import Features
from sidlab.frontends.mfcc import MFCC
from sidlab.io.decoding import AudioLike, as_audio
from sidlab.recognition.gallery import Gallery, Identification
from sidlab.speech.frame_weighting import FramePowers, FrameWeighting
from sidlab.timeline.clustering import Indices, StepStatistics, cluster_steps
from sidlab.timeline.step_evidence import evidence
from sidlab.timeline.turns import IdentifiedTurn

_MAX_BLOCK_S = 180  # blocks are independent, so memory is bounded and time is linear in the duration
_MAX_THREADS = 2  # each needs about 150 MB with a speaker model
_STEP_S = 0.1
_CEPSTRA = MFCC(n_coefficients=12)  # higher coefficients follow the pitch, and split a voice
_MIN_FRAME_WEIGHT = 0.1  # in noise, about 1.5 times the noise power
_SUPPORT_WEIGHT = 10  # nats per step, for a mean frame score of 1
_MAX_POOLED_S = 10  # of one cluster's audio, for identification
_MAX_PAUSE_S = 2  # a longer pause ends a turn


def timeline(
    gallery: Gallery, audio: AudioLike, progress: Progress = ignore_progress
) -> tuple[IdentifiedTurn, ...]:
    """Find who speaks when in a recording. Overlapping speech is not detected.

    The speech is clustered by voice, and `Gallery.identify` labels each cluster. A change of speaker or a
    pause of over 2 s ends a turn. See docs/diarisation.md.

    Parameters
    ----------
    gallery : Gallery
        The enrolled speakers.
    audio : Audio, path or binary file object
        The recording.
    progress : callable
        Called with the work done and the total.

    Returns
    -------
    tuple of IdentifiedTurn
        Non-overlapping turns in time order; none if there is no speech. Each unpacks as (start_s, end_s,
        speaker), and also has `best_match` and `confidence`.

    Raises
    ------
    AudioError
        If the recording cannot be read, is silent or is too short.
    """
    audio, _ = as_audio(audio), gallery.scorer  # an untrained gallery trains once, before the threads start
    n_blocks = max(1, ceil(audio.duration_s / _MAX_BLOCK_S))
    block_s, errors = audio.duration_s / n_blocks, list[AudioError]()

    def diarise_block(index: int) -> list[IdentifiedTurn]:
        try:
            return list(_find_runs(gallery, audio.crop(index * block_s, block_s), index * block_s))
        except AudioError as error:  # one block of a valid recording may be silent
            errors.append(error)
            return []

    progress(0, n_blocks)
    results = map_in_threads(
        diarise_block, range(n_blocks), min(_MAX_THREADS, count_cores()), progress=progress
    )
    runs = [*block_runs for block_runs in results]
    if len(errors) == n_blocks:
        raise errors[0]
    return tuple(_join_runs(runs))


def _find_runs(gallery: Gallery, block: Audio, offset_s: float) -> Iterator[IdentifiedTurn]:
    """Yield the spans of `block` that have one cluster and no long pause, with `offset_s` added."""
    cepstra = _extract_cepstra(gallery, block)
    steps, first_frames = np.unique((cepstra.times_s / _STEP_S).astype(np.intp), return_index=True)
    support = _compute_support(gallery, block, steps)
    statistics = StepStatistics.from_frames(cepstra.values[:, 0], first_frames, support)
    is_pause = (np.diff(steps) - 1) * _STEP_S > _MAX_PAUSE_S
    labels = cluster_steps(statistics, (np.flatnonzero(is_pause) + 1).tolist())
    is_boundary = (np.diff(labels) != 0) | is_pause
    edges = np.flatnonzero(np.r_[True, is_boundary, True])
    run_labels = labels[edges[:-1]]
    spans_s = (np.c_[steps[edges[:-1]], steps[edges[1:] - 1] + 1] * _STEP_S).clip(max=block.duration_s)
    results = [_identify_spans(gallery, block, spans_s[run_labels == label]) for label in np.unique(labels)]
    for (start_s, end_s), label in zip((offset_s + spans_s).tolist(), run_labels, strict=True):
        if (result := results[label]) and result.is_speech:
            yield IdentifiedTurn(start_s, end_s, result.speaker, result.ranking[0].speaker, result.confidence)


def _extract_cepstra(gallery: Gallery, block: Audio) -> Features:
    """Extract the frames of speech that are above the noise, which would form a cluster of its own."""
    speech, detection = gallery.system.detect_speech(block)
    cepstra = Features.from_blocks(_CEPSTRA.blocks(speech))
    times_s = detection.restore_times_s(cepstra.times_s) if detection else cepstra.times_s
    weights = FrameWeighting()(FramePowers.from_audio(block, times_s))
    is_audible = weights >= _MIN_FRAME_WEIGHT * weights.max()
    return Features(cepstra.values[is_audible], times_s[is_audible])


def _compute_support(gallery: Gallery, block: Audio, steps: Indices) -> Doubles:
    """Compute each step's support for every enrolled speaker, and 0 for an unknown one, in nats.

    Without a background model, frame scores are not likelihood ratios, and only the last column is returned.
    """
    if not gallery.scorer.has_background_model:
        return np.zeros((len(steps), 1))
    step_evidence = evidence(gallery, block, _STEP_S)
    support = np.zeros((int(block.duration_s / _STEP_S) + 1, len(gallery.speakers) + 1))
    support[(step_evidence.times_s / _STEP_S).astype(int), :-1] = step_evidence.support
    return support[steps] * _SUPPORT_WEIGHT * len(step_evidence.times_s)


def _identify_spans(gallery: Gallery, block: Audio, spans_s: Doubles) -> Identification | None:
    """Identify the concatenation of `spans_s` (n_spans, 2). Return None if it has too little sound."""
    durations_s = spans_s[:, 1] - spans_s[:, 0]
    # Shorten each span about its centre, because its ends may belong to other voices.
    excerpts_s = durations_s * min(1, _MAX_POOLED_S / durations_s.sum())
    excerpts = map(block.crop, spans_s.mean(axis=1) - excerpts_s / 2, excerpts_s, strict=True)
    with suppress(AudioError):
        return gallery.identify(Audio(np.concatenate([part.samples for part in excerpts]), block.rate_hz))
    return None


def _join_runs(runs: Iterable[IdentifiedTurn]) -> Iterator[IdentifiedTurn]:
    """Join adjacent runs of one speaker. A turn has the best match and confidence of its longest run."""
    groups: list[list[IdentifiedTurn]] = []
    for run in runs:
        previous = groups[-1][-1] if groups else None
        if not previous or previous.speaker != run.speaker or run.start_s - previous.end_s > _MAX_PAUSE_S:
            groups.append([])
        groups[-1].append(run)
    for group in groups:
        longest = max(group, key=lambda run: run.end_s - run.start_s)
        span_s = round(group[0].start_s, 3), round(group[-1].end_s, 3)
        yield IdentifiedTurn(*span_s, longest.speaker, longest.best_match, longest.confidence)
