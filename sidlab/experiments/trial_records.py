"""The trials and scores that a run records for each speaker group."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Floats

REJECTED = -1


class Trial(NamedTuple):
    """The metadata of one test clip.

    Attributes
    ----------
    speaker : str
        The true speaker.
    label : str
        The clip's name within that speaker's trials, such as "trial 1".
    duration_s : float
        Duration after pause removal.
    key : str
        The digest by which `trial_audio` finds the clip.
    """

    speaker: str
    label: str
    duration_s: float
    key: str


@dataclass(frozen=True, eq=False)
class Group:
    """The trials and scores of one speaker group, or one fold of it, at one point.

    Attributes
    ----------
    name : str
        The name of the group or fold.
    speakers : tuple of str
        The enrolled speakers. A trial of any other speaker is an impostor trial.
    enrolled_s : tuple of float
        The duration of each speaker's enrolment speech.
    trials : tuple of Trial
        One entry per row of the arrays.
    distortions : float32, (n_trials, n_speakers, n_streams)
        Lower is a better match.
    scores : float64, (n_trials, n_speakers)
        Higher is a better match.
    decisions : int, (n_trials,), or None
        The index of the accepted speaker, or `REJECTED` (-1). None in a closed-set experiment.
    """

    name: str
    speakers: tuple[str, ...]
    enrolled_s: tuple[float, ...]
    trials: tuple[Trial, ...]
    distortions: Floats
    scores: NDArray[np.float64]
    decisions: NDArray[np.intp] | None = None

    @cached_property
    def is_target(self) -> NDArray[np.bool_]:
        """A mask of shape (n_trials, n_speakers) that is True for the true speaker of each trial."""
        return np.array([trial.speaker for trial in self.trials])[:, None] == np.array(self.speakers)

    @cached_property
    def predictions(self) -> tuple[tuple[Trial, str], ...]:
        """Each trial of an enrolled speaker, with the top-scoring speaker."""
        rows = zip(self.trials, self.scores.argmax(axis=1), self.is_target.any(axis=1), strict=True)
        return tuple((trial, self.speakers[index]) for trial, index, is_enrolled in rows if is_enrolled)

    @property
    def accuracy(self) -> float:
        """The fraction of `predictions` that are correct."""
        return float(np.mean([trial.speaker == prediction for trial, prediction in self.predictions]))
