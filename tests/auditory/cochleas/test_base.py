"""The contract of `Cochlea`, checked on every discovered subclass."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sidlab import AIM
from sidlab.auditory.cochleas import Cochlea
from sidlab.auditory.cochleas.gammatone import Gammatone
from sidlab.errors import SettingError
from sidlab.frontends.cochleagram import Cochleagram
from tests.auditory.helpers import SPEECH

RATE_HZ = 22_050


@pytest.fixture(params=Cochlea.get_kinds())
def cochlea(request) -> Cochlea:
    return Cochlea.get_kinds()[request.param]()


def test_centres_ascend_below_nyquist_frequency(cochlea):
    cochlea.validate_rate(RATE_HZ)
    assert (np.diff([0, *cochlea.get_centres_hz(RATE_HZ), RATE_HZ / 2]) > 0).all()


@pytest.mark.parametrize("block_length", [1, 7, 441])
def test_output_is_independent_of_block_size(cochlea, block_length):
    samples, n_channels = SPEECH.samples[2000:3500], len(cochlea.get_centres_hz(RATE_HZ))
    inputs = np.split(samples, range(block_length, len(samples), block_length))
    (expected,) = cochlea.filter_blocks([samples], RATE_HZ)
    blocks = list(cochlea.filter_blocks(iter(inputs), RATE_HZ))
    assert [block.bmm.shape for block in blocks] == [(len(block), n_channels) for block in inputs]
    assert expected.bmm.dtype == np.float32
    assert (expected.nap is not None) == cochlea.has_hair_cell
    np.testing.assert_array_equal(np.concatenate([block.bmm for block in blocks]), expected.bmm)
    if cochlea.has_hair_cell:
        np.testing.assert_array_equal(np.concatenate([block.nap for block in blocks]), expected.nap)


@pytest.mark.parametrize("frequency_hz", [300, 1000, 4000])
def test_tone_peaks_within_one_channel_of_its_centre(cochlea, frequency_hz):
    centres_hz = cochlea.get_centres_hz(RATE_HZ)
    channel = np.abs(centres_hz - frequency_hz).argmin()
    tone = 1e-3 * np.sin(2 * np.pi * centres_hz[channel] * np.arange(4000) / RATE_HZ)
    (block,) = cochlea.filter_blocks([tone.astype(np.float32)], RATE_HZ)
    assert abs(block.bmm[2000:].std(axis=0).argmax() - channel) <= 1
    assert abs(cochlea.compute_gains(centres_hz[[channel]], RATE_HZ).argmax() - channel) <= 1


@pytest.mark.parametrize("model_class", [AIM, Cochleagram])
def test_models_select_cochlea_by_kind(cochlea, model_class):
    model = model_class().replace({"rate_hz": RATE_HZ, "filterbank": cochlea.kind})
    assert model_class.from_dict(model.to_dict()).filterbank == cochlea


@pytest.mark.parametrize("model_class", [AIM, Cochleagram])
def test_models_reject_rate_that_cochlea_does_not_support(model_class):
    with pytest.raises(SettingError, match="below half the model's rate of 8000 Hz"):
        model_class(rate_hz=8000)


def test_settings_without_kind_select_gammatone():
    assert AIM.from_dict({"filterbank": {"n_channels": 32}}).filterbank == Gammatone(n_channels=32)


def test_custom_cochlea_runs_through_every_stage():
    """Use a subprocess, because a Spec subclass stays registered and would appear in other tests."""
    command = [sys.executable, "-m", "tests.auditory.cochleas.custom_cochlea"]
    process = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
