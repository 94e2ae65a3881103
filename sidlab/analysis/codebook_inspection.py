"""Train one speaker's codebook, and measure its distortion on enrolment and test speech."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.cache import Cache, CacheOption
from sidlab.audio import Floats
from sidlab.corpora import Corpus
from sidlab.errors import CorpusError, SettingError
from sidlab.experiments.engine.clips import Clip
from sidlab.experiments.engine.corpus_reader import CorpusReader
from sidlab.experiments.engine.tasks import create_thread_mapper
from sidlab.experiments.protocols import Groups
from sidlab.features import Features, sample_frames
from sidlab.recognition.backends.vq import VQ, CodebookModel
from sidlab.recognition.codebooks import Learner
from sidlab.recognition.codebooks.kohonen import Kohonen
from sidlab.recognition.codebooks.nearest_neighbour import find_nearest
from sidlab.recognition.presets import PRESETS
from sidlab.recognition.system import System
from sidlab.spec import generator
from sidlab.speech.silence_removal import PauseGate

ENROLMENT_S, TEST_S = 15.0, 8.0


class QuantisedFrames(NamedTuple):
    """Frames (n_frames, n_dims), with the nearest codeword index and distortion of each (n_frames,)."""

    frames: Floats
    codeword_indices: NDArray[np.intp]
    distortions: Floats

    @property
    def mean_distortion(self) -> float:
        return float(self.distortions.mean())


@dataclass(frozen=True, eq=False)
class Codebook:
    """One speaker's codebook, with the frames and the 2-D projection needed to plot it.

    Attributes
    ----------
    speaker : str
        The enrolled speaker.
    learner : Learner
        The algorithm that trained the codebook.
    codewords : float32, (n_codewords, n_dims)
        The codebook.
    enrolment : QuantisedFrames
        The enrolment frames.
    tests : mapping
        The `QuantisedFrames` of held-out speech by speaker, starting with `speaker`.
    components : (2, n_dims)
        The first two principal components of the enrolment frames.
    variance_ratios : (2,)
        The fraction of the variance that each component explains.
    """

    speaker: str
    learner: Learner
    codewords: Floats
    enrolment: QuantisedFrames
    tests: Mapping[str, QuantisedFrames]
    components: NDArray
    variance_ratios: NDArray

    def project_vectors(self, vectors: Floats) -> NDArray:
        """Project `vectors` (n_vectors, n_dims) onto `components`, giving (n_vectors, 2)."""
        return (vectors - self.enrolment.frames.mean(axis=0)) @ self.components.T

    def list_neighbour_pairs(self) -> NDArray[np.intp]:
        """List the index pairs (n_pairs, 2) that are adjacent on a Kohonen map; empty for other learners."""
        if not isinstance(self.learner, Kohonen):
            return np.empty((0, 2), np.intp)
        positions = self.learner.get_map_positions()
        return np.argwhere(np.triu(np.abs(positions[:, None] - positions).sum(axis=2) == 1))


def build_codebook_system(front_end: str) -> System:
    """Build the preset named `front_end` or, if there is none, a default system with that front end."""
    return System.from_dict(PRESETS.get(front_end, {"front_end": front_end}))


def learn_codebook(
    system: System, corpus: Corpus, speaker: str, other_speaker: str | None = None, cache: CacheOption = None
) -> Codebook:
    """Train one speaker's codebook on up to 15 s of speech, and quantise up to 8 s of held-out speech.

    Parameters
    ----------
    system : System
        A system with the "vq" back end and one feature stream.
    corpus : Corpus
        The source of the speech.
    speaker : str
        The speaker to enrol.
    other_speaker : str, optional
        A second speaker whose test speech is quantised with the same codebook.
    cache
        As for `sidlab.run`. A shared `Cache` reuses features between calls.

    Returns
    -------
    Codebook

    Raises
    ------
    SettingError
        If `system` has no codebook, several streams, or one-dimensional features.
    CorpusError
        If a speaker has too little speech.
    """
    if not isinstance(back_end := system.back_end, VQ):
        raise SettingError(f"the {back_end.kind} back end has no codebook; choose vq")
    extract_features = partial(
        _extract_split, system, corpus, back_end.learner.n_codewords, Cache.from_option(cache)
    )
    enrolment, test = extract_features(speaker)
    if enrolment.values.shape[1] > 1:
        raise SettingError("the system has a codebook for each of several boxes; choose a single box")
    rng = generator(system.seed, "enrol")
    model = back_end.train_codebooks(sample_frames([enrolment], system.max_frames, rng), rng)
    codewords = model.codebooks[0]
    compute_distortions = back_end.create_distortion_function(CodebookModel.from_speakers([model]))

    def quantise_frames(features: Features) -> QuantisedFrames:
        frames, distortions = features.values[:, 0], compute_distortions(features.values)[0, 0]
        return QuantisedFrames(frames, find_nearest(frames, codewords)[0], distortions)

    tests = {speaker: quantise_frames(test)}
    if other_speaker is not None:
        tests[other_speaker] = quantise_frames(extract_features(other_speaker)[1])
    projection = _compute_principal_components(enrolment.values[:, 0])
    return Codebook(speaker, back_end.learner, codewords, quantise_frames(enrolment), tests, *projection)


def _extract_split(
    system: System, corpus: Corpus, n_codewords: int, cache: Cache, name: str
) -> list[Features]:
    """Extract the enrolment and test features of speaker `name`, split by the `Groups` protocol."""
    partition_speech = partial(Groups().partition_speech, train_s=ENROLMENT_S, test_s=TEST_S)
    reader = CorpusReader(system.pauses or PauseGate(), create_thread_mapper(cache, 1))
    parts = reader.read_speakers(corpus, [name], 1, partition_speech)
    while reader.exclude_duplicates():
        parts = reader.read_speakers(corpus, [name], 1, partition_speech)
    if not parts:
        reason = dict(reader.exclusions)[f"speaker {name}"]
        raise CorpusError(f"speaker {name} {reason}; choose another speaker")
    extractor, split_features = system.model_copy(update={"pauses": None}), []
    # The back end affects features only through n_codewords, the minimum number of selected frames.
    settings = system.front_end, system.transforms, system.selection, n_codewords
    for clip in (Clip(name, "", segments) for segments in parts[name]):
        key = clip.key, settings
        if (features := cache.get_from_memory(key)) is None:
            features = extractor.features(clip.load_audio(cache))
            cache.put_in_memory(key, features, features.values.nbytes)
        split_features.append(features)
    return split_features


def _compute_principal_components(frames: Floats) -> tuple[NDArray, NDArray]:
    """Return the first two principal components of `frames` and their explained variance ratios."""
    if frames.shape[1] < 2:
        raise SettingError(f"n_dims is {frames.shape[1]}, and a plot needs 2; increase the front end's size")
    variances, eigenvectors = np.linalg.eigh(np.cov(frames.T))
    return eigenvectors.T[:-3:-1], variances[:-3:-1] / variances.sum()
