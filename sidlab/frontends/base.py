"""The interface of a front end: it converts Audio to blocks of Features."""

from abc import abstractmethod
from collections.abc import Iterator

from sidlab.audio import Audio
from sidlab.features import Features
from sidlab.spec import Spec


class FrontEnd(Spec):
    """Turns sound into feature vectors."""

    @abstractmethod
    def blocks(self, audio: Audio) -> Iterator[Features]:
        """Extract the features of `audio` in blocks, so that memory does not grow with its duration.

        Parameters
        ----------
        audio
            Speech at any rate and level. The front end resamples and normalises it.

        Yields
        ------
        Features
            Consecutive, non-empty blocks, with finite values of shape (n_frames, n_streams, n_dims).
        """
