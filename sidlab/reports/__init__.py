"""Self-contained HTML reports that compare each paper's published values with its experiments on a corpus."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from sidlab._runtime.cache import Cache, CacheOption
from sidlab._runtime.outputs import open_output, validate_output
from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab._runtime.storage import explain_write_errors
from sidlab.corpora import Corpus, as_corpus
from sidlab.experiments import Experiment, Results, run
from sidlab.experiments.exports import CSV_OUTPUT, encode_csv
from sidlab.reports import colombi, iliadi
from sidlab.reports.page import REPORT_OUTPUT, Report, ReportContext, render_report
from sidlab.spec import select_option

PAPERS = {"iliadi": iliadi.build_report, "colombi": colombi.build_report}

_PARTIAL_CSV = "results.partial.csv"
_OUTPUTS = {"report.html": REPORT_OUTPUT, "results.csv": CSV_OUTPUT, _PARTIAL_CSV: CSV_OUTPUT}


def reproduce(
    paper: str,
    out: str | PathLike[str],
    corpus: Corpus,
    talkers: Corpus | None = None,
    n_jobs: int | None = None,
    cache: CacheOption = True,
    on_start: Callable[[Experiment], Progress] = lambda _: ignore_progress,
) -> tuple[Report, list[Results]]:
    """Run a paper's experiments on a corpus, and write report.html and results.csv.

    An experiment that is too large for the corpus is scaled down. If the run stops early, the results of the
    finished experiments remain in results.partial.csv.

    Parameters
    ----------
    paper : {"iliadi", "colombi"}
        The paper to reproduce.
    out : str or path-like
        The output directory. It is created if necessary.
    corpus : Corpus
        The speakers to enrol and test.
    talkers : Corpus, optional
        The speech from which babble is made; see `sidlab.stream`.
    n_jobs : int, optional
        The number of parallel workers; see `sidlab.stream`.
    cache : CacheOption
        The result cache; see `sidlab.stream`.
    on_start : callable
        Called with each `Experiment` before it runs. Returns that experiment's progress callback.

    Returns
    -------
    report : Report
        The report's claims and sections.
    runs : list of Results
        The results of each experiment, in the order run.

    Raises
    ------
    SettingError
        If `paper` is unknown.
    SaveError
        If `out` is not writable, or an output would overwrite a file that sidlab did not write.
    """
    build_report, directory = select_option(PAPERS, paper, "paper"), Path(out).expanduser()
    cache = Cache.from_option(cache)
    corpus, talkers = as_corpus(corpus), as_corpus(talkers) if talkers else None
    with explain_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
    for name, kind in _OUTPUTS.items():
        validate_output(directory / name, kind)
    runs: list[Results] = []

    def write_output(name: str, content: bytes) -> None:
        with open_output(directory / name, _OUTPUTS[name]) as file:
            file.write(content)

    def run_experiment(experiment: Experiment, subset: Corpus) -> Results:
        progress = on_start(experiment)
        runs.append(run(experiment, subset, talkers, n_jobs, cache=cache, progress=progress, fit=True))
        write_output(_PARTIAL_CSV, encode_csv([*results.build_rows() for results in runs]))
        return runs[-1]

    report = build_report(ReportContext(corpus, talkers, cache, run_experiment))
    write_output("report.html", render_report(report, corpus, runs).encode("utf-8", "replace"))
    write_output("results.csv", (directory / _PARTIAL_CSV).read_bytes())
    (directory / _PARTIAL_CSV).unlink()
    return report, runs
