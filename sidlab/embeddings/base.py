"""The interface of an embedder."""

from abc import abstractmethod

from sidlab.audio import Audio, Floats
from sidlab.spec import Spec


class Embedder(Spec):
    """Turns speech into one vector. Vectors are compared by cosine similarity."""

    @abstractmethod
    def embed_audio(self, speech: Audio) -> Floats:
        """Embed `speech`, which has no pauses and any rate and level, as a non-zero vector (n_dims,)."""
