"""Block-wise reduction of a decoded stream to one channel."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import soxr

from sidlab.audio import Audio, Floats
from sidlab.errors import AudioError, ChannelChoiceError, UndecodableError
from sidlab.io.decoding.channels import ChannelStatistics
from sidlab.limits import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, Limits
lazy from sidlab.speech.speech_detection import is_speech

BLOCK_VALUES = 2**18
_TOLERANCE_S = 0.15  # codec padding and trimming can shorten a complete file by this much
_SILENT_TRACK_PEAK = 1e-3  # a muted track can contain dither or codec noise

type Channel = int | Literal["mix"] | None
"""A 1-based channel number, "mix" for the mean of all channels, or None for automatic selection."""


@dataclass
class Stream:
    """An open audio track. Iterating `blocks`, of shape (n_samples, n_channels), may set `is_damaged`."""

    rate_hz: int
    n_channels: int
    stated_duration_s: float  # 0 if the header states no duration
    blocks: Iterator[Floats]
    is_damaged: bool = False


type StreamOpener = Callable[[], AbstractContextManager[Stream]]


def decode_best_track(
    tracks: list[StreamOpener], channel: Channel, limits: Limits, max_rate_hz: int | None
) -> tuple[Audio, bool]:
    """Apply `decode_track` to the first non-silent of `tracks`, or to the one with the highest peak."""
    results: list[tuple[float, Audio, bool]] = []
    errors = []
    for open_stream in tracks:
        try:
            audio, is_complete = decode_track(open_stream, channel, limits, max_rate_hz)
        except UndecodableError as error:
            errors.append(error)
            continue
        peak = float(np.ptp(audio.samples)) / 2 if len(audio) else 0
        if peak > _SILENT_TRACK_PEAK:
            if open_stream is not tracks[-1]:
                note = f"has {len(tracks)} sound tracks, and only one is used; export the others separately"
                audio = replace(audio, note=", and ".join(filter(None, [audio.note, note])))
            return audio, is_complete
        results = [max([*results, (peak, audio, is_complete)], key=lambda result: result[0])]
    if not results:
        raise errors[0]
    return results[0][1:]


def decode_track(
    open_stream: StreamOpener, channel: Channel, limits: Limits, max_rate_hz: int | None
) -> tuple[Audio, bool]:
    """Decode `channel` of a track. Return the audio, and whether it was decoded to the end."""
    with open_stream() as stream:
        validate_layout(stream.rate_hz, stream.n_channels)
        validate_duration(stream.stated_duration_s, stream.rate_hz, limits)
        if isinstance(channel, int) and channel > stream.n_channels:
            raise AudioError(f"has no channel {channel}; its last channel is {stream.n_channels}")
        is_automatic = channel is None and stream.n_channels > 1
        statistics = ChannelStatistics(stream.rate_hz, stream.n_channels) if is_automatic else None
        rate_hz = min(stream.rate_hz, max_rate_hz or stream.rate_hz)
        audio = _collect_samples(stream, channel or 1, statistics, limits, rate_hz)
    is_complete = not stream.is_damaged and audio.duration_s >= stream.stated_duration_s - _TOLERANCE_S
    with np.errstate(all="ignore"):
        channels = [index + 1 for index in statistics.find_distinct_channels()] if statistics else [1]
    if channels == [1]:
        return audio, is_complete

    def decode_channel(number: int) -> Audio:
        return decode_track(open_stream, number, limits, max_rate_hz)[0]

    del audio  # decoding again needs less memory than storing every channel
    note = ""
    if len(channels) > 1:
        speech_channels = [number for number in channels if is_speech(decode_channel(number))]
        if len(speech_channels) > 1:
            raise ChannelChoiceError(sorted(speech_channels))
        channels = speech_channels or channels
        note = f"has different sounds on its channels; channel {channels[0]} is used"
    return replace(decode_channel(channels[0]), note=note), is_complete


def validate_layout(rate_hz: int, n_channels: int) -> None:
    if not 1 <= n_channels <= MAX_CHANNELS:
        raise AudioError(f"has {n_channels} channels and the limit is {MAX_CHANNELS}; export one channel")
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        valid_range = f"{MIN_RATE_HZ // 1000} to {MAX_RATE_HZ // 1000} kHz"
        raise AudioError(f"has a sample rate of {rate_hz} Hz; export it at {valid_range}")


def validate_duration(duration_s: float, rate_hz: int, limits: Limits) -> None:
    limit_s = min(limits.max_duration_s, limits.max_samples / rate_hz)
    if duration_s > limit_s:
        limit_text = f"{limit_s / 3600:.2g} hours" if limit_s >= 2 * 3600 else f"{limit_s / 60:.3g} minutes"
        raise AudioError(f"is longer than the limit of {limit_text}; cut it into parts")


def _collect_samples(
    stream: Stream, channel: int | str, statistics: ChannelStatistics | None, limits: Limits, rate_hz: int
) -> Audio:
    resampler = soxr.ResampleStream(stream.rate_hz, rate_hz, 1) if rate_hz != stream.rate_hz else None
    samples = bytearray()  # grows in place, so a corrupt header cannot cause a large allocation
    with np.errstate(all="ignore"):  # Audio rejects non-finite samples
        for block in stream.blocks:
            mono_block = block[:, channel - 1] if isinstance(channel, int) else block.mean(axis=1)
            mono_block = np.ascontiguousarray(mono_block)
            samples += (resampler.resample_chunk(mono_block) if resampler else mono_block).data
            validate_duration(len(samples) / mono_block.itemsize / rate_hz, stream.rate_hz, limits)
            if statistics:
                statistics.add_block(block)
    if resampler:
        samples += resampler.resample_chunk(np.empty(0, np.float32), last=True).data
    return Audio(np.frombuffer(samples, np.float32), rate_hz)
