"""A pretrained speaker embedding network, run by sherpa-onnx."""

import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from sidlab.audio import Audio, Floats
from sidlab.embeddings.base import Embedder
from sidlab.embeddings.model_file import (
    DOWNLOAD_SHA256,
    ModelFile,
    find_model_file,
    get_override_path,
    has_model,
    require_runtime,
)
from sidlab.embeddings.model_validation import find_valid_model
from sidlab.embeddings.sherpa_runtime import RATE_HZ, compute_embedding, create_extractor
from sidlab.errors import AudioError, ModelError
from sidlab.spec import Spec

_load_lock = threading.Lock()


class SpeakerModel(Embedder):
    """The pretrained network that `SIDLAB_MODEL` names, or else the downloaded one.

    The settings identify a model and never locate one. By default they are those of the model that is present
    when the object is created. Embedding raises `ModelError` unless that model is present.

    References
    ----------
    Wang et al. (2023), CAM++, arXiv:2303.00332: the model that `sidlab model download` fetches.
    """

    sha256: str = Field(
        "", pattern="^([0-9a-f]{64})?$", title="Checksum", description="Any other model is refused."
    )
    file_name: str = Field("", max_length=255, title="File name", description="Names the model in messages.")

    @model_validator(mode="before")
    @classmethod
    def _identify_model(cls, data: Any) -> Any:
        settings = {"kind": data} if isinstance(data, str) else data
        if isinstance(settings, dict) and not settings.get("sha256"):
            with suppress(ModelError):  # presets and saved runs exist without a model
                file = find_model_file()
                # A name that is not valid UTF-8 could not be saved.
                return settings | {
                    "sha256": file.sha256,
                    "file_name": file.path.name.encode(errors="replace").decode(),
                }
        return data

    def __eq__(self, other: object) -> bool:
        """Compare checksums only, because a renamed file is the same model."""
        return isinstance(other, SpeakerModel) and self.sha256 == other.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)

    def find_file(self) -> ModelFile:
        """Return this model's file. Raises `ModelError` if it is absent or invalid, or another is present."""
        require_runtime()
        file = None if self.sha256 and not has_model() else find_valid_model()
        if file and file.sha256 == self.sha256:
            return file
        if not self.sha256:
            raise ModelError("the system was created before there was a speaker model; create it again")
        actual = (
            f"the current one is {_format_model(file.path.name, file.sha256)}" if file else "there is none"
        )
        remedy = "set SIDLAB_MODEL to the required file"
        if self.sha256 == DOWNLOAD_SHA256:
            remedy = "unset SIDLAB_MODEL and " * bool(get_override_path()) + "run `sidlab model download`"
        expected = _format_model(self.file_name, self.sha256)
        raise ModelError(f"the speaker model {expected} is required, and {actual}; {remedy}")

    def embed_audio(self, speech: Audio) -> Floats:
        file = self.find_file()
        with _load_lock:
            extractor = _load_extractor(file)
        embedding = compute_embedding(extractor, speech.resample(RATE_HZ).normalise().samples)
        if not (np.isfinite(embedding).all() and embedding.any()):
            raise AudioError(f"gets an embedding that is zero or not finite from {file.path.name}")
        return embedding


def require_models(*specs: Spec) -> None:
    """Raise `ModelError` unless every `SpeakerModel` within `specs` can run."""
    for model in {part for spec in specs for part in spec.iterate_parts() if isinstance(part, SpeakerModel)}:
        model.find_file()


def _format_model(file_name: str, sha256: str) -> str:
    return f"{file_name} (SHA-256 {sha256[:12]})"


@lru_cache(maxsize=1)
def _load_extractor(file: ModelFile) -> Any:
    return create_extractor(file.path)
