"""The data model of a report, and its rendering as one HTML file with no external resources."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

import plotly.graph_objects as go
from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from sidlab._runtime.cache import Cache
from sidlab._runtime.outputs import OutputKind
from sidlab.corpora import Corpus
from sidlab.experiments import Experiment, Results
from sidlab.experiments.engine.plan import format_design_size

Verdict = Literal["holds", "fails", "unclear"]


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:  # the marker follows several megabytes of Plotly's script
        return b'<div class="brand">sidlab reproduction</div>' in file.read(2**24)


REPORT_OUTPUT = OutputKind("a sidlab report", _is_report)


class ReportContext(NamedTuple):
    """A report's inputs, and a callback that runs an experiment on `corpus` or on a subset of it."""

    corpus: Corpus
    talkers: Corpus | None
    cache: Cache
    run_experiment: Callable[[Experiment, Corpus], Results]

    def run_experiments(self, experiments: Mapping[str, Experiment]) -> dict[str, Results]:
        """Run each of `experiments` on the whole corpus."""
        return {name: self.run_experiment(design, self.corpus) for name, design in experiments.items()}


class Claim(NamedTuple):
    """A paper's claim (`text`), with the measurements on this corpus (`evidence`) and their verdict."""

    text: str
    evidence: str
    verdict: Verdict


class Chart(NamedTuple):
    caption: str
    figure: go.Figure
    is_wide: bool = False


class Table(NamedTuple):
    """A table of formatted cells. Columns with "published" in their heading are styled differently."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    """A section of a report. With `results`, it also shows the run's size, notes and command line."""

    title: str
    text: str
    results: Results | None = None
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()


class Report(NamedTuple):
    """The content of a report: the citation (`paper`), the evaluated claims and the sections."""

    title: str
    paper: str
    introduction: str
    claims: Sequence[Claim]
    sections: Sequence[Section]


def render_report(report: Report, corpus: Corpus, runs: Sequence[Results]) -> str:
    """Render `report` as HTML, with the notes and skipped files of `corpus` and `runs`."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "format_size": format_design_size,
        "to_dict": lambda figure: json.loads(figure.to_json()),
    }
    template = environment.from_string(files("sidlab.reports").joinpath("page.html").read_text("utf-8"))
    note_counts = Counter(*results.notes for results in runs)
    return template.render(
        report=report,
        corpus=corpus,
        notes=[*corpus.notes, *(note for note, count in note_counts.items() if count > 0.75 * len(runs))],
        common_notes=[note for note, count in note_counts.items() if count == len(runs)],
        skipped=sorted({*results.skipped for results in runs}),
        plotly_script=get_plotlyjs(),
    )
