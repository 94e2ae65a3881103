"""The "Kept runs" tab, which lists, opens, overlays and deletes saved runs."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from sidlab._runtime.cache import compute_key
from sidlab.errors import RunError
from sidlab.experiments import Results
from sidlab.experiments.engine.plan import format_design_size
from sidlab.ui.page_layout import create_row, escape_markdown
from sidlab.ui.server.state import get_client

SHOW_CHART_KEY = "sweep-show-chart"  # if set, the next script run selects the Accuracy tab
_PAGE_SIZE = 20


@dataclass
class SavedRunSelection:
    """A client's open run, and its overlaid runs and cached (title, description, axes) by file name."""

    open_run: Results | None = None
    overlays: dict[str, Results] = field(default_factory=dict)
    summaries: dict[str, tuple[str, str, set[str]]] = field(default_factory=dict)


def get_run_selection() -> SavedRunSelection:
    return get_client().state[SavedRunSelection]


def compute_file_name(results: Results) -> str:
    """Compute a file name from the content of `results`, so that a repeated run is saved once."""
    scores = [[group.scores.sum() for group in groups] for _, groups in sorted(results.outcomes.items())]
    digest = compute_key(results.experiment.to_dict(), results.corpus, results.talkers, scores)
    return f"sweep-{digest[:16]}.npz"


def add_overlays(results: Results) -> dict[str, Results]:
    """Return `results`, followed by the overlaid runs that have its first axis, under unique names."""
    file_name, axis = compute_file_name(results), _get_first_axis(results)
    overlays = get_run_selection().overlays
    runs = [results, *(run for name, run in overlays.items() if name != file_name and axis in _get_axes(run))]
    has_mixed_corpora, runs_by_name = len({run.corpus.name for run in runs}) > 1, {}
    for number, run in enumerate(runs, 1):
        name = run.experiment.name + f" on {run.corpus.name}" * has_mixed_corpora
        runs_by_name[f"{name} ({number})" if name in runs_by_name else name] = run
    return runs_by_name


def render_saved_runs(current_run: Results | None) -> None:
    """Render the saved runs, newest first. Those with the first axis of `current_run` can be overlaid."""
    client = get_client()
    paths = sorted(client.get_directory("runs").glob("sweep-*.npz"), key=lambda path: -path.stat().st_mtime)
    retention = "until you have been away for an hour" if client.is_guest else "on this computer"
    st.caption(f"Every run that finishes is kept {retention}. Runs that share an axis can be overlaid.")
    n_rows = st.session_state.get("sweep-row-count", _PAGE_SIZE)
    for path in paths[:n_rows]:
        with create_row(border=True, key=f"sweep-row-{path.stem}"):
            _render_row(path, current_run)
    if len(paths) > n_rows and st.button("Show older runs"):
        st.session_state["sweep-row-count"] = n_rows + _PAGE_SIZE
        st.rerun()


def _render_row(path: Path, current_run: Results | None) -> None:
    selection, name = get_run_selection(), path.name
    try:
        if name not in selection.summaries:
            run = Results.load(path)
            selection.summaries[name] = run.experiment.name, _describe_run(run), _get_axes(run)
    except RunError:
        st.markdown(f"{escape_markdown(name)} is damaged, or from a newer sidlab.", width="stretch")
    else:
        title, description, axes = selection.summaries[name]
        timestamp = time.strftime("%d %b %Y, %H:%M", time.localtime(path.stat().st_mtime))
        heading = f"**{escape_markdown(title)}** · {timestamp}"
        st.markdown(f"{heading}  \n:small[{escape_markdown(description)}]", width="stretch")
        is_current = current_run is not None and compute_file_name(current_run) == name
        is_disabled = current_run is None or is_current or _get_first_axis(current_run) not in axes
        if st.checkbox("Overlay", name in selection.overlays, f"sweep-overlay-{name}", disabled=is_disabled):
            selection.overlays[name] = selection.overlays.get(name) or Results.load(path)
        else:
            selection.overlays.pop(name, None)
        if st.button("Open", f"sweep-open-{name}", disabled=is_current):
            selection.open_run, st.session_state[SHOW_CHART_KEY] = Results.load(path), True
            st.rerun()
    # Without a key, the popover would stay open for the run that moves up into this row.
    with st.popover("Delete", type="tertiary", key=f"sweep-delete-menu-{name}"):
        if st.button("Delete this run for good", f"sweep-delete-{name}", type="primary"):
            path.unlink(missing_ok=True)
            selection.overlays.pop(name, None)
            st.rerun()


def _describe_run(results: Results) -> str:
    experiment = results.experiment
    axis_titles = " and ".join(map(experiment.format_axis_title, experiment.axes))
    comparison = ", ".join(experiment.systems) + f" over {axis_titles}" * bool(axis_titles)
    return f"{comparison} · {format_design_size(experiment)} · {results.corpus.name} · seed {experiment.seed}"


def _get_first_axis(results: Results) -> str:
    return next(iter(results.experiment.axes), "system")


def _get_axes(results: Results) -> set[str]:
    return {"system", *results.experiment.axes}
