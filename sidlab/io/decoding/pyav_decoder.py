"""PyAV decoder for MP3, AAC, WebM, video containers, SPHERE and streams of unknown length."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from itertools import chain, groupby
from operator import attrgetter

import numpy as np
lazy import av
lazy from av import AudioFrame
lazy from av.container import InputContainer

from sidlab.audio import Floats
from sidlab.errors import AudioError, UndecodableError
from sidlab.io.decoding.segments import Segment
from sidlab.io.decoding.stream import Stream, StreamOpener, validate_layout

_BLOCK_SAMPLES = 2**15


def list_tracks(segment: Segment, suffix: str) -> list[StreamOpener]:
    """Return an opener per audio track, default track first. `suffix` is the lower-case file suffix."""
    with _open_container(segment, suffix) as container:
        if not container.streams.audio:
            raise AudioError("has no sound track; export it again with sound")
        default_flag = av.stream.Disposition.default
        tracks = sorted(container.streams.audio, key=lambda track: not track.disposition & default_flag)
        return [partial(_open_track, segment, suffix, track.index) for track in tracks]


@contextmanager
def _open_container(segment: Segment, suffix: str) -> Iterator[InputContainer]:
    options = {"protocol_whitelist": "none"}  # so that a playlist can open neither other files nor hosts
    with segment.open() as file:
        if isinstance(file, BytesIO):
            file.name = f"upload{suffix}"  # FFmpeg detects headerless codecs such as G.722 only by suffix
        try:
            with av.open(file, "r", options=options) as container:
                yield container
        except av.FFmpegError, ValueError, OSError:
            raise UndecodableError from None


@contextmanager
def _open_track(segment: Segment, suffix: str, track_index: int) -> Iterator[Stream]:
    with _open_container(segment, suffix) as container:
        track = next(candidate for candidate in container.streams.audio if candidate.index == track_index)
        if track.cctx is None:
            if container.format.name == "nistsphere":
                raise AudioError("is a SPHERE file with an unsupported coding; convert it with sph2pipe")
            raise UndecodableError
        stream = Stream(0, 0, _get_stated_duration_s(container, track), iter(()))
        frames = _decode_frames(container, track, stream)
        if (first_frame := next(frames, None)) is None:
            if stream.is_damaged:
                raise UndecodableError
            raise UndecodableError("contains no samples; record or export it again")
        # The first frame is more reliable than the header.
        stream.rate_hz, stream.n_channels = first_frame.sample_rate, first_frame.layout.nb_channels
        validate_layout(stream.rate_hz, stream.n_channels)
        stream.blocks = _convert_frames(chain([first_frame], frames), first_frame.layout, stream.rate_hz)
        yield stream


def _get_stated_duration_s(container: InputContainer, track: av.AudioStream) -> float:
    """Return the duration in the header, or 0 if FFmpeg can only estimate it from the bit rate."""
    format_name = container.format.name
    if format_name in {"aac", "amr"} or (format_name == "mp3" and not track.start_time):
        return 0.0
    if track.duration and track.time_base:
        return float(track.duration * track.time_base)
    return (container.duration or 0) / 1e6 if len(container.streams) == 1 else 0.0


def _decode_frames(container: InputContainer, track: av.AudioStream, stream: Stream) -> Iterator[AudioFrame]:
    """Yield the decodable frames of `track`, and set `stream.is_damaged` on any decoding error."""
    try:
        for packet in container.demux(track):
            # These formats are read to the end of the file, so their last packet is always short.
            stream.is_damaged |= packet.is_corrupt and container.format.name not in {"wav", "au"}
            try:
                yield from track.decode(packet)
            except av.FFmpegError:
                stream.is_damaged = True
    except av.FFmpegError, IndexError:  # IndexError: a track that starts mid-file
        stream.is_damaged = True


def _convert_frames(frames: Iterator[AudioFrame], layout: av.AudioLayout, rate_hz: int) -> Iterator[Floats]:
    """Yield `frames` as float32 blocks in `layout` at `rate_hz`; concatenated files can change both."""
    for _, group in groupby(frames, attrgetter("format.name", "layout.name", "sample_rate")):
        # Interleaved, since PyAV cannot export eight or more planes.
        resampler = av.AudioResampler("flt", layout, rate_hz, frame_size=_BLOCK_SAMPLES)
        for frame in chain(group, [None]):
            for block in resampler.resample(frame):
                yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)
