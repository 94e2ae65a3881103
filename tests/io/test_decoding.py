import contextlib
import os
import pickle
import struct
import subprocess
import sys
import threading
import tracemalloc
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import av
import numpy as np
import pytest
import soundfile
import soxr

from sidlab.errors import AudioError
from sidlab.io.decoding import read, read_uploads
from sidlab.limits import MAX_CHANNELS, Limits

RATE_HZ = 16000
SAM_LABEL = (
    b"LHD: V3.0\r\nSAM: 16000\r\nBEG: 0\r\nEND: 47999\r\nSNB: 2\r\nSBF: 01\r\nNCH: 1\r\nLBR: caf\xe9\r\n"
)


def create_chirp(rate_hz=RATE_HZ, duration_s=3):
    times_s = np.arange(round(rate_hz * duration_s)) / rate_hz
    return (0.3 * np.sin(2 * np.pi * (200 + 150 * times_s) * times_s) * np.sin(7 * times_s)).astype(
        np.float32
    )


def encode_pcm(byte_order="<"):
    return np.round(create_chirp() * 32768).astype(f"{byte_order}i2").tobytes()


def encode_with_soundfile(samples, rate_hz=RATE_HZ, format="WAV", subtype=None):
    file = BytesIO()
    soundfile.write(file, samples, rate_hz, subtype, format=format)
    return file.getvalue()


def encode_with_pyav(format, codec, rate_hz=48000, layout="mono", video=False, samples=None, **options):
    file = BytesIO()
    with av.open(file, "w", format=format, options=options) as media:
        video_stream = media.add_stream("mpeg4", rate=10, width=32, height=32) if video else None
        track = media.add_stream(codec, rate=rate_hz, layout=layout) if codec else None
        if video_stream:
            media.mux(video_stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
            media.mux(video_stream.encode(None))
        if track:
            values = np.repeat(
                create_chirp(rate_hz) if samples is None else samples, track.cctx.layout.nb_channels
            )
            frame = av.AudioFrame.from_ndarray(values[None], "flt", layout)
            frame.sample_rate, frame.pts = rate_hz, 0
            media.mux(track.encode(frame))
            media.mux(track.encode(None))
    return file.getvalue()


def compute_correlation(audio, reference=None):
    reference = create_chirp() if reference is None else reference
    samples = soxr.resample(audio.samples, audio.rate_hz, RATE_HZ)[: len(reference)]
    return abs(np.corrcoef(samples, reference[: len(samples)])[0, 1])


def assert_matches_chirp(audio):
    assert compute_correlation(audio) > 0.99
    assert audio.duration_s == pytest.approx(3, abs=0.1)
    assert not audio.note


def encode_sphere(body, coding):
    fields = "channel_count -i 1\nsample_rate -i 16000\nsample_count -i 48000\nsample_n_bytes -i 2\n"
    coding_fields = f"sample_byte_format -s2 01\nsample_coding -s{len(coding)} {coding}\n"
    return f"NIST_1A\n   1024\n{fields}{coding_fields}end_head\n".encode().ljust(1024) + body


def encode_shorten(values):
    """Encode `values` as minimal Shorten version 2: mono, 16 bits, no prediction."""

    def encode_rice(value, n_bits):
        return "0" * (value >> n_bits) + format(value % 2**n_bits + 2**n_bits, "b")

    def encode_integer(value):
        return encode_rice(value.bit_length(), 2) + encode_rice(value, value.bit_length())

    bits = [
        encode_integer(value) for value in (5, 1, 250, 0, 0, 0)
    ]  # type, channels, block, order, means, skip
    for block in values.reshape(-1, 250).tolist():
        bits += [
            encode_rice(0, 2),
            encode_rice(13, 3),
            *(encode_rice(max(2 * value, -2 * value - 1), 14) for value in block),
        ]
    text = "".join(bits) + encode_rice(4, 2)
    return b"ajkg\x02" + np.packbits(np.frombuffer(text.encode(), np.uint8) - 48).tobytes() + bytes(8)


@pytest.mark.parametrize("rate_hz", [8000, 11025, 44100, 192000])
def test_read_preserves_sample_rate(rate_hz):
    audio = read(encode_with_soundfile(create_chirp(rate_hz), rate_hz))
    assert audio.rate_hz == rate_hz
    assert_matches_chirp(audio)


@pytest.mark.parametrize(
    "kind",
    [
        "WAV/PCM_U8",
        "WAV/PCM_24",
        "WAV/DOUBLE",
        "WAV/ULAW",
        "WAV/ALAW",
        "WAV/IMA_ADPCM",
        "WAVEX/PCM_32",
        "RF64/PCM_16",
        "W64/PCM_16",
        "AIFF/PCM_16",
        "AU/ULAW",
        "CAF/PCM_16",
        "NIST/PCM_16",
        "NIST/ULAW",
        "FLAC/PCM_16",
        "OGG/VORBIS",
        "OGG/OPUS",
        "MP3/MPEG_LAYER_III",
    ],
)
def test_read_detects_format_from_content(tmp_path, kind):
    (tmp_path / "x.wav").write_bytes(encode_with_soundfile(create_chirp(), RATE_HZ, *kind.split("/")))
    assert_matches_chirp(read(tmp_path / "x.wav"))


@pytest.mark.parametrize(
    "settings",
    [
        {"format": "ipod", "codec": "aac"},
        {"format": "ipod", "codec": "alac", "layout": "stereo"},
        {"format": "webm", "codec": "libopus", "live": "1"},
        {"format": "mp4", "codec": "aac", "video": True},
        {"format": "matroska", "codec": "flac", "layout": "7.1", "video": True},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_read_decodes_pyav_containers(settings):
    assert_matches_chirp(read(encode_with_pyav(**settings)))


def test_read_rejects_video_without_audio_track():
    with pytest.raises(AudioError, match="no sound track"):
        read(encode_with_pyav("mp4", None, video=True))


def test_read_decodes_shorten_sphere_except_ulaw():
    values = np.frombuffer(encode_pcm(), "<i2")
    audio = read(encode_sphere(encode_shorten(values), "pcm,embedded-shorten-v2.00"))
    np.testing.assert_array_equal(audio.samples * 32768, values)
    with pytest.raises(AudioError, match="sph2pipe"):
        read(encode_sphere(encode_shorten(values), "ulaw,embedded-shorten-v2.00"))


@pytest.mark.parametrize("gains", [[0, 1], [1, -1], [0.5, -1, 0, 1, -1, 0], [1] * MAX_CHANNELS])
def test_read_selects_strongest_channel_without_scaling(gains):
    audio = read(encode_with_soundfile(np.outer(create_chirp(), gains) + 0.2, subtype="FLOAT"))
    assert_matches_chirp(audio)
    assert audio.samples.std() == pytest.approx(create_chirp().std(), rel=1e-3)


def test_read_is_independent_of_block_size(monkeypatch):
    data = encode_with_soundfile(np.outer(create_chirp(), [1, -0.5]), format="OGG")
    expected = read(data)
    monkeypatch.setattr("sidlab.io.decoding.soundfile_decoder.BLOCK_VALUES", 3002)
    np.testing.assert_array_equal(read(data).samples, expected.samples)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF, 9600])
def test_read_repairs_stale_wav_sizes(size):
    data = bytearray(encode_with_soundfile(create_chirp()))
    data[4:8], data[40:44] = struct.pack("<I", min(size + 36, 0xFFFFFFFF)), struct.pack("<I", size)
    assert_matches_chirp(read(bytes(data)))


@pytest.mark.parametrize("tail", [b"TAG" + b"\xe9" * 125, b"ID3\x03\0\0" + bytes(range(256)) * 200])
def test_read_ignores_trailing_wav_tags(tail):
    assert len(read(encode_with_soundfile(create_chirp()) + tail)) == len(create_chirp())


def encode_flac_with_length(n_samples):
    data = bytearray(encode_with_soundfile(create_chirp(), format="FLAC"))
    data[21:26] = ((data[21] & 0xF0) << 32 | n_samples).to_bytes(5)
    return bytes(data)


def test_read_accepts_missing_or_excessive_flac_length():
    assert_matches_chirp(read(encode_flac_with_length(0)))
    audio = read(encode_flac_with_length(3600 * RATE_HZ))
    assert (len(audio), "cut short" in audio.note) == (3 * RATE_HZ, True)


@pytest.mark.parametrize("format", ["WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG", "MP3"])
def test_read_decodes_truncated_file_with_note(format):
    samples = np.tile(create_chirp(), 6)
    data = encode_with_soundfile(samples, format=format)
    audio = read(data[: len(data) * 2 // 3 + 1])
    assert 8 < audio.duration_s < 13
    assert compute_correlation(audio, samples) > 0.99
    assert "cut short" in audio.note


def test_read_resamples_concatenated_aac_to_first_rate():
    audio = read(encode_with_pyav("adts", "aac", 16000) + encode_with_pyav("adts", "aac", 44100, "stereo"))
    assert (audio.rate_hz, audio.duration_s) == (16000, pytest.approx(6, abs=0.2))


@pytest.mark.parametrize(
    ("order", "label"), [("<", SAM_LABEL), (">", SAM_LABEL.replace(b"SBF: 01", b"SBF: 10"))]
)
def test_sam_label_is_paired_on_disk_and_in_uploads(tmp_path, order, label):
    files = {"A1.PES": encode_pcm(order), "A1.peo": label, "B2.SES": encode_pcm(order)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert_matches_chirp(read(tmp_path / "A1.PES"))
    results = read_uploads(files)
    assert list(results) == ["A1.PES", "B2.SES"]
    assert_matches_chirp(results["A1.PES"])
    assert "B2.SEO" in results["B2.SES"].reason
    assert "cut short" in read(encode_pcm(order)[:40001], label=label).note


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("x.wav", b"", "is empty"),
        ("x.wav", b"some words\n" * 20, "not a sound file"),
        ("x.au", b"some words\n" * 2000, "not a sound file"),
        ("x.mp3", b"<html>Not found</html>", "not a sound file"),
        ("x.wav", encode_with_soundfile(np.zeros(0)), "no samples"),
        ("x.wav", encode_with_soundfile(create_chirp()[:400]), "only 25 ms"),
        ("x.wav", encode_with_soundfile(np.full(RATE_HZ, 0.1)), "only silence"),
        (
            "x.wav",
            encode_with_soundfile(np.full((RATE_HZ, 2), [np.inf, np.nan]), subtype="FLOAT"),
            "not numbers",
        ),
        ("x.wav", encode_with_soundfile(np.zeros((10, MAX_CHANNELS + 1))), "65 channels"),
        ("x.wav", encode_with_soundfile(create_chirp(), 1), "sample rate of 1 Hz"),
        ("x.flac", encode_flac_with_length(5 * 3600 * RATE_HZ), "limit of 4 hours"),
        ("x.pcm", encode_pcm(), "no header"),
        ("x.PEO", SAM_LABEL, "is a label"),
        ("x.wav", None, "cannot be opened"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("error")
def test_read_rejects_invalid_file_with_name_and_reason(tmp_path, capfd, name, data, cause):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(AudioError, match=cause) as exc_info:
        read(tmp_path / name)
    assert str(pickle.loads(pickle.dumps(exc_info.value))) == f"{tmp_path / name} {exc_info.value.reason}"
    assert capfd.readouterr().err == ""


def test_read_enforces_duration_limit_without_header_length():
    with pytest.raises(AudioError, match="longer than the limit"):
        read(encode_flac_with_length(0), limits=Limits(max_duration_s=2))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_read_decodes_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(
        target=pipe.write_bytes, args=[encode_with_soundfile(create_chirp())], daemon=True
    ).start()
    assert_matches_chirp(read(pipe))


def test_read_rejects_playlist_without_opening_targets(tmp_path, monkeypatch):
    requested_paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_error(404)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "other.aac").write_bytes(encode_with_pyav("adts", "aac"))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for target in ("other.aac", f"http://127.0.0.1:{server.server_port}/other.aac"):
            for name, text in {
                "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n",
                "list.wav": f"ffconcat version 1.0\nfile '{target}'\n",
            }.items():
                (tmp_path / name).write_text(text)
                for source in (name, text.encode()):
                    with pytest.raises(AudioError):
                        read(source)
        server.shutdown()
    assert not requested_paths


def test_read_allocates_one_mono_buffer(tmp_path):
    soundfile.write(tmp_path / "x.wav", np.tile(np.outer(create_chirp(48000), [1, -1]), (60, 1)), 48000)
    tracemalloc.start()
    audio = read(tmp_path / "x.wav")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * audio.samples.nbytes


@pytest.mark.soak
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
def test_read_bounds_memory_for_two_hour_stereo_file(tmp_path):
    block = (np.outer(create_chirp(48000), [1, 1]) * 32767).astype(np.int16)
    with soundfile.SoundFile(path := tmp_path / "long.wav", "w", 48000, 2) as file:
        for _ in range(2400):
            file.write(block)
    code = "import sys, resource as r, sidlab; print(len(sidlab.read(sys.argv[1])), r.getrusage(0).ru_maxrss)"
    n_samples, peak_kb = map(int, subprocess.check_output([sys.executable, "-c", code, path]).split())
    path.unlink()
    assert n_samples == 7200 * 48000
    assert peak_kb * 1024 < 1.25 * 4 * n_samples


@pytest.mark.filterwarnings("error")
def test_fuzzed_headers_and_labels_raise_only_audio_error():
    rng = np.random.default_rng(0)
    samples = create_chirp(duration_s=0.3)
    seeds = [
        encode_with_soundfile(samples, format=format) for format in ("WAV", "FLAC", "OGG", "NIST", "AIFF")
    ]
    seeds += [
        encode_with_pyav("ipod", "aac", samples=samples),
        encode_with_pyav("webm", "libopus", samples=samples),
        SAM_LABEL,
    ]
    n_read, raw_samples = 0, encode_pcm()
    for seed in seeds * 40:
        data = np.frombuffer(seed, np.uint8).copy()
        data[rng.integers(min(len(data), rng.choice([64, 9999])), size=3)] = rng.integers(32, 128, size=3)
        with contextlib.suppress(AudioError):
            audio = read(raw_samples, label=data.tobytes()) if seed is SAM_LABEL else read(data.tobytes())
            n_read += np.isfinite(audio.samples).all()
    assert 50 < n_read < len(seeds) * 40


def test_read_accepts_valid_and_rejects_invalid_reference_files(shared_directory):
    reference = read(shared_directory / "data/formats/good/clean.wav").samples
    for path in (shared_directory / "data/formats/good").iterdir():
        if path.suffix != ".PEO":
            audio = read(path)
            audio = audio.crop(5) if path.stem == "zero-padded" else audio
            assert (compute_correlation(audio, reference) > 0.97, audio.note) == (True, ""), path.name
    for path in (shared_directory / "data/formats/bad").iterdir():
        with pytest.raises(AudioError, match=path.name):
            read(path)
