"""The client's corpus selection, which the Corpus page sets, and running experiments on it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import streamlit as st

from sidlab._runtime.cache import Cache
from sidlab.corpora import Corpus
from sidlab.errors import CorpusError
from sidlab.experiments import Experiment, Results, stream
from sidlab.experiments.origin import Origin
from sidlab.snippets import SnippetLine
from sidlab.ui.page_layout import escape_markdown, get_page
from sidlab.ui.server import jobs
from sidlab.ui.server.job_queue import Job
from sidlab.ui.server.state import get_client, get_server

type Role = Literal["corpus", "talkers"]

# Corpus sources, as labelled on the Corpus page.
DEMO, HOSTED, UPLOAD = "Synthetic demo", "Offered by the host", "Upload"
DIRECTORY, DOWNLOAD = "Folder on this computer", "Download LibriSpeech"


@dataclass(frozen=True, eq=False)
class CorpusSelection:
    """A corpus with its source and filters.

    Attributes
    ----------
    display_path
        The path in generated code and commands: only a name if the server path is private, "" for the demo.
    filters
        The accepted values, by metadata column.
    """

    unfiltered: Corpus
    display_path: str = ""
    filters: Mapping[str, list[str]] = field(default_factory=dict)
    source: str = DEMO

    @cached_property
    def corpus(self) -> Corpus:
        return self.unfiltered.filter(None, **self.filters) if self.filters else self.unfiltered

    def build_code(self, name: str = "corpus") -> list[SnippetLine]:
        """Return snippet lines that assign the filtered corpus to the variable `name`."""
        line = f"{name} = {build_opening_code(self._origin._replace(folder=self.display_path))}"
        return [line, (f"{name} = {name}.filter(**{{}})", self.filters)] if self.filters else [line]

    def to_record(self) -> dict[str, Any]:
        """Return a JSON-serialisable record for `from_record`."""
        return {"origin": self._origin._asdict(), "wanted": self.filters, "source": self.source}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> CorpusSelection:
        origin = Origin(**record["origin"])
        if record["source"] == UPLOAD:
            raise CorpusError(f"{origin.name} was an upload, and uploads last only while the server runs")
        corpus = replace(origin.open_corpus(), name=origin.name)
        return cls(corpus, origin.folder, record["wanted"], record["source"])

    @property
    def _origin(self) -> Origin:
        """The origin without a digest, so that it still matches after recordings are added."""
        corpus = self.unfiltered
        return Origin(
            corpus.name,
            corpus.path,
            corpus.is_synthetic,
            dict.fromkeys(corpus.speakers if corpus.is_filtered else (), ""),
            corpus.demo_settings,
            corpus.pattern,
            is_filtered=corpus.is_filtered,
            channel=corpus.channel,
        )


@dataclass
class CorpusState:
    """A client's selections, private result cache and persisted widget values (by key prefix)."""

    selections: dict[Role, CorpusSelection | None] = field(default_factory=dict)
    cache: Cache | None = None
    widget_values: dict[str, dict[str, Any]] = field(default_factory=dict)


def build_opening_code(origin: Origin) -> str:
    """Return a Python expression that opens the corpus that `origin` records."""
    if origin.is_synthetic:
        code = f"sidlab.Corpus.demo({', '.join(f'{name}={value!r}' for name, value in origin.demo.items())})"
    else:
        pattern = f", pattern={origin.pattern!r}" * bool(origin.pattern)
        code = f"sidlab.Corpus.from_folder({origin.folder or origin.name!r}{pattern})"
        code += f".select_channel({origin.channel!r})" * bool(origin.channel)
    return code + f".filter({origin.selected_speakers})" * bool(origin.selected_speakers)


@contextmanager
def persist_settings(*prefixes: str) -> Iterator[None]:
    """Persist, in the client's state, the values of the block's widgets whose keys start with `prefixes`.

    Navigation resets widgets, which would replace a selection or a running sweep. The values are restored
    on returning to the page, unless the URL sets any of them.
    """
    saved_values, state = get_client().state[CorpusState].widget_values, st.session_state
    name = f"settings-{prefixes[0]}"
    is_in_url = any(key.startswith(prefixes) for key in st.query_params)
    if saved_values.get(name) and state.get("is_page_changed") and not is_in_url:
        state[name] = saved_values[name]
        st.rerun()  # Streamlit ignores values that are set in the first run after the Back button
    state.update(state.pop(name, {}))
    yield
    saved_values[name] = {
        key: state[key]
        for key, default in state.get("defaults", {}).items()
        if key.startswith(prefixes) and state.get(key, default) != default
    }


def get_selection(role: Role) -> CorpusSelection | None:
    return get_client().state[CorpusState].selections.get(role)


def set_selection(role: Role, selection: CorpusSelection | None) -> None:
    client = get_client()
    client.state[CorpusState].selections[role], client.has_selected_corpus = selection, True


def get_corpus_selection() -> CorpusSelection:
    """Return the selection for the role "corpus", which defaults to the demo."""
    selections = get_client().state[CorpusState].selections
    selection = selections["corpus"] = get_selection("corpus") or CorpusSelection(Corpus.demo())
    return selection


def get_corpus() -> Corpus:
    """Return the filtered corpus, which is the same object until the selection changes."""
    return get_corpus_selection().corpus


def get_talkers() -> Corpus | None:
    """Return the corpus for babble noise, or None to use speakers outside the group under test."""
    talkers = get_selection("talkers")
    return talkers.corpus if talkers else None


def build_corpus_code() -> list[SnippetLine]:
    """Return snippet lines that define `corpus` and, if selected, `talkers`."""
    talkers = get_selection("talkers")
    return [*get_corpus_selection().build_code(), *(talkers.build_code("talkers") if talkers else ())]


def render_corpus_notice() -> None:
    """Render the corpus's name and speaker count as a link to the Corpus page."""
    corpus = get_corpus()
    size = f"{len(corpus.speakers)} speakers"
    if corpus.is_synthetic:
        label = f"Synthetic voices, {size}: choose real speech"
    else:
        label = f"{escape_markdown(corpus.name)}, {size}"
    with st.container(key="corpus-notice", width="content"):
        st.page_link(get_page("corpus"), label=label, icon=":material/folder_open:")


def get_client_cache() -> Cache:
    """Return the client's private cache. Call this on the script thread, and pass the result to the job."""
    client = get_client()
    state, quotas = client.state[CorpusState], client.quotas
    if state.cache is None:
        size_limits = (quotas.cache_disk_bytes, quotas.cache_memory_bytes) if quotas else ()
        state.cache = Cache(client.get_directory("cache"), *size_limits)
    return state.cache


def get_corpus_cache() -> Cache:
    """Return the cache for results that depend on no audio but the selected corpus and talkers.

    Guests without uploads share the host's cache, so that a class computes each result once.
    """
    client, selections = get_client(), filter(None, (get_corpus_selection(), get_selection("talkers")))
    is_public = all(
        selection.unfiltered.is_synthetic or selection.source == HOSTED for selection in selections
    )
    if client.is_guest and is_public and not client.has_uploads:
        return get_server().shared_cache
    return get_client_cache()


def run_experiment(
    job_name: str,
    experiment: Experiment,
    fit: bool = True,
    on_complete: Callable[[Results], None] | None = None,
    speakers: tuple[str, ...] | None = None,
) -> Job:
    """Ensure that job `job_name` runs `experiment` on the selected corpus, filtered to `speakers` if given.

    The job's `result` is the partial `Results` or None, and its `request` starts with the experiment, corpus
    and talkers. Without `fit`, an experiment too large for the corpus sets its `error` to `DesignTooLarge`.
    `on_complete` receives the final results on the job's thread.
    """
    corpus, talkers, cache = get_corpus(), get_talkers(), get_corpus_cache()

    def compute_results(job: Job) -> Results:
        subset = corpus if speakers is None else corpus.filter(speakers)
        progress, cancel_event = job.report_progress, job.cancel_event
        results = job.publish_results(
            stream(experiment, subset, talkers, cache=cache, progress=progress, cancel=cancel_event, fit=fit)
        )
        if on_complete:
            on_complete(results)
        return results

    return jobs.ensure_job(job_name, compute_results, (experiment, corpus, talkers, fit, speakers))
