"""A recogniser that compares fixed-length embeddings by cosine similarity."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from pydantic import Field

from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab.audio import Audio
from sidlab.embeddings import Embedder
from sidlab.features import Features
from sidlab.recognition.base import Recogniser
from sidlab.recognition.calibration.base import OpenSet
from sidlab.recognition.calibration.evidence import EvidenceCalibrator
from sidlab.recognition.embedding_verifier import EmbeddingVerifier, merge_statistics
from sidlab.recognition.scores import FrameScores, Scorer, Scores
from sidlab.recognition.speech_template import SpeechTemplate
from sidlab.recognition.state import Arrays, load_state
from sidlab.recognition.verifiers import VoiceStatistics
from sidlab.spec import generator
from sidlab.speech.bandwidth import detect_band
from sidlab.speech.frame_weighting import measure_noise_level

_WINDOW_S, _HOP_S = 1.5, 0.25  # of the embeddings that `score_frames` compares


class EmbeddingRecogniser(Recogniser[VoiceStatistics, None]):
    """Scores a probe by the cosine distance of its embedding from each speaker's mean. It stores no audio.

    A score of 1 is a perfect match, and 0 is as distant as a synthetic impostor.
    """

    embedder: Embedder = Field(title="Embedding", description="How speech becomes one vector.")
    open_set: OpenSet | None = Field(
        OpenSet(), title="Unknown voices", description="When the best match is named. Without it, always."
    )

    @property
    def stores_audio(self) -> bool:
        return False

    def extract_blocks(self, speech: Audio) -> Iterator[Features]:
        """Yield one frame for each segment of up to 60 s: its embedding, as the embedder returns it."""
        embeddings = np.array(list(EmbeddingVerifier(self.embedder).embed_segments(speech)))
        times_s = (np.arange(len(embeddings)) + 0.5) * speech.duration_s / len(embeddings)
        yield Features(embeddings[:, None], times_s)

    def create_template(
        self, recordings: Iterable[Audio], existing: VoiceStatistics | None = None
    ) -> VoiceStatistics:
        sample = SpeechTemplate.from_recordings(recordings, rng := generator(0, "enrol"))
        if not existing:
            sample.validate_duration()
        verifier = EmbeddingVerifier(self.embedder)
        statistics = verifier.compute_statistics(sample.get_samples(), float(sample.speech_s), rng)
        return merge_statistics(existing, statistics) if existing else statistics

    def fit_model(self, _templates: Sequence[VoiceStatistics], _progress: Progress = ignore_progress) -> None:
        """Learn nothing: the templates are the model."""

    def load_model(self, _arrays: Arrays, _prefix: str) -> None:
        """Load nothing: the templates are the model."""

    def load_template(self, arrays: Arrays, prefix: str) -> VoiceStatistics:
        return load_state(VoiceStatistics, arrays, prefix)

    def create_scorer(self, templates: Sequence[VoiceStatistics], _model: None) -> Scorer:
        return _EmbeddingScorer(self, templates)

    def create_calibrator(
        self, templates: Sequence[VoiceStatistics], _scorer: Scorer, _durations_s: Sequence[float]
    ) -> EvidenceCalibrator | None:
        return EvidenceCalibrator(self.open_set, templates) if self.open_set else None


class _EmbeddingScorer(Scorer):
    has_background_model = True

    def __init__(self, recogniser: EmbeddingRecogniser, templates: Sequence[VoiceStatistics]) -> None:
        self._recogniser = recogniser
        self._compute_scores = EmbeddingVerifier(recogniser.embedder).create_score_function(templates)

    def score_audio(self, audio: Audio) -> Scores:
        speech, detection = self._recogniser.detect_speech(audio)
        scores = self._compute_scores(speech, detect_band(speech))
        return Scores(
            scores,
            -scores[:, None],
            scores,
            embedding_scores=scores,
            speech_s=speech.duration_s,
            noise_level=measure_noise_level(speech),
            is_speech=detection.is_speech if detection else None,
        )

    def score_frames(self, audio: Audio) -> Iterator[FrameScores]:
        speech, detection = self._recogniser.detect_speech(audio)
        band = detect_band(speech)
        for time_s in np.arange(min(_HOP_S, speech.duration_s) / 2, speech.duration_s, _HOP_S):
            start_s = max(0, min(time_s - _WINDOW_S / 2, speech.duration_s - _WINDOW_S))
            if not (window := speech.crop(start_s, _WINDOW_S)).is_silent:
                distortions = -self._compute_scores(window, band)[:, None, None].astype(np.float32)
                times_s = detection.restore_times_s(np.array([time_s])) if detection else np.array([time_s])
                yield FrameScores(times_s, np.ones(1, np.float32), distortions)
