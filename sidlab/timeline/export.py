"""Export of speaker turns as CSV, RTTM, Praat TextGrid and Audacity labels. See docs/diarisation.md."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from sidlab._runtime.outputs import OutputKind, PathInput, open_output, parse_output_path
from sidlab.errors import SettingError
from sidlab.io.csv_tables import encode_table
from sidlab.names import UNKNOWN, format_speaker
from sidlab.timeline.turns import IdentifiedTurn

_COLUMNS = "start_s", "end_s", "speaker", "best_match", "confidence"
_RTTM_NULL = "<NA>"
_SIGNATURE_BYTES = 2**24


class Diarisation(NamedTuple):
    """The turns of a recording, and what the file formats need besides. See `save_turns`."""

    turns: Sequence[IdentifiedTurn]
    duration_s: float
    recording_name: str
    speakers: Iterable[str]

    def assign_labels(self, format_name: Callable[[str], str] = format_speaker) -> dict[str | None, str]:
        """Map each speaker, and None, to a distinct label. A label that is in use gets a numeric suffix."""
        names = {*self.speakers, *(name for turn in self.turns for name in (turn.speaker, turn.best_match))}
        labels: dict[str | None, str] = {None: UNKNOWN}
        used_labels = {UNKNOWN, _RTTM_NULL}
        # Names that need no change take precedence.
        for name in sorted(filter(None, names), key=lambda name: (format_name(name) != name, name)):
            candidates = (format_name(name) + f"_{number}" * (number > 1) for number in count(1))
            labels[name] = next(label for label in candidates if label not in used_labels)
            used_labels.add(labels[name])
        return labels


class TurnFormat(NamedTuple):
    """A file format. `signature` matches the files that `encode` writes, but not other programs' files."""

    name: str
    suffix: str
    encode: Callable[[Diarisation], bytes]
    signature: bytes

    @property
    def output_kind(self) -> OutputKind:
        def has_signature(path: Path) -> bool:
            with path.open("rb") as file:
                return bool(re.fullmatch(self.signature, file.read(_SIGNATURE_BYTES)))

        return OutputKind(f"a file of sidlab turns ({self.name})", has_signature)


def _encode_csv(result: Diarisation) -> bytes:
    labels = result.assign_labels()
    rows = (
        (
            round(turn.start_s, 3),
            round(turn.end_s, 3),
            labels[turn.speaker],
            labels.get(turn.best_match),
            turn.confidence and round(turn.confidence, 3),
        )
        for turn in result.turns
    )
    return encode_table(_COLUMNS, rows)


def _encode_rttm(result: Diarisation) -> bytes:
    labels = result.assign_labels(lambda name: _format_rttm_field(format_speaker(name)))
    file_id = _format_rttm_field(result.recording_name)
    return _encode_lines(
        f"SPEAKER {file_id} 1 {turn.start_s:.3f} {round(turn.end_s, 3) - round(turn.start_s, 3):.3f} "
        f"<NA> <NA> {labels[turn.speaker]} {(turn.speaker and _format_confidence(turn)) or _RTTM_NULL} <NA>"
        for turn in result.turns
    )


def _format_rttm_field(text: str) -> str:
    """Replace whitespace, which separates fields, and remove double quotes, which some readers interpret."""
    return re.sub(r"\s", "_", text.replace('"', "")) or "_"


def _encode_textgrid(result: Diarisation) -> bytes:
    labels, time_s = result.assign_labels(), 0.0
    intervals: list[tuple[float, float, str, str, str]] = []
    for turn in result.turns:
        start_s, end_s = round(turn.start_s, 3), round(turn.end_s, 3)
        texts = labels[turn.speaker], labels.get(turn.best_match, ""), _format_confidence(turn)
        intervals += [(time_s, start_s, "", "", ""), (start_s, time_s := end_s, *texts)]
    duration_s = max(time_s, round(result.duration_s, 3))
    intervals.append((time_s, duration_s, "", "", ""))  # a tier has no gaps and no interval of zero length
    intervals = [interval for interval in intervals if interval[0] < interval[1]]
    extent = "xmin = 0", f"xmax = {duration_s:.3f}"
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent]
    lines += ["tiers? <exists>", "size = 3", "item []:"]
    for tier_index, tier_name in enumerate(_COLUMNS[2:]):
        fields = 'class = "IntervalTier"', f'name = "{tier_name}"', *extent
        lines.append(f"    item [{tier_index + 1}]:")
        lines += [f"        {field}" for field in (*fields, f"intervals: size = {len(intervals)}")]
        for number, (start_s, end_s, *cells) in enumerate(intervals, 1):
            text = cells[tier_index].replace('"', '""')
            lines.append(f"        intervals [{number}]:")
            lines += [f"            xmin = {start_s:.3f}", f"            xmax = {end_s:.3f}"]
            lines.append(f'            text = "{text}"')
    return _encode_lines(lines)


def _encode_audacity_labels(result: Diarisation) -> bytes:
    labels = result.assign_labels()
    return _encode_lines(
        f"{start_s:.3f}\t{end_s:.3f}\t{labels[name]}" for start_s, end_s, name in result.turns
    )


def _format_confidence(turn: IdentifiedTurn) -> str:
    return "" if turn.confidence is None else f"{turn.confidence:.3f}"


def _encode_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode("utf-8", "replace")


TURN_FORMATS = (
    TurnFormat("CSV", ".csv", _encode_csv, rb"(?s)%b.*" % encode_table(_COLUMNS, [])),
    # A reference annotation has no confidence, Praat ends lines with a space, and Audacity writes 6 decimals.
    TurnFormat(
        "RTTM",
        ".rttm",
        _encode_rttm,
        rb"(SPEAKER \S+ 1 (\d+\.\d{3} ){2}<NA> <NA> (unknown <NA>|\S+ \d\.\d{3}) <NA>\n)+",
    ),
    TurnFormat(
        "TextGrid",
        ".TextGrid",
        _encode_textgrid,
        rb'(?s)File type = "ooTextFile"\n.*\nsize = 3\n.*name = "best_match"\n.*',
    ),
    TurnFormat("Audacity labels", ".txt", _encode_audacity_labels, rb"((\d+\.\d{3}\t){2}[^\t\n]+\n)+"),
)


def select_format(path: PathInput) -> TurnFormat:
    """Return the format for the suffix of `path`, in any case. Raises `SettingError` if there is none."""
    for turn_format in TURN_FORMATS:
        if parse_output_path(path).suffix.lower() == turn_format.suffix.lower():
            return turn_format
    suffixes = ", ".join(turn_format.suffix for turn_format in TURN_FORMATS)
    raise SettingError(f"the output must end in one of {suffixes}, and {path} does not")


def save_turns(
    turns: Sequence[IdentifiedTurn],
    path: PathInput,
    duration_s: float = 0,
    recording_name: str = "",
    speakers: Iterable[str] = (),
) -> None:
    """Write the result of `timeline` to a file, atomically.

    Parameters
    ----------
    turns : sequence of IdentifiedTurn
        Non-overlapping turns in time order.
    path : str or path-like
        Its suffix selects the format: .csv, .rttm, .TextGrid, or .txt for Audacity labels.
    duration_s : float
        The recording's duration, for a TextGrid. The default is the end of the last turn.
    recording_name : str
        The file identifier in RTTM. The default is the stem of `path`.
    speakers : iterable of str
        All enrolled names. With them, names that collide in RTTM get the same labels in every file.

    Raises
    ------
    SettingError
        If `path` has another suffix.
    SaveError
        If `path` is unwritable, or exists and is not an earlier output in this format.
    """
    turn_format = select_format(path)
    content = turn_format.encode(Diarisation(turns, duration_s, recording_name or Path(path).stem, speakers))
    with open_output(path, turn_format.output_kind) as file:
        file.write(content)
