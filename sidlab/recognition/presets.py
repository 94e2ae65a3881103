"""The named systems: the built-in presets and the registered plug-ins."""

from typing import Any

lazy from sidlab.embeddings.model_file import has_model
lazy from sidlab.plugins import load_plugins
lazy from sidlab.recognition.base import Recogniser
lazy from sidlab.recognition.embedding import EmbeddingRecogniser
lazy from sidlab.recognition.fusion import FusedSystem
lazy from sidlab.recognition.system import System
lazy from sidlab.spec import select_option

DEFAULT_SYSTEM = "robust"
CUSTOM = "custom"

_COLOMBI = {"selection": "voiced-frames", "back_end": {"kind": "vq", "learner": "lbg", "squared": True}}

# Plain settings, so that the command line can list the names without loading the models.
PRESETS: dict[str, dict[str, Any]] = {
    "robust": {
        "front_end": "cochleagram",
        "transforms": {"delta": {"kind": "appended-delta", "n_frames": 1}},
        "augmentation": {"copies_s": 320},
        "whitening": {},
        "back_end": {"kind": "network", "frames_per_voice": 56_000},
        "emphasis": {},
        "open_set": {"n_rivals": 1},
        "max_frames": 16_000,
    },
    "sai-boxes": {
        "front_end": {"kind": "sai", "cutting": "tiling"},
        "back_end": {"kind": "vq", "decision": "vote"},
        "max_frames": 3000,
    },
    "sai": {"front_end": "sai"},
    "mfcc": {"front_end": "mfcc"},
    "lpcc": {"front_end": "lpcc", **_COLOMBI},
    "payton": {"front_end": "payton", **_COLOMBI},
}
# These exist without a speaker model, and raise `ModelError` when they are used.
MODEL_PRESETS: dict[str, dict[str, Any]] = {
    "neural": {"embedder": "speaker-model", "open_set": {"n_rivals": 1}},
    "fused": {**PRESETS["robust"], "kind": "fused-system", "embedder": "speaker-model"},
}
PLUGIN_PRESETS: dict[str, dict[str, Any]] = {}


def list_systems(*, include_unavailable: bool = False) -> list[str]:
    """List the names that `preset` accepts: the built-in systems, then the plug-ins.

    "neural" and "fused" are listed only where there is a speaker model, or with `include_unavailable`.
    """
    load_plugins()
    return [*PRESETS, *(MODEL_PRESETS if include_unavailable or has_model() else ()), *PLUGIN_PRESETS]


def select_default_system() -> str:
    """Return the name of a new gallery's system: "fused" where there is a speaker model, else "robust"."""
    return "fused" if has_model() else DEFAULT_SYSTEM


def preset(name: str = DEFAULT_SYSTEM) -> Recogniser:
    """Return the settings of a named system.

    Parameters
    ----------
    name
        "robust", "sai-boxes", "sai", "mfcc", "lpcc", "payton", "neural", "fused", or a plug-in's name.

    Returns
    -------
    Recogniser
        A `System`, or an `EmbeddingRecogniser` for "neural" and embedding plug-ins. `replace` changes it.

    Raises
    ------
    SettingError
        If there is no system of that name.
    """
    load_plugins()
    return parse_system(select_option(PRESETS | MODEL_PRESETS | PLUGIN_PRESETS, name, "system"))


def parse_system(value: Recogniser | str | dict[str, Any]) -> Recogniser:
    """Convert a preset's name, or the result of any recogniser's `to_dict`, to a recogniser."""
    if not isinstance(value, dict):
        return preset(value) if isinstance(value, str) else value
    if value.get("kind") == FusedSystem.kind:
        return FusedSystem.from_dict(value)
    return (EmbeddingRecogniser if "embedder" in value else System).from_dict(value)


def get_system_name(system: Recogniser) -> str:
    """Return the name of the preset that equals `system`, or "custom"."""
    return next((name for name in list_systems(include_unavailable=True) if preset(name) == system), CUSTOM)
