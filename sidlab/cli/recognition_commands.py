"""The commands that manage galleries, recognise speakers and export features."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import sidlab
from sidlab.cli.console import (
    ChangesOption,
    ChannelOption,
    PatternOption,
    SystemOption,
    apply_changes,
    format_skipped,
    parse_changes,
    print_messages,
    show_progress,
)
from sidlab.errors import AudioError, GalleryError, SettingError, attribute_errors
from sidlab.names import format_speaker, normalise_name
from sidlab.recognition.presets import DEFAULT_SYSTEM, get_system_name, preset, select_default_system
lazy from sidlab._runtime.outputs import validate_output
lazy from sidlab._runtime.parallel import map_in_threads
lazy from sidlab.corpora.layout import summarise_speakers
lazy from sidlab.corpus_features import pool_features
lazy from sidlab.features import FEATURES_OUTPUT
lazy from sidlab.io.decoding import Channel, parse_channel

commands = typer.Typer()

GalleryPath = Annotated[Path, typer.Argument(metavar="GALLERY", help="The file of enrolled speakers.")]
FilePaths = Annotated[list[str], typer.Argument(metavar="FILE...", help="Recordings, in any usual format.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object per file.")]
type Report = tuple[dict[str, Any], str]  # JSON fields, and text

_AUDIO_NOTICE = (
    "The gallery holds up to a minute of each speaker's speech; `sidlab remove` erases a speaker's."
)


@commands.command("enroll")
def enrol_speakers(
    gallery_path: GalleryPath,
    directory: Annotated[
        Path,
        typer.Argument(
            metavar="DIRECTORY", help="One subdirectory per speaker; or a zip, or a manifest CSV."
        ),
    ],
    system: SystemOption = None,
    changes: ChangesOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite speakers of the same name.")] = False,
    pattern: PatternOption = "",
    channel: ChannelOption = None,
) -> None:
    """Add speakers, or more of their speech, to a gallery. The file is created if necessary."""
    corpus = _scan_corpus(directory, pattern, channel)
    errors: list[AudioError] = []
    messages: list[str] = []

    def add_speakers(gallery: sidlab.Gallery | None) -> sidlab.Gallery:
        base_system = gallery.system if gallery and not system else preset(system or select_default_system())
        recogniser = apply_changes(base_system, changes, "decision")
        gallery, notes = gallery or sidlab.Gallery(recogniser), list[str]()
        if gallery.system != recogniser:
            raise GalleryError(
                f"{gallery_path} was made with other settings (system {get_system_name(gallery.system)}); "
                "omit --system and --set to add to it, or name a new gallery"
            )
        print_messages(*corpus.notes, *format_skipped(corpus.skipped))
        with show_progress("Enrolling") as progress:
            result = gallery.enroll(
                corpus, progress, errors.append, notes.append, train=False, replace=replace
            )
        print_messages(*sorted(notes), *sorted(f"Skipped: {error}" for error in errors))
        if result is gallery and errors:
            raise GalleryError(f"nobody in {directory} could be enrolled")
        messages.extend(_describe_enrolment(gallery, result, replace) or ["Nothing new to enrol."])
        if result is gallery:
            return gallery
        with show_progress("Training") as progress:
            return result.train(progress)

    n_speakers = len(sidlab.Gallery.update(gallery_path, add_speakers).speakers)
    print_messages(*messages, f"{gallery_path} holds {n_speakers}.")
    raise typer.Exit(1 if errors else 0)


def _describe_enrolment(original: sidlab.Gallery, result: sidlab.Gallery, is_replacing: bool) -> list[str]:
    """Format the differences between the galleries `original` and `result` as messages."""
    new_names = [name for name in result.speakers if name not in original.enrolled]
    updates = [name for name in original.speakers if result.enrolled[name] is not original.enrolled[name]]
    summary = f"Enrolled with {get_system_name(result.system)}, {summarise_speakers(new_names)}"
    lines = [summary] * bool(new_names)
    lines += [f"{'Replaced' if is_replacing else 'Added speech to'}: {', '.join(updates)}"] * bool(updates)
    return lines + [_AUDIO_NOTICE] * (result.holds_audio and not original.holds_audio)


@commands.command("identify")
def identify_files(
    gallery_path: GalleryPath, files: FilePaths, as_json: JsonFlag = False, channel: ChannelOption = None
) -> None:
    """Identify the speaker of each recording, or print "unknown"."""
    gallery = sidlab.Gallery.load(gallery_path)

    def identify_audio(audio: sidlab.Audio) -> Report:
        result = gallery.identify(audio)
        ranking, confidence = [match._asdict() for match in result.ranking], result.confidence
        decision = format_speaker(result.speaker) + ", not speech" * (not result.is_speech)
        details = ", ".join(f"{format_speaker(name)} {score:.4g}" for name, score in result.ranking[:3])
        details += "" if confidence is None else f"; confidence in the best {confidence:.0%}"
        fields = {"speaker": result.speaker, "ranking": ranking, "confidence": confidence}
        return fields, f"{decision}  (scores: {details})"

    _report_files(files, parse_channel(channel), identify_audio, as_json, "Identifying")


@commands.command("verify")
def verify_files(
    gallery_path: GalleryPath,
    speaker: Annotated[str, typer.Argument(metavar="SPEAKER", help="The claimed speaker.")],
    files: FilePaths,
    as_json: JsonFlag = False,
    channel: ChannelOption = None,
) -> None:
    """Test whether each recording is of one enrolled speaker. Not for access control or forensic evidence."""
    gallery = sidlab.Gallery.load(gallery_path)
    speaker = gallery.resolve_name(speaker)

    def verify_audio(audio: sidlab.Audio) -> Report:
        result = gallery.verify(speaker, audio)
        decision = "accepted" if result.accepted else "rejected"
        return result._asdict(), f"{decision}  ({speaker} {result.score:.4g})"

    _report_files(files, parse_channel(channel), verify_audio, as_json, "Verifying")


@commands.command("speakers")
def list_speakers(gallery_path: GalleryPath) -> None:
    """List a gallery's speakers."""
    gallery = sidlab.Gallery.load(gallery_path)
    print_messages(f"System: {get_system_name(gallery.system)}", *[_AUDIO_NOTICE] * gallery.holds_audio)
    for name in gallery.speakers:
        print(f"{name}\t{gallery.enrolled[name].audio_s:.1f} s")


@commands.command("remove")
def remove_speakers(
    gallery_path: GalleryPath, names: Annotated[list[str], typer.Argument(metavar="SPEAKER...")]
) -> None:
    """Remove speakers from a gallery, and erase their data."""
    with show_progress("Training") as progress:
        result = _update_gallery(gallery_path, lambda gallery: gallery.remove(*names, progress=progress))
    n_removed = len(set(map(normalise_name, names)))
    print_messages(f"Removed {n_removed}; {gallery_path} now holds {len(result.speakers)}.")


@commands.command("rename")
def rename_speaker(
    gallery_path: GalleryPath,
    old_name: Annotated[str, typer.Argument(metavar="OLD", help="An enrolled speaker's name.")],
    new_name: Annotated[str, typer.Argument(metavar="NEW", help="A name that is not enrolled.")],
) -> None:
    """Rename a speaker, without retraining. No score changes."""
    _update_gallery(gallery_path, lambda gallery: gallery.rename(old_name, new_name))
    print_messages(f"Renamed {old_name} to {new_name}.")


@commands.command("features")
def export_features(
    source: Annotated[
        Path, typer.Argument(metavar="FILE|CORPUS", help="A recording; or a directory, zip or manifest CSV.")
    ],
    out: Annotated[Path, typer.Option(metavar="X.npz", help="Receives `values`, `times_s` and `system`.")],
    system_name: SystemOption = None,
    changes: ChangesOption = None,
    pooling: Annotated[
        Literal["mean", "mean-std"] | None,
        typer.Option("--pool", help="One row per recording.  [default: one per frame]"),
    ] = None,
    pattern: PatternOption = "",
    channel: ChannelOption = None,
) -> None:
    """Save the features of a recording, or of a corpus with each row's speaker, session and file."""
    if out.suffix.lower() != ".npz":
        raise SettingError(f"--out must end in .npz, and {out} does not")
    system = apply_changes(preset(system_name or DEFAULT_SYSTEM), changes, "features")
    validate_output(out, FEATURES_OUTPUT, [source])
    features: sidlab.Features
    with show_progress("Extracting") as progress:
        if source.is_dir() or source.suffix.lower() in {".zip", ".csv"}:
            corpus = _scan_corpus(source, pattern, channel)
            features = sidlab.extract_features(corpus, system, pooling, progress)
            print_messages(*corpus.notes, *format_skipped(features.skipped))
            has_failed = len(features.skipped) > len(corpus.skipped)
        elif pattern:
            raise SettingError(f"--pattern would have no effect: {source} is not a corpus")
        else:
            with attribute_errors(str(source)):
                audio, has_failed = read_audio(str(source), parse_channel(channel)), False
                features = (
                    pool_features(system, audio, pooling) if pooling else system.features(audio, progress)
                )
    features.save(out, system=json.dumps(system.to_dict()))
    print_messages("Saved {} rows x {} streams x {} values to {}.".format(*features.values.shape, out))
    raise typer.Exit(int(has_failed))


@commands.command("settings")
def list_settings(system: SystemOption = None, changes: ChangesOption = None) -> None:
    """List a system's settings. --set takes any unique suffix of a path."""
    recogniser = preset(system or DEFAULT_SYSTEM).replace(parse_changes(changes))
    for path, value, field in recogniser.iterate_settings():
        description = f"\n    {field.description}" if field.description else ""
        print(f"{path} = {getattr(value, 'kind', value)}{description}")


def _scan_corpus(path: Path, pattern: str, channel: str | None) -> sidlab.Corpus:
    return sidlab.Corpus.from_folder(path, None, pattern=pattern).select_channel(parse_channel(channel))


def _update_gallery(path: Path, change: Callable[[sidlab.Gallery], sidlab.Gallery]) -> sidlab.Gallery:
    """Apply `change` to the gallery at `path`. If there is none, `Gallery.load` raises the error."""
    return sidlab.Gallery.update(path, lambda gallery: change(gallery or sidlab.Gallery.load(path)))


def _report_files(
    files: list[str], channel: Channel, score: Callable[[sidlab.Audio], Report], as_json: bool, label: str
) -> None:
    """Print each file's report as JSON or text, then exit, with status 1 if any file raised `AudioError`."""

    def process_file(file: str) -> Report:
        try:
            with attribute_errors(file):
                return score(read_audio(file, channel))
        except AudioError as error:
            return {"error": error.reason}, error.reason

    has_failed = False
    with show_progress(label) as progress:
        reports = map_in_threads(process_file, files, progress=progress)
        for file, (fields, text) in zip(files, reports, strict=True):
            has_failed |= "error" in fields
            if as_json:
                print(json.dumps({"file": file, **fields}, allow_nan=False), flush=True)
            elif "error" in fields:
                print_messages(f"Error: {file} {text}")
            else:
                print(f"{file}: {text}", flush=True)

    raise typer.Exit(int(has_failed))


def read_audio(file: str, channel: Channel, max_rate_hz: int | None = None) -> sidlab.Audio:
    audio = sidlab.read(file, channel=channel, max_rate_hz=max_rate_hz)
    if audio.note:
        print_messages(f"Note: {file} {audio.note}")
    return audio
