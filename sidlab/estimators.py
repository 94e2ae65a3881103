"""sidlab's features as a scikit-learn transformer."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from sidlab._runtime.parallel import map_in_threads
from sidlab.audio import Audio, Floats
from sidlab.corpora import Utterance
from sidlab.corpus_features import Pooling, pool_features
from sidlab.errors import attribute_errors
from sidlab.recognition.base import Recogniser
from sidlab.recognition.presets import DEFAULT_SYSTEM, parse_system


class FeatureTransformer(TransformerMixin, BaseEstimator):
    """Turns each recording into one feature vector. It learns nothing, so no fold can leak into another.

    Parameters
    ----------
    system
        A recogniser or a preset's name.
    pooling
        "mean" over frames, or "mean-std", which appends the standard deviations.
    rate_hz
        The sample rate of recordings that are passed as arrays.
    """

    def __init__(
        self,
        system: Recogniser | str = DEFAULT_SYSTEM,
        pooling: Pooling = "mean-std",
        rate_hz: int | None = None,
    ) -> None:
        self.system, self.pooling, self.rate_hz = system, pooling, rate_hz

    def fit(self, X: Iterable[Any], y: object = None) -> Self:  # noqa: ARG002
        """Do nothing, and return the transformer."""
        return self

    def transform(self, X: Iterable[Any]) -> Floats:
        """Extract and pool the features of each recording.

        Parameters
        ----------
        X
            Paths, `Audio`, `Utterance` objects or, with `rate_hz`, arrays of samples.

        Returns
        -------
        float32, (n_recordings, n_features)
            All streams, concatenated.

        Raises
        ------
        AudioError
            If a recording is unusable, because a transformer cannot drop rows.
        """
        system = parse_system(self.system)

        def transform_recording(item: tuple[int, Any]) -> Floats:
            index, recording = item
            label = str(recording) if isinstance(recording, str | PathLike) else f"recording {index}"
            with attribute_errors(label, overwrite=False):
                if isinstance(recording, Utterance):
                    recording = recording.load()
                elif isinstance(recording, np.ndarray) and self.rate_hz:
                    recording = Audio(recording, self.rate_hz)
                return pool_features(system, recording, self.pooling).values.ravel()

        return np.stack(list(map_in_threads(transform_recording, list(enumerate(X)))))

    def __getstate__(self) -> dict[str, Any]:
        """Resolve a plug-in's name, which a joblib worker may not know."""
        return super().__getstate__() | {"system": parse_system(self.system)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
