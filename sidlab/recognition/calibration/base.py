"""The interface of a calibrator, and the rule that turns its evidence into a decision and a confidence."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from pydantic import Field

from sidlab.audio import Doubles
from sidlab.recognition.scores import Scores
from sidlab.spec import Spec

_DEFAULT_STRANGERS_PERCENT = 12
_IMPOSTOR_TAIL = 1.5  # the rise in log odds that divides the odds of naming an impostor by e
MARGIN_LOG_ODDS = 10


class OpenSet(Spec):
    """Names the best match if it is more probably correct than not, and otherwise answers "unknown"."""

    strangers_percent: float = Field(
        _DEFAULT_STRANGERS_PERCENT,
        ge=0,
        le=100,
        title="Strangers named",
        description="Roughly the false acceptance rate in difficult conditions. Lower misses more speakers.",
    )
    margin: float = Field(
        0, ge=-5, le=5, title="Margin", description="Raises the threshold: 0.1 lowers the log odds by 1."
    )
    n_rivals: int = Field(
        5, ge=0, le=50, title="Rivals", description="The size of the cohort that a score is compared with."
    )

    @property
    def prior_log_odds(self) -> float:
        """The settings' offset to the log odds of every match. It is 0 by default."""
        percents = np.array([self.strangers_percent, _DEFAULT_STRANGERS_PERCENT])
        with np.errstate(divide="ignore"):
            logit, default_logit = np.log(percents) - np.log(100 - percents)
        return float(_IMPOSTOR_TAIL * (logit - default_logit) - MARGIN_LOG_ODDS * self.margin)

    def average_rivals(self, scores: Doubles, index: int) -> float | None:
        """Average the `n_rivals` best of `scores` but the one at `index`. Return None if there are none."""
        rivals = np.sort(np.delete(scores, index))[::-1][: self.n_rivals]
        return float(rivals.mean()) if len(rivals) else None


class Decision(NamedTuple):
    """The accepted speaker's index or None, and the probability that the best match is correct."""

    speaker_index: int | None
    probability: float


class Calibrator(ABC):
    """Decides for one group of speakers whether the best match is accepted."""

    settings: OpenSet

    @abstractmethod
    def compute_log_odds(self, scores: Scores, index: int) -> float:
        """Compute the log odds that the probe is of the speaker at `index`, who has the highest score."""

    def decide_identity(self, scores: Scores) -> Decision:
        """Accept the best match exactly if its probability is over 0.5."""
        index = int(scores.values.argmax())
        log_odds = self.compute_log_odds(scores, index) + self.settings.prior_log_odds
        probability = float(0.5 + 0.5 * np.tanh(log_odds / 2))
        return Decision(index if probability > 0.5 else None, probability)
