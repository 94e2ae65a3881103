"""Job functions that enrol uploads or corpus speakers. An unusable file is skipped with a note."""

import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from sidlab._runtime.parallel import Progress, ignore_progress, scale_progress
from sidlab.audio import Audio
from sidlab.corpora import Corpus, survey
from sidlab.errors import AudioError, ChannelChoiceError, GalleryError
from sidlab.io.decoding import Channel, read_uploads
from sidlab.limits import Limits
from sidlab.recognition.base import Recogniser
from sidlab.recognition.gallery import Gallery, SpeechByName
from sidlab.ui.corpus_state import CorpusSelection
from sidlab.ui.views.identification.gallery_state import GallerySet, Origin

_SHORT_SPEECH_S = 5
_MAX_UTTERANCES = 20  # enough for the 60 s that a gallery stores


class EnrolmentResult(NamedTuple):
    """The new speakers, and warnings for the user. `file_name` is set for an opened gallery.

    `extended_gallery` is the existing gallery with the new speech added to the speakers of the same names.
    It is None if the system cannot extend templates. `extension_notes` are its warnings.
    """

    gallery_set: GallerySet
    notes: list[str]
    file_name: str = ""
    extended_gallery: Gallery | None = None
    extension_notes: Sequence[str] = ()


def enrol_files(
    name: str,
    files: Mapping[str, bytes],
    origin_label: str,
    system: Recogniser,
    progress: Progress,
    existing_gallery: Gallery | None = None,
    *,
    limits: Limits,
    channel: Channel = None,
) -> EnrolmentResult:
    """Enrol all `files` as the speaker `name`."""
    speech: dict[str, list[Audio]] = {}
    notes, speech_s = [], 0.0
    for file_name, audio in _read_within_limit(files, channel, limits):
        try:  # checked here, because `Gallery.enroll` has no file name to report for an `Audio`
            if isinstance(audio, AudioError):
                raise audio
            gated_audio, detection = system.detect_speech(audio)
            if detection:
                detection.validate_speech()
            speech_s += gated_audio.duration_s
        except AudioError as error:
            notes.append(_format_error(error, file_name))
            continue
        speech.setdefault(name, []).append(Audio(audio.samples, audio.rate_hz))
        if audio.note:
            notes.append(f"{file_name} {audio.note}")
    result = _enrol_speech(speech, {name: Origin(origin_label)}, notes, system, progress, existing_gallery)
    if result.gallery_set.speakers and speech_s < _SHORT_SPEECH_S:
        result.notes.append(f"{name} has only {speech_s:.1f} s of speech; 10 s or more is more reliable")
    return result


def _read_within_limit(
    files: Mapping[str, bytes], channel: Channel, limits: Limits
) -> Iterator[tuple[str, Audio | AudioError]]:
    """Decode `files` until their total reaches `limits.max_duration_s`: small uploads can decode to hours."""
    files_by_stem: dict[str, dict[str, bytes]] = {}
    for name, content in files.items():  # a headerless file is decoded with its label file
        files_by_stem.setdefault(name.rpartition(".")[0].casefold(), {})[name] = content
    remaining_s: float = limits.max_duration_s
    error = AudioError(f"is past the limit of {remaining_s / 60:g} minutes per speaker, and is skipped")
    for group in files_by_stem.values():
        if remaining_s <= 0:
            yield from dict.fromkeys(group, error).items()
            continue
        for name, audio in read_uploads(group, channel, limits=limits).items():
            remaining_s -= audio.duration_s if isinstance(audio, Audio) else 0
            yield name, audio


@contextmanager
def open_upload(files: Mapping[str, bytes], parent: Path, pattern: str, limits: Limits) -> Iterator[Corpus]:
    """Yield the corpus of an uploaded directory or zip, extracted to a temporary directory in `parent`."""
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as directory:
        yield Corpus.from_uploads(files, directory, lone_folder=None, pattern=pattern, limits=limits)


def enrol_directory(
    files: Mapping[str, bytes],
    parent: Path,
    pattern: str,
    system: Recogniser,
    progress: Progress,
    existing_gallery: Gallery | None = None,
    *,
    limits: Limits,
    channel: Channel = None,
) -> EnrolmentResult:
    """Enrol every speaker of an uploaded directory or zip. See `open_upload`."""
    with open_upload(files, parent, pattern, limits) as corpus:
        channel_corpus = corpus.select_channel(channel)
        speech = {name: channel_corpus.get_utterances(name) for name in corpus.speakers}
        notes = [*corpus.notes, *map(" ".join, corpus.skipped)]
        origins = dict.fromkeys(speech, Origin("Upload"))
        return _enrol_speech(speech, origins, notes, system, progress, existing_gallery)


def enrol_corpus_speakers(
    selection: CorpusSelection,
    names: Sequence[str],
    system: Recogniser,
    progress: Progress,
    existing_gallery: Gallery | None = None,
) -> EnrolmentResult:
    """Enrol the speakers `names` of `selection`, and hold out part of their speech for testing."""
    # The survey finds copies and excerpts, which could otherwise be both enrolled and held out.
    report = survey(selection.corpus.filter(names), scale_progress(progress, 0, 0.5))
    corpus, speech, origins = report.corpus, {}, {}
    overlaps = {*report.overlaps, *(overlap.original for overlap in report.overlaps.values())}
    notes = [" ".join(entry) for entry in corpus.skipped if entry not in selection.corpus.skipped]
    for name in corpus.speakers:
        enrolment_utterances, test_utterances = corpus.split_utterances(name)
        speech[name] = enrolment_utterances[:_MAX_UTTERANCES]
        test_utterances = tuple(utterance for utterance in test_utterances if utterance not in overlaps)
        origins[name] = Origin(corpus.name, selection, name, test_utterances)
    return _enrol_speech(speech, origins, notes, system, scale_progress(progress, 0.5, 1), existing_gallery)


def load_gallery(file_name: str, content: bytes, limits: Limits) -> EnrolmentResult:
    """Load an uploaded gallery, unless its uncompressed size exceeds `limits.max_unpacked_bytes`."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(BytesIO(content)) as archive:  # `load` reports it
        if sum(entry.file_size for entry in archive.infolist()) > (max_bytes := limits.max_unpacked_bytes):
            raise GalleryError(f"{file_name} unpacks to more than {max_bytes / 1e6:g} MB; use fewer speakers")
    try:
        gallery = Gallery.load(content)
    except GalleryError as error:
        raise GalleryError(str(error).replace("the file", file_name, 1)) from None
    notes = [] if gallery.speakers else [f"{file_name} holds no speakers; enrol some, or open another file"]
    origins = dict.fromkeys(gallery.speakers, Origin(file_name))
    return EnrolmentResult(GallerySet(gallery, origins), notes, file_name)


def _enrol_speech(
    speech: SpeechByName,
    origins: Mapping[str, Origin],
    notes: list[str],
    system: Recogniser,
    progress: Progress,
    existing_gallery: Gallery | None,
) -> EnrolmentResult:
    """Enrol `speech` in an empty gallery and, for the names that it has already, in `existing_gallery`."""
    new_notes: list[str] = []
    extension_notes: list[str] = []

    def record_error(error: AudioError) -> None:
        new_notes.append(_format_error(error, error.name))

    gallery = Gallery(system).enroll(speech, progress, record_error, new_notes.append, train=False)
    extended_gallery = None
    if existing_gallery and system.can_extend_templates:
        # Done now, because uploads are deleted before the user answers and not every template stores audio.
        speech = {name: speech[name] for name in gallery.speakers if name in existing_gallery.enrolled}
        extended_gallery = existing_gallery.enroll(
            speech, ignore_progress, record_error, extension_notes.append, train=False
        )
    gallery_set = GallerySet(gallery, {name: origins[name] for name in gallery.speakers})
    return EnrolmentResult(gallery_set, notes + sorted(set(new_notes)), "", extended_gallery, extension_notes)


def _format_error(error: AudioError, name: str) -> str:
    if isinstance(error, ChannelChoiceError):
        return f"{name} has different speech on its channels; choose one under “Options”, and enrol it again"
    return f"{name} {error.reason}"
