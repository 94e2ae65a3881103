"""Renders a section of the Colombi et al. report from partial or complete results."""

from collections.abc import Sequence
from itertools import batched

import streamlit as st

from sidlab import papers, plots
from sidlab.experiments import Results
from sidlab.experiments.engine.plan import format_design_size
from sidlab.reports import colombi
from sidlab.reports.page import Chart, Table
from sidlab.snippets import SnippetLine
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.widgets.chart import render_chart

_HEIGHT_PX = 350
_COMPACT_HEIGHT_PX = 240  # for a chart above a table


def render_section(name: str, results: Results) -> list[SnippetLine]:
    """Render the possibly partial `results` of `papers.colombi.EXPERIMENTS[name]`, and return its code."""
    section = colombi.build_section(name, results) if results.is_complete else None
    with st.container(gap="xsmall"):
        if section:
            st.markdown(f"**{escape_markdown(section.title)}.** {escape_markdown(section.text)}")
        render_run_notes(results)
    lines: list[SnippetLine] = [
        "from sidlab.reports.colombi import build_section",
        ("report_section = build_section({}, results)", name),
        'for table in report_section.tables:\n    print(table.headings, *table.rows, sep="\\n")',
    ]
    if section and section.charts:
        _render_chart_grid(section.charts, name)
        lines.append("for chart in report_section.charts:\n    chart.figure.show()")
    elif results.finished_points and results.experiment.protocol.n_impostors:
        render_chart(plots.roc(results, height=_HEIGHT_PX), name)
    elif results.finished_points:
        published_results = papers.get_published_results(results.experiment)
        figure = plots.curve(results, published=published_results, height=_COMPACT_HEIGHT_PX)
        figure.update_traces(marker_opacity=0.4, selector={"type": "bar"})  # published marks lie on the bars
        render_chart(figure.update_layout(bargap=0.7), name)
        lines.append("from sidlab import plots")
        lines.append("plots.curve(results, published=sidlab.papers.get_published_results(experiment)).show()")
    for table in section.tables if section else ():
        _render_table(table)
    return lines


def render_run_notes(results: Results) -> None:
    """Render the size of the run, its notes, and caveats on the Payton model and published values."""
    durations = "".join(
        f", with {row.train_s:.0f} s to enrol and {row.test_s:.0f} s a trial"
        for row in results.accuracy()[:1]
    )
    notes = [f"{format_design_size(results.experiment)}{durations}.", *results.notes]
    if any(part.kind == "payton" for part in results.experiment.iterate_parts()):
        notes.append("Our payton is a Payton-structured reconstruction.")
    if (published_results := papers.get_published_results(results.experiment)) and published_results.values:
        notes.append(f"Published values, in grey, come from another corpus: {published_results.corpus}.")
    st.caption(escape_markdown(" ".join(notes)))


def _render_chart_grid(charts: Sequence[Chart], key: str) -> None:
    for row in batched(enumerate(charts, 1), 2, strict=False):
        for (chart_number, report_chart), column in zip(row, st.columns(len(row)), strict=True):
            with column.container(gap="xsmall"):
                st.caption(escape_markdown(report_chart.caption))
                render_chart(report_chart.figure.update_layout(height=_HEIGHT_PX), f"{key}-{chart_number}")


def _render_table(table: Table) -> None:
    columns = {}
    for title, cells in zip(table.headings, zip(*table.rows, strict=True), strict=True):
        cell_format = ":gray[{}]" if "published" in title.lower() else "{}"
        columns[escape_markdown(title)] = [cell_format.format(escape_markdown(cell)) for cell in cells]
    st.table(columns, border="horizontal", hide_index=True)
