"""Selection of the audio channel and track."""

import json
import pickle
from functools import cache
from io import BytesIO

import av
import numpy as np
import pytest

from sidlab import Corpus, Gallery, preset, read
from sidlab.corpora import survey
from sidlab.errors import AudioError, ChannelChoiceError, SettingError
from sidlab.noise import Recording
from sidlab.sounds import demo_utterance
from tests.io.test_decoding import RATE_HZ, compute_correlation, encode_with_soundfile
from tests.processes import run_cli


@cache
def create_speech(speaker):
    return demo_utterance(0, speaker, 0, 0, 5).resample(RATE_HZ).samples[: 4 * RATE_HZ]


def encode_channels(*channels):
    return encode_with_soundfile(np.column_stack(channels), subtype="FLOAT")


@pytest.mark.parametrize("delay_samples", [4, 40, 320])
def test_read_does_not_mix_delayed_channels(delay_samples):
    speech = create_speech(0)
    channels = 0.7 * np.roll(speech, delay_samples), speech
    audio = read(encode_channels(*channels))
    assert any(np.array_equal(audio.samples, channel) for channel in channels)
    assert not audio.note


@pytest.mark.parametrize("leakage", [None, 0, 0.25])
def test_read_requires_channel_for_two_speakers(leakage):
    left, right = create_speech(0), create_speech(1)
    if leakage is not None:  # the speakers alternate
        is_first_half = np.arange(len(left)) < len(left) / 2
        left, right = left * is_first_half, right * ~is_first_half
        left, right = left + leakage * right, right + leakage * left
    data = encode_channels(left, right)
    with pytest.raises(
        ChannelChoiceError, match=r"call\.wav has different speech on channels 1 and 2"
    ) as exc_info:
        read(data, "call.wav")
    assert pickle.loads(pickle.dumps(exc_info.value)).channels == [1, 2]
    np.testing.assert_allclose(read(data, channel=2).samples, right, atol=1e-7)
    np.testing.assert_allclose(read(data, channel="mix").samples, (left + right) / 2, atol=1e-7)


@pytest.mark.parametrize("interference", ["hiss", "hum", "tones"])
def test_read_prefers_speech_to_louder_non_speech_channel(interference):
    speech, times_s = create_speech(0), np.arange(4 * RATE_HZ) / RATE_HZ
    samples_by_kind = {
        "hiss": np.random.default_rng(0).normal(0, 0.2, len(speech)),
        "hum": 0.5 * np.sin(2 * np.pi * 150 * times_s),
        "tones": 0.5 * np.sin(2 * np.pi * 1000 * times_s) * (times_s % 1 < 0.5),
    }
    np.testing.assert_array_equal(
        read(encode_channels(samples_by_kind[interference], speech)).samples, speech
    )


def test_read_prefers_clean_channel_to_noisy_copy():
    speech = create_speech(0)
    noisy_speech = 2 * speech + np.random.default_rng(0).normal(0, 2 * speech.std(), len(speech))
    np.testing.assert_array_equal(read(encode_channels(noisy_speech, speech)).samples, speech)


def test_crosstalk_is_not_duplication_and_sweep_saves_channel(tmp_path):
    rows = ["file,speaker,channel"]
    for call in range(2):
        left, right = (
            np.pad(create_speech(2 * call), (0, 4 * RATE_HZ)),
            np.pad(create_speech(2 * call + 1), (4 * RATE_HZ, 0)),
        )
        (path := tmp_path / f"calls/{call}/1.wav").parent.mkdir(parents=True)
        path.write_bytes(encode_channels(left + 0.1 * right, right + 0.1 * left))
        rows += [f"{path},s{call}{side},{side}" for side in (1, 2)]
    (tmp_path / "sides.csv").write_text("\n".join(rows))
    assert len(survey(tmp_path / "sides.csv").corpus.speakers) == 4
    arguments = ["--system=mfcc", "--set=n_groups=1", "--set=n_speakers=2", "--corpus=calls", "--channel=2"]
    sweep = run_cli("sweep", *arguments, "--out=run.json", cwd=tmp_path)
    assert (sweep.returncode, sweep.stdout) == (0, run_cli("sweep", "run.json", cwd=tmp_path).stdout)


def test_read_rejects_invalid_channel():
    data = encode_channels(create_speech(0))
    with pytest.raises(AudioError, match="has no channel 2"):
        read(data, channel=2)
    with pytest.raises(SettingError, match="from 1"):
        read(data, channel=0)


def test_noise_recording_accepts_different_speech_per_channel(tmp_path):
    (tmp_path / "crowd.wav").write_bytes(encode_channels(create_speech(0), create_speech(1)))
    noise = Recording(path=str(tmp_path / "crowd.wav")).render(
        4 * RATE_HZ, RATE_HZ, np.random.default_rng(0), []
    )
    np.testing.assert_array_equal(np.sort(noise), np.sort(create_speech(0)))


def encode_tracks(container_format, tracks, default_index):
    with av.open(file := BytesIO(), "w", format=container_format) as media:
        streams = [media.add_stream("aac", rate=RATE_HZ, layout="mono") for _ in tracks]
        for index, stream in enumerate(streams):
            stream.disposition = av.stream.Disposition(int(index == default_index))
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
            frame.sample_rate, frame.pts = RATE_HZ, 0
            media.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


@pytest.mark.parametrize("first_track", ["speech", "silence", "dither"])
def test_read_selects_default_track_unless_silent(first_track):
    speech = create_speech(0)
    samples_by_kind = {
        "speech": create_speech(1),
        "silence": 0 * speech,
        "dither": np.random.default_rng(0).normal(0, 3e-5, len(speech)),
    }
    data = encode_tracks(
        "mp4", [samples_by_kind[first_track], speech], default_index=int(first_track == "speech")
    )
    assert compute_correlation(audio := read(data), speech) > 0.95
    assert ("2 sound tracks" in audio.note) == (first_track == "speech")


def test_cli_requires_and_accepts_channel_option(tmp_path):
    (call := tmp_path / "calls/ana/call.wav").parent.mkdir(parents=True)
    call.write_bytes(encode_channels(create_speech(0), create_speech(1)))
    gallery = tmp_path / "lab.sidlab"
    assert "--channel 1" in run_cli("enroll", gallery, tmp_path / "calls", "--system=mfcc").stderr
    (tmp_path / "sides.csv").write_text(
        "file,speaker,channel\ncalls/ana/call.wav,ana,1\ncalls/ana/call.wav,ben,2"
    )
    Gallery(preset("mfcc")).enroll(Corpus.from_folder(tmp_path / "sides.csv")).save(gallery)
    results = [
        json.loads(run_cli("identify", gallery, call, "--json", *option).stdout)
        for option in ([], ["--channel=2"])
    ]
    assert "channels 1 and 2" in results[0]["error"]
    assert results[1]["speaker"] == "ben"


def test_irregular_reference_files_identify_expected_speakers(shared_directory):
    corpus = Corpus.from_folder(shared_directory / "data/librispeech").filter(["118", "332", "1998", "367"])
    gallery = Gallery(preset("mfcc")).enroll(
        {name: corpus.get_utterances(name)[:3] for name in corpus.speakers}
    )
    directory = shared_directory / "data/formats/misread"
    expected = {"stale-pcm.wav": "118", "spaced-mics.flac": "332", "default-second-track.mp4": "118"}
    assert {name: gallery.identify(directory / name).speaker for name in expected} == expected
    for name in ["stale-pcm.wav", "stale-data-size.wav", "voicemail.gsm"]:
        assert read(directory / name).duration_s == pytest.approx(5, abs=0.02)
    with pytest.raises(ChannelChoiceError):
        read(call := directory / "two-channel-call.flac")
    # The first channel has under a second of speech, which is too little for a confident name.
    results = [gallery.identify(read(call, channel=number)) for number in (1, 2)]
    assert [result.ranking[0].speaker for result in results] == ["118", "332"]
