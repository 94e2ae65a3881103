import pytest

from sidlab import preset
from sidlab.noise import Babble, Degradation
from sidlab.recognition.presets import PRESETS
from sidlab.snippets import build_snippet
from sidlab.sounds import Vowel

SPECS = [*map(preset, PRESETS), Vowel().replace({"pitch_hz": 200}), Degradation(noise=Babble(n_talkers=3))]


@pytest.mark.parametrize("spec", SPECS)
def test_snippet_evaluates_to_equal_spec(spec):
    namespace = {}
    exec(build_snippet(("spec = {}", spec)), namespace)
    assert namespace["spec"] == spec


def test_snippet_omits_default_values():
    system = preset("sai").replace({"front_end": "mfcc"})
    assert build_snippet(("system = {}", system)).endswith("system = sidlab.System(front_end=sidlab.MFCC())")
