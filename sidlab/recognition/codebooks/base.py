"""Base class of codebook learning algorithms."""

from abc import abstractmethod

from numpy.random import Generator
from pydantic import Field

from sidlab.audio import Floats
from sidlab.spec import Spec


class Learner(Spec):
    """Base class of algorithms that learn a codebook from a speaker's feature vectors.

    Parameters
    ----------
    n_codewords : int, default 64
        Codebook size.
    """

    n_codewords: int = Field(64, ge=1, le=1024, title="Codewords", description="Codebook size per speaker.")

    @abstractmethod
    def learn_codebook(self, vectors: Floats, rng: Generator) -> Floats:
        """Learn the codebook of one feature stream.

        Parameters
        ----------
        vectors : ndarray of float32, shape (n_frames, n_dims)
            C-contiguous training vectors. `n_frames` must be at least `n_codewords`.
        rng : numpy.random.Generator
            Source of all randomness.

        Returns
        -------
        ndarray of float32, shape (n_codewords, n_dims)
        """
