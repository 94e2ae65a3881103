"""Resolves an experiment on a corpus into the exact clips of every enrolment and trial."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter

from sidlab._runtime.grouping import group_by
from sidlab.corpora import Corpus, SkippedFile, equipment_warning
from sidlab.errors import CorpusError
from sidlab.experiments.design import Condition, Experiment, Point
from sidlab.experiments.engine.clips import Clip, DegradedClip
from sidlab.experiments.engine.corpus_reader import CorpusReader
from sidlab.experiments.engine.speaker_selection import (
    SpeakerAssignment,
    TooFewSpeakersError,
    assign_speakers,
)
from sidlab.experiments.engine.tasks import Mapper


class DesignTooLarge(CorpusError):
    """Raised when a corpus has too few speakers for an experiment, but a smaller experiment fits.

    Attributes
    ----------
    fitting : Experiment
        The experiment with its numbers of groups, speakers, impostors or babble talkers reduced to fit the
        corpus. `sidlab.run(..., fit=True)` runs it instead of raising this error.
    """

    def __init__(self, message: str, fitting: Experiment) -> None:
        super().__init__(message, fitting)
        self.fitting = fitting

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True, eq=False)
class EvaluationSplit:
    """One group, or one fold of a group: enrolment clips by speaker, and trials with the impostors' last."""

    name: str
    enrolment: Mapping[str, tuple[DegradedClip, ...]]
    trials: tuple[DegradedClip, ...]


@dataclass(frozen=True, eq=False)
class Plan:
    """An experiment's `splits` by point index. Points that differ only in their system share one entry."""

    points: tuple[Point, ...]
    splits: tuple[tuple[EvaluationSplit, ...], ...]
    notes: tuple[str, ...]
    skipped: tuple[SkippedFile, ...]


def build_plan(experiment: Experiment, corpus: Corpus, talkers: Corpus | None, mapper: Mapper) -> Plan:
    """Plan `experiment` on `corpus`, or raise `DesignTooLarge` with a reduced experiment verified to fit."""
    candidate, reason = experiment, ""
    while True:
        try:
            plan = _try_plan(candidate, corpus, talkers, mapper)
        except TooFewSpeakersError as error:
            reason, previous_candidate = reason or error.reason, candidate
            if (candidate := _apply_limits(candidate, error.limits)) == previous_candidate:
                raise CorpusError(f"{error.reason}; reduce the design or add speakers") from None
        else:
            if candidate is experiment:
                return plan
            raise DesignTooLarge(f"{reason}; what fits is {format_design_size(candidate)}", candidate)


def format_design_size(experiment: Experiment) -> str:
    """Format the maximum sizes over all points as, for example, "3 groups of 10 speakers, 13 impostors"."""
    cells = [point.settings for point in experiment.list_points()]
    n_groups, n_speakers, n_impostors = (
        max(getattr(cell.protocol, name) for cell in cells)
        for name in ("n_groups", "n_speakers", "n_impostors")
    )
    n_talkers = max(condition.n_talkers for cell in cells for condition in (cell.train, cell.test))
    text = f"{n_groups} group{'s' * (n_groups > 1)} of {n_speakers} speakers"
    text += f", {n_impostors} impostor{'s' * (n_impostors > 1)}" * bool(n_impostors)
    return text + f", with babble of {n_talkers}" * bool(n_talkers)


def _apply_limits(experiment: Experiment, limits: Mapping[str, int]) -> Experiment:
    settings = {path: value for path, value, _ in experiment.iterate_settings()}
    changes = {path: min(settings[path], limit) for path, limit in limits.items() if path in settings}
    axes = {
        path: [min(value, limits[path]) for value in values] if path in limits else values
        for path, values in experiment.axes.items()
    }
    return experiment.replace({**changes, "axes": axes})


def _try_plan(experiment: Experiment, corpus: Corpus, talkers: Corpus | None, mapper: Mapper) -> Plan:
    points = experiment.list_points()
    # The points of a design share a speaker assignment, and those with equal conditions share splits.
    designs = group_by(points, attrgetter("settings.protocol", "settings.pauses", "settings.seed"))

    splits: dict[int, tuple[EvaluationSplit, ...]] = {}
    notes = ["The voices are synthetic, and say little about real speech."] if corpus.is_synthetic else []
    exclusions = {*corpus.skipped, *(talkers.skipped if talkers else ())}
    for design_points in designs.values():
        design = group_by(design_points, attrgetter("settings.train", "settings.test"))
        cells = [cell_points[0].settings for cell_points in design.values()]
        assignment = assign_speakers(cells, corpus, talkers, reader := CorpusReader(cells[0].pauses, mapper))
        for cell, cell_points in zip(cells, design.values(), strict=True):
            cell_splits = tuple(_iterate_splits(cell, assignment))
            splits |= {point.index: cell_splits for point in cell_points}
        targets = {*group for group in assignment.groups.values()}
        measurements = [entry for entry in reader.measurements.values() if entry.utterance.speaker in targets]
        notes += [assignment.protocol.describe_split(), equipment_warning(measurements)]
        if any(assignment.talkers.values()):
            source = f"from “{talkers.name}”" if talkers else "outside the group under test"
            notes.append(f"Babble is made of speakers {source}.")
        notes += [f"{entry.utterance.name} {entry.note}" for entry in measurements if entry.note]
        notes += [overlap.format_note(utterance) for utterance, overlap in reader.overlaps.items()]
        exclusions |= reader.exclusions
    if experiment.recogniser_output == "decision":
        notes.append('Accuracy counts correct best matches; "known missed" also counts "unknown" answers.')
        if not any(point.settings.protocol.n_impostors for point in points):
            notes.append("There are no impostors, so strangers named is not measured; set n_impostors.")
    point_splits = tuple(splits[point.index] for point in points)
    return Plan(points, point_splits, tuple(dict.fromkeys(filter(None, notes))), tuple(sorted(exclusions)))


def _iterate_splits(cell: Experiment, assignment: SpeakerAssignment) -> Iterator[EvaluationSplit]:
    def degrade_clips(
        clips: Iterable[Clip], condition: Condition, group_name: str
    ) -> tuple[DegradedClip, ...]:
        degradation = condition.degradation
        talkers = assignment.talkers[group_name] if condition.n_talkers else ()
        return tuple(DegradedClip(clip, degradation, talkers, cell.seed) for clip in clips)

    for group_name, group in assignment.groups.items():
        speakers = dict(sorted(group.items())) | dict(assignment.impostors)
        splits_by_speaker = [
            assignment.protocol.build_splits(speaker, parts, cell.train.duration_s, cell.test.duration_s)
            for speaker, parts in speakers.items()
        ]
        for splits in zip(*splits_by_speaker, strict=True):
            enrolment = {
                speaker: degrade_clips(split.enrolment, cell.train, group_name)
                for speaker, split in zip(speakers, splits, strict=True)
                if speaker in group
            }
            trials = degrade_clips((*split.trials for split in splits), cell.test, group_name)
            fold_name = splits[0].fold_name
            prefix = f"{group_name}, " if len(assignment.groups) > 1 else ""
            yield EvaluationSplit(prefix + fold_name if fold_name else group_name, enrolment, trials)
