"""The experiments of the two reproduced papers, and their published accuracies."""

from sidlab.experiments import Experiment
from sidlab.papers import colombi, iliadi
from sidlab.papers.published import PublishedResults

__all__ = ["EXPERIMENTS", "PublishedResults", "colombi", "get_published_results", "iliadi"]

EXPERIMENTS: dict[str, Experiment] = {
    f"{paper}-{name}": experiment
    for paper, experiments in {"iliadi": iliadi.EXPERIMENTS, "colombi": colombi.EXPERIMENTS}.items()
    for name, experiment in experiments.items()
}


def get_published_results(experiment: Experiment) -> PublishedResults | None:
    """Look up the published accuracies of one of the papers' experiments.

    Parameters
    ----------
    experiment : Experiment
        Matched by its `name` only, so a modified copy of a paper's experiment matches too.

    Returns
    -------
    PublishedResults or None
        None if neither paper reports an experiment with that name.
    """
    return (iliadi.PUBLISHED | colombi.PUBLISHED).get(experiment.name)
