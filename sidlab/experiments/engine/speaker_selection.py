"""Assigns a corpus's speakers to groups, impostors and babble talkers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from sidlab._runtime.grouping import group_by
from sidlab.corpora import Corpus
from sidlab.errors import CorpusError
from sidlab.experiments.design import Experiment
from sidlab.experiments.engine.clips import Clip, crop_segments
from sidlab.experiments.engine.corpus_reader import CorpusReader
from sidlab.experiments.protocols import TALKER_DURATION_S, Partition, Protocol, read_talker_speech
from sidlab.spec import generator

TALKER_POOL_SIZE = 16  # minimum number of talkers that a trial's babble samples from, if available


@dataclass(frozen=True, eq=False)
class SpeakerAssignment:
    """The selected speakers and their partitioned speech. `groups` and `talkers` are keyed by group name."""

    protocol: Protocol
    groups: Mapping[str, Mapping[str, Partition]]
    impostors: Mapping[str, Partition]
    talkers: Mapping[str, tuple[Clip, ...]]


class TooFewSpeakersError(Exception):
    """The corpus has too few speakers. `limits` maps setting paths to the largest values that may fit."""

    def __init__(self, reason: str, limits: dict[str, int]) -> None:
        self.reason, self.limits = reason, limits


def assign_speakers(
    experiments: Sequence[Experiment], corpus: Corpus, talkers: Corpus | None, reader: CorpusReader
) -> SpeakerAssignment:
    """Assign speakers once for `experiments`, which share a protocol and a seed, at their longest durations.

    The assignment is repeated until `reader` finds no new duplicated audio.
    """
    while True:
        try:
            assignment = _try_assignment(experiments, corpus, talkers, reader)
            if not reader.exclude_duplicates():
                return assignment
        except TooFewSpeakersError:
            if not reader.exclude_duplicates():
                raise


def _try_assignment(
    experiments: Sequence[Experiment], corpus: Corpus, talkers: Corpus | None, reader: CorpusReader
) -> SpeakerAssignment:
    protocol, seed = experiments[0].protocol.resolve_settings(corpus), experiments[0].seed
    train_s = max(experiment.train.duration_s for experiment in experiments)
    test_s = max(experiment.test.duration_s for experiment in experiments)
    partitioner = partial(protocol.partition_speech, train_s=train_s, test_s=test_s)
    n_groups, group_size = protocol.n_groups, protocol.n_speakers
    candidates = _shuffle_speakers(corpus, seed, n_groups)

    if protocol.group_by:
        pools = _group_by_metadata(corpus, candidates, protocol.group_by)[:n_groups]
        groups = {name: reader.read_speakers(corpus, pool, group_size, partitioner) for name, pool in pools}
    else:  # round-robin, so that a larger group is a superset of a smaller one
        members = list(reader.read_speakers(corpus, candidates, n_groups * group_size, partitioner).items())
        groups = {f"group {index + 1}": dict(members[index::n_groups]) for index in range(n_groups)}
    targets = {**group for group in groups.values()}
    candidates = [name for name in candidates if name not in targets]
    impostors = reader.read_speakers(corpus, candidates, protocol.n_impostors, partitioner)

    # Files sort before speakers, because a skipped file explains why its speaker has too little speech.
    causes = sorted(reader.exclusions, key=lambda cause: (cause.name.startswith("speaker "), cause))
    cause_text = "".join(f" ({name} {reason})" for name, reason in causes[:1])
    if (n_usable := len(targets) + len(impostors)) < 2:
        raise CorpusError(f"corpus {corpus.name!r} has fewer than 2 usable speakers{cause_text}; add speech")
    if limits := _compute_limits(protocol, [len(group) for group in groups.values()], len(impostors)):
        grouping = f" with group_by={protocol.group_by!r}" if protocol.group_by else ""
        raise TooFewSpeakersError(
            f"corpus {corpus.name!r} has {n_usable} usable speakers{grouping}{cause_text}; the protocol "
            f"requires {protocol.n_required_speakers} (n_groups={n_groups} × n_speakers={group_size} + "
            f"n_impostors={protocol.n_impostors})",
            limits,
        )

    sides = [side for side in ("train", "test") if any(getattr(cell, side).n_talkers for cell in experiments)]
    n_talkers = max((getattr(cell, side).n_talkers for cell in experiments for side in sides), default=0)
    pool_size, source = max(n_talkers, TALKER_POOL_SIZE) if n_talkers else 0, talkers or corpus
    tested_speakers = {*targets, *impostors}
    candidates = [name for name in _shuffle_speakers(source, seed, 1) if name not in tested_speakers]
    partitions = reader.read_speakers(source, candidates, pool_size, read_talker_speech)
    speech = {name: parts[0] for name, parts in partitions.items()}
    if not talkers:
        speech |= {name: protocol.get_untested_speech(parts) for name, parts in targets.items()}
    clips = [Clip(name, "talker", crop_segments(speech[name], 0, TALKER_DURATION_S)) for name in speech]
    babble_clips = {
        name: tuple(clip for clip in clips if clip.speaker not in group)[:pool_size]
        for name, group in groups.items()
    }
    if (n_available := min(map(len, babble_clips.values()))) >= n_talkers:
        return SpeakerAssignment(protocol, groups, impostors, babble_clips)
    reason = f"corpus {source.name!r} has {n_available} speakers outside the test; babble has {n_talkers=}"
    reduced_size = max(group_size + n_available - n_talkers, (group_size + n_available) // 2, 2)
    if not talkers and reduced_size < group_size:
        raise TooFewSpeakersError(reason, {"protocol.n_speakers": reduced_size})
    if not n_available:
        raise CorpusError(f"{reason}; give a directory of other talkers, or use another noise")
    raise TooFewSpeakersError(reason, {f"{side}.noise.n_talkers": n_available for side in sides})


def _compute_limits(protocol: Protocol, group_sizes: list[int], n_impostors: int) -> dict[str, int]:
    """Return the next upper limits to try, by setting path, or an empty dict if `protocol` fits.

    `n_groups` is reduced first; `n_speakers` is reduced if fewer than two groups would remain.
    """
    n_required, n_usable = protocol.n_groups * protocol.n_speakers, sum(group_sizes) + n_impostors
    if protocol.group_by and sum(group_sizes) < n_required:
        if not (valid_sizes := [size for size in group_sizes if size >= 2]):
            raise CorpusError(f"no two speakers share a value of {protocol.group_by!r}; change group_by")
        return {"protocol.n_groups": len(valid_sizes), "protocol.n_speakers": min(valid_sizes)}
    if n_impostors < protocol.n_impostors:
        n_impostors = max(n_impostors, min(protocol.n_impostors, n_usable // 3))
    if (n_targets := n_usable - n_impostors) >= n_required:
        return {"protocol.n_impostors": n_impostors} if n_impostors < protocol.n_impostors else {}
    if (n_groups := n_targets // protocol.n_speakers) < 2:
        n_groups = min(protocol.n_groups, 3, n_targets // 2)
    limits = {"n_groups": n_groups, "n_speakers": n_targets // n_groups, "n_impostors": n_impostors}
    return {f"protocol.{name}": value for name, value in limits.items()}


def _shuffle_speakers(corpus: Corpus, seed: int, n_groups: int) -> list[str]:
    """Shuffle the speakers so that round-robin assignment to `n_groups` alternates sexes in each group."""
    sex_counts: Counter[str] = Counter()
    sort_keys = {}
    for name in sorted(corpus.speakers, key=lambda name: generator(seed, "order", name).random()):
        sex = corpus.metadata[name].get("sex", "")
        sort_keys[name] = sex_counts[sex] // n_groups, sex
        sex_counts[sex] += 1
    return sorted(sort_keys, key=sort_keys.__getitem__)


def _group_by_metadata(corpus: Corpus, speakers: list[str], column: str) -> list[tuple[str, list[str]]]:
    """Return (group name, speakers) for each value of the metadata `column`, in descending order of size."""
    column = corpus.resolve_column(column)
    pools = group_by(speakers, lambda name: corpus.metadata[name].get(column))
    named_pools = [(f"{column} {value}", names) for value, names in pools.items() if value]
    return sorted(named_pools, key=lambda pool: (-len(pool[1]), pool[0]))
