"""Corpus statistics, with exclusion of unusable and duplicate recordings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from statistics import median, mode

from sidlab._runtime.grouping import group_by
from sidlab._runtime.parallel import Progress, ignore_progress, map_in_threads
from sidlab.corpora.audio_statistics import Measurement, Overlap, find_overlaps, measure
from sidlab.corpora.corpus import Corpus, as_corpus
from sidlab.corpora.utterance import SkippedFile, Utterance
from sidlab.errors import AudioError
from sidlab.speech.silence_removal import PauseGate

MIN_BANDWIDTH_RATIO = 0.7  # relative to the widest; telephone against 16 kHz speech is 0.5 or less
MAX_BANDWIDTH_HZ = 8000  # above this, bandwidth depends on the voice as much as on the equipment


@dataclass(frozen=True)
class SpeakerRow:
    """Statistics of one speaker's usable recordings.

    Attributes
    ----------
    speaker : str
        The speaker's name.
    n_sessions, n_utterances : int
        Numbers of sessions and utterances.
    duration_s, speech_s : float
        Total duration in seconds before and after silence removal.
    rates_hz : tuple of int
        Distinct sample rates, in ascending order.
    bandwidth_hz : float
        Median bandwidth of the recordings.
    """

    speaker: str
    n_sessions: int
    n_utterances: int
    duration_s: float
    speech_s: float
    rates_hz: tuple[int, ...]
    bandwidth_hz: float


@dataclass(frozen=True, eq=False)
class Survey:
    """Statistics of a corpus, as returned by `survey`.

    Attributes
    ----------
    corpus : Corpus
        The corpus with unusable files and duplicates moved to `skipped`. Its `notes` include decoder
        warnings and partial overlaps.
    measurements : mapping of Utterance to Measurement
        Statistics of each utterance in `corpus`.
    speakers : tuple of SpeakerRow
        Statistics of each speaker, sorted by name.
    equipment_warning : str
        A warning if speakers differ in sample rate or bandwidth, otherwise "".
    overlaps : mapping of Utterance to Overlap
        The utterances in `corpus` that share less than half of their speech with another.
    """

    corpus: Corpus
    measurements: Mapping[Utterance, Measurement]
    speakers: tuple[SpeakerRow, ...]
    equipment_warning: str
    overlaps: Mapping[Utterance, Overlap]

    @property
    def speech_s(self) -> float:
        """Total duration of speech after silence removal, in seconds."""
        return sum(row.speech_s for row in self.speakers)


def survey(
    corpus: Corpus,
    progress: Progress = ignore_progress,
    gate: PauseGate | None = None,
    n_jobs: int | None = None,
) -> Survey:
    """Decode and measure every utterance of a corpus, and exclude unusable files and duplicates.

    Parameters
    ----------
    corpus : Corpus
        The corpus, or a path for `Corpus.from_folder`.
    progress : callable, optional
        Called as `progress(n_completed, n_utterances)` after each utterance.
    gate : PauseGate, optional
        Silence removal settings. Defaults to `PauseGate()`.
    n_jobs : int, optional
        Number of threads. Defaults to the number of cores.

    Returns
    -------
    Survey
        Statistics by utterance and speaker, and the corpus of usable utterances.
    """
    corpus = as_corpus(corpus)

    def measure_or_skip(utterance: Utterance) -> Measurement | SkippedFile:
        try:
            return measure(utterance, gate)[0]
        except AudioError as error:
            return SkippedFile(utterance.name, error.reason)

    outcomes = list(map_in_threads(measure_or_skip, corpus.utterances, n_jobs, progress=progress))
    skipped_files = [*corpus.skipped, *(outcome for outcome in outcomes if isinstance(outcome, SkippedFile))]
    results = [outcome for outcome in outcomes if isinstance(outcome, Measurement)]
    measurements = {result.utterance: result for result in results}
    overlaps = find_overlaps(results)
    for utterance, overlap in list(overlaps.items()):
        if overlap.usable_s is None:
            skipped_files.append(SkippedFile.from_duplicate(utterance, overlap.original))
            del measurements[utterance], overlaps[utterance]
    results = list(measurements.values())
    notes = [*corpus.notes, *(f"{result.utterance.name} {result.note}" for result in results if result.note)]
    notes += [overlap.format_note(utterance) for utterance, overlap in overlaps.items()]
    sorted_files, unique_notes = tuple(sorted(skipped_files)), tuple(dict.fromkeys(notes))
    corpus = replace(corpus, utterances=tuple(measurements), skipped=sorted_files, notes=unique_notes)
    return Survey(corpus, measurements, compute_speaker_rows(results), equipment_warning(results), overlaps)


def compute_speaker_rows(measurements: Iterable[Measurement]) -> tuple[SpeakerRow, ...]:
    groups = group_by(measurements, attrgetter("utterance.speaker"))
    return tuple(_build_speaker_row(groups[speaker]) for speaker in sorted(groups))


def _build_speaker_row(measurements: list[Measurement]) -> SpeakerRow:
    return SpeakerRow(
        measurements[0].utterance.speaker,
        len({measurement.utterance.session for measurement in measurements}),
        len(measurements),
        sum(measurement.duration_s for measurement in measurements),
        sum(measurement.speech_s for measurement in measurements),
        tuple(sorted({measurement.rate_hz for measurement in measurements})),
        median(measurement.bandwidth_hz for measurement in measurements),
    )


def equipment_warning(measurements: Iterable[Measurement]) -> str:
    """Report sample rate or bandwidth differences that could identify speakers by their equipment.

    A speaker's bandwidth differs if it is below 70% of the widest, which is capped at 8 kHz.

    Parameters
    ----------
    measurements : iterable of Measurement
        Results of `measure`.

    Returns
    -------
    str
        A warning with a remedy, or "" if the speakers do not differ.
    """
    if not (rows := compute_speaker_rows(measurements)):
        return ""
    modal_rates_hz = mode(row.rates_hz for row in rows)
    reference_hz = min(max(row.bandwidth_hz for row in rows), MAX_BANDWIDTH_HZ)
    if outliers := [row for row in rows if row.rates_hz != modal_rates_hz]:
        quantity, remedy = "sample rate", "resample every file to the lowest rate"
        comparison = f"at {_format_khz(*outliers[0].rates_hz)}, others at {_format_khz(*modal_rates_hz)}"
    elif outliers := [row for row in rows if row.bandwidth_hz < MIN_BANDWIDTH_RATIO * reference_hz]:
        outliers.sort(key=attrgetter("bandwidth_hz"))
        quantity, remedy = "bandwidth", "filter every file to the narrowest band"
        comparison = (
            f"up to {_format_khz(outliers[0].bandwidth_hz)}, others up to {_format_khz(reference_hz)}"
        )
    else:
        return ""
    count_text = f"{len(outliers)} outliers, such as " if len(outliers) > 1 else ""
    return (
        f"Speakers differ in {quantity} ({count_text}{outliers[0].speaker} {comparison}), "
        f"so a system may recognise the equipment instead of the voice; {remedy}."
    )


def _format_khz(*values_hz: float) -> str:
    return " and ".join(f"{value / 1000:.3g}" for value in values_hz) + " kHz"
