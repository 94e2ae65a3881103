"""The experiments of Iliadi and Bleeck.

Source: "Speaker Identification Using Auditory Modelling and Vector Quantization".
The paper swaps the captions of its two tables; here Table 1 has 30 speakers and Table 2 has 180.
Figs. 5-7 are computed from the two tables' runs: see `sidlab.experiments.boxes`.
"""

from collections.abc import Mapping

from sidlab.experiments import Experiment
from sidlab.papers.published import PublishedAccuracy, PublishedResults

_SNRS_DB = (-5, 0, 5, 10)
_DURATIONS_S = (1, 2, 4, 8, 16)
_BABBLE_SETTINGS = {"systems": ["sai", "mfcc"], "test.noise": "babble"}

# Section 3.3 gives the durations as averages; section 3.1 writes ms for s.
TABLE_1 = Experiment().replace(
    {
        "name": "Iliadi Table 1",
        "systems": ["sai-boxes", "mfcc"],
        "pauses": "pause-gate",
        "train.duration_s": 14.2,
        "test.duration_s": 15,
    }
)
TABLE_2 = TABLE_1.replace(
    {"name": "Iliadi Table 2", "n_speakers": 60, "train.duration_s": 20.7, "test.duration_s": 20.6}
)
FIG_8 = TABLE_1.replace({"name": "Iliadi Fig. 8", **_BABBLE_SETTINGS}).sweep({"test.snr_db": _SNRS_DB})
FIG_9 = TABLE_2.replace({"name": "Iliadi Fig. 9", **_BABBLE_SETTINGS}).sweep({"test.snr_db": _SNRS_DB})

# The fixed duration is not stated. Both figures end at 90% ± 6.3 at 16 s, so we assume 16 s.
_DURATION_BASELINE = TABLE_1.replace(
    {**_BABBLE_SETTINGS, "systems": ["sai"], "n_groups": 6, "train.duration_s": 16, "test.duration_s": 16}
)
FIG_10 = _DURATION_BASELINE.replace({"name": "Iliadi Fig. 10"}).sweep({"train.duration_s": _DURATIONS_S})
FIG_11 = _DURATION_BASELINE.replace({"name": "Iliadi Fig. 11"}).sweep({"test.duration_s": _DURATIONS_S})

EXPERIMENTS = {
    "table-1": TABLE_1,
    "table-2": TABLE_2,
    "fig-8": FIG_8,
    "fig-9": FIG_9,
    "fig-10": FIG_10,
    "fig-11": FIG_11,
}


def _build_entry(experiment: Experiment, *values: PublishedAccuracy) -> dict[str, PublishedResults]:
    axis = next(iter(experiment.axes), None)
    return {experiment.name: PublishedResults("Iliadi and Bleeck", "EUROM1", values, axis)}


def _build_curve(system: str, points: Mapping[int, tuple[float, float | None]]) -> list[PublishedAccuracy]:
    """Convert `points`, a map from axis value to (accuracy, error) in percent."""
    return [
        PublishedAccuracy(system, percent, error, axis_value)
        for axis_value, (percent, error) in points.items()
    ]


_FIG_10_POINTS = {1: (30, 3.65), 2: (48.3, 3.65), 4: (66.6, 4.22), 8: (78.3, 8.7), 16: (90, 6.3)}
_FIG_11_POINTS = {1: (51.6, 7.9), 2: (65, 5), 4: (85, 5.6), 8: (86.6, 7), 16: (90, 6.3)}

PUBLISHED = {
    **_build_entry(TABLE_1, PublishedAccuracy("sai-boxes", 100), PublishedAccuracy("mfcc", 100)),
    **_build_entry(TABLE_2, PublishedAccuracy("sai-boxes", 89.4, 2), PublishedAccuracy("mfcc", 90.5, 3.1)),
    **_build_entry(
        FIG_8,
        *_build_curve("sai", {-5: (50, 5.77), 0: (90, 10), 5: (93.33, 3.33), 10: (96.66, 3.33)}),
        *_build_curve("mfcc", {-5: (30, 5.77), 0: (60, 5.77), 5: (93.33, 3.33), 10: (100, None)}),
    ),
    **_build_entry(
        FIG_9,
        *_build_curve("sai", {-5: (17.22, 6.82), 0: (55, 7.26), 5: (71.66, 8.55), 10: (81.11, 8.94)}),
        *_build_curve("mfcc", {0: (35, 7.8), 10: (82.77, 4.33)}),
    ),
    **_build_entry(FIG_10, *_build_curve("sai", _FIG_10_POINTS)),
    **_build_entry(FIG_11, *_build_curve("sai", _FIG_11_POINTS)),
}
