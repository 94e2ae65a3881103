"""Decoding of concatenated files and of files with stale size fields."""

import struct

import numpy as np
import pytest

from sidlab.io.decoding import read
from tests.io.test_decoding import (
    RATE_HZ,
    SAM_LABEL,
    assert_matches_chirp,
    compute_correlation,
    create_chirp,
    encode_flac_with_length,
    encode_pcm,
    encode_with_pyav,
    encode_with_soundfile,
)

LIST_CHUNK = b"LIST" + struct.pack("<I", 1000) + b"INFO" + b"x" * 996


def set_data_size(data, size, update_riff_size):
    data, offset = bytearray(data), data.index(b"data") + 4
    data[offset : offset + 4] = struct.pack("<I", size)
    if update_riff_size:
        data[4:8] = struct.pack("<I", offset - 4 + size)
    return bytes(data)


@pytest.mark.parametrize("update_riff_size", [True, False])
@pytest.mark.parametrize("size", [0, 1, 4001, 4002, 4003, 4096])
@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM", "GSM610"]
)
def test_stale_wav_size_gives_original_samples(subtype, size, update_riff_size):
    valid_file = encode_with_soundfile(create_chirp(), subtype=subtype)
    audio = read(set_data_size(valid_file, size, update_riff_size))
    np.testing.assert_array_equal(audio.samples, read(valid_file).samples)
    assert not audio.note


@pytest.mark.parametrize("n_missing_bytes", [400, 4000])
def test_read_repairs_small_data_size_deficit(n_missing_bytes):
    assert (
        len(read(set_data_size(encode_with_soundfile(create_chirp()), 96_000 - n_missing_bytes, True)))
        == 48_000
    )


def test_read_repairs_size_with_leading_silence_and_trailing_chunk():
    samples = np.pad(create_chirp(), (RATE_HZ, 0))
    audio = read(set_data_size(encode_with_soundfile(samples), 100, False) + LIST_CHUNK)
    np.testing.assert_allclose(audio.samples, samples, atol=1e-4)


@pytest.mark.parametrize("tail", [LIST_CHUNK, LIST_CHUNK + b"abcd\0\0\0\0", bytes(50_000)])
def test_read_ignores_trailing_chunks_and_padding(tail):
    audio = read(encode_with_soundfile(create_chirp(), subtype="ULAW") + tail)
    assert (len(audio), audio.note) == (48_000, "")


def test_read_reports_unknown_trailing_bytes():
    assert "cut short" in read(encode_with_soundfile(create_chirp()) + LIST_CHUNK + encode_pcm()).note


@pytest.mark.parametrize("format", ["RF64", "W64", "AIFF", "CAF", "AU", "NIST"])
def test_read_repairs_stale_size_in_other_containers(format):
    short_file, full_file = (
        encode_with_soundfile(create_chirp()[:4000], format=format),
        encode_with_soundfile(create_chirp(), format=format),
    )
    header_size = len(short_file) - 8000
    assert_matches_chirp(read(short_file[:header_size] + full_file[header_size:]))


@pytest.mark.parametrize(
    "encode",
    [
        *(
            pytest.param(
                lambda samples, kind=kind: encode_with_soundfile(samples, RATE_HZ, *kind.split("/")), id=kind
            )
            for kind in [
                "WAV",
                "WAV/ULAW",
                "RF64",
                "AIFF",
                "CAF",
                "NIST",
                "FLAC",
                "OGG/VORBIS",
                "OGG/OPUS",
                "MP3",
            ]
        ),
        pytest.param(
            lambda samples: set_data_size(encode_with_soundfile(samples), 0xFFFFFFFF, False), id="piped WAV"
        ),
        pytest.param(lambda samples: encode_with_soundfile(samples) + LIST_CHUNK, id="tagged WAV"),
        pytest.param(
            lambda samples: encode_with_pyav("webm", "libopus", RATE_HZ, samples=samples), id="WebM"
        ),
        pytest.param(lambda samples: encode_with_pyav("ipod", "aac", RATE_HZ, samples=samples), id="M4A"),
    ],
)
def test_read_decodes_every_concatenated_segment(encode, tmp_path):
    (tmp_path / "joined").write_bytes(encode(create_chirp()[::-1].copy()) * 2 + encode(create_chirp()))
    audio = read(tmp_path / "joined")
    assert (audio.duration_s, audio.note) == (pytest.approx(9, abs=0.3), "")
    assert compute_correlation(audio, create_chirp()[::-1]) > 0.98


@pytest.mark.parametrize("format", ["WAV", "AU", "FLAC"])
def test_read_converts_segments_to_first_rate(format):
    audio = read(
        encode_with_soundfile(create_chirp(), RATE_HZ, format)
        + encode_with_soundfile(np.outer(create_chirp(44100), [1, 1]), 44100, format, "PCM_24")
    )
    assert audio.rate_hz == RATE_HZ
    assert_matches_chirp(audio.crop(3))


def test_read_reports_undecodable_segment():
    audio = read(encode_with_soundfile(create_chirp()) + b"RIFF\0\0\0\0WAVE" + b"\x80" * 5000)
    assert (len(audio), "cut short" in audio.note) == (48_000, True)


def test_read_ignores_sam_channel_count():
    audio = read(encode_pcm(), label=SAM_LABEL.replace(b"NCH: 1", b"NCH: 2"))
    assert (len(audio), audio.note) == (48_000, "")
    assert_matches_chirp(audio)


@pytest.mark.parametrize("n_stated_samples", [1, 16_000, 44_000])
def test_read_ignores_understated_flac_length(n_stated_samples):
    audio = read(encode_flac_with_length(n_stated_samples))
    assert (len(audio), audio.note) == (48_000, "")
