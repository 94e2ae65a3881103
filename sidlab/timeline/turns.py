"""Speaker turns, and conversations with known turns."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from sidlab.audio import Audio

_RATE_HZ, _MAX_TURN_S = 16_000, 5  # for `concatenate_turns`


class Turn(NamedTuple):
    """A time span and its speaker, which is None for a voice that is not enrolled."""

    start_s: float
    end_s: float
    speaker: str | None


class IdentifiedTurn(Turn):
    """A turn that `timeline` found. It unpacks and compares as the tuple (start_s, end_s, speaker).

    Attributes
    ----------
    start_s, end_s : float
        The time span in the recording.
    speaker : str or None
        None for a voice that is not enrolled.
    best_match : str
        The closest enrolled speaker, even if `speaker` is None.
    confidence : float or None
        The probability that `best_match` is the speaker. None if `Gallery.identify` gives none.
    """

    # The defaults serve `_replace` and unpickling, which pass only the tuple's fields.
    best_match: str = ""
    confidence: float | None = None

    def __new__(
        cls,
        start_s: float,
        end_s: float,
        speaker: str | None,
        best_match: str = "",
        confidence: float | None = None,
    ) -> Self:
        turn = super().__new__(cls, start_s, end_s, speaker)
        turn.best_match, turn.confidence = best_match, confidence
        return turn

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, best_match={self.best_match!r}, confidence={self.confidence!r})"


def concatenate_turns(sounds: Sequence[Audio], speakers: Sequence[str | None]) -> tuple[Audio, list[Turn]]:
    """Concatenate the first 5 s of each of `sounds` at 16 kHz. Return the audio and its reference turns."""
    parts = [sound.resample(_RATE_HZ).crop(0, _MAX_TURN_S) for sound in sounds]
    ends_s = np.cumsum([part.duration_s for part in parts]).tolist()
    turns = list(map(Turn, [0.0, *ends_s], ends_s, speakers, strict=False))
    return Audio(np.concatenate([part.samples for part in parts]), _RATE_HZ), turns
