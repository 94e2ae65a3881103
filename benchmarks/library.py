"""CPU time and peak memory of library calls."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.timing import SPEED_COLUMNS, BenchmarkContext, measure_cpu_s, measure_peak_mb, print_table
from sidlab import Audio, Hearing, System, preset
from sidlab.auditory.cochleas.payton import basilar_membrane, synapse
from sidlab.auditory.pitchogram import pitchogram
from sidlab.disguise import VoiceChange
from sidlab.noise import Degradation, Noise, Room, Telephone
from sidlab.plots.movie import build_movies
from sidlab.recognition.codebooks import Learner
from sidlab.recognition.presets import PRESETS
from sidlab.speech.voicing import voicing
from sidlab.ui.widgets.fields import get_selectable_kinds

SETTING_CHANGES = [
    {"n_channels": 32},
    {"n_channels": 200},
    {"compression": "sqrt"},
    {"compression": "log"},
    {"strobing": "parabola"},
    {"ear": "gm2002"},
]


def measure_row(context: BenchmarkContext, name: str, audio: Audio, function: Callable[[], object]) -> tuple:
    time_s = measure_cpu_s(function, 5 if audio.duration_s < 60 else 0)
    return name, *context.compute_speeds(audio.duration_s, time_s), measure_peak_mb(function)


def count_frames(system: System, audio: Audio) -> int:
    return sum(map(len, system.blocks(audio)))


def time_front_ends(context: BenchmarkContext) -> Iterator[tuple]:
    for name in PRESETS:
        system, audio = preset(name), context.create_speech()
        yield measure_row(context, f"`{name}`, 15 s", audio, partial(system.features, audio))
        for label, duration_s in [("0.5 s", 0.5), ("1 h", 3600)][: 1 + context.is_large]:
            audio = context.create_speech(duration_s)
            yield measure_row(context, f"`{name}`, {label}", audio, partial(count_frames, system, audio))


def time_settings(context: BenchmarkContext) -> Iterator[tuple]:
    """Yield one row per setting. The last column is the CPU time per channel relative to the default's."""
    for name in ("sai", "sai-boxes"):
        cases = [
            ("defaults", {}, 20_000),
            *((f"{rate_hz / 1000:g} kHz", {}, rate_hz) for rate_hz in (8000, 44_100, 48_000)),
        ]
        cases += [("{}={}".format(*next(iter(change.items()))), change, 20_000) for change in SETTING_CHANGES]
        costs = []
        for label, change, rate_hz in cases:
            system, audio = preset(name).replace(change), context.create_speech(15, rate_hz)
            row = measure_row(context, f"`{name}`, {label}", audio, partial(count_frames, system, audio))
            costs.append(1 / row[1] / change.get("n_channels", 64))
            yield *row, costs[-1] / costs[0]


def time_components(context: BenchmarkContext) -> Iterator[tuple]:
    audio, rng = context.create_speech(15, 16_000), np.random.default_rng(0)
    vectors = preset("sai").features(audio).values[:, 0]
    functions = {
        f"{kind} learner": partial(learner_class().learn_codebook, vectors, rng)
        for kind, learner_class in Learner.get_kinds().items()
    }
    hearing = Hearing(audio, preset("sai").front_end.aim)
    functions["voicing"] = partial(voicing, audio)
    functions["voice change"] = partial(VoiceChange(pitch_semitones=7, tract_length_percent=80), audio)
    functions["pitchogram"] = partial(pitchogram, hearing)
    functions["movie"] = partial(build_movies, [hearing], [""])
    return (measure_row(context, name, audio, function) for name, function in functions.items())


def time_trials(context: BenchmarkContext) -> Iterator[tuple]:
    """Time degradation plus feature extraction. The last column is relative to undegraded speech."""
    audio, rng, system, clean_cost = (
        context.create_speech(15, 16_000),
        np.random.default_rng(0),
        preset("sai"),
        0.0,
    )
    degradations = {"quiet": Degradation()}
    for setting, family in (("noise", Noise), ("room", Room), ("channel", Telephone)):
        degradations |= {
            f"{setting}={kind}": Degradation(**{setting: kind}) for kind in get_selectable_kinds(family)
        }
    for name, degradation in degradations.items():
        row = measure_row(
            context, name, audio, lambda degrade=degradation: count_frames(system, degrade(audio, rng))
        )
        clean_cost = clean_cost or 1 / row[1]
        yield *row, 1 / row[1] / clean_cost


def design_payton_filters() -> None:
    basilar_membrane._solve_fft_bins.cache_clear()
    synapse.find_threshold_drive.cache_clear()
    basilar_membrane.Membrane().design_filters(basilar_membrane.compute_cfs_hz())
    synapse.find_threshold_drive(synapse.Synapse())


def main(context: BenchmarkContext) -> None:
    print_table("Audio to features", [*SPEED_COLUMNS, "MB"], time_front_ends(context))
    print_table("Setting", [*SPEED_COLUMNS, "MB", "Cost for its size"], time_settings(context))
    print_table("Trial of `sai`, 15 s", [*SPEED_COLUMNS, "MB", "Cost"], time_trials(context))
    print_table("Part, on 15 s", [*SPEED_COLUMNS, "MB"], time_components(context))
    print_table(
        "Once a process",
        ["CPU s"],
        [("Payton's filters and calibration", measure_cpu_s(design_payton_filters, 2))],
    )
