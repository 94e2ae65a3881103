import numpy as np
import pytest
import soundfile

from sidlab import Gallery
from sidlab.errors import SidlabError
from sidlab.sounds import demo_utterance
from tests.processes import invoke_cli


@pytest.fixture
def arguments(tmp_path):
    """The command for a file with one enrolled speaker on each channel."""
    speech = {
        name: demo_utterance(1, index, 0, 0, 8) for name, index in {"[b]Ana B": 0, "unknown": 2}.items()
    }
    Gallery("mfcc").enroll(speech).save(tmp_path / "lab.sidlab")
    channels = [demo_utterance(1, index, 0, 1, 4).resample(16_000).crop(0, 3.5).samples for index in (0, 2)]
    soundfile.write(tmp_path / "my call.wav", np.stack(channels, axis=1), 16_000)
    return "diarize", tmp_path / "lab.sidlab", tmp_path / "my call.wav"


def test_diarize_prints_and_saves_the_turns_of_the_selected_channel(arguments, tmp_path):
    header, row = invoke_cli(*arguments, "--channel", 1).stdout.splitlines()
    assert (row.index("[b]Ana B"), row.rindex("[b]Ana B")) == (header.index("Speaker"), header.index("Best"))
    result = invoke_cli(*arguments, "--channel", 2, "--out", tmp_path / "turns.rttm")
    assert result.stdout.count('speaker "unknown"') == 2
    fields = (tmp_path / "turns.rttm").read_text().split()
    assert (len(fields), fields[1], fields[7]) == (10, "my_call", "speaker_unknown")
    with pytest.raises(SidlabError, match=r"my call\.wav.*--channel"):
        invoke_cli(*arguments)


@pytest.mark.parametrize(
    ("output_name", "message"),
    [("x.json", "must end in"), ("notes.txt", "is not a file of sidlab"), ("call.csv", "is an input")],
)
def test_diarize_rejects_invalid_output_before_loading(tmp_path, output_name, message):
    for name in "notes.txt", "call.csv":
        (tmp_path / name).write_text("text")
    with pytest.raises(SidlabError, match=message):
        invoke_cli("diarize", tmp_path / "missing", tmp_path / "call.csv", "--out", tmp_path / output_name)
