"""Score a recording as the weighted mean of its frames' distortions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sidlab._runtime.parallel import use_one_blas_thread
from sidlab.audio import Audio
from sidlab.errors import AudioError
from sidlab.features import iterate_batches
from sidlab.recognition.pipeline import FramePipeline
from sidlab.recognition.scores import FrameScores, Scores
from sidlab.recognition.whitening import WhiteningTransform
from sidlab.speech.bandwidth import Band, limit_band
from sidlab.speech.frame_weighting import FramePowers

_BATCH_FRAMES = 512  # enough to amortise reading each codebook


@dataclass(frozen=True, eq=False)
class SystemModel:
    """The learnt state of a `System` for speech within `band`. `back_end` is of its `model_type`."""

    back_end: Any
    whitening: WhiteningTransform | None = None
    band: Band = Band.WIDE


class FrameScorer:
    """Applies a `SystemModel` to speech whose pauses are already removed."""

    def __init__(self, system: FramePipeline, model: SystemModel) -> None:
        self._system, self._model = system, model
        self._compute_distortions = system.back_end.create_distortion_function(model.back_end)

    def score_frames(self, speech: Audio) -> Iterator[FrameScores]:
        use_one_blas_thread()
        speech = limit_band(speech, self._model.band)
        emphasis, whitening = self._system.emphasis, self._model.whitening
        for batch in iterate_batches(self._system.extract_timed_blocks(speech, None), _BATCH_FRAMES):
            weights = np.ones(len(batch), np.float32)
            if emphasis:
                weights = emphasis(FramePowers.from_audio(speech, batch.times_s))
            values = whitening(batch.values) if whitening else batch.values
            yield FrameScores(batch.times_s, weights, self._compute_distortions(values))

    def score_speech(self, speech: Audio) -> Scores:
        distortion_sum, weight_sum, back_end = np.zeros(()), 0.0, self._system.back_end
        for batch in self.score_frames(speech):
            distortion_sum = distortion_sum + (batch.distortions * batch.weights).sum(axis=-1)
            weight_sum += float(batch.weights.sum())
        if not np.isfinite(distortion_sum).all():
            raise AudioError(
                "gives scores that are not finite; check the recording and the system's settings"
            )
        means = (distortions := distortion_sum / weight_sum).mean(axis=-1)
        similarities = -means if back_end.has_background_model else -np.log(means + 1e-30)
        return Scores(back_end.compute_scores(distortions), distortions, similarities)
