"""The report on Colombi et al.: Tables 1-3 and Figs. 2-4."""

from sidlab import papers, plots
from sidlab.errors import CorpusError
from sidlab.experiments import Accuracy, Results
from sidlab.reports.page import Chart, Claim, Report, ReportContext, Section, Table
from sidlab.reports.result_tables import (
    build_axis_table,
    build_fold_table,
    build_system_table,
    evaluate_gain,
    evaluate_no_gain,
    get_accuracy,
    get_verdict,
)
from sidlab.spec import select_option

_TITLES = {
    "table-1": "Table 1: LPC cepstra",
    "table-2": "Table 2: Payton firing rates",
    "table-3": "Table 3: liftering and mean removal",
    "fig-2": "Fig. 2: differenced features",
    "fig-3": "Fig. 3: verification",
    "fig-4": "Fig. 4: verification with differenced features",
    "voicing": "Voicing: a strict threshold against a lax one",
    "cross-session": "Across sessions: no simulated line",
}
_LEARNERS_TEXT = (
    "Codebooks by LBG splitting, by an 8 × 8 Kohonen map, and by the same with no neighbourhood (Comp)."
)
_NO_VALUES_TEXT = "The paper's text gives no values."


def build_report(context: ReportContext) -> Report:
    """Run every experiment of `papers.colombi` and build the report."""
    experiments = dict(papers.colombi.EXPERIMENTS)
    cross_session = experiments.pop("cross-session")
    runs = context.run_experiments(experiments)
    sections = [build_section(name, results) for name, results in runs.items()]
    try:
        sections.append(build_section("cross-session", context.run_experiment(cross_session, context.corpus)))
    except CorpusError as error:
        text = f"This needs speakers with two sessions, and was not run: {error}."
        sections.append(Section(_TITLES["cross-session"], text))
    return Report(
        "An auditory model against LPC cepstra",
        "Colombi et al., “Auditory Model Representation for Speaker Recognition” (1993)",
        "Published values come from another corpus, KING, of ten men on real long-distance calls. "
        "Our payton is a Payton-structured reconstruction: the original's constants were not available.",
        _evaluate_claims(runs),
        sections,
    )


def build_section(name: str, results: Results) -> Section:
    """Build the tables and figures for `results`, a finished run of `papers.colombi.EXPERIMENTS[name]`."""
    title = select_option(_TITLES, name, "experiment")
    match name:
        case "fig-2":
            text = (
                "Each frame is replaced by a later one less an earlier one. That cancels the time average, "
                f"so mean removal would repeat the plain curve. {_NO_VALUES_TEXT}"
            )
            chart = Chart("Accuracy, with its standard error over folds", plots.curve(results), is_wide=True)
            return Section(title, text, results, [chart], [build_axis_table(results)])
        case "fig-3" | "fig-4":
            return _build_verification_section(title, results, is_detailed=name == "fig-3")
        case "voicing":
            text = f"Frames less likely to be voiced than the threshold are dropped. {_NO_VALUES_TEXT}"
            table = build_axis_table(results)
        case "cross-session":
            text = (
                "Not in the paper: each speaker's last session is tested against their others, as recorded."
            )
            table = build_system_table(results)
        case _:
            text = "LPC cepstra, with LBG codebooks." if name == "table-3" else _LEARNERS_TEXT
            table = build_fold_table(results)
    return Section(title, text, results, tables=[table])


def _build_verification_section(title: str, results: Results, is_detailed: bool) -> Section:
    charts = [
        Chart("ROC, on the paper's raw distortion", plots.roc(results)),
        Chart("ROC, with cohort normalisation", plots.roc(results, normalised=True)),
    ]
    if is_detailed:
        for kind, normalised in (("raw", False), ("normalised", True)):
            charts.append(Chart(f"DET, {kind}", plots.det(results, normalised)))
        for system in ("lpcc", "payton"):
            figure = plots.score_histogram(results, results.get_point(system))
            charts.append(Chart(f"Scores of {system}", figure))
    rows = []
    for system in results.experiment.systems:
        eers = [f"{100 * _compute_eer(results, system, normalised):.1f}" for normalised in (False, True)]
        rows.append([system, *eers, "not given"])
    table = Table(["System", "EER, raw (%)", "EER, cohort-normalised (%)", "Published"], rows)
    claims = results.claims()
    text = (
        f"Sessions 1-3 enrol and 4-5 test: {len(claims.targets)} true claims, and "
        f"{len(claims.impostors)} false ones. A dot marks the equal error rate (EER)."
    )
    return Section(title, text, results, charts, [table])


def _compute_eer(results: Results, system: str, normalised: bool = False) -> float:
    return results.claims(results.get_point(system), normalised).roc.eer


def _evaluate_claims(runs: dict[str, Results]) -> list[Claim]:
    def find_best_delta(system: str) -> Accuracy:
        rows = (row for row in runs["fig-2"].accuracy() if row.labels["system"] == f"Δ {system}")
        return max(rows, key=lambda row: row.accuracy)

    def evaluate_lower_eer(text: str, *systems: str) -> Claim:
        eers = [_compute_eer(runs["fig-4" if "Δ" in system else "fig-3"], system) for system in systems]
        resolution = 1 / len(runs["fig-3"].claims().targets)  # of the false rejection rate
        verdict = get_verdict(eers[0] < eers[1], is_unclear=abs(eers[0] - eers[1]) <= resolution + 1e-9)
        return Claim(text, f"EER {eers[0]:.1%} against {eers[1]:.1%}", verdict)

    lpcc, lpcc_kohonen = (get_accuracy(runs["table-1"], learner) for learner in ("LBG", "Kohonen"))
    payton, payton_kohonen = (get_accuracy(runs["table-2"], learner) for learner in ("LBG", "Kohonen"))
    lifter, mean_removal = (get_accuracy(runs["table-3"], system) for system in ("lifter", "mean removed"))
    prefix = "best of six spans: "
    return [
        evaluate_gain("Payton firing rates identify better than LPC cepstra.", payton, lpcc),
        evaluate_gain("LBG beats the Kohonen map on cepstra.", lpcc, lpcc_kohonen),
        evaluate_gain("LBG beats it on firing rates.", payton, payton_kohonen),
        evaluate_no_gain("Liftering does not help.", lifter, lpcc),
        evaluate_no_gain("Removing the time average does not help.", mean_removal, lpcc),
        evaluate_gain("Differenced cepstra beat plain ones.", find_best_delta("lpcc"), lpcc, prefix),
        evaluate_no_gain("Differenced firing rates do not help.", find_best_delta("payton"), payton, prefix),
        evaluate_lower_eer("Cepstra verify better than firing rates.", "lpcc", "payton"),
        evaluate_lower_eer("Plain cepstra verify better than differenced ones.", "lpcc", "Δ lpcc"),
        evaluate_lower_eer("Plain firing rates verify better than differenced ones.", "payton", "Δ payton"),
        *(
            evaluate_gain(
                f"Highly voiced frames (0.9) beat a lax threshold (0.1), for {system}.",
                get_accuracy(runs["voicing"], system, 0.9),
                get_accuracy(runs["voicing"], system, 0.1),
            )
            for system in ("lpcc", "payton")
        ),
    ]
