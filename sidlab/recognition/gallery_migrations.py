"""Upgrade the manifest and arrays of a gallery that was saved in an earlier format."""

import re
from typing import Any

import numpy as np

from sidlab.io.array_archive import InconsistencyError
from sidlab.names import normalise_name
from sidlab.recognition.calibration.base import OpenSet
from sidlab.recognition.gallery_enrolment import NO_FINGERPRINT
from sidlab.recognition.presets import PRESETS
from sidlab.recognition.state import Arrays
from sidlab.speech.bandwidth import Band
from sidlab.speech.silence_removal import PauseGate

STATISTICS_KEY = "feature_statistics"

_FORMAT_3_CEPSTRAL_MARGIN = 0.08  # of the presets mfcc and lpcc
_FORMAT_3_TRAINING = (160, 28_000, 10_000)  # copies_s, frames_per_voice and max_frames of the preset robust
_OBSOLETE_KEYS = r"calibration/.*|\d+/ampleness|model/(voiceprints/.*|detectors|print.*|odds|threshold)"
_FORMAT_2_KEYS = {
    r"(\d+)/closeness": r"\1/reference_scores",
    r"model/centre": "model/whitening/centre",
    r"model/whitening": "model/whitening/matrix",
    r"model/layer (\d+)": r"model/back_end/layers/\1",
    r"model/(weights|means|variances|shifts|codebooks|spread)": r"model/back_end/\1",
    r"probe features": STATISTICS_KEY,
}


def migrate_format_1(speakers: list[dict]) -> list[dict]:
    """Add indices, which format 1 implies by sorting. Names that collide once normalised are numbered."""
    names = [speaker["name"] for speaker in speakers]
    if names != sorted(set(names)):
        raise InconsistencyError("its manifest's speakers are not in the order of its model")
    migrated, used_names = [], set(names)
    for index, speaker in enumerate(speakers):
        name = normalise_name(speaker["name"])
        while name != speaker["name"] and name in used_names:
            name += " (2)"
        used_names.add(name)
        migrated.append(speaker | {"name": name, "index": index})
    return migrated


def migrate_format_2(speakers: list[dict], arrays: Arrays) -> None:
    """Rename the `arrays` of formats 1 and 2 in place, and add those that format 3 requires."""
    for pattern, replacement in _FORMAT_2_KEYS.items():
        for match in filter(None, [re.fullmatch(pattern, key) for key in arrays]):
            arrays[match.expand(replacement)] = arrays.pop(match[0])
    for index, speaker in enumerate(speakers):
        arrays.setdefault(f"{index}/fingerprint", NO_FINGERPRINT)
        if f"{index}/speech" in arrays:
            arrays[f"{index}/speech_s"] = np.array(float(speaker["audio_s"]))


def migrate_format_3(settings: dict[str, Any], arrays: Arrays) -> None:
    """Give `settings` today's speech detection and decision, in place. A preset stays that preset."""
    for key in [*filter(re.compile(_OBSOLETE_KEYS).fullmatch, arrays)]:
        del arrays[key]
    if settings["pauses"] == PauseGate().to_dict():
        settings["pauses"] = "voice-activity"
    if "embedder" in settings:
        return
    back_end, augmentation, open_set = settings["back_end"], settings["augmentation"], settings["open_set"]
    has_joint_stage = bool(augmentation or settings["whitening"] or back_end["kind"] != "vq")
    settings["keep_audio"] = bool(settings["voiceprints"]) and not has_joint_stage
    settings |= {"voiceprints": settings["voiceprints"] or {}, "shared_band": True}
    training = (augmentation or {}).get("copies_s"), back_end.get("frames_per_voice"), settings["max_frames"]
    if training == _FORMAT_3_TRAINING:
        augmentation |= PRESETS["robust"]["augmentation"]
        back_end |= PRESETS["robust"]["back_end"]
        settings["max_frames"] = PRESETS["robust"]["max_frames"]
    # Each of the two settings had no effect on one kind of gallery, and now has.
    if has_joint_stage or settings["keep_audio"]:
        arrays |= {"model/band": np.array(Band.WIDE)} if "0/speech" in arrays else {}
        settings["open_set"] = open_set and open_set | {"margin": 0}
    elif open_set:
        open_set["strangers_percent"] = OpenSet().strangers_percent
        if open_set["margin"] == _FORMAT_3_CEPSTRAL_MARGIN:  # shift the scores instead, for equal decisions
            open_set["margin"] = 0
            for key in [key for key in arrays if key.endswith("/reference_scores")]:
                arrays[key] = arrays[key] + _FORMAT_3_CEPSTRAL_MARGIN * (arrays[key][0] - arrays[key][1])
