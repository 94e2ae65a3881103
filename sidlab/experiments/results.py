"""The scores of a run, and the accuracy, confusion and verification statistics derived from them.

Rates are fractions from 0 to 1, except in `Results.build_rows` and the exports, which use percentages.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from os import PathLike
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidlab import metrics
from sidlab._runtime.grouping import group_by
from sidlab._runtime.outputs import open_output
from sidlab.errors import SettingError
from sidlab.experiments import command_builder, exports
from sidlab.experiments.design import Point
from sidlab.experiments.run_file import RUN_OUTPUT, RunData, read_run, write_run
from sidlab.experiments.trial_records import REJECTED, Group, Trial
from sidlab.io.array_archive import ArchiveSource
from sidlab.spec import select_option


class Accuracy(NamedTuple):
    """Closed-set identification accuracy at one or more points.

    Attributes
    ----------
    labels : mapping
        The system name and axis values that identify the row.
    points : tuple of int
        The indices of the pooled points.
    accuracy : float
        The mean of `group_accuracies`.
    sem : float or None
        The standard error over groups, which is the papers' error bar. None for one group.
    ci_low, ci_high : float
        The 95% Wilson interval, with `n_speakers` as the sample size.
    chance : float
        The expected accuracy of random guessing.
    group_accuracies : tuple of float
        The accuracy of each group or fold.
    n_speakers, n_trials : int
        The numbers of enrolled speakers and of their trials.
    train_s, test_s : float
        The mean duration of the speech used per enrolment and per trial.
    """

    labels: Mapping[str, Any]
    points: tuple[int, ...]
    accuracy: float
    sem: float | None
    ci_low: float
    ci_high: float
    chance: float
    group_accuracies: tuple[float, ...]
    n_speakers: int
    n_trials: int
    train_s: float
    test_s: float

    @property
    def percent_text(self) -> str:
        """The accuracy in percent, with its standard error if there is one, such as "93.3 ± 3.3"."""
        return f"{100 * self.accuracy:.1f}" + ("" if self.sem is None else f" ± {100 * self.sem:.1f}")

    @property
    def interval_text(self) -> str:
        """The confidence interval in percent, such as "79–98"."""
        return f"{100 * self.ci_low:.0f}–{100 * self.ci_high:.0f}"


class OpenSetErrors(NamedTuple):
    """The error rates of the decision that `Gallery.identify` makes, pooled over groups.

    Attributes
    ----------
    miss_rate
        Of enrolled speakers' trials, the fraction that is rejected or given another speaker's name.
    false_acceptance_rate
        Of impostors' trials, the fraction that is given a name. None if there are no impostors.
    error_rate
        The mean of the two. Always answering "unknown" gives 0.5.
    """

    miss_rate: float
    false_acceptance_rate: float | None
    error_rate: float | None


class Comparison(NamedTuple):
    """A one-sided, unpaired t-test between two systems' group accuracies, as in Iliadi and Bleeck.

    Attributes
    ----------
    values : mapping
        The axis values at which the systems are compared.
    first_system, second_system : str
        The system names.
    difference : float
        The first system's mean accuracy minus the second's.
    p_value : float or None
        For the alternative that the first system is more accurate. None if the test is undefined.
    """

    values: Mapping[str, Any]
    first_system: str
    second_system: str
    difference: float
    p_value: float | None


class Misclassification(NamedTuple):
    """A `trial` whose top-scoring speaker is wrong. `group` is an index into `Results.get_groups`."""

    group: int
    trial: Trial
    predicted_speaker: str


class VerificationScores(NamedTuple):
    """The scores of true identity claims (`targets`) and of false ones (`impostors`), as 1-D arrays."""

    targets: NDArray[np.float64]
    impostors: NDArray[np.float64]

    @property
    def roc(self) -> metrics.ROC:
        """The receiver operating characteristic, which has the equal error rate `eer`."""
        return metrics.compute_roc(self.targets, self.impostors)


@dataclass(frozen=True, eq=False, repr=False)
class Results(RunData):
    """The trials and scores of a complete or partial run.

    Attributes
    ----------
    experiment : Experiment
        The design that was run, after any reduction by `fit=True`.
    corpus, talkers : Origin
        The path and digest of the corpus and of the babble corpus. `talkers` may be None.
    outcomes : mapping
        The `Group` records of each finished point, by point index, in order of completion.
    notes : tuple of str
        Caveats to show with the results, such as synthetic voices or a reduced design.
    skipped : tuple
        The name of each excluded file or speaker, with the reason.
    file_digests : mapping
        The content digest of each noise or room file, by file name.
    points : tuple of Point
        All points of the experiment, including unfinished ones.
    """

    points: tuple[Point, ...] = ()

    def __post_init__(self) -> None:
        if not self.points:
            object.__setattr__(self, "points", self.experiment.list_points())

    def __repr__(self) -> str:
        progress_text = f"{len(self.outcomes)} of {len(self.points)} points"
        return f"<Results of {self.experiment.name!r} on {self.corpus.name!r}: {progress_text}>"

    @property
    def finished_points(self) -> tuple[Point, ...]:
        """The points that have outcomes, in index order."""
        return tuple(point for point in self.points if point.index in self.outcomes)

    @property
    def is_complete(self) -> bool:
        """Whether every point has outcomes."""
        return len(self.outcomes) == len(self.points)

    def get_point(self, system: str | None = None, values: Mapping[str, Any] | None = None) -> Point:
        """Return the first point of `system` with the axis `values`. Raises `SettingError` if none."""
        axis_values = {self.experiment.resolve_path(path): value for path, value in (values or {}).items()}
        for point in self.points:
            if system in (None, point.system_name) and axis_values.items() <= point.values.items():
                return point
        raise SettingError(f"the run has no point with {system=}, values={axis_values}; see its `points`")

    def get_groups(self, point: Point | int = 0) -> tuple[Group, ...]:
        """Return the groups of `point`, a `Point` or an index. Raises `SettingError` if unfinished."""
        index = point.index if isinstance(point, Point) else point
        if index not in self.outcomes:
            raise SettingError(f"point {index} has not been computed; let the run finish")
        return self.outcomes[index]

    def accuracy(self, by: Sequence[str] | None = None) -> list[Accuracy]:
        """Compute the closed-set accuracy of the finished points.

        Parameters
        ----------
        by : sequence of str, optional
            "system" and axis paths. Points that agree in these are pooled. By default, none are pooled.

        Returns
        -------
        list of Accuracy
            One row per combination of the values of `by`.
        """
        dimensions = {name: name for name in ("system", *self.experiment.axes)}
        names = [
            dimensions.get(name) or select_option(dimensions, self.experiment.resolve_path(name), "axis")
            for name in (dimensions if by is None else by)
        ]
        rows = group_by(self.finished_points, lambda point: repr(_get_labels(point, names)))
        return [self._compute_accuracy(points, names) for points in rows.values()]

    def compute_point_accuracy(self, point: Point | int) -> Accuracy:
        """Compute the closed-set accuracy at `point`, a `Point` or an index."""
        point = point if isinstance(point, Point) else self.points[point]
        return self._compute_accuracy([point], ["system", *point.values])

    def comparisons(self) -> list[Comparison]:
        """Test the difference in accuracy between every pair of systems.

        Returns
        -------
        list of Comparison
            One entry per pair of finished points with equal axis values.
        """
        cells = group_by(self.finished_points, lambda point: repr(point.values))
        return [self._compare_points(*pair) for cell in cells.values() for pair in combinations(cell, 2)]

    def _compare_points(self, point_a: Point, point_b: Point) -> Comparison:
        samples = [[group.accuracy for group in self.get_groups(point)] for point in (point_a, point_b)]
        difference = float(np.mean(samples[0]) - np.mean(samples[1]))
        p_value = metrics.compute_p_value(*samples)
        return Comparison(point_a.values, point_a.system_name, point_b.system_name, difference, p_value)

    def confusions(
        self, point: Point | int = 0, group: int | None = None
    ) -> tuple[tuple[str, ...], NDArray[np.intp]]:
        """Compute the confusion matrix of the closed-set predictions.

        Parameters
        ----------
        point : Point or int
            A finished point, or its index.
        group : int, optional
            The index of one group. By default, all groups are included.

        Returns
        -------
        speakers : tuple of str
            The labels of the rows and columns.
        counts : int, (n_speakers, n_speakers)
            Trial counts, with the true speaker as the row and the predicted speaker as the column.
        """
        groups = self.get_groups(point) if group is None else [self.get_groups(point)[group]]
        speakers = tuple(dict.fromkeys(*record.speakers for record in groups))
        indices = {name: index for index, name in enumerate(speakers)}
        counts = np.zeros((len(speakers), len(speakers)), np.intp)
        for trial, prediction in (*record.predictions for record in groups):
            counts[indices[trial.speaker], indices[prediction]] += 1
        return speakers, counts

    def mistakes(self, point: Point | int = 0) -> list[Misclassification]:
        """List the trials of enrolled speakers whose top-scoring speaker is wrong.

        Parameters
        ----------
        point : Point or int
            A finished point, or its index.

        Returns
        -------
        list of Misclassification
            `trial_audio` reconstructs the audio of each `trial`.
        """
        return [
            Misclassification(group_index, trial, prediction)
            for group_index, group in enumerate(self.get_groups(point))
            for trial, prediction in group.predictions
            if prediction != trial.speaker
        ]

    def claims(self, point: Point | int = 0, normalised: bool = False) -> VerificationScores:
        """Collect the target and impostor scores for speaker verification.

        Every impostor trial is scored against every enrolled speaker. If there are no impostors, the enrolled
        speakers' trials against the other enrolled speakers are used instead.

        Parameters
        ----------
        point : Point or int
            A finished point, or its index.
        normalised : bool
            Standardise each score against the same trial's scores for the other enrolled speakers.

        Returns
        -------
        VerificationScores

        References
        ----------
        Colombi et al., section 3.2.
        """
        target_scores, impostor_scores = [], []
        for group in self.get_groups(point):
            scores = metrics.apply_t_norm(group.scores) if normalised else group.scores
            is_impostor = ~group.is_target.any(axis=1)
            target_scores.append(scores[group.is_target])
            impostor_scores.append(scores[is_impostor if is_impostor.any() else ~group.is_target].ravel())
        return VerificationScores(np.concatenate(target_scores), np.concatenate(impostor_scores))

    def compute_open_set_errors(self, point: Point | int = 0) -> OpenSetErrors:
        """Compute the error rates of the decision that `Gallery.identify` makes.

        Parameters
        ----------
        point : Point or int
            A finished point, or its index.

        Returns
        -------
        OpenSetErrors
            The false acceptance rate requires `n_impostors` > 0.

        Raises
        ------
        SettingError
            Unless the point has `task="open-set"`.
        """
        misses, false_acceptances = [], []
        for group in self.get_groups(point):
            if group.decisions is None:
                raise SettingError("a closed-set run has no decisions; set task=open-set and run it again")
            is_target = group.is_target.any(axis=1)
            misses += (group.decisions != group.is_target.argmax(axis=1))[is_target].tolist()
            false_acceptances += (group.decisions != REJECTED)[~is_target].tolist()
        miss_rate = fmean(misses)
        if not false_acceptances:
            return OpenSetErrors(miss_rate, None, None)
        return OpenSetErrors(miss_rate, fmean(false_acceptances), (miss_rate + fmean(false_acceptances)) / 2)

    def build_rows(self) -> list[dict[str, Any]]:
        """Build one flat record per finished point, with rates in percent, for tables and exports."""
        return [self._build_row(row) for row in self.accuracy()]

    def _build_row(self, row: Accuracy) -> dict[str, Any]:
        point = self.points[row.points[0]]
        rates = {"accuracy": row.accuracy, "sem": row.sem, "ci_low": row.ci_low, "ci_high": row.ci_high}
        rates |= {"chance": row.chance, "eer": self.claims(point).roc.eer}
        rates["eer_normalised"] = self.claims(point, normalised=True).roc.eer
        if self.experiment.recogniser_output == "decision":
            errors = self.compute_open_set_errors(point) if point.settings.is_open_set else [None] * 3
            rates.update(zip(("miss", "false_acceptance", "open_set_error"), errors, strict=True))
        return (
            {"experiment": self.experiment.name, "corpus": self.corpus.name, **row.labels}
            | {f"{name}_percent": rate and round(100 * rate, 2) for name, rate in rates.items()}
            | {"n_groups": len(row.group_accuracies), "n_speakers": row.n_speakers, "n_trials": row.n_trials}
            | {"train_used_s": round(row.train_s, 2), "test_used_s": round(row.test_s, 2)}
            | {"by_group_percent": " ".join(f"{100 * accuracy:.4g}" for accuracy in row.group_accuracies)}
        )

    def to_csv(self) -> bytes:
        """Encode the records of `build_rows` as the bytes of a CSV file."""
        return exports.encode_csv(self.build_rows())

    def to_json(self, command: str | None = None) -> str:
        """Serialise the records of `build_rows` with the run's inputs. `sidlab sweep FILE` repeats the run.

        Parameters
        ----------
        command : str, optional
            The command to record. The default is the result of the method `command`.

        Returns
        -------
        str
            A JSON object.
        """
        record = {
            "command": command or self.command(),
            "is_complete": self.is_complete,
            "notes": self.notes,
            "skipped": [skipped_file._asdict() for skipped_file in self.skipped],
            "rows": self.build_rows(),
        }
        return json.dumps(record | self.describe_inputs(), indent=2, allow_nan=False)

    def command(self, corpus: str | None = None, talkers: str | None = None) -> str:
        """Build the `sidlab sweep` command that repeats the run.

        Parameters
        ----------
        corpus, talkers : str, optional
            Paths to use instead of the recorded ones.

        Returns
        -------
        str
        """
        return command_builder.build_command(self.experiment, self.corpus, self.talkers, corpus, talkers)

    def strip_directories(self) -> Results:
        """Return a copy whose corpus paths have no directory part, for a report or another user."""
        talkers = self.talkers and self.talkers.strip_directory()
        return replace(self, corpus=self.corpus.strip_directory(), talkers=talkers)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the run atomically as one .npz file.

        Parameters
        ----------
        path : str or path-like
            The output file.

        Raises
        ------
        SaveError
            If `path` exists and is not a saved run, or cannot be written.
        """
        with open_output(path, RUN_OUTPUT) as file:
            write_run(file, self)

    @classmethod
    def load(cls, source: ArchiveSource) -> Results:
        """Read a run that `save` wrote.

        Parameters
        ----------
        source : path, bytes or binary file object
            The saved run. Its plug-ins need not be loaded.

        Returns
        -------
        Results

        Raises
        ------
        RunError
            If `source` is not a valid run.
        """
        return cls(**vars(read_run(source)))

    def _compute_accuracy(self, points: list[Point], label_names: list[str]) -> Accuracy:
        groups = [*self.get_groups(point) for point in points]
        predictions = [*group.predictions for group in groups]
        repeats = group_by(groups, lambda group: group.name).values()
        n_speakers = len({trial.speaker for trial, _ in predictions})
        group_accuracies = tuple(float(np.mean([group.accuracy for group in repeat])) for repeat in repeats)
        accuracy = float(np.mean(group_accuracies))
        return Accuracy(
            _get_labels(points[0], label_names),
            tuple(point.index for point in points),
            accuracy,
            metrics.compute_standard_error(group_accuracies),
            *metrics.compute_wilson_interval(accuracy, n_speakers),
            float(np.mean([1 / len(group.speakers) for group in groups])),
            group_accuracies,
            n_speakers,
            len(predictions),
            float(np.mean([*group.enrolled_s for group in groups])),
            float(np.mean([trial.duration_s for trial, _ in predictions])),
        )


def _get_labels(point: Point, names: list[str]) -> dict[str, Any]:
    return {name: point.system_name if name == "system" else point.values[name] for name in names}
