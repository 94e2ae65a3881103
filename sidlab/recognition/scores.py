"""The output of a recogniser, and the interface of the object that computes it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from sidlab.audio import Audio, Doubles, Floats


class Scores(NamedTuple):
    """One probe's comparison with every enrolled speaker.

    Attributes
    ----------
    values : float64, (n_speakers,)
        The scores that rank the speakers. Higher is a better match.
    distortions : float64, (n_speakers, n_streams)
        The weighted mean over frames. Lower is a better match.
    similarities : float64, (n_speakers,)
        The back end's match on an additive scale, for calibration. Higher is a better match.
    voiceprint_scores, embedding_scores : float64, (n_speakers,)
        The match of the whole clip, relative to synthetic impostors. None if the recogniser lacks the stage.
    speech_s
        The duration of the speech that was scored.
    noise_level
        From 0 in quiet to 1 in stationary noise.
    is_speech
        The result of voice activity detection, or None if the recogniser ran none.
    """

    values: Doubles
    distortions: Doubles
    similarities: Doubles
    voiceprint_scores: Doubles | None = None
    embedding_scores: Doubles | None = None
    speech_s: float = 0
    noise_level: float = 0
    is_speech: bool | None = None


class FrameScores(NamedTuple):
    """A batch of frames: times and weights (n_frames,), and distortions (n_speakers, n_streams, n_frames)."""

    times_s: Doubles
    weights: Floats
    distortions: Floats


class Scorer(ABC):
    """Compares probes with one group of enrolled speakers. It is thread-safe."""

    has_background_model = False
    """Whether distortions are relative to a model of all speech, so that 0 is no evidence either way."""

    @abstractmethod
    def score_audio(self, audio: Audio) -> Scores:
        """Score a whole recording. Raises `AudioError` if it has too little speech."""

    @abstractmethod
    def score_frames(self, audio: Audio) -> Iterator[FrameScores]:
        """Score each frame of a recording, in batches."""
