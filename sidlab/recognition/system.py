"""System: the frame-based recogniser of both papers and of `robust`."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any

from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab.audio import Audio
from sidlab.recognition.backends.vq import VQ
from sidlab.recognition.base import Output
from sidlab.recognition.calibration.base import Calibrator
from sidlab.recognition.calibration.evidence import EvidenceCalibrator
from sidlab.recognition.calibration.margin import MarginCalibrator
from sidlab.recognition.joint_training import JointTraining
from sidlab.recognition.per_speaker_training import PerSpeakerTraining
from sidlab.recognition.pipeline import FramePipeline
from sidlab.recognition.scores import Scorer
from sidlab.recognition.state import Arrays, load_state
from sidlab.recognition.system_scorer import SystemScorer
from sidlab.recognition.verifiers import VoiceStatistics


class System(FramePipeline[Any, Any]):
    """A recogniser that extracts frames, scores each with a back end and averages over the recording.

    A stage that learns from all speakers at once declares `requires_enrolment_audio`: augmentation,
    whitening and every back end but `VQ`. A system with such a stage, or with `keep_audio`, stores up to 60 s
    of each speaker's speech. Any other stores no audio.

    References
    ----------
    Iliadi and Bleeck, section 3; Colombi et al. (1993), section 2.3.
    """

    @property
    def _training(self) -> JointTraining | PerSpeakerTraining:
        """The strategy that defines the types of this system's templates and model."""
        is_joint = any(getattr(stage, "requires_enrolment_audio", False) for _, stage in self)
        if isinstance(self.back_end, VQ) and not (is_joint or self.keep_audio):
            return PerSpeakerTraining(self, self.back_end)
        return JointTraining(self)

    @property
    def stores_audio(self) -> bool:
        return self._training.stores_audio

    @property
    def can_extend_templates(self) -> bool:
        return self.stores_audio

    def create_template(self, recordings: Iterable[Audio], existing: Any = None) -> Any:
        return self._training.create_template(recordings, existing)

    def fit_model(self, templates: Sequence[Any], progress: Progress = ignore_progress) -> Any:
        return self._training.fit_model(templates, progress)

    def create_scorer(self, templates: Sequence[Any], model: Any) -> SystemScorer:
        voiceprints, score_voiceprint = self._get_voiceprints(templates), None
        if self.voiceprints and voiceprints:
            score_voiceprint = self.voiceprints.create_score_function(voiceprints)
        return SystemScorer(self, self._training.create_frame_scorers(templates, model), score_voiceprint)

    def create_calibrator(
        self, templates: Sequence[Any], scorer: Scorer, durations_s: Sequence[float]
    ) -> Calibrator | None:
        if not self.open_set:
            return None
        voiceprints = self._get_voiceprints(templates)
        embeddings = (getattr(template, "embedding", None) for template in templates)
        if statistics := voiceprints or [*filter(None, embeddings)]:
            weight = self.voiceprints.weight if self.voiceprints and voiceprints else 0
            return EvidenceCalibrator(self.open_set, statistics, weight, self.back_end.has_background_model)
        get_reference_scores = cache(partial(self._training.get_reference_scores, templates, scorer))
        return MarginCalibrator(self.open_set, durations_s, get_reference_scores)

    def _get_voiceprints(self, templates: Sequence[Any]) -> list[VoiceStatistics]:
        """List the speakers' voiceprints, or none if one lacks it, as a codebook from release 0.1 does."""
        voiceprints = [template.voiceprint for template in templates]
        return voiceprints if self.voiceprints and self.open_set and all(voiceprints) else []

    def load_template(self, arrays: Arrays, prefix: str) -> Any:
        return load_state(self._training.template_type, arrays, prefix)

    def load_model(self, arrays: Arrays, prefix: str) -> Any:
        return self._training.load_model(arrays, prefix)

    def find_unused_settings(self, output: Output) -> dict[str, str]:
        unused = super().find_unused_settings(output)
        if output == "features":
            paths = ["augmentation", "whitening", "emphasis", "voiceprints", "max_frames", "seed"]
            paths += ["shared_band", "keep_audio"]
            # With voiced-frame selection, the codebook's size sets the minimum number of frames.
            return unused | dict.fromkeys(paths + ["back_end"] * (not self.selection), unused["open_set"])
        if self.augmentation and not self.augmentation.noisy:
            unused["augmentation.least_snr_db"] = "augmentation.noisy is 0"
        if output != "decision" or not self.open_set:
            return unused | {"voiceprints": unused.get("open_set", "open_set is null")}
        if not self.back_end.has_background_model:
            unused["voiceprints.weight"] = "the voiceprint alone decides for a codebook"
        return unused
