"""The interface of a back end.

Conventions: a distortion is lower for a better match, and a score is higher. A back end's model is a frozen
dataclass of arrays, separate from its settings, so that it is saved without pickles.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sidlab._runtime.parallel import Progress
from sidlab.audio import Doubles, Floats
from sidlab.spec import Spec

type DistortionFunction = Callable[[Floats], Floats]
"""Maps values (n_frames, n_streams, n_dims) to distortions (n_speakers, n_streams, n_frames)."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The labelled frames of a group.

    Attributes
    ----------
    values : float32, (n_frames, n_streams, n_dims)
    labels : int, (n_frames,)
        Each frame's speaker index. Labels from `n_speakers` upwards are synthetic impostors.
    speech_weights : float32, (n_frames,)
        1 for a frame of pure speech, down to 0 for one that added noise has masked.
    """

    values: Floats
    labels: NDArray[np.intp]
    speech_weights: Floats
    n_speakers: int

    def select_frames(self, label: int, min_speech_weight: float = 0.5) -> Floats:
        """Return the values of the frames with this `label` in which speech dominates."""
        return self.values[(self.labels == label) & (self.speech_weights > min_speech_weight)]


class BackEnd[Model](Spec):
    """Models each speaker's frames, and measures new frames against the models."""

    model_type: ClassVar[type]
    requires_enrolment_audio: ClassVar[bool] = True
    has_background_model: ClassVar[bool] = True
    """Whether distortions are relative to a model of all speech, so that 0 is no evidence either way."""

    @property
    def min_frames(self) -> int:
        """The number of frames that each speaker must have."""
        return 0

    @abstractmethod
    def fit(self, training_set: TrainingSet, rng: Generator, progress: Progress) -> Model:
        """Fit the model of a whole group."""

    @abstractmethod
    def create_distortion_function(self, model: Model) -> DistortionFunction:
        """Precompute what scoring needs from `model`."""

    def compute_scores(self, distortions: NDArray) -> Doubles:
        """Reduce mean distortions (..., n_speakers, n_streams) to scores (..., n_speakers)."""
        return -distortions.mean(axis=-1, dtype=np.float64)
