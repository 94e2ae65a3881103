"""The settings and feature extraction of a frame-based recogniser."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
from pydantic import Field, model_validator

from sidlab._runtime.cache import Cache
from sidlab.audio import Audio
from sidlab.errors import AudioError
from sidlab.features import Features
from sidlab.frontends import FrontEnd
from sidlab.frontends.sai import SAI
from sidlab.frontends.transforms import Transforms
from sidlab.recognition.augmentation import Augmentation
from sidlab.recognition.backends import BackEnd
from sidlab.recognition.backends.vq import VQ
from sidlab.recognition.base import Recogniser
from sidlab.recognition.calibration.base import OpenSet
from sidlab.recognition.speech_template import SpeechTemplate
from sidlab.recognition.verifiers import VoiceStatistics
from sidlab.recognition.voiceprints import Voiceprints
from sidlab.recognition.whitening import Whitening
from sidlab.spec import generator
from sidlab.speech.frame_selection import VoicedFrames
from sidlab.speech.frame_weighting import FrameWeighting

_MAX_MEMOISED_BYTES = 2 * 10**6  # of one recording: enough for cepstra or one box, but not for 154 boxes
_SAVED_SETTINGS = {"pauses", "front_end", "transforms", "selection", "back_end", "max_frames", "seed"}
# Systems that enrol the same speech share its voiceprint, which is freed with the last of their galleries.
_voiceprints_in_use = WeakValueDictionary[tuple, VoiceStatistics]()


class FramePipeline[Template, Model](Recogniser[Template, Model]):
    """The stages of a `System`, in the order in which they apply."""

    front_end: FrontEnd = Field(SAI(), title="Front end", description="How sound becomes feature vectors.")
    transforms: Transforms = Field(
        Transforms(), title="Transforms", description="Changes to the features, before any frame is dropped."
    )
    selection: VoicedFrames | None = Field(
        None, title="Voiced frames", description="Uses only voiced speech."
    )
    augmentation: Augmentation | None = Field(
        None, title="Degraded enrolment", description="Enrols on copies in random noises, rooms and channels."
    )
    whitening: Whitening | None = Field(
        None, title="Whitening", description="Decorrelates the enrolled speakers' features."
    )
    back_end: BackEnd = Field(VQ(), title="Back end", description="How speakers are modelled and compared.")
    emphasis: FrameWeighting | None = Field(
        None, title="Frame weights", description="Frames above the background noise get more weight."
    )
    voiceprints: Voiceprints | None = Field(
        Voiceprints(), title="Voiceprints", description="A whole-clip embedding for the open-set decision."
    )
    open_set: OpenSet | None = Field(
        OpenSet(), title="Unknown voices", description="When the best match is named. Without it, always."
    )
    shared_band: bool = Field(
        True, title="Shared band", description="Compares frames within the band that all the speech has."
    )
    keep_audio: bool = Field(
        False, title="Keep audio", description="Stores speech even if no stage needs it, to add more later."
    )
    max_frames: int = Field(
        6000, ge=100, le=100_000, title="Frames kept", description="Longer enrolment speech is sampled down."
    )
    seed: int = Field(0, ge=0, le=2**31, title="Seed", description="Fixes every random choice in enrolment.")

    @model_validator(mode="before")
    @classmethod
    def _restore_released_band(cls, data: Any) -> Any:
        """Turn `shared_band` off in the complete settings that release 0.1 saved, so its runs repeat."""
        is_complete = isinstance(data, dict) and data.keys() >= _SAVED_SETTINGS
        return {"shared_band": False} | data if is_complete else data

    def extract_blocks(self, speech: Audio) -> Iterator[Features]:
        blocks = self.transforms(lambda: self._validate_blocks(self.front_end.blocks(speech)))
        return self.selection(blocks, speech, self.back_end.min_frames) if self.selection else blocks

    def compute_voiceprint(self, speech: SpeechTemplate) -> VoiceStatistics | None:
        """Compute a speaker's voiceprint, or return None if no decision would use it."""
        if not (self.voiceprints and self.open_set):
            return None
        key = self.voiceprints, self.seed, float(speech.speech_s), hashlib.sha256(speech.speech).digest()
        if not (voiceprint := _voiceprints_in_use.get(key)):
            rng = generator(self.seed, "voiceprint")
            voiceprint = self.voiceprints.compute_statistics(
                speech.get_samples(), float(speech.speech_s), rng
            )
        return _voiceprints_in_use.setdefault(key, voiceprint)

    def memoise_features(self, cache: Cache) -> Self:
        if not self.front_end.is_builtin:  # its code can change while the cache lives
            return self
        return self.model_copy(update={"front_end": _MemoisedFrontEnd(self.front_end, cache)})

    def _validate_blocks(self, blocks: Iterator[Features]) -> Iterator[Features]:
        """Reject invalid output of a user's front end, because kernels check nothing."""
        is_builtin = self.front_end.is_builtin
        for block in blocks:
            if not (is_builtin or (block.values.ndim == 3 and np.isfinite(block.values).all())):
                raise AudioError(
                    f"gets invalid features from the front end {self.front_end.kind}; "
                    "they must be finite, with shape (n_frames, n_streams, n_dims)"
                )
            yield block


@dataclass(frozen=True)
class _MemoisedFrontEnd:
    """Runs a front end once per signal, for any number of folds, transforms and learners."""

    front_end: FrontEnd
    cache: Cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self.front_end, name)

    def blocks(self, audio: Audio) -> Iterator[Features]:
        key = self.front_end, audio.compute_digest()
        if (cached_blocks := self.cache.get_from_memory(key)) is None:
            blocks, buffer, n_bytes = self.front_end.blocks(audio), [], 0
            for block in blocks:
                buffer.append(block)
                if (n_bytes := n_bytes + block.values.nbytes) > _MAX_MEMOISED_BYTES:
                    yield from chain(buffer, blocks)
                    return
            cached_blocks = [Features.from_blocks(buffer)] if buffer else []
            self.cache.put_in_memory(key, cached_blocks, n_bytes)
        yield from cached_blocks
