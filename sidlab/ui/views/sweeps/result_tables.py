"""The Numbers tab: accuracies, open-set error rates, published values and significance tests."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from sidlab.experiments import Experiment, Results
from sidlab.experiments.design import format_value
from sidlab.papers import PublishedResults, iliadi
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.views.corpus.summary_view import render_skipped_files
from sidlab.ui.views.sweeps.design import MODIFIED_SUFFIX


def find_published_name(experiment: Experiment) -> str:
    """Return the key of `iliadi.PUBLISHED` that matches the name and first axis of `experiment`, or ""."""
    name = experiment.name.removesuffix(MODIFIED_SUFFIX)
    reference = iliadi.PUBLISHED.get(name)
    return name if reference and reference.axis == next(iter(experiment.axes), None) else ""


def format_published_caption(experiment: Experiment, reference: PublishedResults) -> str:
    """Cite the source of `reference`, and list the points of `experiment` for which it has no value."""
    values = experiment.axes[reference.axis] if reference.axis else (None,)
    gaps = [
        system + f" at {', '.join(map(format_value, missing_values))}" * (len(missing_values) < len(values))
        for system in experiment.systems
        if (missing_values := [value for value in values if not reference.find_value(system, value)])
    ]
    caption = f"Diamonds are published values: {reference.source}, on another corpus ({reference.corpus})"
    caption += " and their own design." if experiment.name.endswith(MODIFIED_SUFFIX) else "."
    return caption + f" Not given in their text: {'; '.join(gaps)}." * bool(gaps)


def render_result_tables(results: Results) -> None:
    """Render a row for each finished point, the pairwise comparisons, the notes and the skipped files."""
    experiment = results.experiment
    # The paper varies one setting, so its values match no row of a two-axis sweep.
    reference = iliadi.PUBLISHED.get(find_published_name(experiment)) if len(experiment.axes) < 2 else None
    axis_titles = {path: experiment.format_axis_title(path) for path in experiment.axes}

    def format_axis_cells(values: Mapping[str, Any]) -> dict[str, str]:
        return {title: format_value(values[path]) for path, title in axis_titles.items()}

    table = []
    for row in results.accuracy():
        cells = {"System": row.labels["system"], **format_axis_cells(row.labels)}
        cells |= {"Accuracy (%)": row.percent_text, "95% interval": row.interval_text}
        if results.points[row.points[0]].settings.is_open_set:
            rates = results.compute_open_set_errors(row.points[0])
            cells["Known missed"] = f"{rates.miss_rate:.1%}"
            if rates.false_acceptance_rate is not None:
                cells["Strangers named"] = f"{rates.false_acceptance_rate:.1%}"
        cells |= {"Chance (%)": f"{100 * row.chance:.3g}", "Trials": str(row.n_trials)}
        cells |= {"Enrolled (s)": f"{row.train_s:.1f}", "Tested (s)": f"{row.test_s:.1f}"}
        if reference:
            value = reference.find_value(row.labels["system"], row.labels.get(reference.axis or ""))
            cells[f"Published, on {reference.corpus}"] = value.percent_text if value else "not given"
        table.append(cells)
    st.dataframe(table, hide_index=True, row_height=28, placeholder="")
    st.caption(
        "± is the standard error over groups; the interval is over speakers. "
        "Seconds are the mean speech really used, which may be less than was asked for."
        + " Published values are of the paper's own design, not of your changes to it."
        * bool(reference and experiment.name.endswith(MODIFIED_SUFFIX))
    )
    if experiment.recogniser_output == "decision":
        st.caption(
            "Known missed: enrolled speakers' trials that are rejected or misnamed. Strangers named: "
            "impostors' trials that are given a name, if Impostors is above 0. Accuracy ignores rejections."
        )
    if comparison_table := [
        format_axis_cells(comparison.values)
        | {"System": comparison.first_system, "Against": comparison.second_system}
        | {"Lead (points)": f"{100 * comparison.difference:+.1f}", "p": _format_p_value(comparison.p_value)}
        for comparison in results.comparisons()
    ]:
        st.dataframe(comparison_table, hide_index=True, row_height=28)
        st.caption(
            "The paper's one-sided t-test over groups, with no correction for the number of tests. "
            "It needs two groups or more, and some spread among them."
        )
    st.markdown("\n".join(f"- {escape_markdown(note)}" for note in results.notes))
    if results.skipped:
        with st.expander(f"Skipped ({len(results.skipped)})"):
            render_skipped_files(results.skipped)


def _format_p_value(p_value: float | None) -> str:
    return "no test" if p_value is None else "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"
