"""Vector quantisation: a codebook for each speaker and stream, and the distance to its nearest codeword."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from sidlab._runtime.parallel import Progress
from sidlab.audio import Doubles, Floats
from sidlab.errors import AudioError
from sidlab.recognition.backends.base import BackEnd, DistortionFunction, TrainingSet
from sidlab.recognition.codebooks import Learner
from sidlab.recognition.codebooks.distortions import Distortion, Euclidean, apply_transform, invert_transform
from sidlab.recognition.codebooks.kmeans import KMeans
from sidlab.recognition.codebooks.nearest_neighbour import compute_nearest_distances


@dataclass(frozen=True, eq=False)
class CodebookModel:
    """`codebooks` (..., n_streams, n_codewords, n_dims) in feature units, and the features' `spread`."""

    codebooks: Floats
    spread: NDArray

    @staticmethod
    def from_speakers(speakers: Sequence[CodebookModel]) -> CodebookModel:
        """Stack the speakers' codebooks on a first axis. Scoring uses their mean spread."""
        spread = np.mean([speaker.spread for speaker in speakers], axis=0)
        return CodebookModel(np.stack([speaker.codebooks for speaker in speakers]), spread)


class VQ(BackEnd[CodebookModel]):
    """The back end of both papers: the distance from each frame to a speaker's nearest codeword.

    References
    ----------
    Iliadi and Bleeck, section 3.1; Colombi et al. (1993), section 2.3.
    """

    model_type: ClassVar[type] = CodebookModel
    requires_enrolment_audio: ClassVar[bool] = False
    has_background_model: ClassVar[bool] = False

    learner: Learner = Field(KMeans(), title="Codebook", description="How a speaker's codewords are found.")
    distortion: Distortion = Field(
        Euclidean(), title="Distortion", description="How the distance to a codeword weighs each dimension."
    )
    squared: bool = Field(
        False, title="Squared", description="Average the squared distance (Colombi) or the distance (Iliadi)."
    )
    decision: Literal["minimum", "vote"] = Field(
        "minimum", title="Decision", description="The least distortion over all boxes, or the most boxes won."
    )

    @property
    def min_frames(self) -> int:
        return self.learner.n_codewords

    def train_codebooks(self, values: Floats, rng: Generator) -> CodebookModel:
        """Train one speaker's codebooks on frames (n_frames, n_streams, n_dims), under their own spread."""
        if len(values) < self.learner.n_codewords:
            raise AudioError(
                f"has too little speech for {self.learner.n_codewords} codewords ({len(values)} frames); "
                "add more speech, or lower n_codewords"
            )
        spread = self.distortion.compute_dispersion(values.swapaxes(0, 1))
        weights = self.distortion.compute_transform(spread)
        streams = map(np.ascontiguousarray, apply_transform(weights, values.swapaxes(0, 1)))
        codebooks = np.stack([self.learner.learn_codebook(vectors, rng) for vectors in streams])
        return CodebookModel(invert_transform(weights, codebooks), spread)

    def fit(self, training_set: TrainingSet, rng: Generator, progress: Progress) -> CodebookModel:
        speakers = []
        for label in range(training_set.n_speakers):
            speakers.append(self.train_codebooks(training_set.select_frames(label), rng))
            progress(label + 1, training_set.n_speakers)
        return CodebookModel.from_speakers(speakers)

    def create_distortion_function(self, model: CodebookModel) -> DistortionFunction:
        weights = self.distortion.compute_transform(model.spread)
        codebooks = apply_transform(weights, model.codebooks)

        def compute_distortions(values: Floats) -> Floats:
            if codebooks.ndim != 4 or codebooks.shape[1::2] != values.shape[1:]:  # the kernel checks nothing
                raise ValueError(f"codebooks of shape {codebooks.shape} cannot score features {values.shape}")
            streams = apply_transform(weights, values.swapaxes(0, 1))
            squares = compute_nearest_distances(streams.swapaxes(0, 1), codebooks)
            return squares if self.squared else np.sqrt(squares)

        return compute_distortions

    def compute_scores(self, distortions: NDArray) -> Doubles:
        """Return minus the mean distortion, or the streams' votes plus a tie-breaking fraction below 1."""
        mean = distortions.mean(axis=-1, dtype=np.float64)
        if self.decision == "minimum":
            return -mean
        votes = (distortions == distortions.min(axis=-2, keepdims=True)).sum(axis=-1)
        return votes + 1 / (2 + mean)
