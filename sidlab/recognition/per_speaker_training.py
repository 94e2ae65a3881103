"""Per-speaker training, as in both papers: each template is a set of codebooks, and no audio is stored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.parallel import Progress
from sidlab.audio import Audio, Doubles
from sidlab.errors import AudioError
from sidlab.features import sample_frames
from sidlab.recognition.augmentation import RATE_HZ
from sidlab.recognition.backends.vq import VQ, CodebookModel
from sidlab.recognition.calibration.margin import compute_reference_scores
from sidlab.recognition.frame_scorer import FrameScorer, SystemModel
from sidlab.recognition.pipeline import FramePipeline
from sidlab.recognition.scores import Scorer
from sidlab.recognition.speech_template import SpeechTemplate
from sidlab.recognition.state import Arrays
from sidlab.recognition.verifiers import VoiceStatistics
from sidlab.spec import generator
from sidlab.speech.bandwidth import Band, detect_band, limit_band


@dataclass(frozen=True, eq=False)
class NarrowCodebooks(CodebookModel):
    """Codebooks of the telephone band. `source_band` is the `Band` of the speech before filtering."""

    source_band: NDArray[np.integer]


@dataclass(frozen=True, eq=False)
class CodebookTemplate(CodebookModel):
    """One speaker's codebooks. `reference_scores` are for `MarginCalibrator`, and may be empty."""

    reference_scores: Doubles
    narrow: NarrowCodebooks | None = None
    voiceprint: VoiceStatistics | None = None


@dataclass(frozen=True)
class PerSpeakerTraining:
    """The enrolment methods of a `System` whose speakers are modelled independently."""

    stores_audio = False
    template_type = CodebookTemplate

    system: FramePipeline
    back_end: VQ

    def create_template(self, recordings: Iterable[Audio], _existing: None) -> CodebookTemplate:
        system = self.system
        if not (system.open_set or system.shared_band):
            model = self._train_codebooks(recordings)
            return CodebookTemplate(model.codebooks, model.spread, np.empty(0))
        sample = SpeechTemplate.from_recordings([], rng := generator(system.seed, "sample"))

        def sample_recordings() -> Iterator[Audio]:
            nonlocal sample
            for speech in recordings:
                addition = SpeechTemplate.from_recordings([speech], rng)
                sample = sample.merge(addition, rng) if sample.speech_s else addition
                yield speech

        model = self._train_codebooks(sample_recordings())
        template = CodebookTemplate(model.codebooks, model.spread, np.empty(0))
        if system.shared_band:
            template = replace(template, narrow=self._train_narrow_codebooks(sample))
        if not system.open_set:
            return template
        scorer = FrameScorer(system, SystemModel(CodebookModel.from_speakers([model])))
        scores = compute_reference_scores(
            lambda speech: scorer.score_speech(speech).similarities[0], sample.get_samples()
        )
        return replace(template, reference_scores=scores, voiceprint=system.compute_voiceprint(sample))

    def fit_model(self, _templates: Sequence[CodebookTemplate], _progress: Progress) -> None:
        """Learn nothing: the templates are the model."""

    def load_model(self, _arrays: Arrays, _prefix: str) -> None:
        """Load nothing: the templates are the model."""

    def create_frame_scorers(
        self, templates: Sequence[CodebookTemplate], _model: None
    ) -> Callable[[Band], FrameScorer]:
        """Use the narrow codebooks if every speaker has them, and any speaker or the probe is not wide."""
        narrow = [template.narrow for template in templates if template.narrow]
        has_narrow = len(narrow) == len(templates)
        gallery_band = max((int(codebooks.source_band) for codebooks in narrow), default=Band.WIDE)

        @cache
        def get_scorer(is_narrow: bool) -> FrameScorer:
            codebooks = CodebookModel.from_speakers(narrow if is_narrow else templates)
            return FrameScorer(
                self.system, SystemModel(codebooks, band=Band.NARROW if is_narrow else Band.WIDE)
            )

        return lambda band: get_scorer(has_narrow and max(band, gallery_band) > Band.WIDE)

    def get_reference_scores(
        self, templates: Sequence[CodebookTemplate], _scorer: Scorer, index: int
    ) -> Doubles:
        return templates[index].reference_scores

    def _train_codebooks(self, recordings: Iterable[Audio]) -> CodebookModel:
        blocks = (*self.system.extract_blocks(speech) for speech in recordings)
        rng = generator(self.system.seed, "enrol")
        return self.back_end.train_codebooks(sample_frames(blocks, self.system.max_frames, rng), rng)

    def _train_narrow_codebooks(self, sample: SpeechTemplate) -> NarrowCodebooks | None:
        speech = Audio(sample.get_samples(), RATE_HZ)
        try:
            model = self._train_codebooks([limit_band(speech, Band.NARROW)])
        except AudioError:  # the sample has too few frames for a codebook that all the speech could fill
            return None
        return NarrowCodebooks(model.codebooks, model.spread, np.array(detect_band(speech)))
