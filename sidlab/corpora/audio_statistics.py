"""Per-recording statistics, and detection of duplicate recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sidlab.audio import Audio
from sidlab.corpora.utterance import Utterance
from sidlab.errors import attribute_errors
from sidlab.speech.fingerprints import HOP_S, Fingerprint, Mask, compute_fingerprint, find_repeated_frames
from sidlab.speech.silence_removal import PauseGate

BANDWIDTH_DEPTH_DB = 60  # relative to the peak of the mean spectrum
_COPY_FRACTION = 0.5  # minimum fraction of shared speech that makes a recording a copy
_LENGTH_TOLERANCE = 1.1  # codecs and padding make a copy slightly longer than its original


@dataclass(frozen=True, eq=False)
class Measurement:
    """Statistics of one utterance, as returned by `measure`.

    Attributes
    ----------
    utterance : Utterance
        The measured utterance.
    duration_s, speech_s : float
        Duration in seconds before and after silence removal.
    rate_hz : int
        Sample rate.
    bandwidth_hz : float
        Highest frequency within 60 dB of the peak of the mean spectrum.
    note : str
        The decoder's warning, or "".
    fingerprint : Fingerprint
        Acoustic fingerprint of the speech after silence removal.
    """

    utterance: Utterance
    duration_s: float
    speech_s: float
    rate_hz: int
    bandwidth_hz: float
    note: str
    fingerprint: Fingerprint


class Overlap(NamedTuple):
    """Audio that an utterance shares with the higher-priority utterance `original`.

    `usable_s` is the start and stop of the longest unshared interval, or None for a copy or excerpt.
    """

    original: Utterance
    usable_s: tuple[float, float] | None

    def format_note(self, utterance: Utterance) -> str:
        start_s, stop_s = self.usable_s or (0, 0)
        usable_text = f"{stop_s - start_s:.1f} s of its other speech"
        return f"{utterance.name} partly repeats {self.original.name}; experiments use {usable_text}"


def measure(utterance: Utterance, gate: PauseGate | None = None) -> tuple[Measurement, Audio]:
    """Decode an utterance, remove its silence and compute its statistics.

    Parameters
    ----------
    utterance : Utterance
        The utterance to decode.
    gate : PauseGate, optional
        Silence removal settings. Defaults to `PauseGate()`.

    Returns
    -------
    measurement : Measurement
        The statistics.
    speech : Audio
        The audio after silence removal.

    Raises
    ------
    AudioError
        If the utterance cannot be decoded or is unusable.
    """
    audio = utterance.load()
    with attribute_errors(utterance.name):
        speech = (gate or PauseGate())(audio).audio
        statistics = audio.duration_s, speech.duration_s, audio.rate_hz, estimate_bandwidth_hz(speech)
        return Measurement(utterance, *statistics, audio.note, compute_fingerprint(speech)), speech


def estimate_bandwidth_hz(speech: Audio) -> float:
    """Return the highest frequency within `BANDWIDTH_DEPTH_DB` of the peak of the mean spectrum."""
    frame_size = min(len(speech), speech.rate_hz // 125)  # 8 ms frames smooth over the harmonics
    frames = speech.samples[: len(speech) // frame_size * frame_size].reshape(-1, frame_size)
    sampled_frames = frames[:: -(-len(frames) // 500)].astype(np.float64)
    sampled_frames -= sampled_frames.mean()
    power = (np.abs(np.fft.rfft(sampled_frames * np.blackman(frame_size))) ** 2).mean(axis=0)
    threshold = power.max() * 10 ** (-BANDWIDTH_DEPTH_DB / 10)
    return float(np.flatnonzero(power >= threshold)[-1] * speech.rate_hz / frame_size)


def find_duplicates(measurements: Sequence[Measurement]) -> dict[Utterance, Utterance]:
    """Find the utterances that are copies or excerpts of others, by acoustic fingerprint.

    A duplicate shares at least half of its speech with a longer utterance, or with an earlier one of
    similar length. It may differ in container, codec, sample rate, gain, polarity and time offset.

    Parameters
    ----------
    measurements : sequence of Measurement
        Results of `measure`.

    Returns
    -------
    dict of Utterance to Utterance
        The original of each duplicate.

    References
    ----------
    Haitsma and Kalker (2002), for the fingerprint.
    """
    overlaps = find_overlaps(measurements)
    return {utterance: original for utterance, (original, usable_s) in overlaps.items() if usable_s is None}


def find_overlaps(measurements: Sequence[Measurement]) -> dict[Utterance, Overlap]:
    """Find the utterances that share audio with a longer one, or with an earlier one of similar length."""
    frame_counts = [int(np.count_nonzero(measurement.fingerprint)) for measurement in measurements]
    max_counts: dict[int, int] = {}
    for pair in find_repeated_frames([measurement.fingerprint for measurement in measurements]):
        for index in pair:
            max_counts[index] = max(max_counts.get(index, 0), *(frame_counts[member] for member in pair))

    def get_priority(index: int) -> tuple[int, int]:
        is_longest = frame_counts[index] * _LENGTH_TOLERANCE >= max_counts[index]
        return -(max_counts[index] if is_longest else frame_counts[index]), index

    # Search again in priority order, so that each mask covers the frames of the lower-priority recording.
    indices = sorted(max_counts, key=get_priority)
    utterances = [measurements[index].utterance for index in indices]
    fingerprints = [measurements[index].fingerprint for index in indices]
    masks: dict[int, dict[int, Mask]] = {}
    for (index, other_index), mask in find_repeated_frames(fingerprints).items():
        if not _is_call_pair(utterances[index], utterances[other_index]):
            masks.setdefault(index, {})[other_index] = mask
    overlaps: dict[Utterance, Overlap] = {}
    copy_indices: set[int] = set()
    for index in sorted(masks):
        if original_indices := masks[index].keys() - copy_indices:
            is_shared = np.logical_or.reduce([masks[index][other_index] for other_index in original_indices])
            if is_shared.sum() >= _COPY_FRACTION * np.count_nonzero(fingerprints[index]):
                copy_indices.add(index)
            usable_s = None if index in copy_indices else _find_longest_gap_s(is_shared)
            overlaps[utterances[index]] = Overlap(utterances[min(original_indices)], usable_s)
    return overlaps


def _is_call_pair(left: Utterance, right: Utterance) -> bool:
    """Return whether the utterances are different speakers on two channels of one file, with crosstalk."""
    return left.source == right.source and left.channel != right.channel and left.speaker != right.speaker


def _find_longest_gap_s(is_shared: Mask) -> tuple[float, float]:
    edges = np.concatenate([[-1], np.flatnonzero(is_shared), [len(is_shared)]])
    index = int(np.diff(edges).argmax())
    return float((edges[index] + 1) * HOP_S), float(edges[index + 1] * HOP_S)
