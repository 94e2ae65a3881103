"""Recognition accuracy on directories of trials, whose layout docs/accuracy.md describes.

python -m benchmarks.recognition TRIALS... [--system NAME] [--set SETTING=VALUE] [--plot FILE.svg]
"""

import argparse
import csv
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sidlab import Gallery, Recogniser, preset, read
from sidlab.cli.console import parse_changes
from sidlab.recognition.presets import DEFAULT_SYSTEM

BIN_EDGES = np.linspace(0, 1, 6)  # of the reliability plot's bins


class Trial(NamedTuple):
    condition: str
    is_enrolled: bool
    is_correct: bool
    is_accepted: bool
    confidence: float | None


def run_trials(
    system: Recogniser,
    directory: Path,
    n_speakers: int | None,
    test_s: float | None,
    conditions: list[str] | None,
) -> list[Trial]:
    """Enrol the first `n_speakers` of `directory` and identify its clips. Other speakers are impostors."""
    speakers = sorted((directory / "enrol").iterdir())[:n_speakers]
    gallery = Gallery(system).enroll(
        {path.name: list(map(read, sorted(path.iterdir()))) for path in speakers}
    )
    trials = []
    for row in csv.DictReader((directory / "key.csv").read_text().splitlines()):
        condition = row["condition"].replace("stranger", "quiet")
        if conditions and condition not in conditions:
            continue
        result, true_speaker = gallery.identify(read(directory / row["file"]).crop(0, test_s)), row["speaker"]
        is_correct, is_accepted = result.ranking[0].speaker == true_speaker, result.speaker is not None
        trials.append(
            Trial(condition, true_speaker in gallery.speakers, is_correct, is_accepted, result.confidence)
        )
    return trials


def compute_rates(trials: list[Trial]) -> dict[str, float]:
    """Compute each condition's closed-set accuracy and the open-set error rates, in percent."""
    correct_flags, error_flags = defaultdict(list), defaultdict(list)
    for trial in trials:
        if not trial.is_enrolled:
            if trial.condition in ("quiet", "babble+5"):
                error_flags[f"strangers named in {trial.condition}"].append(trial.is_accepted)
            continue
        correct_flags[trial.condition].append(trial.is_correct)
        if trial.condition.startswith(("babble", "noise")):
            error_flags["noisy error"].append(not trial.is_correct)
        if trial.condition in ("quiet", "babble+5"):
            error_flags[f"missed in {trial.condition}"].append(not (trial.is_correct and trial.is_accepted))
    return {
        name: 100 * float(np.mean(flags))
        for name, flags in [*correct_flags.items(), *sorted(error_flags.items())]
    }


def compute_reliability(trials: list[Trial]) -> list[tuple[float, float, int]]:
    """Return the mean confidence, the top-1 accuracy and the trial count of each non-empty bin."""
    pairs = np.array(
        [(trial.confidence, trial.is_correct) for trial in trials if trial.confidence is not None]
    )
    bins = [
        pairs[np.digitize(pairs[:, 0], BIN_EDGES[1:-1]) == index]
        for index in range(len(BIN_EDGES) - 1)
        if len(pairs)
    ]
    return [(rows[:, 0].mean(), rows[:, 1].mean(), len(rows)) for rows in bins if len(rows)]


def render_svg(curves: dict[str, list[tuple[float, float, int]]]) -> str:
    """Render the reliability diagram as SVG, with one line per entry of `curves`."""
    parts = ['<rect x="-55" y="-15" width="375" height="365" fill="white"/>']
    parts.append('<path d="M0 0V300H300M0 300L300 0" fill="none" stroke="#999"/>')
    for edge in BIN_EDGES:
        parts.append(f'<text x="{300 * edge:.0f}" y="317" text-anchor="middle">{edge:.0%}</text>')
        parts.append(f'<text x="-5" y="{304 - 300 * edge:.0f}" text-anchor="end">{edge:.0%}</text>')
    parts.append('<text x="150" y="340" text-anchor="middle">Confidence</text>')
    parts.append('<text transform="translate(-42 150)rotate(-90)" text-anchor="middle">Right</text>')
    for index, (name, curve) in enumerate(curves.items()):
        colour = f"hsl({210 + 360 * index // len(curves)} 65% 40%)"
        points = " ".join(
            f"{300 * confidence:.0f},{300 - 300 * accuracy:.0f}" for confidence, accuracy, _ in curve
        )
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="205" y="{290 - 16 * index}" fill="{colour}">{name}</text>')
    attributes = 'xmlns="http://www.w3.org/2000/svg" viewBox="-55 -15 375 365" width="375" font-size="12"'
    return "\n".join([f'<svg {attributes} font-family="sans-serif">', *parts, "</svg>\n"])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=Path, nargs="+")
    parser.add_argument("--system", default=DEFAULT_SYSTEM)
    parser.add_argument("--set", action="append")
    parser.add_argument("--speakers", type=int, help="the number of speakers to enrol")
    parser.add_argument("--test-s", type=float, help="crop test clips to this duration")
    parser.add_argument("--only", action="append", help="a condition to test")
    parser.add_argument("--plot", type=Path, help="the output path of the reliability plot")
    options = parser.parse_args(arguments or [])
    system = preset(options.system).replace(parse_changes(options.set))
    runs = {
        directory.name: run_trials(system, directory, options.speakers, options.test_s, options.only)
        for directory in options.trials
    }
    table = {name: compute_rates(trials) for name, trials in runs.items()}
    columns = [
        column for column in next(iter(table.values())) if all(column in row for row in table.values())
    ]
    table["mean"] = {column: float(np.mean([row[column] for row in table.values()])) for column in columns}
    print("| | " + " | ".join(columns) + " |")
    for name, row in table.items():
        print(f"| {name} | " + " | ".join(f"{row[column]:.1f}" for column in columns) + " |")
    curves = {name: compute_reliability(trials) for name, trials in runs.items()}
    for name, curve in curves.items():
        if curve:
            print(
                name,
                ", ".join(
                    f"confidence {confidence:.0%}: {accuracy:.0%} correct of {n_trials}"
                    for confidence, accuracy, n_trials in curve
                ),
            )
    if options.plot:
        options.plot.write_text(render_svg(curves))


if __name__ == "__main__":
    main(sys.argv[1:])
