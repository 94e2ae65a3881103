"""Evaluation protocols: the number of speakers, and the split of their speech into enrolment and trials.

A protocol reads only the utterances that it needs, and the parts of a split share no sample.
"""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, Self

from pydantic import Field

from sidlab._runtime.grouping import group_by
from sidlab.corpora import Corpus, Utterance
from sidlab.experiments.engine.clips import Clip, Segment, Segments, crop_segments, sum_durations_s
from sidlab.noise import Channel, TelephoneLine
from sidlab.spec import Spec

MIN_SPEECH_S = 1.0  # per part of a split: slightly more than one frame per codeword, for 64 codewords
TALKER_DURATION_S = 15.0  # per babble talker
N_SESSIONS = 5
FOLDS = ((1, 2, 3), (2, 3, 4), (3, 4, 5))  # enrolment sessions (Colombi et al., Table 1)
_TEST_SESSIONS = {fold: sorted(set(range(1, N_SESSIONS + 1)) - set(fold)) for fold in FOLDS}
_SESSION_S = 60.0  # searched for the most voiced span; the session length of the KING corpus
_TOLERANCE_S = 0.001

type SegmentReader = Callable[[Utterance], Segment | None]
"""Returns an utterance's speech, or None if the utterance is unusable."""
type Partition = tuple[Segments, ...]
"""One speaker's speech in disjoint parts."""


class InsufficientSpeechError(Exception):
    """A speaker has too little speech for the protocol. The message omits its subject, the speaker's name."""


class FoldClips(NamedTuple):
    """One speaker's enrolment and trial clips in one fold. `fold_name` is empty if there are no folds."""

    fold_name: str
    enrolment: tuple[Clip, ...]
    trials: tuple[Clip, ...]


class Protocol(Spec):
    """Base class of the evaluation protocols, `Groups` and `Folds`.

    Parameters
    ----------
    n_groups : int
        Number of disjoint speaker groups. Standard errors are computed over groups.
    n_speakers : int
        Number of enrolled speakers per group.
    n_impostors : int
        Number of additional speakers who are tested against every group and never enrolled.
    group_by : str
        A metadata column, such as "sex". If set, each group has the speakers of one value.
    """

    n_groups: int = Field(
        3, ge=1, le=1000, title="Groups", description="Separate sets of speakers; errors are taken over them."
    )
    n_speakers: int = Field(
        10, ge=2, le=10_000, title="Speakers a group", description="Each trial chooses among this many."
    )
    n_impostors: int = Field(
        0, ge=0, le=10_000, title="Impostors", description="More speakers, who are tested but never enrolled."
    )
    group_by: str = Field(
        "", title="Group by", description="A metadata column, such as sex: one group for each of its values."
    )

    @property
    def n_required_speakers(self) -> int:
        """The total number of enrolled speakers and impostors."""
        return self.n_groups * self.n_speakers + self.n_impostors

    def resolve_settings(self, corpus: Corpus) -> Self:  # noqa: ARG002
        """Return the protocol with every "auto" setting resolved for `corpus`."""
        return self

    @abstractmethod
    def partition_speech(
        self, utterances: Sequence[Utterance], read_segment: SegmentReader, train_s: float, test_s: float
    ) -> Partition:
        """Partition one speaker's speech for enrolment of up to `train_s` and trials of up to `test_s`.

        Raises `InsufficientSpeechError` if `utterances` have too little speech or too few sessions.
        """

    @abstractmethod
    def build_splits(self, speaker: str, parts: Partition, train_s: float, test_s: float) -> list[FoldClips]:
        """Build one split per fold from `parts`, with clips of at most `train_s` and `test_s` seconds."""

    @abstractmethod
    def get_untested_speech(self, parts: Partition) -> Segments:
        """Return the part that no fold tests, which other groups may use as babble."""

    @abstractmethod
    def describe_split(self) -> str:
        """Describe the split in one sentence, for `Results.notes`."""


class Groups(Protocol):
    """The protocol in which each speaker is enrolled once and tested on disjoint speech.

    Parameters
    ----------
    n_groups, n_speakers, n_impostors, group_by
        See `Protocol`.
    sessions : {"same", "cross"}
        With "same", enrolment uses the start of a session and trials use its end. With "cross", trials use
        the speaker's last session and enrolment uses the other sessions.
    n_trials : int
        Maximum number of trials per speaker.

    References
    ----------
    Iliadi and Bleeck, section 3.3.
    """

    sessions: Literal["same", "cross"] = Field(
        "same", title="Sessions", description="Test on a session that also enrolled, or on another one."
    )
    n_trials: int = Field(
        1, ge=1, le=100, title="Trials a speaker", description="The maximum; the paper has one long trial."
    )

    def partition_speech(
        self, utterances: Sequence[Utterance], read_segment: SegmentReader, train_s: float, test_s: float
    ) -> Partition:
        """Return the enrolment speech, followed by one part per trial."""
        sessions, total_test_s = _group_by_session(utterances), self.n_trials * test_s
        if self.sessions == "same":
            train, test = _split_within_sessions(sessions, read_segment, train_s, total_test_s)
        elif len(sessions) > 1:
            train = _read_speech([*session for session in sessions[:-1]], read_segment, train_s)
            test = _read_speech(sessions[-1], read_segment, total_test_s)
        else:
            raise InsufficientSpeechError("has only one session, and sessions='cross' requires two")
        _validate_duration(train, train_s)
        _validate_duration(test, test_s)
        n_trials = max(1, min(self.n_trials, int((sum_durations_s(test) + _TOLERANCE_S) / test_s)))
        return crop_segments(train, 0, train_s), *_split_evenly(test, n_trials, test_s)

    def build_splits(self, speaker: str, parts: Partition, train_s: float, test_s: float) -> list[FoldClips]:
        enrolment = Clip(speaker, "enrolment", crop_segments(parts[0], 0, train_s))
        trial_parts = (crop_segments(part, 0, test_s) for part in parts[1:])
        trials = (Clip(speaker, f"trial {number}", part) for number, part in enumerate(trial_parts, 1))
        return [FoldClips("", (enrolment,), tuple(trials))]

    def get_untested_speech(self, parts: Partition) -> Segments:
        return parts[0]

    def describe_split(self) -> str:
        if self.sessions == "cross":
            return "Cross-session: each speaker is tested on a session that did not enrol."
        return "Same-session: enrolment and test share a session, so the equipment helps too."


class Folds(Protocol):
    """The cross-validation protocol in which three of five sessions are enrolled and two are tested.

    The training and test durations apply per session, and select its most voiced span.

    Parameters
    ----------
    n_groups, n_speakers, n_impostors, group_by
        See `Protocol`. `n_groups` defaults to 1.
    n_folds : int
        Number of folds, from 1 to 3. They enrol sessions 1-3, 2-4 and 3-5.
    sessions : {"auto", "real", "simulated"}
        "real" uses a speaker's first five sessions, and "simulated" splits their speech into five equal
        parts. "auto" is "real" if enough speakers have five sessions.
    line : Channel or None
        The channel applied to simulated sessions, with a separate random draw per session.

    References
    ----------
    Colombi et al., section 3.1 and Table 1.
    """

    n_groups: int = Field(1, ge=1, le=1000, title="Groups", description="Separate sets of speakers.")
    n_folds: int = Field(
        3, ge=1, le=3, title="Folds", description="Enrol on sessions 1-3, then on 2-4, then on 3-5."
    )
    sessions: Literal["auto", "real", "simulated"] = Field(
        "auto", title="Sessions", description="Auto uses real sessions if enough speakers have five."
    )
    line: Channel | None = Field(
        TelephoneLine(), title="Simulated line", description="Drawn anew for each simulated session."
    )

    def resolve_settings(self, corpus: Corpus) -> Self:
        if self.sessions != "auto":
            return self
        n_eligible = sum(len(corpus.get_sessions(speaker)) >= N_SESSIONS for speaker in corpus.speakers)
        has_real_sessions = n_eligible >= min(self.n_required_speakers, len(corpus.speakers))
        return self.model_copy(update={"sessions": "real" if has_real_sessions else "simulated"})

    def partition_speech(
        self, utterances: Sequence[Utterance], read_segment: SegmentReader, train_s: float, test_s: float
    ) -> Partition:
        """Return one part for each of the five sessions."""
        session_s = max(_SESSION_S, train_s, test_s)
        if self.sessions != "real":
            speech = _read_speech(utterances, read_segment, N_SESSIONS * session_s)
            parts = _split_evenly(speech, N_SESSIONS, min(sum_durations_s(speech) / N_SESSIONS, session_s))
        elif len(sessions := _group_by_session(utterances)[:N_SESSIONS]) == N_SESSIONS:
            session_speech = (_read_speech(session, read_segment, session_s) for session in sessions)
            parts = tuple(crop_segments(speech, 0, session_s) for speech in session_speech)
        else:
            raise InsufficientSpeechError(f"has {len(sessions)} of the {N_SESSIONS} required sessions")
        for part in parts:
            _validate_duration(part, max(train_s, test_s))
        return parts

    def build_splits(self, speaker: str, parts: Partition, train_s: float, test_s: float) -> list[FoldClips]:
        line = None if self.sessions == "real" else self.line

        def build_clips(sessions: Iterable[int], duration_s: float) -> tuple[Clip, ...]:
            return tuple(Clip(speaker, f"session {i}", parts[i - 1], duration_s, line) for i in sessions)

        return [
            FoldClips(
                format_fold_name(fold), build_clips(fold, train_s), build_clips(_TEST_SESSIONS[fold], test_s)
            )
            for fold in FOLDS[: self.n_folds]
        ]

    def get_untested_speech(self, parts: Partition) -> Segments:
        return parts[2]  # session 3 is enrolled in every fold

    def describe_split(self) -> str:
        if self.sessions == "real":
            return "The five sessions are real."
        line_clause = ", each through its own simulated telephone line" if self.line else ""
        return f"The five sessions are simulated: fifths of each speaker's speech{line_clause}."


def format_fold_name(fold: tuple[int, int, int]) -> str:
    """Format a fold's enrolment sessions as, for example, "train 1,2,3; test 4,5"."""
    return f"train {','.join(map(str, fold))}; test {','.join(map(str, _TEST_SESSIONS[fold]))}"


def _read_speech(utterances: Iterable[Utterance], read_segment: SegmentReader, duration_s: float) -> Segments:
    """Read whole utterances until their speech totals `duration_s` or `utterances` is exhausted."""
    segments, iterator = [], iter(utterances)
    while duration_s > _TOLERANCE_S and (utterance := next(iterator, None)):
        if segment := read_segment(utterance):
            segments.append(segment)
            duration_s -= segment.duration_s
    return tuple(segments)


def read_talker_speech(utterances: Sequence[Utterance], read_segment: SegmentReader) -> Partition:
    """Read `TALKER_DURATION_S` of a babble talker's speech as a single part."""
    if not (segments := _read_speech(utterances, read_segment, TALKER_DURATION_S)):
        raise InsufficientSpeechError("has no usable speech")
    return (segments,)


def _split_evenly(speech: Segments, n_parts: int, part_s: float) -> Partition:
    return tuple(crop_segments(speech, i * part_s, (i + 1) * part_s) for i in range(n_parts))


def _split_within_sessions(
    sessions: list[list[Utterance]], read_segment: SegmentReader, train_s: float, test_s: float
) -> tuple[Segments, Segments]:
    """Read `train_s` of enrolment speech from session starts and `test_s` of test speech from session ends.

    Sessions with more utterances are used first. In a session too short for both, either side may use half.
    """
    train: Segments = ()
    test: Segments = ()
    for session in sorted(sessions, key=len, reverse=True):
        if (missing_train_s := train_s - sum_durations_s(train)) < _TOLERANCE_S:
            break
        missing_test_s, queue = max(0.0, test_s - sum_durations_s(test)), deque(session)
        head = _read_speech((queue.popleft() for _ in range(len(queue))), read_segment, missing_train_s)
        tail = _read_speech((queue.pop() for _ in range(len(queue))), read_segment, missing_test_s)
        total_s = sum_durations_s(speech := head + tail[::-1])
        boundary_s = min(missing_train_s, max(total_s / 2, total_s - missing_test_s))
        train += crop_segments(speech, 0, boundary_s)
        test += crop_segments(crop_segments(speech, boundary_s, total_s)[::-1], 0, missing_test_s)
    return train, test


def _validate_duration(part: Segments, requested_s: float) -> None:
    if (part_s := sum_durations_s(part)) + _TOLERANCE_S < (min_s := min(requested_s, MIN_SPEECH_S)):
        raise InsufficientSpeechError(f"has too little speech: a part has {part_s:.1f} s of {min_s:g} s")


def _group_by_session(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    return list(group_by(utterances, lambda utterance: utterance.session).values())
