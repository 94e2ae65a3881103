"""Selection of voiced frames from any front end (Colombi et al., section 2.3)."""

from collections.abc import Iterable, Iterator

import numpy as np
from pydantic import Field

from sidlab.audio import Audio
from sidlab.features import Features
from sidlab.spec import Spec
from sidlab.speech.voicing import voicing


class VoicedFrames(Spec):
    """Frame selection by voicing probability.

    Parameters
    ----------
    threshold : float, default 0.9
        Minimum voicing probability of a selected frame.
    min_frames : int, default 64
        If fewer frames reach `threshold`, this many frames with the highest probabilities are selected.

    References
    ----------
    Colombi et al., section 2.3.
    """

    threshold: float = Field(
        0.9, ge=0, le=1, title="Voicing threshold", description="Minimum voicing probability of a frame."
    )
    min_frames: int = Field(
        64, ge=1, le=1024, title="Fewest frames", description="Lower limit on the frames selected."
    )

    def __call__(self, blocks: Iterable[Features], audio: Audio, n_required: int = 0) -> Iterator[Features]:
        """Select the voiced frames.

        Parameters
        ----------
        blocks : iterable of Features
            Features computed from `audio`.
        audio : Audio
            Signal from which voicing is estimated.
        n_required : int, default 0
            Minimum number of frames, if greater than `min_frames`.

        Yields
        ------
        Features
            Non-empty blocks in time order. If `blocks` has fewer frames than the minimum, all are selected.
        """
        track, n_needed = voicing(audio), max(self.min_frames, n_required)
        candidates: list[Features] = []  # top-ranked frames, until enough exceed the threshold
        for block in blocks:
            block = Features.from_blocks([*candidates, block]) if candidates else block
            probability = track.interpolate_probability(block.times_s)
            voiced_indices = np.flatnonzero(probability >= self.threshold)
            if len(voiced_indices) < n_needed:
                candidates = [block[np.sort(np.argsort(-probability, kind="stable")[:n_needed])]]
            elif len(voiced_indices):
                candidates, n_needed = [], 0
                yield block[voiced_indices]
        yield from candidates
