"""Exports a run as CSV, JSON, a command and Python, without temporary or private server paths."""

import re
from dataclasses import replace
from pathlib import Path

import streamlit as st

from sidlab.experiments import Results
from sidlab.snippets import SnippetLine
from sidlab.ui.corpus_state import build_corpus_code, build_opening_code, get_talkers
from sidlab.ui.page_layout import create_row, escape_markdown
from sidlab.ui.server.job_queue import Job
from sidlab.ui.server.state import get_client
from sidlab.ui.views.sweeps.audio_uploads import strip_upload_directories
from sidlab.ui.views.sweeps.result_tables import find_published_name
from sidlab.ui.views.sweeps.saved_runs import add_overlays, get_run_selection


def render_export(results: Results) -> None:
    """Render the download buttons for `results`, and the command that reproduces it."""
    results = _strip_server_paths(results)
    stem = "sidlab-" + re.sub(r"\W+", "-", results.experiment.name.lower()).strip("-")
    with create_row():
        for suffix in ("csv", "json"):
            st.download_button(
                suffix.upper(),
                getattr(results, f"to_{suffix}"),
                f"{stem}.{suffix}",
                key=f"sweep-{suffix}",
                on_click="ignore",
                icon=":material/download:",
                disabled=not results.outcomes,
            )
        st.caption(
            f"A row for each finished point ({len(results.outcomes)} of {len(results.points)}). "
            "The JSON also records the design and the speech, and loads again under “Start from”."
        )
    st.markdown("This command repeats the run:")
    st.code(results.command(), "bash", wrap_lines=True)
    for origin in filter(None, (results.corpus, results.talkers)):
        if not (origin.is_synthetic or origin.folder):
            st.caption("DIRECTORY stands for a directory with the uploaded files, unzipped.")
        elif origin.folder and not Path(origin.folder).is_absolute():
            st.caption(f"Run it in the directory that holds {escape_markdown(origin.folder)}.")


def build_sweep_code(job: Job | None) -> list[SnippetLine]:
    """Return the snippet lines that run and plot the open saved run, or else `job`, with its overlays."""
    results = get_run_selection().open_run
    lines: list[SnippetLine] = ["from sidlab import plots", "runs = {}"]
    if results:
        experiment, saved_runs = results.experiment, list(add_overlays(results).items())
    elif job:
        experiment = job.request[0]
        saved_runs = list(add_overlays(job.result).items())[1:] if job.result else []
        talkers = ", talkers" * bool(get_talkers())
        lines += [*build_corpus_code(), ("experiment = {}", strip_upload_directories(experiment))]
        lines.append(f"runs[experiment.name] = sidlab.run(experiment, corpus{talkers}, fit=True)")
    for name, saved_run in saved_runs:
        run = _strip_server_paths(saved_run)
        origins = {"corpus": run.corpus} | ({"talkers": run.talkers} if run.talkers else {})
        lines += [f"{role} = {build_opening_code(origin)}" for role, origin in origins.items()]
        lines.append(("experiment = {}", run.experiment))
        lines.append(f"runs[{name!r}] = sidlab.run(experiment, {', '.join(origins)})")
    published_name = st.session_state.get("sweep.published") and find_published_name(experiment)
    argument = f", published=sidlab.papers.iliadi.PUBLISHED[{published_name!r}]" * bool(published_name)
    return [*lines, f"plots.curve(runs{argument}).show()"]


def _strip_server_paths(results: Results) -> Results:
    """Remove the directories from the paths of uploads and, for a guest, of the corpora."""
    results = replace(results, experiment=strip_upload_directories(results.experiment), points=())
    return results.strip_directories() if get_client().is_guest else results
