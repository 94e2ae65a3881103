"""Shortens the training of the presets "robust" and "fused", to about a quarter of the enrolment time.

Its directory is on the PYTHONPATH of every subprocess of a test, so it imports only the standard library.
"""

import sys
from importlib.machinery import PathFinder

PRESETS_MODULE = "sidlab.recognition.presets"
SHORT_TRAINING = {"augmentation": {"copies_s": 20}, "back_end": {"frames_per_voice": 3000}}


def shorten_training(presets_module):
    for presets, name in ((presets_module.PRESETS, "robust"), (presets_module.MODEL_PRESETS, "fused")):
        stages = {stage: presets[name][stage] | settings for stage, settings in SHORT_TRAINING.items()}
        presets[name] = presets[name] | stages


class PresetsFinder:
    """Applies `shorten_training` when the presets are imported, so that lazy imports stay lazy."""

    @staticmethod
    def find_spec(name, path, _target=None):
        if name != PRESETS_MODULE or not (spec := PathFinder.find_spec(name, path)):
            return None
        execute_module = spec.loader.exec_module

        def execute_and_shorten(module):
            execute_module(module)
            shorten_training(module)

        spec.loader.exec_module = execute_and_shorten
        return spec


def install_import_hook():
    sys.meta_path.insert(0, PresetsFinder)
