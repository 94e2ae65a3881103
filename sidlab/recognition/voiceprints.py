"""Voiceprints: a speaker embedding that needs no training data, for the open-set decision of any `System`.

Cochleagram frames pass through fixed random rectifiers, whose mean output describes their distribution.
Within-class covariance normalisation (Hatch et al. 2006) attenuates the directions in which words, noises and
rooms move that mean. The design and its constants are ours. Saved voiceprints depend on the features, so a
change to `_FRONT_END`, `_EDGES_HZ` or `_project_frames` needs a new gallery format.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from pydantic import Field

from sidlab.audio import Audio, Doubles, Floats
from sidlab.auditory.cochleas.gammatone import Gammatone
from sidlab.features import Features, iterate_batches
from sidlab.frontends.cochleagram import Cochleagram
from sidlab.recognition.augmentation import (
    RATE_HZ,
    Augmentation,
    AugmentationSources,
    change_speed,
    sample_excerpt,
)
from sidlab.recognition.verifiers import (
    Comparison,
    Verifier,
    VoiceStatistics,
    average_largest,
    normalise_vectors,
)
from sidlab.spec import Spec
from sidlab.speech.bandwidth import Band, detect_band
from sidlab.speech.frame_weighting import FramePowers, FrameWeighting

type _Column = Doubles | int

_FRONT_END = Cochleagram(filterbank=Gammatone(n_channels=64, low_hz=70, high_hz=7500, bandwidth_erb=0.6))
_CENTRES_HZ = _FRONT_END.filterbank.get_centres_hz(RATE_HZ)
_EDGES_HZ = {Band.WIDE: (0, 8000), Band.MEDIUM: (0, 5200), Band.NARROW: (250, 3600)}
_TYPICAL_LEVELS = np.linspace(-5.5, -9.5, len(_CENTRES_HZ), dtype=np.float32)  # the rectifiers' origin
_LIFTER_ORDER = 6  # lower cepstral orders are attenuated, because their variance is far larger
_COMPRESSION = 0.12  # a power law gives less weight than a logarithm to valleys, which noise fills

_AUGMENTATION = Augmentation(noisy=0.55, least_snr_db=6, reverberant=0.08, narrow=0)
_SEGMENT_FRAMES, _BATCH_FRAMES = 25, 1500  # within-speaker variation is measured between segment means
_N_COPIES, _MIN_COPIES_S, _MAX_COPIES_S = 8, 20, 100
_IMPOSTOR_LOG_SPEEDS = (-0.3, -0.22, -0.14, -0.08, 0.08, 0.14, 0.22, 0.3)
_IMPOSTOR_SOURCE_S, _IMPOSTOR_FRACTION = 10, 0.08  # of the speaker's copies, for each impostor
_N_AXES = 96

_RIDGE = 0.05
_MAX_COVARIANCE_SPEAKERS = 100
_MIN_SPEAKERS = 10  # the centre of a smaller group includes its impostors
_COHORT_SIZE = 3  # the nearest impostors to the probe, and to the speaker, normalise a score
_PROBE_COHORT_WEIGHT, _SPEAKER_COHORT_WEIGHT = 0.5, 0.3


class Voiceprints(Spec, Verifier):
    """Compares a clip's cochleagram statistics with each speaker's, to reject impostors. It ranks nothing."""

    n_detectors: int = Field(
        512, ge=8, le=2048, title="Detectors", description="Random rectifiers whose outputs are averaged."
    )
    weight: float = Field(
        2, ge=0, le=100, title="Voiceprint weight", description="The back end's score has a weight of 0.3."
    )

    def compute_statistics(self, samples: Floats, speech_s: float, rng: Generator) -> VoiceStatistics:
        """Embed degraded copies of a speaker's `samples`, and of impostors that are made from them."""
        impostors = [
            change_speed(sample_excerpt(samples, min(_IMPOSTOR_SOURCE_S, len(samples) / RATE_HZ), rng), speed)
            for speed in _IMPOSTOR_LOG_SPEEDS
        ]
        sources = AugmentationSources.from_talkers(impostors, rng)
        copies_s = np.clip(_N_COPIES * len(samples) / RATE_HZ, _MIN_COPIES_S, _MAX_COPIES_S)

        def embed_copies(voice: Floats, duration_s: float) -> Floats:
            audio = _AUGMENTATION.model_copy(update={"copies_s": duration_s})(voice, sources, rng).audio
            levels = Features.from_blocks(_FRONT_END.blocks(audio)).values[:, 0]
            outputs = (self._project_frames(_simulate_edges(levels, band, rng), band) for band in Band)
            return np.stack([_average_segments(output) for output in outputs])

        voices = [embed_copies(samples, copies_s)]
        voices += [embed_copies(impostor, _IMPOSTOR_FRACTION * copies_s) for impostor in impostors]
        means = np.stack([segments.mean(axis=1) for segments in voices], axis=1)
        deviations = np.hstack([segments - segments.mean(axis=1, keepdims=True) for segments in voices])
        variation = np.stack([_compute_principal_axes(rows) for rows in deviations])
        means, band = means.astype(np.float16), np.array(detect_band(Audio(samples, RATE_HZ)))
        return VoiceStatistics(
            means[:, 0], means[:, 1:], variation.astype(np.float16), band, np.array(speech_s)
        )

    def embed_speech(self, speech: Audio, band: Band, source_band: Band) -> Doubles:
        total, weight_sum = np.zeros(self.n_detectors), 1e-30
        for batch in iterate_batches(_FRONT_END.blocks(speech), _BATCH_FRAMES):
            levels = batch.values[:, 0]
            if source_band < band == Band.NARROW:
                levels = _apply_edges(levels, *band.edges_hz, 4)
            weights = FrameWeighting()(FramePowers.from_audio(speech, batch.times_s))
            total += weights @ self._project_frames(levels, band)
            weight_sum += float(weights.sum())
        return total / weight_sum

    def create_comparison(self, speakers: Sequence[VoiceStatistics], band: Band) -> Comparison:
        means = np.stack([speaker.means[band] for speaker in speakers], dtype=np.float32)
        impostors = np.concatenate([speaker.impostors[band] for speaker in speakers], dtype=np.float32)
        sample = speakers[:: 1 + (len(speakers) - 1) // _MAX_COVARIANCE_SPEAKERS]
        variation = np.concatenate([speaker.variation[band] for speaker in sample], dtype=np.float32)
        covariance = variation.T @ variation
        covariance[np.diag_indices(self.n_detectors)] += _RIDGE * covariance.diagonal().mean() + 1e-12
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        centre = (means if len(means) >= _MIN_SPEAKERS else np.vstack([means, impostors])).mean(axis=0)
        means, impostors = (normalise_vectors((rows - centre) @ whitening) for rows in (means, impostors))
        offsets = _SPEAKER_COHORT_WEIGHT * average_largest(means @ impostors.T, _COHORT_SIZE)

        def compute_scores(embedding: Doubles) -> Doubles:
            direction = normalise_vectors((embedding.astype(np.float32) - centre) @ whitening)
            cohort_score = average_largest(impostors @ direction, _COHORT_SIZE)
            return (means @ direction - offsets - _PROBE_COHORT_WEIGHT * cohort_score).astype(np.float64)

        return compute_scores

    def _project_frames(self, levels: Floats, band: Band) -> Floats:
        """Compute the rectifiers' outputs for the channels within `band`, (n_frames, n_detectors)."""
        low_hz, high_hz = _EDGES_HZ[band]
        is_within = (low_hz < _CENTRES_HZ) & (high_hz > _CENTRES_HZ)
        levels = levels[:, is_within]
        levels = levels - np.log(np.exp(levels).sum(axis=1).mean()) - _TYPICAL_LEVELS[is_within]
        inputs = np.expm1(_COMPRESSION * levels) / _COMPRESSION
        outputs = inputs @ _create_projection(levels.shape[1], self.n_detectors)
        return np.maximum(outputs, 0, out=outputs)


@lru_cache(maxsize=6)
def _create_projection(n_channels: int, n_detectors: int) -> Floats:
    """Create random weights on the liftered cepstra of a frame, (n_channels, n_detectors)."""
    # A hash is the same in every NumPy release, unlike a random generator's stream.
    octets = np.frombuffer(hashlib.shake_256(b"voiceprint").digest(n_channels * n_detectors), np.uint8)
    signs = np.where(octets & 1, 1.0, -1.0).reshape(n_channels, n_detectors)
    orders = np.arange(n_channels)
    lifter = normalise_vectors(np.minimum((orders + 1) / _LIFTER_ORDER, 1))
    cosines = normalise_vectors(np.cos(np.pi * np.outer(orders, orders + 0.5) / n_channels))
    return (cosines.T * lifter @ signs).astype(np.float32)


def _simulate_edges(levels: Floats, band: Band, rng: Generator) -> Floats:
    """In the narrow band, give each segment of `levels` the edges of a random telephone channel."""
    if band != Band.NARROW:
        return levels
    parameters = rng.uniform((150, 3200, 2), (380, 4000, 6), (len(levels) // _SEGMENT_FRAMES, 3))
    return _apply_edges(levels, *parameters.repeat(_SEGMENT_FRAMES, axis=0).T[..., None])


def _apply_edges(levels: Floats, low_hz: _Column, high_hz: _Column, order: _Column) -> Floats:
    losses = (1 + (low_hz / _CENTRES_HZ) ** (2 * order)) * (1 + (_CENTRES_HZ / high_hz) ** (4 * order))
    return levels - np.log(losses, dtype=np.float32)


def _average_segments(outputs: Floats) -> Floats:
    weights = np.full(_SEGMENT_FRAMES, 1 / _SEGMENT_FRAMES, np.float32)
    return weights @ outputs.reshape(-1, _SEGMENT_FRAMES, outputs.shape[1])


def _compute_principal_axes(deviations: Floats) -> Floats:
    """Compute at most `_N_AXES` rows whose Gram matrix approximates the covariance of `deviations`."""
    _, mixtures = np.linalg.eigh(deviations @ deviations.T)
    return mixtures[:, -_N_AXES:].T @ deviations * len(deviations) ** -0.5
