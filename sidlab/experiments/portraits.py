"""Speakers' mean stabilised auditory images (SAIs), the background of box ranking plots."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidlab._runtime.cache import Cache, CacheOption, compute_key
from sidlab.audio import Audio
from sidlab.auditory.aim.image import Image
from sidlab.auditory.aim.model import AIM
from sidlab.corpora import Corpus
from sidlab.errors import SettingError
from sidlab.experiments.boxes import find_tiled_point, get_sai_front_end
from sidlab.experiments.engine.clips import Clip
from sidlab.experiments.engine.plan import build_plan
from sidlab.experiments.engine.tasks import create_thread_mapper
from sidlab.experiments.results import Results

_SPEECH_DURATION_S = 4.0  # averaged per speaker


class SpeakerMeanImage(NamedTuple):
    """A speaker's mean SAI, shape (n_channels, n_lags), over the first 4 s of the enrolment `clip`."""

    image: Image
    clip: Clip

    def load_speech(self, cache: CacheOption = None) -> Audio:
        """Load the clean speech from which `image` was computed."""
        return self.clip.load_audio(Cache.from_option(cache)).crop(0, _SPEECH_DURATION_S)


def mean_image(
    results: Results,
    corpus: Corpus,
    group: int | None = None,
    speakers: Collection[str] | None = None,
    talkers: Corpus | None = None,
    cache: CacheOption = True,
) -> Image:
    """Compute the mean SAI of the first 4 s of the speakers' clean enrolment speech.

    Parameters
    ----------
    results : Results
        A run that includes a system with several boxes, such as "sai-boxes". It may be unfinished.
    corpus : Corpus
        The corpus of the run.
    group : int, optional
        Zero-based index of the group to average. By default, all groups.
    speakers : collection of str, optional
        The speakers to average. By default, all enrolled speakers.
    talkers : Corpus, optional
        The babble corpus of the run, if it had one.
    cache : bool, path, Cache or None
        As for `sidlab.run`.

    Returns
    -------
    Image
        The mean over speakers, with values of shape (n_channels, n_lags).

    Raises
    ------
    SettingError
        If no system has several boxes, or none of `speakers` is enrolled.
    """
    return average_images(compute_speaker_images(results, corpus, group, speakers, talkers, cache).values())


def average_images(speaker_images: Iterable[SpeakerMeanImage]) -> Image:
    """Average `speaker_images` with equal weights."""
    images = [speaker_image.image for speaker_image in speaker_images]
    return replace(images[0], values=np.mean([image.values for image in images], axis=0))


def compute_speaker_images(
    results: Results,
    corpus: Corpus,
    group: int | None = None,
    speakers: Collection[str] | None = None,
    talkers: Corpus | None = None,
    cache: CacheOption = True,
) -> dict[str, SpeakerMeanImage]:
    """Compute each speaker's mean SAI, keyed by speaker name. See `mean_image` for the parameters."""
    point = find_tiled_point(results)
    aim, mapper = get_sai_front_end(point).aim, create_thread_mapper(Cache.from_option(cache))
    splits = build_plan(results.experiment, corpus, talkers, mapper).splits[point.index]
    clips = {
        name: degraded_clips[0].clip
        for split in (splits if group is None else [splits[group]])
        for name, degraded_clips in split.enrolment.items()
        if speakers is None or name in speakers
    }
    if not clips:
        raise SettingError(f"none of {speakers=} is enrolled ({group=}); choose other speakers")
    means = mapper([partial(_compute_mean_sai, aim, clip) for clip in clips.values()])
    return {
        name: SpeakerMeanImage(Image(values, aim.centres_hz, aim.rate_hz), clip)
        for (name, clip), values in zip(clips.items(), means, strict=True)
    }


def _compute_mean_sai(aim: AIM, clip: Clip, cache: Cache) -> NDArray:
    def compute_entry() -> Mapping[str, NDArray]:
        speech = clip.load_audio(cache).crop(0, _SPEECH_DURATION_S).resample(aim.rate_hz).normalise()
        frame_sum, n_frames = np.zeros((), np.float32), 0
        for frames in aim.image_blocks(aim.split(speech)):
            frame_sum, n_frames = frame_sum + frames.sum(axis=0), n_frames + len(frames)
        return {"image": frame_sum / n_frames}

    if not aim.is_builtin:
        return compute_entry()["image"]
    key = compute_key("mean image", aim.compute_digest(), clip.key)
    return cache.get_or_compute(key, compute_entry)["image"]
