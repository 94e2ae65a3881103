"""Tables of measured and published accuracies, and the statistical tests of a paper's claims."""

from typing import Any

from sidlab import metrics, papers
from sidlab.experiments import Accuracy, Results
from sidlab.experiments.design import format_value
from sidlab.reports.page import Claim, Table, Verdict

SIGNIFICANCE_LEVEL = 0.05
TIE_TOLERANCE = 0.05


def get_accuracy(results: Results, system: str, axis_value: Any = None) -> Accuracy:
    """Return the accuracy of `system`, at `axis_value` if the run has a sweep axis."""
    point = results.get_point(system, dict.fromkeys(results.experiment.axes, axis_value))
    return results.compute_point_accuracy(point)


def get_verdict(is_supported: bool, is_unclear: bool = False) -> Verdict:
    return "unclear" if is_unclear else "holds" if is_supported else "fails"


def evaluate_gain(text: str, first: Accuracy, second: Accuracy, prefix: str = "") -> Claim:
    """Test the claim that `first` exceeds `second`, with a one-sided t-test over groups."""
    p_value = metrics.compute_p_value(first.group_accuracies, second.group_accuracies)
    evidence = f"{prefix}{first.accuracy:.1%} against {second.accuracy:.1%}"
    if p_value is None:
        return Claim(text, evidence, "unclear")
    verdict = get_verdict(p_value < 0.5, is_unclear=SIGNIFICANCE_LEVEL <= p_value <= 1 - SIGNIFICANCE_LEVEL)
    return Claim(text, f"{evidence} (p = {p_value:.2g})", verdict)


def evaluate_tie(text: str, first: Accuracy, second: Accuracy) -> Claim:
    """Test the claim that `first` and `second` differ by at most 5 percentage points."""
    claim = evaluate_gain(text, first, second)
    if abs(first.accuracy - second.accuracy) <= TIE_TOLERANCE + 1e-9:
        return claim._replace(verdict="holds")
    return claim._replace(verdict="unclear" if claim.verdict == "unclear" else "fails")


def evaluate_no_gain(text: str, first: Accuracy, second: Accuracy, prefix: str = "") -> Claim:
    """Test the claim that `first` does not exceed `second`. Only a significant gain refutes it."""
    claim = evaluate_gain(text, first, second, prefix)
    if first.accuracy <= second.accuracy + 1e-9:
        return claim._replace(verdict="holds")
    return claim._replace(verdict="fails" if claim.verdict == "holds" else "unclear")


def build_system_table(results: Results) -> Table:
    """Tabulate a run without sweep axes, one row per system."""
    has_published = papers.get_published_results(results.experiment) is not None
    rows = [
        [row.labels["system"], row.percent_text, row.interval_text, f"{100 * row.chance:.1f}"]
        + [_format_published(results, row.labels["system"])] * has_published
        for row in results.accuracy()
    ]
    headings = ["System", "Accuracy (%) ± SEM", "95% interval", "Chance"]
    return Table(headings + ["Published"] * has_published, rows)


def build_axis_table(results: Results) -> Table:
    """Tabulate a run with one sweep axis, one row per axis value."""
    experiment, published = results.experiment, papers.get_published_results(results.experiment)
    ((path, values),), systems = experiment.axes.items(), list(experiment.systems)
    columns = {experiment.format_axis_title(path): list(map(format_value, values))}
    for system in systems:
        columns[f"{system} (%)"] = [get_accuracy(results, system, value).percent_text for value in values]
        if published and published.values:
            columns[f"{system}, published"] = [_format_published(results, system, value) for value in values]
    if path.endswith("duration_s"):
        rows = [get_accuracy(results, systems[0], value) for value in values]
        is_train = path.startswith("train.")
        columns["Really used (s)"] = [f"{row.train_s if is_train else row.test_s:.1f}" for row in rows]
    if len(systems) == 2:
        columns[f"p, {' > '.join(systems)}"] = [
            "–" if comparison.p_value is None else f"{comparison.p_value:.2g}"
            for comparison in results.comparisons()
        ]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def build_fold_table(results: Results) -> Table:
    """Tabulate one row per fold and one for their mean, as in Tables 1-3 of Colombi et al."""
    folds = [*(group.name for group in results.get_groups()), None]
    columns = {"Sessions": [fold or "Average" for fold in folds]}
    for row in results.accuracy():
        system, accuracies = row.labels["system"], (*row.group_accuracies, row.accuracy)
        columns[f"{system} (%)"] = [f"{100 * accuracy:.1f}" for accuracy in accuracies]
        columns[f"{system}, published"] = [_format_published(results, system, fold=fold) for fold in folds]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def _format_published(results: Results, system: str, axis_value: Any = None, fold: str | None = None) -> str:
    published = papers.get_published_results(results.experiment)
    value = published.find_value(system, axis_value, fold) if published else None
    return value.percent_text if value else "not given"
