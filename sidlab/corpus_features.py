"""Extract the features of a whole corpus as one labelled table."""

from dataclasses import dataclass
from os import PathLike
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.parallel import Progress, ignore_progress, map_in_threads
from sidlab.corpora import Corpus, SkippedFile, Utterance, as_corpus
from sidlab.errors import AudioError, CorpusError, attribute_errors
from sidlab.features import Features
from sidlab.io.decoding import AudioLike
from sidlab.limits import MAX_FEATURE_BYTES
from sidlab.recognition.base import Recogniser
from sidlab.recognition.presets import DEFAULT_SYSTEM, parse_system
from sidlab.spec import select_option

type Pooling = Literal["mean", "mean-std"]


@dataclass(frozen=True, eq=False)
class CorpusFeatures(Features):
    """`Features` whose rows come from many recordings.

    Attributes
    ----------
    speaker, session, file : str, (n_rows,)
        The labels of each row. `file` is the path within the corpus. `session` is "" if there are none.
    skipped
        The name of each file that was left out, with the reason.
    """

    speaker: NDArray[np.str_]
    session: NDArray[np.str_]
    file: NDArray[np.str_]
    skipped: tuple[SkippedFile, ...]


def extract_features(
    corpus: Corpus | str | PathLike[str],
    system: Recogniser | str = DEFAULT_SYSTEM,
    pooling: Pooling | None = None,
    progress: Progress = ignore_progress,
) -> CorpusFeatures:
    """Extract the features of every recording of a corpus, on all cores.

    Parameters
    ----------
    corpus
        A corpus, or the path of its directory, zip or manifest.
    system
        A recogniser or a preset's name. Its pause removal, front end, transforms and frame selection apply.
    pooling
        None gives one row per frame. "mean" gives one row per recording, and "mean-std" appends the standard
        deviations over frames, which doubles n_dims.
    progress
        Called with the number of recordings done and the total.

    Returns
    -------
    CorpusFeatures
        `values` are float32, (n_rows, n_streams, n_dims). Unusable recordings are listed in `skipped`.

    Raises
    ------
    CorpusError
        If no recording is usable, or the table would exceed 2 GB.
    """
    corpus, recogniser = as_corpus(corpus, lone_folder=None), parse_system(system)

    def extract_utterance(utterance: Utterance) -> Features | SkippedFile:
        try:
            with attribute_errors(utterance.name):
                audio = utterance.load()
                return pool_features(recogniser, audio, pooling) if pooling else recogniser.features(audio)
        except AudioError as error:
            return SkippedFile(utterance.name, error.reason)

    blocks, labels, skipped, n_bytes = [], [], list(corpus.skipped), 0
    results = map_in_threads(extract_utterance, corpus.utterances, progress=progress)
    for utterance, result in zip(corpus.utterances, results, strict=True):
        if isinstance(result, SkippedFile):
            skipped.append(result)
            continue
        blocks.append(result)
        labels.append(label := np.array([utterance.speaker, utterance.session, utterance.name]))
        if (n_bytes := n_bytes + result.values.nbytes + len(result) * label.nbytes) > MAX_FEATURE_BYTES:
            limit = f"{MAX_FEATURE_BYTES / 1e9:g} GB"
            raise CorpusError(f"{corpus.name} has over {limit} of features; pool them, or use fewer speakers")
    if not blocks:
        raise CorpusError(f"no recording of {corpus.name} is usable: {' '.join(skipped[-1])}")
    joined, counts = Features.from_blocks(blocks), list(map(len, blocks))
    speaker, session, file = (np.repeat(column, counts) for column in zip(*map(list, labels), strict=True))
    return CorpusFeatures(joined.values, joined.times_s, speaker, session, file, tuple(skipped))


def pool_features(system: Recogniser, audio: AudioLike, pooling: Pooling) -> Features:
    """Reduce a recording to one frame of statistics, at the mean time of its frames, in constant memory."""
    n_statistics = select_option({"mean": 1, "mean-std": 2}, pooling, "pooling")
    n_frames, time_sum_s, moments = 0, 0.0, np.zeros(())
    for block in system.blocks(audio):
        values = block.values.astype(np.float64)
        moments = moments + np.stack([values.sum(axis=0), np.square(values).sum(axis=0)])
        n_frames, time_sum_s = n_frames + len(block), time_sum_s + block.times_s.sum()
    mean, mean_square = moments / n_frames
    statistics = np.hstack([mean, np.sqrt(np.maximum(mean_square - mean**2, 0))][:n_statistics])
    return Features(statistics[None].astype(np.float32), np.array([time_sum_s / n_frames]))
