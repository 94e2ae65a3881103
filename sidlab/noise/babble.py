"""Multi-talker babble, and synthetic talkers for use without a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from sidlab.audio import Audio, Floats
from sidlab.errors import SettingError
from sidlab.noise.base import Noise
from sidlab.noise.recording import draw_excerpt
from sidlab.sounds import Syllables, Voice
from sidlab.spec import generator
from sidlab.speech.silence_removal import PauseGate

MAX_TALKERS = 32
_TALKER_DURATION_S = 15


class Babble(Noise):
    """The sum of several talkers at equal RMS levels, each starting at a random offset.

    Parameters
    ----------
    n_talkers : int, default 8
        Number of talkers. `render` raises `SettingError` if it is given fewer.
    """

    needs_talkers: ClassVar[bool] = True

    n_talkers: int = Field(8, ge=1, le=MAX_TALKERS, title="Talkers", description="Number of talkers.")

    def render(self, n_samples: int, rate_hz: int, rng: Generator, talkers: Sequence[Audio]) -> Floats:
        if len(talkers) < self.n_talkers:
            raise SettingError(
                f"babble of {self.n_talkers} talkers needs as many speakers outside the test, and there are "
                f"{len(talkers)}: add talkers or lower n_talkers"
            )
        babble = np.zeros(n_samples, np.float32)
        for index in rng.choice(len(talkers), self.n_talkers, replace=False).tolist():
            speech = draw_excerpt(talkers[index], n_samples, rate_hz, rng)
            speech -= np.einsum("i->", speech) / n_samples  # einsum is several times faster than `std`
            speech /= np.sqrt(np.einsum("i,i", speech, speech) / n_samples) or 1
            babble += speech
        return babble


def create_synthetic_talkers(seed: int, rate_hz: int, n_talkers: int = MAX_TALKERS) -> Sequence[Audio]:
    """Create pause-free speech from random voices that are distinct from the demo speakers.

    Parameters
    ----------
    seed : int
        Random seed of the voices and their speech.
    rate_hz : int
        Sample rate.
    n_talkers : int, default 32
        Length of the sequence.

    Returns
    -------
    sequence of Audio
        Up to 15 s per talker, synthesised on first access and cached.
    """
    return _SyntheticTalkers(seed, rate_hz, range(n_talkers))


@dataclass(frozen=True)
class _SyntheticTalkers(Sequence[Audio]):
    seed: int
    rate_hz: int
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _SyntheticTalkers(self.seed, self.rate_hz, self.indices[index])
        return _synthesise_talker(self.seed, self.rate_hz, self.indices[index])


@lru_cache(maxsize=3 * MAX_TALKERS)
def _synthesise_talker(seed: int, rate_hz: int, index: int) -> Audio:
    rng = generator(seed, "synthetic talker", index)
    speech = Syllables(voice=Voice.random(rng), duration_s=_TALKER_DURATION_S, seed=int(rng.integers(2**32)))
    return PauseGate()(speech.render(rate_hz)).audio
