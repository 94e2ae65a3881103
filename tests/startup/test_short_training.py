"""A test and its subprocesses agree on the presets, with and without the fixture `full_training`."""

import subprocess
import sys

import pytest

from sidlab import preset


@pytest.mark.parametrize("is_full", [False, True])
def test_subprocess_trains_like_the_test(request, is_full):
    if is_full:
        request.getfixturevalue("full_training")
    source = "import sidlab; print(sidlab.preset('robust').augmentation.copies_s)"
    copies_s = float(subprocess.check_output([sys.executable, "-c", source]))
    assert copies_s == preset("robust").augmentation.copies_s == preset("fused").augmentation.copies_s
    assert (copies_s > 20) == is_full
