"""The `sweep` and `reproduce` commands."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

import sidlab
from sidlab.cli.console import (
    ChannelOption,
    PatternOption,
    format_skipped,
    parse_changes,
    print_messages,
    show_progress,
    split_settings,
)
from sidlab.cli.corpus_options import (
    CorpusOption,
    TalkerPatternOption,
    TalkersOption,
    create_demo_corpus,
    open_corpus,
)
from sidlab.errors import CorpusError, SaveError, SettingError
lazy from sidlab import reports
lazy from sidlab._runtime.outputs import OutputKind, open_output, validate_output
lazy from sidlab._runtime.parallel import Progress
lazy from sidlab.experiments import DesignTooLarge
lazy from sidlab.experiments.command_builder import parse_axis_values, parse_system_option
lazy from sidlab.experiments.exports import CSV_OUTPUT, JSON_OUTPUT
lazy from sidlab.experiments.run_file import RUN_OUTPUT
lazy from sidlab.experiments.saved_design import SavedDesign, load_design
lazy from sidlab.experiments.unused_settings import validate_settings
lazy from sidlab.io.text_encoding import build_unique_dict, parse_value
lazy from sidlab.recognition.base import Output
lazy from sidlab.spec import select_option

commands = typer.Typer()

_MAX_SAVE_TIME_FRACTION = 0.05  # limits how often a sweep rewrites its outputs

JobsOption = Annotated[
    int | None, typer.Option("--jobs", min=1, metavar="N", help="Threads.  [default: one per core]")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")
]
CacheFlag = Annotated[bool, typer.Option("--cache/--no-cache", help="Read and write the disk cache.")]


@commands.command("sweep")
def run_sweep(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[EXPERIMENT]",
            help="A figure, such as iliadi-fig-8, an exported JSON file, or a saved run.",
        ),
    ] = None,
    systems: Annotated[
        list[str] | None,
        typer.Option("--system", metavar="NAME", help="A system to compare; repeatable."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="SETTING=VALUE", help="Change the experiment or its systems: test.noise=babble."
        ),
    ] = None,
    axes: Annotated[
        list[str] | None,
        typer.Option("--axis", metavar="SETTING=A,B,...", help="Sweep a setting; at most two."),
    ] = None,
    corpus: CorpusOption = None,
    pattern: PatternOption = "",
    channel: ChannelOption = None,
    talkers: TalkersOption = None,
    talker_pattern: TalkerPatternOption = "",
    speakers: Annotated[
        list[str] | None, typer.Option("--speaker", metavar="NAME", help="Use only this speaker; repeatable.")
    ] = None,
    talker_names: Annotated[
        list[str] | None, typer.Option("--talker", metavar="NAME", help="Use only this talker; repeatable.")
    ] = None,
    demo: Annotated[
        list[str] | None,
        typer.Option(metavar="SETTING=N", help="Change the synthetic demo: n_speakers=30, or seed=1."),
    ] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Save as .csv, as .json, or as a whole run (.npz)."),
    ] = None,
    fit: Annotated[
        bool, typer.Option("--fit", help="Scale down a design that is too large for the corpus.")
    ] = False,
    show: Annotated[bool, typer.Option("--show", help="Print the experiment as JSON, and exit.")] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    cache: CacheFlag = True,
) -> None:
    """Run an experiment, and print each point as it finishes."""
    design = _resolve_design(source)
    experiment = _apply_options(design.experiment, systems or [], changes, axes)
    if show:
        if out:
            raise SettingError("--out would have no effect with --show, which prints to standard output")
        print(experiment.to_json())
        return
    for path in out or []:
        validate_output(path, _get_output_kind(path), [source, corpus, talkers])
    if demo and corpus:
        raise SettingError("--demo would have no effect with --corpus")
    if (talkers or talker_names) and not experiment.needs_talkers:
        raise SettingError("--talkers would have no effect without babble; set test.noise=babble")
    print_messages(*design.validate_file_digests(experiment))

    talker_origin = design.talkers if experiment.needs_talkers else None
    speech = open_corpus("--corpus", corpus, pattern, speakers, None if demo else design.corpus, channel)
    speech = speech or create_demo_corpus(demo).filter(speakers)
    babble = open_corpus("--talkers", talkers, talker_pattern, talker_names, talker_origin)
    if talker_names and not babble:
        raise SettingError("--talker would have no effect without --talkers")
    try:
        with _connect_scheduler(scheduler, jobs), show_progress(experiment.name) as progress:
            stream = sidlab.stream(experiment, speech, babble, jobs, cache=cache, progress=progress, fit=fit)
            _print_notes([next(stream)])
            _report_points(stream, out or [])
    except DesignTooLarge as error:
        raise CorpusError(f"{error}: add --fit to run that") from None


@commands.command("reproduce")
def reproduce_paper(
    paper: Annotated[str, typer.Argument(metavar="iliadi|colombi")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For report.html and results.csv.")],
    corpus: CorpusOption = None,
    pattern: PatternOption = "",
    channel: ChannelOption = None,
    talkers: TalkersOption = None,
    talker_pattern: TalkerPatternOption = "",
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    cache: CacheFlag = True,
) -> None:
    """Run all of a paper's experiments, and report them beside its published values."""
    speech = open_corpus("--corpus", corpus, pattern, channel=channel) or sidlab.Corpus.demo()
    babble = open_corpus("--talkers", talkers, talker_pattern)
    with _connect_scheduler(scheduler, jobs), ExitStack() as progress_stack:

        def start_experiment(experiment: sidlab.Experiment) -> Progress:
            progress_stack.close()
            print_messages(f"Running: {experiment.name}")
            return progress_stack.enter_context(show_progress(experiment.name))

        _, runs = reports.reproduce(paper.lower(), out, speech, babble, jobs, cache, start_experiment)
    _print_notes(runs)
    if talkers and not any(results.talkers for results in runs):
        print_messages("--talkers was not needed: this paper's experiments have no babble.")
    print_messages(f"Wrote {out / 'report.html'} and {out / 'results.csv'}.")


@contextmanager
def _connect_scheduler(scheduler: str | None, n_jobs: int | None) -> Iterator[None]:
    """Run the enclosed experiments on the Dask cluster at `scheduler`, unless it is None."""
    if scheduler is not None and n_jobs:
        raise SettingError("--jobs would have no effect with --scheduler; set the workers' threads instead")
    with ExitStack() as stack:
        if scheduler is not None and not stack.enter_context(sidlab.on_cluster(scheduler)):
            print_messages(f"The scheduler at {scheduler} has no workers yet; waiting for the first.")
        yield


def _resolve_design(source: str | None) -> SavedDesign:
    """Resolve `source`, a published experiment's name or a file, to a design. None gives the default."""
    if source is None:
        return SavedDesign(sidlab.Experiment())
    if source in sidlab.papers.EXPERIMENTS or not (Path(source).suffix or Path(source).exists()):
        return SavedDesign(select_option(sidlab.papers.EXPERIMENTS, source, "experiment"))
    return load_design(Path(source))


def _apply_options(
    base: sidlab.Experiment, systems: list[str], changes: list[str] | None, axes: list[str] | None
) -> sidlab.Experiment:
    """Apply --system, --set and --axis to `base`. A --set removes the axis of `base` with the same path."""
    settings = parse_changes(changes)
    new_axes = {path: parse_axis_values(text) for path, text in split_settings(axes).items()}
    tasks = new_axes.get("task") or base.axes.get("task") or [settings.get("task", base.task)]
    output: Output = "decision" if "open-set" in tasks else "ranking"
    entries = (parse_system_option(parse_value(text), output) for text in systems)
    options = {"systems": build_unique_dict(entries, 'give each --system its own "name"'), "axes": new_axes}
    option_items = [(path, value) for path, value in options.items() if value]
    all_changes = build_unique_dict([*option_items, *settings.items()], "remove one")
    without_axes = base.replace({**all_changes, "axes": {}})
    paths = {without_axes.resolve_path(path) for path in settings} - {"axes"}
    remaining_axes = {path: values for path, values in base.axes.items() if path not in paths}
    experiment = without_axes.replace({"axes": all_changes.get("axes", remaining_axes)})
    validate_settings(experiment, paths)
    return experiment


def _report_points(stream: Iterator[sidlab.Results], paths: list[Path]) -> None:
    """Print each finished point and update the files at `paths`, also if the stream is interrupted."""
    results, saved_results, next_save_at = None, None, 0.0
    try:
        for results in stream:
            if (started_at := time.monotonic()) >= next_save_at:
                _save_outputs(results, paths)
                saved_results = results
                next_save_at = started_at + (time.monotonic() - started_at) / _MAX_SAVE_TIME_FRACTION
            print(_format_point(results, list(results.outcomes)[-1]), flush=True)
    finally:
        if results:
            if results is not saved_results:
                _save_outputs(results, paths)
            n_finished, n_points = len(results.outcomes), len(results.points)
            prefix = "" if results.is_complete else f"{n_finished} of {n_points} points to "
            print_messages(*(f"Saved {prefix}{path}." for path in paths))


def _print_notes(runs: list[sidlab.Results]) -> None:
    """Print the skipped files and the notes of `runs`, without duplicates."""
    skipped_lines = format_skipped(*results.skipped for results in runs)
    print_messages(*dict.fromkeys([*skipped_lines, *(*results.notes for results in runs)]))


def _format_point(results: sidlab.Results, index: int) -> str:
    point, row = results.points[index], results.compute_point_accuracy(index)
    sem_text = "" if row.sem is None else f" +/- {100 * row.sem:.1f}"
    rates = f", EER {results.claims(point).roc.eer:.1%}" if point.settings.protocol.n_impostors else ""
    decisions = ""
    if point.settings.is_open_set:
        miss_rate, false_acceptance_rate, _ = results.compute_open_set_errors(point)
        decisions = f"; known missed {miss_rate:.1%}"
        if false_acceptance_rate is not None:
            decisions += f", strangers named {false_acceptance_rate:.1%}"
    return (
        f"{point.label}: {row.accuracy:.1%}{sem_text}{rates}  "
        f"(95% interval {100 * row.ci_low:.0f}-{100 * row.ci_high:.0f}, chance {row.chance:.1%}; "
        f"{row.n_trials} trials of {row.test_s:.1f} s, enrolled on {row.train_s:.1f} s){decisions}"
    )


def _get_output_kind(path: Path) -> OutputKind:
    kinds = {".csv": CSV_OUTPUT, ".json": JSON_OUTPUT, ".npz": RUN_OUTPUT}
    if path.suffix.lower() not in kinds:
        raise SaveError(f"{path} cannot be saved: name a .csv, .json or .npz file")
    return kinds[path.suffix.lower()]


def _save_outputs(results: sidlab.Results, paths: list[Path]) -> None:
    for path in paths:
        if (kind := _get_output_kind(path)) is RUN_OUTPUT:
            results.save(path)
        else:
            with open_output(path, kind) as file:
                file.write(results.to_csv() if kind is CSV_OUTPUT else results.to_json().encode())
