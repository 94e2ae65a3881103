"""Record the golden file `tests/fixtures/release-0.1.json`.

It was made by running this script with sidlab at commit 751c6cc on the import path. It detects change, not
truth: record a value again only for a change that the changelog announces.
"""

import importlib
import inspect
import json
import sys

import sidlab
from sidlab.sounds import demo_utterance
from sidlab.spec import Spec

SYSTEMS = ("robust", "sai-boxes", "sai", "mfcc", "lpcc", "payton")


def iterate_subclasses(base):
    for subclass in base.__subclasses__():
        yield subclass
        yield from iterate_subclasses(subclass)


def describe_kinds():
    """The sorted setting names of every concrete built-in Spec, by kind."""
    for package in ("disguise", "experiments", "noise", "sounds"):
        importlib.import_module(f"sidlab.{package}")
    return {
        spec.kind: sorted(spec.model_fields)
        for spec in iterate_subclasses(Spec)
        if spec.__module__.startswith("sidlab.") and not inspect.isabstract(spec)
    }


def compute_scores(system_name):
    """The score of each of three synthetic speakers for one probe of each, shape (3, 3)."""
    system = sidlab.preset(system_name)
    if system_name == "robust":
        system = system.replace({"copies_s": 20, "frames_per_voice": 3000})
    speech = {f"speaker-{index}": demo_utterance(0, index, 0, 0, 6) for index in range(3)}
    gallery = sidlab.Gallery(system).enroll(speech)
    rankings = [dict(gallery.identify(demo_utterance(0, index, 0, 1, 3)).ranking) for index in range(3)]
    return [[ranking[name] for name in speech] for ranking in rankings]


if __name__ == "__main__":
    golden = {
        "presets": {name: sidlab.preset(name).to_dict() for name in SYSTEMS},
        "scores": {name: compute_scores(name) for name in SYSTEMS},
        "kinds": describe_kinds(),
    }
    json.dump(golden, sys.stdout, sort_keys=True)
