"""Fixed-length representations of a whole recording."""

from sidlab.embeddings.base import Embedder
from sidlab.embeddings.speaker_model import SpeakerModel

__all__ = ["Embedder", "SpeakerModel"]
