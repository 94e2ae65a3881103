"""Loads a run's experiment and corpus records from an exported JSON file or a saved run."""

import shlex
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path, PurePath
from typing import NamedTuple

from pydantic import TypeAdapter

from sidlab.corpora import decode_text
from sidlab.errors import SettingError
from sidlab.experiments.design import PLUGIN_PREFIX, Experiment
from sidlab.experiments.origin import Origin
from sidlab.experiments.results import Results
from sidlab.io.text_encoding import parse_settings, parse_value
from sidlab.limits import MAX_TEXT_BYTES


class SavedDesign(NamedTuple):
    """The inputs of a run, with fields as in `Results`. `corpus` is None if the file has only settings."""

    experiment: Experiment
    corpus: Origin | None = None
    talkers: Origin | None = None
    file_digests: Mapping[str, str] = {}

    def validate_file_digests(self, experiment: Experiment) -> list[str]:
        """Raise `SettingError` for a changed noise or room file. Return a note for each edited plug-in."""
        digests = experiment.compute_file_digests().items()
        changed_names = [name for name, digest in digests if self.file_digests.get(name, digest) != digest]
        for name in changed_names:
            if not name.startswith(PLUGIN_PREFIX):
                raise SettingError(f"{name} differs from the file that the run used; restore or rename it")
        return [f"The {name} has been edited since the run, so results may differ." for name in changed_names]


def load_design(path: Path) -> SavedDesign:
    """Load a .npz run or a JSON file. Relative corpus paths resolve against `path.parent` if they exist."""
    if path.suffix.lower() == ".npz":
        results = Results.load(path)
        design = SavedDesign(results.experiment, results.corpus, results.talkers, results.file_digests)
    else:
        try:
            with path.open("rb") as file:
                design = parse_design(file.read(MAX_TEXT_BYTES + 1), str(path))
        except OSError as error:
            raise SettingError(f"{path} cannot be opened: {error.strerror}") from None

    def resolve_path(origin: Origin | None) -> Origin | None:
        if origin and origin.folder and (corpus_path := path.parent / origin.folder).exists():
            return origin._replace(folder=str(corpus_path))
        return origin

    return design._replace(corpus=resolve_path(design.corpus), talkers=resolve_path(design.talkers))


def parse_design(content: bytes, name: str) -> SavedDesign:
    """Parse the JSON of an `Experiment` or of `Results`. `name` identifies the file in error messages."""
    experiment = Experiment.from_json(text := decode_text(content, name), name)
    record = parse_settings(text)
    if "experiment" not in record or record.keys().isdisjoint({"corpus", "command"}):
        return SavedDesign(experiment)
    try:
        if "corpus" not in record:
            return SavedDesign(experiment, *_parse_command(record["command"]))
        fields = record["corpus"], record.get("talkers"), record.get("file_digests", {})
        adapter = TypeAdapter(tuple[Origin, Origin | None, dict[str, str]])
        return SavedDesign(experiment, *adapter.validate_python(fields))
    except ValueError, AttributeError:
        raise SettingError(f"{name} has a damaged record of its corpus; export it again") from None


def _parse_command(command: str) -> tuple[Origin, Origin | None]:
    """Parse the corpus and talker records from `command`, their only source in the JSON of sidlab 0.1."""
    options = defaultdict(list)
    for option, value in pairwise(shlex.split(command)):
        options[option].append(value)
    sexes = dict.fromkeys(options["--speaker"], "")
    demo_settings = (setting.partition("=") for setting in options["--demo"])
    demo = {name: parse_value(value) for name, _, value in demo_settings}
    path, talker_path = (next(iter(options[option]), "") for option in ("--corpus", "--talkers"))
    corpus_name = PurePath(path).name or "Synthetic demo"
    corpus = Origin(corpus_name, path, not path, sexes, demo, is_filtered=bool(sexes))
    talkers = Origin(PurePath(talker_path).name, talker_path, False, {}, is_filtered=False)
    return corpus, talkers if talker_path else None
