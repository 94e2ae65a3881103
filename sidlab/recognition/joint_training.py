"""Joint training: templates store speech, and the whole group is trained again after every change."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sidlab._runtime.parallel import Progress, map_in_threads, scale_progress, use_one_blas_thread
from sidlab.audio import Audio, Doubles, Floats
from sidlab.features import Features, sample_frames
from sidlab.recognition.augmentation import RATE_HZ, AugmentationSources, AugmentedSpeech, synthesise_impostor
from sidlab.recognition.backends import TrainingSet
from sidlab.recognition.calibration.margin import compute_reference_scores
from sidlab.recognition.frame_scorer import FrameScorer, SystemModel
from sidlab.recognition.pipeline import FramePipeline
from sidlab.recognition.scores import Scorer
from sidlab.recognition.speech_template import SpeechTemplate
from sidlab.recognition.state import Arrays, load_state
from sidlab.recognition.whitening import WhiteningTransform
from sidlab.spec import generator
from sidlab.speech.bandwidth import Band, detect_band, limit_band

_MIN_VOICES = 10  # a smaller group is padded with synthetic impostors
_IMPOSTOR_FRACTION = 0.25  # of `copies_s`: impostors share one class, so each needs less speech
_MAX_TRAINING_BYTES = 10**9


@dataclass(frozen=True)
class JointTraining:
    """The enrolment methods of a `System` with a stage that learns from all speakers at once."""

    stores_audio = True
    template_type = SpeechTemplate

    system: FramePipeline

    def create_template(self, recordings: Iterable[Audio], existing: SpeechTemplate | None) -> SpeechTemplate:
        template = SpeechTemplate.from_recordings(recordings, rng := generator(self.system.seed, "enrol"))
        if existing:
            template = existing.merge(template, rng)
        template.validate_duration()
        return replace(template, voiceprint=self.system.compute_voiceprint(template))

    def fit_model(self, templates: Sequence[SpeechTemplate], progress: Progress) -> SystemModel:
        use_one_blas_thread()
        system, voices = self.system, [template.get_samples() for template in templates]
        band = (
            max(detect_band(Audio(voice, RATE_HZ)) for voice in voices) if system.shared_band else Band.WIDE
        )
        training_set = self._build_training_set(voices, band, scale_progress(progress, 0, 0.4))
        whitening = system.whitening.fit(training_set.values) if system.whitening else None
        if whitening:
            chunks = np.array_split(training_set.values, 1 + len(training_set.values) // 4096)
            list(map_in_threads(lambda values: np.copyto(values, whitening(values)), chunks))
        back_end = system.back_end.fit(
            training_set, generator(system.seed, "train"), scale_progress(progress, 0.4, 1)
        )
        return SystemModel(back_end, whitening, band)

    def load_model(self, arrays: Arrays, prefix: str) -> SystemModel:
        return SystemModel(
            load_state(self.system.back_end.model_type, arrays, f"{prefix}/back_end"),
            load_state(WhiteningTransform, arrays, f"{prefix}/whitening") if self.system.whitening else None,
            Band(int(arrays.pop(f"{prefix}/band"))),
        )

    def create_frame_scorers(
        self, _templates: Sequence[SpeechTemplate], model: SystemModel
    ) -> Callable[[Band], FrameScorer]:
        """Use one model for every probe, because augmentation has trained it on narrower bands too."""
        scorer = FrameScorer(self.system, model)
        return lambda _: scorer

    def get_reference_scores(
        self, templates: Sequence[SpeechTemplate], scorer: Scorer, index: int
    ) -> Doubles:
        samples = templates[index].get_samples()
        return compute_reference_scores(
            lambda speech: scorer.score_audio(speech).similarities[index], samples
        )

    def _build_training_set(self, voices: list[Floats], band: Band, progress: Progress) -> TrainingSet:
        """Extract the frames within `band` of `voices`, and of synthetic impostors for a small group."""
        system, n_speakers, rng = self.system, len(voices), generator(self.system.seed, "scene")
        sources = AugmentationSources.from_speech(voices, rng) if system.augmentation else None
        n_impostors = _MIN_VOICES - n_speakers if system.back_end.has_background_model else 0
        voices = voices + [
            synthesise_impostor(voices[index % n_speakers], rng) for index in range(n_impostors)
        ]
        frame = next(system.extract_blocks(Audio(voices[0][:RATE_HZ], RATE_HZ))).values[0]
        n_frames = min(system.max_frames, _MAX_TRAINING_BYTES // (len(voices) * frame.nbytes))

        def extract_frames(label: int) -> Floats:
            rng = generator(system.seed, "copies", label)
            speech = AugmentedSpeech(Audio(voices[label], RATE_HZ), np.full(1, np.inf, np.float32))
            if system.augmentation and sources:
                copies_s = system.augmentation.copies_s * (1 if label < n_speakers else _IMPOSTOR_FRACTION)
                augment = system.augmentation.model_copy(update={"copies_s": copies_s})
                speech = augment(voices[label], sources, rng)
            blocks = system.extract_blocks(limit_band(speech.audio, band))
            return sample_frames(_append_weights(blocks, speech), n_frames, rng)

        values, speech_weights = np.empty((len(voices) * n_frames, *frame.shape), np.float32), []
        counts: list[int] = []
        for frames in map_in_threads(extract_frames, range(len(voices)), progress=progress):
            values[sum(counts) :][: len(frames)] = frames[..., :-1]
            counts.append(len(frames))
            speech_weights.append(frames[:, 0, -1].copy())

        labels = np.repeat(np.arange(len(voices)), counts)
        return TrainingSet(values[: len(labels)], labels, np.concatenate(speech_weights), n_speakers)


def _append_weights(blocks: Iterable[Features], speech: AugmentedSpeech) -> Iterator[Features]:
    """Append each frame's speech weight as a last dimension, so that sampling keeps the two aligned."""
    for block in blocks:
        weights = speech.compute_speech_weights(block.times_s)[:, None, None]
        column = np.broadcast_to(weights, (*block.values.shape[:2], 1))
        yield Features(np.concatenate([block.values, column], axis=2), block.times_s)
