"""Audio decoding, with soundfile for the formats that it reads reliably and PyAV for the others."""

from sidlab.io.decoding.reader import AudioLike, as_audio, parse_channel, read, read_uploads
from sidlab.io.decoding.sam import find_label
from sidlab.io.decoding.stream import Channel

__all__ = ["AudioLike", "Channel", "as_audio", "find_label", "parse_channel", "read", "read_uploads"]
