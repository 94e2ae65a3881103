"""The decomposition of a gallery's scores into time steps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.parallel import Progress, ignore_progress
from sidlab.audio import Floats
from sidlab.io.decoding import AudioLike, as_audio
from sidlab.names import normalise_name
from sidlab.recognition.gallery import Gallery
from sidlab.spec import select_option


@dataclass(frozen=True, eq=False)
class Evidence:
    """The contribution of each time step of a recording to each speaker's score. Pauses are omitted.

    Attributes
    ----------
    speakers : tuple of str
        The labels of the columns of `support`.
    times_s : float64, (n_steps,)
        The centre of each step that contains sound.
    support : float32, (n_steps, n_speakers)
        Positive values favour the speaker. A column's sum is the speaker's frame score or, for codebooks, the
        mean distortion over all speakers minus that speaker's distortion.
    """

    speakers: tuple[str, ...]
    times_s: NDArray[np.float64]
    support: Floats

    def of(self, speaker: str) -> Floats:
        """Return the support of `speaker`, (n_steps,). Raises `SettingError` if it is not enrolled."""
        indices = {name: index for index, name in enumerate(self.speakers)}
        return self.support[:, select_option(indices, normalise_name(speaker), "enrolled speaker")]


def evidence(
    gallery: Gallery, audio: AudioLike, step_s: float = 0.1, progress: Progress = ignore_progress
) -> Evidence:
    """Decompose a gallery's scores for a recording into time steps.

    Parameters
    ----------
    gallery : Gallery
        The enrolled speakers.
    audio : Audio, path or binary file object
        The recording.
    step_s : float
        The duration of one step.
    progress : callable
        Called with the seconds processed and the recording's duration.

    Returns
    -------
    Evidence
    """
    audio = as_audio(audio)
    n_steps = int(audio.duration_s / step_s) + 1
    sums, weights = np.zeros((n_steps, len(gallery.speakers)), np.float32), np.zeros(n_steps)
    for block in gallery.scorer.score_frames(audio):
        steps = (block.times_s / step_s).astype(int).clip(0, n_steps - 1)
        distortions = block.distortions.mean(axis=1)
        if not gallery.scorer.has_background_model:  # distance from all codebooks is not speaker evidence
            distortions = distortions - distortions.mean(axis=0 if len(distortions) > 1 else 1)
        np.add.at(sums, steps, (-distortions * block.weights).T)
        np.add.at(weights, steps, block.weights)
        progress(block.times_s[-1], audio.duration_s)
    steps = np.flatnonzero(weights)
    return Evidence(tuple(gallery.enrolled), (steps + 0.5) * step_s, sums[steps] / float(weights.sum()))
