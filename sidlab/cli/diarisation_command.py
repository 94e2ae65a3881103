"""The command that finds the speaker turns of a recording."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.cells import cell_len

import sidlab
from sidlab.cli.console import ChannelOption, print_messages, show_progress
from sidlab.cli.recognition_commands import GalleryPath, read_audio
from sidlab.errors import attribute_errors
from sidlab.names import format_speaker
lazy from sidlab._runtime.outputs import validate_output
lazy from sidlab.io.decoding import parse_channel
lazy from sidlab.timeline import IdentifiedTurn, save_turns, timeline
lazy from sidlab.timeline.export import select_format

commands = typer.Typer()

_MIN_DECODING_RATE_HZ = 16_000


@commands.command("diarize")
def diarise_file(
    gallery_path: GalleryPath,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A recording, in any usual format.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="X.csv|X.rttm|X.TextGrid|X.txt", help="Also save the turns; .txt is for Audacity."
        ),
    ] = None,
    channel: ChannelOption = None,
) -> None:
    """List who speaks when in a recording, with "unknown" for voices that are not enrolled."""
    if out:
        validate_output(out, select_format(out).output_kind, [gallery_path, file])
    gallery = sidlab.Gallery.load(gallery_path)
    with attribute_errors(file), show_progress("Diarising") as progress:
        audio = read_audio(file, parse_channel(channel), _select_max_rate_hz(gallery.system))
        turns = timeline(gallery, audio, progress)
    if out:  # before printing, which fails if a pipe is closed
        save_turns(turns, out, audio.duration_s, Path(file).stem, gallery.speakers)
    if turns:
        print(_format_table(turns), flush=True)
    else:
        print_messages(f"Note: {file} contains no speech")
    if out:
        print_messages(f"Saved the turns to {out}.")


def _select_max_rate_hz(system: sidlab.Recogniser) -> int | None:
    """Select the highest rate that `system` uses, or None for a plug-in. An hour at 48 kHz needs 691 MB."""
    rates_hz = [value for path, value, _ in system.iterate_settings() if path.endswith(".rate_hz")]
    return max([_MIN_DECODING_RATE_HZ, *rates_hz]) if system.is_builtin else None


def _format_table(turns: Sequence[IdentifiedTurn]) -> str:
    """Format `turns` in aligned columns. No name is wrapped or truncated."""
    rows = [("Start, s", "End, s", "Speaker", "Best match", "Confidence")]
    for turn in turns:
        confidence = "-" if turn.confidence is None else f"{turn.confidence:.0%}"
        names = format_speaker(turn.speaker), format_speaker(turn.best_match)
        rows.append((f"{turn.start_s:.2f}", f"{turn.end_s:.2f}", *names, confidence))
    width = max(cell_len(name) for row in rows for name in row[2:4])

    def pad_name(name: str) -> str:
        return name + " " * (width - cell_len(name))

    return "\n".join(
        f"{start:>8}  {end:>8}  {pad_name(speaker)}  {pad_name(best_match)}  {confidence:>10}"
        for start, end, speaker, best_match, confidence in rows
    )
