"""The provenance of a run's corpus, used to reopen and verify the corpus."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from sidlab.corpora import Corpus
from sidlab.errors import CorpusError, SidlabError
from sidlab.io.decoding import Channel


class Origin(NamedTuple):
    """The identity and location of a run's corpus. The field names are keys in saved runs.

    The fields after `demo` are absent from run format 1, and then take their defaults.

    Attributes
    ----------
    folder : str
        The corpus's `path`: only the base name for an upload, and empty if it has no path.
    sexes : mapping of str to str
        The sex of every speaker that passed the filter, or "" if it is unknown.
    demo : mapping
        The corpus's `demo_settings`.
    is_filtered : bool or None
        Whether the run used a subset of the speakers, or None if this was not recorded.
    """

    name: str
    folder: str
    is_synthetic: bool
    sexes: Mapping[str, str]
    demo: Mapping[str, Any] = {}
    pattern: str = ""
    digest: str = ""
    is_filtered: bool | None = None
    channel: Channel = None

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> Origin:
        sexes = {speaker: row.get("sex", "") for speaker, row in corpus.metadata.items()}
        identity = corpus.name, corpus.path, corpus.is_synthetic, sexes, corpus.demo_settings
        return cls(*identity, corpus.pattern, corpus.digest, corpus.is_filtered, corpus.channel)

    @property
    def selected_speakers(self) -> list[str]:
        """The speaker filter to apply to the full corpus, or an empty list if `is_filtered` is False."""
        return [] if self.is_filtered is False else list(self.sexes)

    def strip_directory(self) -> Origin:
        """Return a copy with `folder` reduced to its base name, for a report or another user."""
        return self._replace(folder=PurePath(self.folder).name)

    def open_corpus(self, path: str | PathLike[str] | None = None) -> Corpus:
        """Open the recorded corpus, at `path` if given. Raises `CorpusError` if it is missing or differs."""
        if not (path or self.folder or self.is_synthetic):
            raise CorpusError(f"the run does not record the path of corpus {self.name!r}")
        try:
            if self.is_synthetic and not path:
                corpus = Corpus.demo(**self.demo)
            else:
                corpus = Corpus.from_folder(Path(path or self.folder), pattern=self.pattern)
                corpus = corpus.select_channel(self.channel)
        except (SidlabError, TypeError) as error:
            raise CorpusError(f"the run used {self.name}, but {error}") from None
        return self.select_speakers(corpus)

    def select_speakers(self, corpus: Corpus) -> Corpus:
        """Filter `corpus` to the recorded speakers. Raises `CorpusError` if the result is not the run's."""
        if missing_speakers := set(self.sexes) - set(corpus.speakers):
            speaker = min(missing_speakers)
            raise CorpusError(f"the run used {self.name}, and {corpus.name} lacks its speaker {speaker}")
        subset = corpus.filter(self.sexes or None)
        if subset.digest == self.digest if self.digest else subset.is_synthetic == self.is_synthetic:
            return subset
        raise CorpusError(f"the recordings or metadata of {corpus.name} differ from those that the run used")
