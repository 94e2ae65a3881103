"""Experiment designs, the engine that runs them, and their results."""

from sidlab.experiments.design import Condition, Experiment, Point
from sidlab.experiments.engine.cluster import on_cluster
from sidlab.experiments.engine.plan import DesignTooLarge
from sidlab.experiments.engine.runner import run, stream, trial_audio
from sidlab.experiments.protocols import Folds, Groups, Protocol
from sidlab.experiments.results import Accuracy, Results
from sidlab.experiments.trial_records import Group, Trial

__all__ = [
    "Accuracy",
    "Condition",
    "DesignTooLarge",
    "Experiment",
    "Folds",
    "Group",
    "Groups",
    "Point",
    "Protocol",
    "Results",
    "Trial",
    "on_cluster",
    "run",
    "stream",
    "trial_audio",
]
