"""The gallery's file format: a JSON manifest and arrays in one NumPy archive. See docs/formats.md."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.parallel import map_in_threads
from sidlab.audio import Audio
from sidlab.errors import AudioError, GalleryError
from sidlab.io.array_archive import (
    ArchiveSource,
    InconsistencyError,
    define_archive_kind,
    read_archive,
    write_archive,
)
from sidlab.names import normalise_name
from sidlab.recognition.augmentation import RATE_HZ, create_test_signal
from sidlab.recognition.base import Recogniser
from sidlab.recognition.gallery_enrolment import Enrolment
from sidlab.recognition.gallery_migrations import (
    STATISTICS_KEY,
    migrate_format_1,
    migrate_format_2,
    migrate_format_3,
)
from sidlab.recognition.presets import parse_system
from sidlab.recognition.state import dump_state
from sidlab.recognition.system import System
from sidlab.speech.bandwidth import Band, detect_band

FORMAT = 4
GALLERY_OUTPUT = define_archive_kind("gallery")

_STATISTICS_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class GroupState:
    """The state learnt from all speakers. `model` is None for a recogniser that learns nothing from them."""

    model: Any


def write_gallery(
    file: BinaryIO, system: Recogniser, enrolled: Mapping[str, Enrolment], state: GroupState
) -> None:
    """Write a gallery whose `enrolled` is in model order. Anything that reading would reject is rejected."""
    try:
        _validate_state(system, enrolled, state)
    except InconsistencyError as error:
        raise GalleryError(f"the gallery cannot be saved: {error}") from None
    arrays = dump_state(state.model, "model")
    speakers = []
    for index, (name, entry) in enumerate(enrolled.items()):  # keyed by index: names never become file names
        speakers.append({"name": name, "index": index, "audio_s": entry.audio_s})
        arrays |= dump_state(entry.template, str(index)) | {f"{index}/fingerprint": entry.fingerprint}
    # A user's code can be edited after saving. Code with random output cannot be checked.
    if not system.is_builtin and _has_statistics(system, statistics := _compute_statistics(system)):
        arrays[STATISTICS_KEY] = statistics
    write_archive(file, "gallery", FORMAT, {"system": system.to_dict(), "speakers": speakers}, arrays)


def read_gallery(source: ArchiveSource) -> tuple[Recogniser, dict[str, Enrolment], GroupState | None]:
    """Read and validate a gallery of any format.

    The state is None if it has no speakers or must be fitted again, as after a change to a user's code.
    """
    with read_archive(source, "gallery", FORMAT, GalleryError) as (manifest, arrays):
        speakers = manifest["speakers"]
        if manifest["format"] == 1:
            speakers = migrate_format_1(speakers)
        speakers.sort(key=lambda speaker: speaker["index"])
        names = [normalise_name(str(speaker["name"])) for speaker in speakers]
        if [speaker["index"] for speaker in speakers] != list(range(len(set(names)))):
            raise InconsistencyError("its manifest omits or repeats a speaker")
        if manifest["format"] <= 2:
            migrate_format_2(speakers, arrays)
        if manifest["format"] <= 3:
            migrate_format_3(manifest["system"], arrays)
        system = parse_system(manifest["system"])
        is_stale = STATISTICS_KEY in arrays and not _has_statistics(system, arrays.pop(STATISTICS_KEY))
        if is_stale and not system.stores_audio:
            parts = ", ".join(part.kind for part in system.iterate_parts() if not part.is_sidlab_class)
            raise GalleryError(
                f"{parts} gives other features than when the gallery was saved; "
                "restore its code, or enrol the speakers in a new gallery"
            )
        enrolled, state = {}, None
        for index, (name, speaker) in enumerate(zip(names, speakers, strict=True)):
            template = system.load_template(arrays, str(index))
            fingerprint = arrays.pop(f"{index}/fingerprint")
            enrolled[name] = Enrolment(template, float(speaker["audio_s"]), fingerprint)
        if enrolled:
            state = GroupState(system.load_model(arrays, "model"))
            if manifest["format"] <= 3 and isinstance(system, System) and system.stores_audio:
                is_stale |= _upgrade_speech(system, enrolled)
            if not is_stale:
                _validate_state(system, enrolled, state)
    return system, enrolled, None if is_stale else state


def _upgrade_speech(system: System, enrolled: dict[str, Enrolment]) -> bool:
    """Add voiceprints to the stored speech of formats 1 to 3. Return whether the model must be refitted."""
    templates = [entry.template for entry in enrolled.values()]
    for name, voiceprint in zip(enrolled, map_in_threads(system.compute_voiceprint, templates), strict=True):
        enrolled[name] = enrolled[name]._replace(
            template=replace(enrolled[name].template, voiceprint=voiceprint)
        )
    return any(detect_band(Audio(template.get_samples(), RATE_HZ)) != Band.WIDE for template in templates)


def _validate_state(system: Recogniser, enrolled: Mapping[str, Enrolment], state: GroupState) -> None:
    """Score a test signal, to confirm that the arrays fit the settings and give one score per speaker."""
    if not enrolled:
        return
    try:
        templates = [entry.template for entry in enrolled.values()]
        scorer = system.create_scorer(templates, state.model)
        try:
            scores = scorer.score_audio(create_test_signal(0.3))
        except AudioError:  # its frames are longer than that
            scores = scorer.score_audio(create_test_signal(5))
        if not len(scores.values) == len(scores.distortions) == len(enrolled):
            raise InconsistencyError(
                f"it lists {len(enrolled)} speakers and its model has {len(scores.values)}"
            )
        durations_s = [entry.audio_s for entry in enrolled.values()]
        if calibrator := system.create_calibrator(templates, scorer, durations_s):
            calibrator.compute_log_odds(scores, len(enrolled) - 1)
    except InconsistencyError:
        raise
    except (AudioError, LookupError, ValueError) as error:
        raise InconsistencyError(f"its arrays do not fit its settings ({error})") from error


def _compute_statistics(system: Recogniser) -> NDArray:
    """Compute the mean and standard deviation of each feature of the test signal."""
    values = system.features(create_test_signal(5)).values
    return np.stack([values.mean(axis=0), values.std(axis=0)])


def _has_statistics(system: Recogniser, expected: NDArray) -> bool:
    actual, tolerance = _compute_statistics(system), _STATISTICS_TOLERANCE * np.linalg.norm(expected)
    return actual.shape == expected.shape and bool(np.linalg.norm(actual - expected) <= tolerance)
