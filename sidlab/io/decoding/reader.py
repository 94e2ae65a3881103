"""Decoder selection, and validation of the decoded audio."""

import re
from collections.abc import Buffer, Mapping
from contextlib import suppress
from functools import partial
from io import IOBase, Reader
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path, PurePath

import numpy as np

from sidlab.audio import Audio
from sidlab.errors import AudioError, SettingError, UndecodableError, attribute_errors
from sidlab.io.decoding.pyav_decoder import list_tracks
from sidlab.io.decoding.sam import SAM_SUFFIXES, SAMPLE_SUFFIXES, find_label, get_label_name, open_sam
from sidlab.io.decoding.segments import Segment, split_segments
from sidlab.io.decoding.soundfile_decoder import open_sndfile
from sidlab.io.decoding.stream import Channel, decode_best_track, decode_track, validate_duration
from sidlab.limits import DEFAULT_LIMITS, MAX_TEXT_BYTES, MIN_DURATION_S, MIN_RATE_HZ, Limits

type AudioFile = str | PathLike[str] | bytes | Reader[bytes]
type AudioLike = Audio | AudioFile

_AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".w64", ".rf64", ".bwf", ".flac", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf"}
    | {".sph", ".nist", ".wv1", ".wv2", ".wv", ".shn", ".ogg", ".oga", ".opus", ".spx", ".mp3", ".mp2"}
    | {".m4a", ".m4b", ".aac", ".ac3", ".wma", ".amr", ".3gp", ".3ga", ".weba", ".mka", ".gsm", ".g722"}
    | {".webm", ".mp4", ".m4v", ".mov", ".mkv", ".avi", ".wmv", ".mpg", ".mpeg", ".mts"}
)
# FFmpeg would guess a sample rate for some of these.
_HEADERLESS_SUFFIXES = frozenset(
    {".raw", ".pcm", ".vox", ".ul", ".ulaw", ".al", ".alaw", ".sb", ".sw", ".ub", ".uw", ".sln"}
)
_SUPPORTED_SUFFIXES = _AUDIO_SUFFIXES | SAMPLE_SUFFIXES | _HEADERLESS_SUFFIXES
_HEADER_BYTES = 256
# A SPHERE header is text, but the rest of the file is not.
_TEXT_HEADER = re.compile(rb"(?!NIST_1A)((\xff\xfe|\xfe\xff).*|[^\0-\x08\x0e-\x19]*)", re.DOTALL)


def read(
    source: AudioFile,
    name: str = "",
    label: bytes | None = None,
    *,
    channel: Channel = None,
    limits: Limits = DEFAULT_LIMITS,
    max_rate_hz: int | None = None,
) -> Audio:
    """Decode one channel of an audio file at its native sample rate.

    Parameters
    ----------
    source : str, path-like, bytes or binary file object
        The file. Its content determines the format, except for headerless samples.
    name : str, optional
        File name for error messages. Defaults to the path of `source`.
    label : bytes, optional
        Content of the SAM label that describes headerless samples. If `source` is a path, it
        defaults to the label file in the same directory.
    channel : int, "mix" or None
        1-based channel number, or "mix" for the mean of all channels. None selects the strongest
        channel that contains speech.
    limits : sidlab.limits.Limits
        Maximum duration, sample count and stream size.
    max_rate_hz : int, optional
        A file with a higher rate is resampled to it during decoding, which saves memory.

    Returns
    -------
    Audio
        float32 samples of shape (n_samples,). `note` reports truncation and unused channels or tracks.

    Raises
    ------
    AudioError
        If the file is unreadable, undecodable, silent, shorter than 50 ms or exceeds `limits`.
    ChannelChoiceError
        If `channel` is None and several channels contain different speech.
    SettingError
        If `channel` or `max_rate_hz` is invalid.
    """
    if max_rate_hz is not None and not (isinstance(max_rate_hz, Integral) and max_rate_hz >= MIN_RATE_HZ):
        raise SettingError(f"max_rate_hz cannot be {max_rate_hz!r}: use an integer from {MIN_RATE_HZ}")
    channel = parse_channel(channel)
    path = source if isinstance(source, str | PathLike) else getattr(source, "name", None)
    name = name or (fspath(path) if isinstance(path, str | PathLike) else "")
    content = _resolve_source(source, name, limits)
    with attribute_errors(name):
        audio = _decode_file(content, name, label, channel, limits, max_rate_hz)
        return _validate_audio(audio).rescale_extremes()


def as_audio(source: AudioLike) -> Audio:
    """Convert `source` to `Audio`, decoding it if necessary.

    Parameters
    ----------
    source : Audio, str, path-like, bytes or binary file object
        Audio, or any input of `read`.

    Returns
    -------
    Audio
        `source` if it is an `Audio`, otherwise `read(source)`.
    """
    return source if isinstance(source, Audio) else read(source)


def parse_channel(channel: object) -> Channel:
    """Validate a channel selection and convert it to a `Channel`.

    Parameters
    ----------
    channel : int, str or None
        A 1-based channel number or its decimal string, "mix", or None or "" for automatic selection.

    Returns
    -------
    int, "mix" or None
        The value for the `channel` parameter of `read`.

    Raises
    ------
    SettingError
        If `channel` has any other value.
    """
    if channel is None or channel == "":
        return None
    if channel == "mix":
        return "mix"
    if isinstance(channel, Integral | str) and str(channel).isdecimal() and int(channel) > 0:
        return int(channel)
    raise SettingError(f"channel cannot be {channel!r}: use an integer from 1 (the left channel), or 'mix'")


def read_uploads(
    files: Mapping[str, bytes], channel: Channel = None, *, limits: Limits = DEFAULT_LIMITS
) -> dict[str, Audio | AudioError]:
    """Decode uploaded files, pairing each headerless SAM file with its label.

    Parameters
    ----------
    files : mapping of str to bytes
        File contents by name.
    channel : int, "mix" or None
        The channel to decode, as in `read`.
    limits : sidlab.limits.Limits
        Limits for each file, as in `read`.

    Returns
    -------
    dict of str to Audio or AudioError
        The audio or decoding error by file name. Paired labels have no entry.
    """
    names = {name.casefold(): name for name in files}
    label_names = {name: names.get((get_label_name(name) or "").casefold()) for name in files}
    paired_labels = set(label_names.values())
    results: dict[str, Audio | AudioError] = {}
    for name, paired_name in label_names.items():
        if name not in paired_labels:
            label = files[paired_name] if paired_name else None
            try:
                results[name] = read(files[name], name, label, channel=channel, limits=limits)
            except AudioError as error:
                results[name] = error
    return results


def has_audio_suffix(path: Path) -> bool:
    """Return whether `path` has an audio suffix or a matching SAM label file."""
    return path.suffix.lower() in _SUPPORTED_SUFFIXES or find_label(path) is not None


def is_text_file(path: Path) -> bool:
    """Return whether the header of `path` has a UTF-16 byte-order mark or no control characters."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    return bool(_TEXT_HEADER.fullmatch(header))


def is_decodable(path: Path) -> bool:
    """Return whether a decoder can open `path` as audio, without decoding the whole file."""
    with suppress(AudioError), open_sndfile(Segment(path)):
        return True
    with suppress(AudioError), list_tracks(Segment(path), "")[0]():
        return True
    return False


def _resolve_source(source: object, name: str, limits: Limits) -> Path | bytes:
    if isinstance(source, str | PathLike):
        return Path(source).expanduser()
    if isinstance(source, Reader):  # type: ignore[misc]
        with attribute_errors(name):
            if not isinstance(source.read(0), bytes):
                raise AudioError("is not a binary file; open it with mode 'rb', or pass its path")
            content = _read_stream(source, limits)
            if not content and isinstance(source, IOBase) and source.seekable():
                source.seek(0)  # a buffer that was just written, or read before, is at its end
                content = _read_stream(source, limits)
            return content
    if isinstance(source, Buffer) and not isinstance(source, np.ndarray):
        return bytes(source)
    remedy = "pass a path, a binary file object, or sidlab.Audio(samples, rate_hz)"
    raise AudioError(f"is of type {type(source).__name__}; {remedy}", "the recording")


def _read_stream(file: Reader[bytes], limits: Limits) -> bytes:
    content = bytearray()
    while block := file.read(2**22):
        content += block
        if len(content) > limits.max_upload_bytes:
            limit_gb = limits.max_upload_bytes / 1e9
            raise AudioError(f"is a stream of over {limit_gb:g} GB; save it as a file and pass its path")
    return bytes(content)


def _decode_file(
    source: Path | bytes,
    name: str,
    label: bytes | None,
    channel: Channel,
    limits: Limits,
    max_rate_hz: int | None,
) -> Audio:
    if isinstance(source, Path):
        name = source.name
        if label is None and (label_path := find_label(source)):
            with label_path.open("rb") as file:
                label = file.read(MAX_TEXT_BYTES)
        with source.open("rb") as file:  # also raises the OSError of an unreadable file
            if not file.seekable():  # a pipe
                source = _read_stream(file, limits)
    if not (len(source) if isinstance(source, bytes) else source.stat().st_size):
        raise AudioError("is empty; copy or record it again")

    # Headerless files are identified by suffix, since low-amplitude samples can be misdetected as MP3.
    suffix = PurePath(name).suffix.lower()
    if label is None and suffix in SAMPLE_SUFFIXES:
        expected_name = get_label_name(PurePath(name).name)
        raise AudioError(f"has no header and no label; supply {expected_name} with it, or save it as WAV")
    if suffix in SAM_SUFFIXES - SAMPLE_SUFFIXES:
        raise AudioError("is a label, not audio; pass the file whose extension ends in S")
    if label is None and suffix in _HEADERLESS_SUFFIXES:
        raise AudioError("has no header that states its sample rate; save it as WAV")
    if label is not None:
        audio, is_complete = decode_track(partial(open_sam, source, label), channel, limits, max_rate_hz)
        return _join_parts([audio], is_complete)
    return _decode_segments(split_segments(source), suffix, channel, limits, max_rate_hz)


def _decode_segments(
    segments: list[Segment], suffix: str, channel: Channel, limits: Limits, max_rate_hz: int | None
) -> Audio:
    parts: list[Audio] = []
    errors: list[AudioError] = []
    is_complete, duration_s = True, 0.0
    for segment in segments:
        try:
            audio, is_part_complete = _decode_segment(segment, suffix, channel, limits, max_rate_hz)
        except UndecodableError as error:
            errors.append(error)
            continue
        parts.append(audio)
        is_complete &= is_part_complete and not segment.is_damaged
        validate_duration(duration_s := duration_s + audio.duration_s, parts[0].rate_hz, limits)
    if not parts:
        raise errors[0]
    return _join_parts(parts, is_complete and not errors)


def _decode_segment(
    segment: Segment, suffix: str, channel: Channel, limits: Limits, max_rate_hz: int | None
) -> tuple[Audio, bool]:
    # libsndfile writes warnings to stderr for an MP3, and never reads past a stated size.
    if suffix != ".mp3" and not segment.is_size_unknown:
        with suppress(UndecodableError):
            return decode_track(partial(open_sndfile, segment), channel, limits, max_rate_hz)
    return decode_best_track(list_tracks(segment, suffix), channel, limits, max_rate_hz)


def _join_parts(parts: list[Audio], is_complete: bool) -> Audio:
    """Concatenate `parts` at the first part's sample rate, and add a note unless `is_complete`."""
    rate_hz, samples = parts[0].rate_hz, parts[0].samples
    if len(parts) > 1:
        samples = np.concatenate([part.resample(rate_hz).samples for part in parts])
    notes = list(dict.fromkeys(part.note for part in parts if part.note))
    if not is_complete:
        notes.append(f"is cut short or damaged; the {len(samples) / rate_hz:.1f} s that can be read are used")
    return Audio(samples, rate_hz, ", and ".join(notes))


def _validate_audio(audio: Audio) -> Audio:
    if not len(audio):
        raise AudioError("contains no samples; record or export it again")
    if audio.duration_s < MIN_DURATION_S:
        raise AudioError(f"lasts only {audio.duration_s * 1000:.0f} ms; record a second of speech or more")
    if audio.is_silent:
        raise AudioError("contains only silence")
    return audio
