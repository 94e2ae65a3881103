"""The scorer of a `System`: frame scores in the shared band, and the scores of its verifiers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sidlab._runtime.parallel import use_one_blas_thread
from sidlab.audio import Audio, Doubles
from sidlab.recognition.frame_scorer import FrameScorer
from sidlab.recognition.pipeline import FramePipeline
from sidlab.recognition.scores import FrameScores, Scorer, Scores
from sidlab.speech.bandwidth import Band, detect_band
from sidlab.speech.frame_weighting import measure_noise_level

type ScoreFunction = Callable[[Audio, Band], Doubles]

_FRAME_WEIGHT_IN_QUIET, _FRAME_WEIGHT_IN_NOISE = 0.1, 3  # relative to an embedding's score


@dataclass(frozen=True, eq=False)
class SystemScorer(Scorer):
    """`get_frame_scorer` takes a probe's band. Embedding scores enter the ranking, and voiceprints do not."""

    system: FramePipeline
    get_frame_scorer: Callable[[Band], FrameScorer]
    score_voiceprint: ScoreFunction | None = None
    score_embedding: ScoreFunction | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "has_background_model", self.system.back_end.has_background_model)

    def score_frames(self, audio: Audio) -> Iterator[FrameScores]:
        speech, detection = self.system.detect_speech(audio)
        for batch in self.get_frame_scorer(detect_band(speech)).score_frames(speech):
            yield batch._replace(times_s=detection.restore_times_s(batch.times_s)) if detection else batch

    def score_audio(self, audio: Audio) -> Scores:
        use_one_blas_thread()
        speech, detection = self.system.detect_speech(audio)
        band, noise_level = detect_band(speech), measure_noise_level(speech)
        scores = self.get_frame_scorer(band).score_speech(speech)
        if self.score_voiceprint:
            scores = scores._replace(voiceprint_scores=self.score_voiceprint(speech, band))
        if self.score_embedding:
            # An embedding of the whole clip fails in babble before the frames above the noise do.
            weight = (
                _FRAME_WEIGHT_IN_QUIET + (_FRAME_WEIGHT_IN_NOISE - _FRAME_WEIGHT_IN_QUIET) * noise_level**2
            )
            embedding_scores = self.score_embedding(speech, band)
            values = embedding_scores + weight * scores.similarities
            scores = scores._replace(values=values, embedding_scores=embedding_scores)
        is_speech = detection.is_speech if detection else None
        return scores._replace(speech_s=speech.duration_s, noise_level=noise_level, is_speech=is_speech)
