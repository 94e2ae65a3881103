"""The demo corpus, whose utterances are synthesised on loading."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sidlab.audio import Audio
from sidlab.corpora.metadata import Metadata
from sidlab.corpora.utterance import Utterance
from sidlab.errors import SettingError
from sidlab.limits import MAX_DEMO_UTTERANCES
lazy from sidlab.sounds.demo import demo_utterance, demo_voice

MALE_TRACT_CM = 15.8  # a synthetic voice with a longer vocal tract is labelled "M", any other "F"


@dataclass(frozen=True)
class DemoSource:
    seed: int
    speaker_index: int
    session_index: int
    utterance_index: int
    duration_s: float

    @property
    def key(self) -> str:
        return hashlib.sha256(_compute_synthesiser_digest() + repr(self).encode()).hexdigest()

    def load(self) -> Audio:
        return demo_utterance(
            self.seed, self.speaker_index, self.session_index, self.utterance_index, self.duration_s
        )


def build_demo_contents(
    n_speakers: int, n_sessions: int, seed: int, n_utterances: int, utterance_s: float
) -> tuple[tuple[Utterance, ...], Metadata]:
    if min(n_speakers, n_sessions, n_utterances) < 1 or not utterance_s >= 0.5:
        arguments = f"{n_speakers=}, {n_sessions=}, {n_utterances=}, {utterance_s=}"
        raise SettingError(f"the demo needs counts of at least 1 and utterance_s >= 0.5, not {arguments}")
    if n_speakers * n_sessions * n_utterances > MAX_DEMO_UTTERANCES:
        raise SettingError(f"the demo has at most {MAX_DEMO_UTTERANCES:,} utterances; reduce n_speakers")
    speakers, duration_s = _build_names("speaker", n_speakers), float(utterance_s)
    utterances = tuple(
        Utterance(speaker, session, DemoSource(seed, i, j, k, duration_s), f"{speaker}/{session}/{name}")
        for i, speaker in enumerate(speakers)
        for j, session in enumerate(_build_names("session", n_sessions))
        for k, name in enumerate(_build_names("utterance", n_utterances))
    )
    lengths_cm = {speaker: demo_voice(seed, i).tract_length_cm for i, speaker in enumerate(speakers)}
    return utterances, {name: {"sex": "M" if lengths_cm[name] > MALE_TRACT_CM else "F"} for name in speakers}


def _build_names(prefix: str, count: int) -> list[str]:
    """Return `count` names such as `prefix-01`, zero-padded so that they sort numerically."""
    return [f"{prefix}-{number:0{max(2, len(str(count)))}}" for number in range(1, count + 1)]


@cache
def _compute_synthesiser_digest() -> bytes:
    """Hash the synthesiser's source code, so that editing it invalidates every cached demo utterance."""
    sources = sorted((Path(__file__).parents[1] / "sounds").glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()
