"""The experiments of Colombi et al., "Auditory Model Representation for Speaker Recognition" (1993).

`payton` is a Payton-structured reconstruction. The text gives no numbers for Figs. 2-4.
"""

from typing import Any

from sidlab.experiments import Condition, Experiment, Folds, Groups
from sidlab.experiments.protocols import FOLDS, format_fold_name
from sidlab.papers.published import PublishedAccuracy, PublishedResults
from sidlab.recognition.base import Recogniser
from sidlab.recognition.presets import preset
from sidlab.speech.silence_removal import PauseGate

_LPCC, _PAYTON = preset("lpcc"), preset("payton")
_BASE_SYSTEMS = {"lpcc": _LPCC, "payton": _PAYTON}
_LPCC_VARIANTS = {
    "lifter": _LPCC.replace({"transforms.lifter": "lifter"}),
    "mean removed": _LPCC.replace({"transforms.remove_mean": "remove-mean"}),
}
_ALL_SYSTEMS = {"lpcc": _LPCC, **_LPCC_VARIANTS, "payton": _PAYTON}


def _vary_learner(system: Recogniser) -> dict[str, Recogniser]:
    return {
        "LBG": system,
        "Kohonen": system.replace({"learner": {"kind": "kohonen", "schedule": "linear"}}),
        "Comp": system.replace({"learner": {"kind": "competitive", "schedule": "saw-tooth"}}),
    }


def _add_deltas(systems: dict[str, Recogniser]) -> dict[str, Recogniser]:
    delta = {"transforms.delta": {"kind": "delta", "n_frames": 4}}
    return {f"Δ {name}": system.replace(delta) for name, system in systems.items()}


def _build_experiment(name: str, systems: dict[str, Recogniser], **protocol_settings: Any) -> Experiment:
    return Experiment(
        name=f"Colombi {name}", systems=systems, protocol=Folds(**protocol_settings), pauses=PauseGate()
    )


TABLE_1 = _build_experiment("Table 1", _vary_learner(_LPCC))
TABLE_2 = _build_experiment("Table 2", _vary_learner(_PAYTON))
TABLE_3 = _build_experiment("Table 3", _LPCC_VARIANTS)
# Mean removal is omitted: deltas cancel the mean, so its curve would equal that of Δ lpcc.
_DELTA_SYSTEMS = _add_deltas(_BASE_SYSTEMS | {"lifter": _LPCC_VARIANTS["lifter"]})
FIG_2 = _build_experiment("Fig. 2", _DELTA_SYSTEMS).sweep({"delta.n_frames": range(1, 7)})
FIG_3 = _build_experiment("Fig. 3", _ALL_SYSTEMS, n_folds=1, n_impostors=13)
FIG_4 = _build_experiment("Fig. 4", _add_deltas(_BASE_SYSTEMS), n_folds=1, n_impostors=13)
# Section 4 of the paper.
VOICING = _build_experiment("voicing threshold", _BASE_SYSTEMS).sweep({"selection.threshold": (0.1, 0.9)})

# Not in the paper: a test across real sessions, for corpora with fewer than five sessions per speaker.
CROSS_SESSION = Experiment(
    name="Colombi across real sessions",
    systems=_ALL_SYSTEMS,
    protocol=Groups(n_groups=2, sessions="cross", n_trials=2),
    pauses=PauseGate(),
    train=Condition(duration_s=45),
)

EXPERIMENTS = {
    "table-1": TABLE_1,
    "table-2": TABLE_2,
    "table-3": TABLE_3,
    "fig-2": FIG_2,
    "fig-3": FIG_3,
    "fig-4": FIG_4,
    "voicing": VOICING,
    "cross-session": CROSS_SESSION,
}


def _build_table(columns: dict[str, tuple[float, ...]]) -> PublishedResults:
    """Convert `columns`, each system's three fold accuracies and their mean in percent."""
    folds = [*map(format_fold_name, FOLDS), None]
    values = (
        PublishedAccuracy(system, percent, fold=fold)
        for system, column in columns.items()
        for fold, percent in zip(folds, column, strict=True)
    )
    return PublishedResults("Colombi et al.", "KING", tuple(values))


PUBLISHED = {
    TABLE_1.name: _build_table(
        {"LBG": (80, 75, 70, 75), "Kohonen": (55, 55, 55, 55), "Comp": (45, 45, 60, 50)}
    ),
    TABLE_2.name: _build_table(
        {"LBG": (85, 75, 80, 80), "Kohonen": (55, 80, 75, 70), "Comp": (45, 60, 80, 61.7)}
    ),
    TABLE_3.name: _build_table({"lifter": (75, 70, 75, 73.3), "mean removed": (65, 70, 70, 68.3)}),
} | {experiment.name: _build_table({}) for experiment in (FIG_2, FIG_3, FIG_4, VOICING)}
