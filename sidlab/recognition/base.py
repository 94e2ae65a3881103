"""The interface of a recogniser. `Gallery` enrols, scores and decides through it alone."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Self

from pydantic import Field

from sidlab._runtime.cache import Cache
from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab.audio import Audio
from sidlab.errors import AudioError, SettingError
from sidlab.features import Features, collect_features
from sidlab.io.decoding import AudioLike, as_audio
from sidlab.limits import MIN_DURATION_S
from sidlab.recognition.calibration.base import Calibrator
from sidlab.recognition.scores import Scorer
from sidlab.recognition.state import Arrays
from sidlab.spec import Spec, find_reason
from sidlab.speech.silence_removal import GatedSpeech, PauseGate
from sidlab.speech.voice_activity import VoiceActivity

type Output = Literal["features", "ranking", "decision"]


class Recogniser[Template, Model](Spec):
    """The settings that turn speech into scores. A `Gallery` holds what is learnt with them.

    A `Template` is one speaker's state and a `Model` is the group's. Both are frozen dataclasses of arrays.
    Subclasses have the setting `open_set`, with None for closed-set identification.
    """

    pauses: PauseGate | None = Field(VoiceActivity(), title="Pause removal")

    @property
    @abstractmethod
    def stores_audio(self) -> bool:
        """Whether templates contain audible speech. It decides privacy notices and file permissions."""

    @property
    def can_extend_templates(self) -> bool:
        """Whether `create_template` accepts `existing`."""
        return True

    @abstractmethod
    def extract_blocks(self, speech: Audio) -> Iterator[Features]:
        """Yield the features of `speech`, whose pauses are already removed, in blocks of frames."""

    @abstractmethod
    def create_template(self, recordings: Iterable[Audio], existing: Template | None = None) -> Template:
        """Create one speaker's template from `recordings` (pauses removed), or add them to `existing`."""

    @abstractmethod
    def fit_model(self, templates: Sequence[Template], progress: Progress = ignore_progress) -> Model:
        """Learn the state that depends on the whole group. The result depends only on seed and order."""

    @abstractmethod
    def create_scorer(self, templates: Sequence[Template], model: Model) -> Scorer:
        """Create a scorer whose outputs are in the order of `templates`."""

    @abstractmethod
    def create_calibrator(
        self, templates: Sequence[Template], scorer: Scorer, durations_s: Sequence[float]
    ) -> Calibrator | None:
        """Create the open-set decision rule, or return None if the best match is always accepted.

        `durations_s` is each speaker's enrolled audio.
        """

    @abstractmethod
    def load_template(self, arrays: Arrays, prefix: str) -> Template:
        """Reverse `dump_state(template, prefix)`, and pop the arrays that were used."""

    @abstractmethod
    def load_model(self, arrays: Arrays, prefix: str) -> Model:
        """Reverse `dump_state(model, prefix)`, and pop the arrays that were used."""

    def memoise_features(self, cache: Cache) -> Self:  # noqa: ARG002
        """Return an equivalent recogniser that may reuse features from the memory of `cache`."""
        return self

    def find_unused_settings(self, output: Output) -> dict[str, str]:
        """Map each setting or group that cannot affect `output` to the reason."""
        if output == "features":
            return {"open_set": "it is not used in feature extraction"}
        if output == "ranking":
            return {"open_set": 'a closed-set experiment never answers "unknown"; set task=open-set'}
        return {}

    def validate_changes(self, paths: Iterable[str], output: Output) -> None:
        """Raise `SettingError` if one of the changed `paths` cannot affect `output`."""
        for path in paths:
            if reason := find_reason(self.find_unused_settings(output), self.expand_path(path)):
                raise SettingError(f"{path} would have no effect: {reason}")

    def remove_pauses(self, audio: AudioLike) -> Audio:
        """Return the speech of a recording. Raises `AudioError` if there is too little."""
        return self.detect_speech(audio)[0]

    def blocks(self, audio: AudioLike) -> Iterator[Features]:
        """Yield the frames of `features` in blocks, so that memory does not grow with the duration.

        Parameters
        ----------
        audio
            An `Audio`, a path or a binary file object.

        Yields
        ------
        Features
            Consecutive frames, with their times in the original recording.
        """
        yield from self.extract_timed_blocks(*self.detect_speech(audio))

    def features(self, audio: AudioLike, progress: Progress = ignore_progress) -> Features:
        """Remove the pauses of a recording and extract its features. Nothing is cached.

        Parameters
        ----------
        audio
            An `Audio`, a path or a binary file object.
        progress
            Called with the seconds processed and the recording's duration.

        Returns
        -------
        Features
            `values` are float32, (n_frames, n_streams, n_dims). `times_s` are in the original recording.

        Raises
        ------
        AudioError
            If the recording is silent or shorter than one frame.
        """
        speech, detection = self.detect_speech(audio := as_audio(audio))
        blocks = self.extract_timed_blocks(speech, detection)
        return collect_features(blocks, speech.duration_s, lambda time_s: progress(time_s, audio.duration_s))

    def detect_speech(self, audio: AudioLike) -> tuple[Audio, GatedSpeech | None]:
        audio = as_audio(audio).rescale_extremes()
        detection = self.pauses(audio) if self.pauses else None
        speech = detection.audio if detection else audio
        if speech.duration_s < MIN_DURATION_S:
            raise _create_too_short_error(speech)
        if speech.is_silent:
            raise AudioError("contains only silence")
        return speech, detection

    def extract_timed_blocks(self, speech: Audio, detection: GatedSpeech | None) -> Iterator[Features]:
        """Yield the blocks of `speech` with the times before `detection`, or raise if there are none."""
        n_frames = 0
        for block in self.extract_blocks(speech):
            n_frames += len(block)
            yield Features(block.values, detection.restore_times_s(block.times_s)) if detection else block
        if not n_frames:
            raise _create_too_short_error(speech)


def _create_too_short_error(speech: Audio) -> AudioError:
    return AudioError(f"holds only {speech.duration_s:.2f} s of sound; record a second or more")
