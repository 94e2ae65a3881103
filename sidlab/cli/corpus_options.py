"""The options that select an experiment's corpora, and their resolution against a saved run's `Origin`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import sidlab
from sidlab.cli.console import parse_changes, print_messages
from sidlab.errors import CorpusError, SettingError
lazy from sidlab.experiments.origin import Origin
lazy from sidlab.io.decoding import Channel, parse_channel

CorpusOption = Annotated[
    Path | None,
    typer.Option(
        "--corpus",
        metavar="DIRECTORY",
        help="One subdirectory per speaker; or a zip, or a manifest CSV.  [default: the synthetic demo]",
    ),
]
TalkersOption = Annotated[
    Path | None,
    typer.Option(
        "--talkers", metavar="DIRECTORY", help="Speech for babble.  [default: speakers outside the group]"
    ),
]
TalkerPatternOption = Annotated[
    str,
    typer.Option(
        "--talker-pattern", metavar="PATTERN", show_default=False, help="As --pattern, for --talkers."
    ),
]

_DEMO_SETTING_TYPES: dict[str, Any] = dict.fromkeys(["n_speakers", "n_sessions", "seed", "n_utterances"], int)
_DEMO_SETTING_TYPES["utterance_s"] = int | float


def open_corpus(
    option: str,
    path: Path | None,
    pattern: str,
    speakers: Sequence[str] | None = None,
    origin: Origin | None = None,
    channel: str | None = None,
) -> sidlab.Corpus | None:
    """Open `path`, the value of `option`, or else the corpus of `origin`. Return None if both are absent."""
    if (pattern or channel) and not path:
        unused_option = "a pattern" if pattern else "--channel"
        raise SettingError(f"{unused_option} would have no effect without {option}; give its path too")
    if path:
        corpus = _open_corpus_path(path, pattern, parse_channel(channel), origin, bool(speakers))
    elif origin:
        try:
            corpus = origin.open_corpus()
        except CorpusError as error:
            raise CorpusError(f"{error}; give its path, or other speech to run on, with {option}") from None
        print_messages(f"Repeating the run on {corpus.name}, {len(corpus.speakers)} speakers.")
    else:
        return None
    print_messages(*corpus.notes)
    return corpus.filter(speakers) if speakers else corpus


def create_demo_corpus(changes: list[str] | None) -> sidlab.Corpus:
    """Create the synthetic corpus from the SETTING=N strings of --demo."""
    settings = parse_changes(changes)
    for name, value in settings.items():
        if not (isinstance(value, _DEMO_SETTING_TYPES.get(name, ())) and value >= 0):
            names = ", ".join(_DEMO_SETTING_TYPES)
            raise SettingError(f"{name}={value} is invalid: --demo takes a non-negative number for {names}")
    return sidlab.Corpus.demo(**settings)


def _open_corpus_path(
    path: Path, pattern: str, channel: Channel, origin: Origin | None, has_speaker_filter: bool
) -> sidlab.Corpus:
    """Open `path` as the relocated corpus of `origin` if its digest matches, or else as a new corpus."""
    if origin and not (pattern or channel or has_speaker_filter or origin.is_synthetic):
        with suppress(CorpusError):
            return origin.open_corpus(path)
    corpus = sidlab.Corpus.from_folder(path, pattern=pattern).select_channel(channel)
    if origin and not has_speaker_filter:
        if (speakers := origin.selected_speakers) and set(speakers) <= set(corpus.speakers):
            corpus = corpus.filter(speakers)
        if corpus.digest != origin.digest:
            print_messages(f"{path} is not the speech that the run used; running its design there.")
    return corpus
