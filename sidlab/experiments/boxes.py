"""Ranks the boxes of a tiled auditory image by speaker discrimination (Iliadi and Bleeck, section 3.5).

A trial's target distortion is measured against the true speaker's codebook, and its non-target distortions
against the codebooks of the other speakers in the group.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidlab.audio import Doubles
from sidlab.auditory.aim.boxes import Box, SingleBox
from sidlab.auditory.aim.image import Image
from sidlab.auditory.aim.model import AIM
from sidlab.corpora import Corpus
from sidlab.errors import SettingError
from sidlab.experiments.design import Experiment, Point
from sidlab.experiments.results import Results
from sidlab.frontends.sai import SAI
from sidlab.recognition.presets import preset
from sidlab.spec import select_option

Criterion = Literal["distortion", "ratio", "accuracy"]

CRITERIA: Mapping[Criterion, str] = {
    "distortion": "Other speakers' distortion (the paper's)",
    "ratio": "Others' distortion over the speaker's own",
    "accuracy": "Accuracy of the box alone",
}
N_TOP_BOXES = 6  # as in the paper's Fig. 5


@dataclass(frozen=True, eq=False)
class Ranking:
    """Per-box statistics over a set of trials, as returned by `rank_boxes`.

    Attributes
    ----------
    aim : AIM
        The auditory model whose image is tiled.
    boxes : tuple of Box
        The boxes, in the order of the arrays.
    criterion : {"distortion", "ratio", "accuracy"}
        The statistic that `values`, `order` and `top` use.
    target_distortions, nontarget_distortions : ndarray, shape (n_boxes,)
        Mean distortion against the true speaker's codebook, and against the other speakers' codebooks.
    ratio : ndarray, shape (n_boxes,)
        Mean over trials of non-target distortion divided by target distortion. The box's level cancels.
    accuracy : ndarray, shape (n_boxes,)
        Identification accuracy of each box alone, from 0 to 1.
    """

    aim: AIM
    boxes: tuple[Box, ...]
    criterion: Criterion
    target_distortions: Doubles
    nontarget_distortions: Doubles
    ratio: Doubles
    accuracy: Doubles

    def sort_by(self, criterion: Criterion) -> Ranking:
        """Return the same statistics, ranked by `criterion`."""
        return replace(self, criterion=criterion)

    @property
    def values(self) -> Doubles:
        """The value of `criterion` for each box, shape (n_boxes,). Higher is better."""
        statistics = {
            "distortion": self.nontarget_distortions,
            "ratio": self.ratio,
            "accuracy": self.accuracy,
        }
        return select_option(statistics, self.criterion, "criterion")

    @property
    def order(self) -> NDArray[np.intp]:
        """Box indices in descending order of `values`. `ratio` breaks ties, which are common in accuracy."""
        return np.lexsort((-self.ratio, -self.values))

    def top(self, n_top: int = N_TOP_BOXES) -> list[int]:
        """Return the indices of the `n_top` highest-ranked boxes, best first."""
        return self.order[:n_top].tolist()

    def get_rank(self, box_index: int) -> int:
        """Return the rank of the box at `box_index`, where 1 is the best."""
        return self.order.tolist().index(box_index) + 1

    def compute_box_means(self, image: Image) -> Doubles:
        """Compute the mean of `image` within each box, shape (n_boxes,)."""
        return np.array([image.values[box.channels, box.lags].mean() for box in self.boxes], float)


class Explanation(NamedTuple):
    """One box's ranks and per-trial distortions, as returned by `explain_box`.

    Attributes
    ----------
    box : Box
        The box's lags and channels.
    ranks, values : mapping
        The box's rank (1 is the best) and value, by criterion.
    speakers : tuple of str
        The true speaker of each trial.
    target_distortions, nontarget_distortions, min_nontarget_distortions : ndarray, shape (n_trials,)
        Each trial's target distortion, and the mean and minimum of its non-target distortions.
    summary : str
        The ranks and values in prose.
    """

    box: Box
    ranks: Mapping[Criterion, int]
    values: Mapping[Criterion, float]
    speakers: tuple[str, ...]
    target_distortions: Doubles
    nontarget_distortions: Doubles
    min_nontarget_distortions: Doubles
    summary: str


def find_tiled_point(results: Results) -> Point:
    """Return the first point of `results` whose front end is an SAI with more than one box."""
    for point in results.points:
        front_end = getattr(point.system, "front_end", None)
        if isinstance(front_end, SAI) and len(front_end.list_boxes()) > 1:
            return point
    raise SettingError("the run has no system with several boxes; add 'sai-boxes' to its systems")


def rank_boxes(
    results: Results,
    criterion: Criterion = "distortion",
    group: int | None = None,
    speakers: Collection[str] | None = None,
    point: Point | None = None,
) -> Ranking:
    """Rank the boxes of a tiled system over the trials of enrolled speakers.

    Parameters
    ----------
    results : Results
        A run that includes a system with several boxes, such as "sai-boxes".
    criterion : {"distortion", "ratio", "accuracy"}
        Mean non-target distortion (the paper's criterion), mean ratio of non-target to target distortion,
        or identification accuracy of the box alone.
    group : int, optional
        Zero-based index of the group whose trials are used. By default, all groups.
    speakers : collection of str, optional
        The speakers whose trials are used. By default, all enrolled speakers.
    point : Point, optional
        The point to analyse. By default, the first whose system has several boxes.

    Returns
    -------
    Ranking
        The statistics of every box, for all three criteria.

    Raises
    ------
    SettingError
        If no system has several boxes, or none of `speakers` is enrolled.

    References
    ----------
    Iliadi and Bleeck, section 3.5.
    """
    point = point or find_tiled_point(results)
    _, target, nontarget, min_nontarget = _collect_distortions(results, point, group, speakers)
    ratio, front_end = nontarget / np.maximum(target, np.finfo(np.float32).tiny), get_sai_front_end(point)
    means = (values.mean(axis=0) for values in (target, nontarget, ratio, target < min_nontarget))
    return Ranking(front_end.aim, front_end.list_boxes(), criterion, *means)


def select_speakers_by_sex(results: Results, sex: str) -> list[str]:
    """Return the speakers of the run's corpus whose metadata has `sex`, "F" or "M"."""
    return [name for name, speaker_sex in results.corpus.sexes.items() if speaker_sex == sex]


def compute_group_agreement(
    results: Results, criterion: Criterion = "distortion", n_top: int = N_TOP_BOXES
) -> dict[int, list[int]]:
    """Map each box index to the indices of the groups that rank the box in their top `n_top`, if any."""
    groups_by_box: dict[int, list[int]] = {}
    for group_index in range(len(results.get_groups(find_tiled_point(results)))):
        for box_index in rank_boxes(results, criterion, group_index).top(n_top):
            groups_by_box.setdefault(box_index, []).append(group_index)
    return groups_by_box


def explain_box(
    results: Results,
    box: int,
    group: int | None = None,
    speakers: Collection[str] | None = None,
    point: Point | None = None,
) -> Explanation:
    """Report one box's rank under every criterion, and its distortions in each trial.

    Parameters
    ----------
    box : int
        Index into `Ranking.boxes`, such as an element of `Ranking.top()`.
    results, group, speakers, point
        As for `rank_boxes`.

    Returns
    -------
    Explanation
        The ranks, values and distortions, with a `summary` in prose.
    """
    point = point or find_tiled_point(results)
    ranking = rank_boxes(results, "distortion", group, speakers, point)
    names, target, nontarget, min_nontarget = _collect_distortions(results, point, group, speakers)
    ranks = {criterion: ranking.sort_by(criterion).get_rank(box) for criterion in CRITERIA}
    values = {criterion: float(ranking.sort_by(criterion).values[box]) for criterion in CRITERIA}
    relative_target, relative_nontarget = (
        means[box] / np.median(means) for means in (ranking.target_distortions, ranking.nontarget_distortions)
    )
    summary = (
        f"This box covers {ranking.boxes[box].format_extent(ranking.aim)}. Others' codebooks miss it by "
        f"{relative_nontarget:.2g} times as much as the median box (rank {ranks['distortion']} of "
        f"{len(ranking.boxes)}), and the speaker's own by {relative_target:.2g} times as much. Others' "
        f"distortion is {values['ratio']:.2f} times the speaker's own (rank {ranks['ratio']}), and alone the "
        f"box gets {values['accuracy']:.0%} of {len(names)} trials right (rank {ranks['accuracy']})."
    )
    distortions = target[:, box], nontarget[:, box], min_nontarget[:, box]
    return Explanation(ranking.boxes[box], ranks, values, names, *distortions, summary)


def suggest_box(ranking: Ranking, n_top: int = N_TOP_BOXES) -> Box:
    """Compute the bounding box of the highest-ranked boxes.

    Parameters
    ----------
    ranking : Ranking
        The result of `rank_boxes`.
    n_top : int
        Number of boxes to enclose.

    Returns
    -------
    Box
        The bounding box, with its width in lags rounded up to a power of two and limited to the image.

    References
    ----------
    Iliadi and Bleeck, section 4.1.
    """
    boxes, n_lags = [ranking.boxes[index] for index in ranking.top(n_top)], ranking.aim.integration.n_lags
    first_lag, first_channel = min(box.first_lag for box in boxes), min(box.first_channel for box in boxes)
    width = min(1 << (max(box.lags.stop for box in boxes) - first_lag - 1).bit_length(), n_lags)
    height = max(box.channels.stop for box in boxes) - first_channel
    return Box(min(first_lag, n_lags - width), width, first_channel, height)


def what_if(
    results: Results, corpus: Corpus, box: Box, chosen_by: Iterable[int] = (0,)
) -> tuple[Experiment, Corpus]:
    """Build an experiment that compares `box` with the tiling and the paper's box, on held-out speakers.

    Parameters
    ----------
    results : Results
        A run that includes a system with several boxes, such as "sai-boxes".
    corpus : Corpus
        The corpus of the run.
    box : Box
        The box to evaluate, such as the result of `suggest_box`.
    chosen_by : iterable of int
        Zero-based indices of the groups that were used to select `box`. Their speakers are excluded.

    Returns
    -------
    experiment : Experiment
        Has three systems: the tiled system, "sai" and "chosen box". Run it with `fit=True`, because few
        speakers may remain.
    corpus : Corpus
        `corpus` without the excluded speakers.
    """
    point, group_indices = find_tiled_point(results), set(chosen_by)
    excluded_speakers = {*results.get_groups(point)[index].speakers for index in group_indices}
    baseline = preset("sai").replace({"front_end.aim": get_sai_front_end(point).aim})
    cutting = SingleBox(
        box_first_lag=box.first_lag,
        box_lags=box.n_lags,
        box_first_channel=box.first_channel,
        box_channels=box.n_channels,
    )
    candidate = baseline.replace({"front_end.cutting": cutting})
    systems = {point.system_name: point.system, "sai": baseline, "chosen box": candidate}
    n_groups = max(1, point.settings.protocol.n_groups - len(group_indices))
    changes = {"name": "One box, on other speakers", "systems": systems, "n_groups": n_groups}
    held_out_corpus = corpus.filter(name for name in corpus.speakers if name not in excluded_speakers)
    return point.settings.replace(changes), held_out_corpus


def get_sai_front_end(point: Point) -> SAI:
    """Return the front end of `point`, or raise `SettingError` if it is not an SAI."""
    if not isinstance(front_end := getattr(point.system, "front_end", None), SAI):
        raise SettingError(f"system {point.system_name!r} has no boxes; choose one with front_end='sai'")
    return front_end


def _collect_distortions(
    results: Results, point: Point, group_index: int | None, speakers: Collection[str] | None
) -> tuple[tuple[str, ...], Doubles, Doubles, Doubles]:
    """Return trial speakers, and target, mean and minimum non-target distortions (n_trials, n_boxes)."""
    groups = results.get_groups(point) if group_index is None else [results.get_groups(point)[group_index]]
    rows = [
        (trial.speaker, values[is_target][0], values[~is_target].mean(axis=0), values[~is_target].min(axis=0))
        for group in groups
        for trial, values, is_target in zip(group.trials, group.distortions, group.is_target, strict=True)
        if is_target.any() and (speakers is None or trial.speaker in speakers)
    ]
    if not rows:
        raise SettingError(f"none of {speakers=} is enrolled ({group_index=}); choose other speakers")
    names, target, nontarget, min_nontarget = zip(*rows, strict=True)
    return names, np.array(target, float), np.array(nontarget, float), np.array(min_nontarget, float)
