"""A recogniser that combines a frame-based system with a speaker embedding."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic import Field

from sidlab.audio import Audio
from sidlab.embeddings import Embedder
from sidlab.recognition.base import Output
from sidlab.recognition.embedding_verifier import EmbeddingVerifier
from sidlab.recognition.frame_scorer import SystemModel
from sidlab.recognition.joint_training import JointTraining
from sidlab.recognition.speech_template import SpeechTemplate
from sidlab.recognition.system import System
from sidlab.recognition.system_scorer import SystemScorer
from sidlab.spec import generator


class FusedSystem(System):
    """A `System` whose ranking and decision also use the scores of `embedder`. It stores audio."""

    embedder: Embedder = Field(title="Embedding", description="How speech becomes one vector.")

    @property
    def _training(self) -> JointTraining:
        return JointTraining(self)

    def create_template(
        self, recordings: Iterable[Audio], existing: SpeechTemplate | None = None
    ) -> SpeechTemplate:
        template = super().create_template(recordings, existing)
        speech = template.get_samples(), float(template.speech_s), generator(self.seed, "embedding")
        return replace(template, embedding=EmbeddingVerifier(self.embedder).compute_statistics(*speech))

    def create_scorer(self, templates: Sequence[SpeechTemplate], model: SystemModel) -> SystemScorer:
        if len(statistics := [entry.embedding for entry in templates if entry.embedding]) < len(templates):
            raise ValueError("a speaker has no embedding")
        score_embedding = EmbeddingVerifier(self.embedder).create_score_function(statistics)
        return replace(super().create_scorer(templates, model), score_embedding=score_embedding)

    def find_unused_settings(self, output: Output) -> dict[str, str]:
        unused = super().find_unused_settings(output)
        return unused | {"embedder": unused["open_set"]} if output == "features" else unused
