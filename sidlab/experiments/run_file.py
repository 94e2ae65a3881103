"""Read and write the .npz file of a saved run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt

from sidlab.corpora import SkippedFile
from sidlab.errors import RunError
from sidlab.experiments.design import Experiment
from sidlab.experiments.origin import Origin
from sidlab.experiments.trial_records import REJECTED, Group, Trial
from sidlab.io.array_archive import ArchiveSource, define_archive_kind, read_archive, write_archive
from sidlab.recognition.registry import PluginSpec, declare_plugin

FORMAT_VERSION = 3
RUN_OUTPUT = define_archive_kind("run")

# Strong references to the placeholder classes through which a run opens without its plug-ins.
_plugin_classes: set[type] = set()


@dataclass(frozen=True, eq=False, repr=False)
class RunData:
    """The fields of `Results` that are saved."""

    experiment: Experiment
    corpus: Origin
    talkers: Origin | None = None
    outcomes: Mapping[int, tuple[Group, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    skipped: tuple[SkippedFile, ...] = ()
    file_digests: Mapping[str, str] = field(default_factory=dict)

    def describe_inputs(self) -> dict[str, Any]:
        """Return the experiment, the corpus origins and the file digests as JSON values."""
        return {
            "experiment": self.experiment.to_dict(),
            "corpus": self.corpus._asdict(),
            "talkers": self.talkers and self.talkers._asdict(),
            "file_digests": self.file_digests,
        }


def write_run(file: BinaryIO, run: RunData) -> None:
    """Write `run` to `file` as a JSON manifest and the arrays of each group."""
    records: list[dict[str, Any]] = []
    arrays: dict[str, NDArray] = {}
    for point_index, groups in sorted(run.outcomes.items()):
        for group in groups:
            names = ["distortions", "scores"] + ["decisions"] * (group.decisions is not None)
            arrays |= {f"{name}-{len(records)}": getattr(group, name) for name in names}
            fields = {name: getattr(group, name) for name in ("name", "speakers", "enrolled_s", "trials")}
            records.append({"point": point_index, **fields})
    specs = [run.experiment, *(point.system for point in run.experiment.list_points())]
    parts = (*spec.iterate_parts() for spec in specs)
    plugins = {part.kind: part.setting for part in parts if isinstance(part, PluginSpec)}
    manifest = {"notes": run.notes, "skipped": run.skipped, "plugins": plugins, "groups": records}
    write_archive(file, "run", FORMAT_VERSION, run.describe_inputs() | manifest, arrays)


class _GroupRecord(BaseModel, defer_build=True, allow_inf_nan=False):
    point: NonNegativeInt
    name: str
    speakers: tuple[str, ...] = Field(min_length=2)
    enrolled_s: tuple[float, ...]
    trials: tuple[Trial, ...]


class _Manifest(BaseModel, defer_build=True):
    experiment: dict[str, Any]
    corpus: Origin
    talkers: Origin | None
    notes: tuple[str, ...]
    skipped: tuple[SkippedFile, ...]
    file_digests: dict[str, str] = {}  # absent from format 1
    plugins: dict[str, Literal["front_end", "embedder"]] = Field({}, max_length=100)  # from format 3
    groups: list[_GroupRecord]


def read_run(source: ArchiveSource) -> RunData:
    """Read a run of any format up to `FORMAT_VERSION`. Raises `RunError` if the archive is invalid."""
    with read_archive(source, "run", FORMAT_VERSION, RunError) as (manifest, arrays):
        run = _Manifest(**manifest)
        _plugin_classes.update(declare_plugin(setting, name) for name, setting in run.plugins.items())
        experiment = Experiment.from_dict(run.experiment)
        points = experiment.list_points()
        outcomes: dict[int, tuple[Group, ...]] = {}
        for index, record in enumerate(run.groups):
            names = ["distortions", "scores"] + ["decisions"] * points[record.point].settings.is_open_set
            group_arrays = [arrays.pop(f"{name}-{index}") for name in names]
            group = Group(record.name, record.speakers, record.enrolled_s, record.trials, *group_arrays)
            if not _is_consistent(group):
                raise ValueError(f"the arrays of group {index} do not match its trials and speakers")
            outcomes[record.point] = (*outcomes.get(record.point, ()), group)
    return RunData(experiment, run.corpus, run.talkers, outcomes, run.notes, run.skipped, run.file_digests)


def _is_consistent(group: Group) -> bool:
    n_trials, n_speakers, decisions = len(group.trials), len(group.speakers), group.decisions
    return bool(
        group.distortions.shape[:-1] == group.scores.shape == (n_trials, n_speakers)
        and len(group.enrolled_s) == len(set(group.speakers)) == n_speakers
        and (decisions is None or decisions.shape == (n_trials,))
        and (decisions is None or np.isin(decisions, range(REJECTED, n_speakers)).all())
        and group.predictions
    )
