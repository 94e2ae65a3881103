"""Speaker assignment by layout inference, path patterns and manifests."""

import pickle
import struct
import unicodedata
import zipfile
import zlib
from io import BytesIO

import numpy as np
import pytest
import soundfile

from sidlab import Corpus, Experiment, run
from sidlab.corpora import AmbiguousLayoutError
from sidlab.errors import CorpusError, SettingError
from tests.corpora.test_archives import create_zip
from tests.corpora.test_corpus import create_tree
from tests.io.test_decoding import create_chirp, encode_with_pyav


def describe_assignments(corpus):
    return " ".join(f"{utterance.speaker}:{utterance.session}" for utterance in corpus.utterances)


@pytest.mark.parametrize("lone_folder", ["wrapper", "speaker", None])
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a/1.wav b/1.WAV b/1.txt", "a: b:"),
        ("a/1.wav a/2.wav b/1.mp3 b/old/1.wav", "a: a: b: b:old"),
        ("a/1.wav", "a:"),
        ("ana/ana-1.wav ben/ben-1.wav", "ana: ben:"),
        ("a/read-1.wav a/talk-1.wav b/read-1.wav c/read-1.wav", "a: a: b: c:"),
        ("118/118-121721-0000.flac 118/118-124588-0001.flac", "118: 118:"),
        ("a/session1/1.wav a/session2/1.wav", "a:session1 a:session2"),
        ("a/session-01/1.wav b/session-01/1.wav", "a:session-01 b:session-01"),
        ("a/2024-01-02/1.wav a/2024-03-04/1.wav", "a:2024-01-02 a:2024-03-04"),
        ("a/1.wav b/1.wav __MACOSX/a/x/1.wav a/._1.wav .DS_Store", "a: b:"),
        ("train/a/1.wav train/b/1.wav test/a/2.wav", "a: a: b:"),
        ("19/198/19-198-0000.flac 19/227/19-227-0000.flac 19/227/19-227.trans.txt", "19:198 19:227"),
        ("LibriSpeech/dev-clean/19/198/19-198-0000.flac test-clean/2/3/2-3-0000.flac", "19:198 2:3"),
        (
            "dev-clean/84/121/84_121_000007_000001.wav test-clean/61/70/61_70_000001_000000.wav",
            "84:121 61:70",
        ),
        ("wav48/p225/p225_001.wav wav48/p226/p226_001.wav txt/p225/p225_001.txt", "p225: p226:"),
        ("wav/id10001/1zcIwhmdeo4/00001.wav", "id10001:1zcIwhmdeo4"),
        ("TIMIT/TEST/DR1/FAAA0/SA1.WAV TIMIT/TRAIN/DR2/MBBB0/SA1.WAV", "FAAA0: MBBB0:"),
        ("a/1.PES a/1.PEO a/list.xls b/1.XYS b/1.XYO", "a: b:"),
    ],
)
def test_unambiguous_layout_is_inferred(tmp_path, names, expected, lone_folder):
    corpus = Corpus.from_folder(create_tree(tmp_path, *names.split()), lone_folder)
    assert (describe_assignments(corpus), corpus.skipped, corpus.notes) == (expected, (), ())


@pytest.mark.parametrize(
    ("names", "pattern", "expected"),
    [
        (
            "Day 1/ana/t.wav,Day 1/ben/t.wav,Day 2/ana/t.wav",
            "{session}/{speaker}",
            "ana:Day 1 ben:Day 1 ana:Day 2",
        ),
        ("Day 1/ana/t.wav,Day 2/ana/t.wav", "{session}/{speaker}", "ana:Day 1 ana:Day 2"),
        ("session1/ana/t.wav,session2/ana/t.wav", "{session}/{speaker}", "ana:session1 ana:session2"),
        ("visit_2/ana/a.flac,visit_2/ben/a.flac", "*/{speaker}", "ana: ben:"),
        ("Study (2)/ana/1.wav,Study (2)/ben/1.wav", "*/{speaker}", "ana: ben:"),
        ("female/ana/1.wav,male/ben/1.wav", "*/{speaker}", "ana: ben:"),
        ("ana/mon/1.wav,ana/tue/1.wav,ben/mon/1.wav", "{speaker}", "ana:mon ana:tue ben:mon"),
        ("noise/cafe.wav,wav/ana/1.wav,wav/ben/1.wav", "*/{speaker}", "ana: ben:"),
        ("2024/11/2024-11-15.wav,2024/12/2024-12-15.wav", "{speaker}", "2024:11 2024:12"),
        ("ana-001.wav,ana-002.wav,ana-maria-001.wav", "{speaker}-{number}.*", "ana: ana: ana-maria:"),
        ("rec/ana_1.wav,rec/ben_1.wav", "*/{speaker}_{number}.*", "ana: ben:"),
        ("Day 1/ana-1.wav,Day 1/ben-1.wav,Day 2/ana-1.wav", "*/{speaker}-{number}.*", "ana: ben: ana:"),
        ("ana/1.wav,ana/2.wav,ben/1.wav,Day 2/ana/1.wav", "*/{speaker}", "ana:"),
        ("ana.wav,ben.wav", "{speaker}.*", "ana: ben:"),
    ],
)
def test_ambiguous_layout_error_lists_expected_pattern(tmp_path, names, pattern, expected):
    with pytest.raises(AmbiguousLayoutError) as exc_info:
        Corpus.from_folder(create_tree(tmp_path, *names.split(",")), None)
    corpus = Corpus.from_folder(tmp_path, pattern=pattern)
    assert describe_assignments(corpus) == expected
    assert exc_info.value.candidates[pattern] == corpus.speakers
    assert f"--pattern '{pattern}'" in str(pickle.loads(pickle.dumps(exc_info.value)))


def test_lone_folder_selects_layout_unless_metadata_overrides(tmp_path):
    create_tree(tmp_path, "x/y/1.wav", "x/z/1.wav")
    expected_assignments = {"wrapper": "y: z:", "speaker": "x:y x:z"}
    for lone_folder, expected in expected_assignments.items():
        corpus = Corpus.from_folder(tmp_path, lone_folder)
        assert (describe_assignments(corpus), len(corpus.notes)) == (expected, 1)
    for rows, lone_folder, expected_mode in [
        ("x,F", "wrapper", "speaker"),
        ("y,F\nz,M", "speaker", "wrapper"),
    ]:
        (tmp_path / "speakers.csv").write_text(f"speaker,sex\n{rows}")
        corpus = Corpus.from_folder(tmp_path, lone_folder)
        assert (describe_assignments(corpus), corpus.notes) == (expected_assignments[expected_mode], ())


def test_reserved_speaker_name_is_not_treated_as_wrapper(tmp_path):
    with pytest.raises(AmbiguousLayoutError):
        Corpus.from_folder(create_tree(tmp_path, "speaker-a/x/1.wav", "speaker-a/y/1.wav"))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Day 1/ana/1.wav,Day 1/ben/1.wav,Day 2/ana/1.wav", "ana:Day 1 ben:Day 1 ana:Day 2"),
        ("ana/mon/1.wav,ben/mon/1.wav", "ana:mon ben:mon"),
        ("ana-001.wav,ben-001.wav", "ana: ben:"),
    ],
)
def test_metadata_resolves_ambiguous_layout(tmp_path, names, expected):
    (create_tree(tmp_path, *names.split(",")) / "speakers.csv").write_text("speaker\nana\nben\n")
    assert describe_assignments(Corpus.from_folder(tmp_path, None)) == expected


def test_numeric_ids_do_not_match_file_or_session_numbers(tmp_path):
    for name, names in {
        "files": "ana/1.wav ana/2.wav ben/1.wav",
        "sessions": "ana/1/a.wav ben/1/a.wav",
    }.items():
        (create_tree(tmp_path / name, *names.split()) / "speakers.csv").write_text("id,sex\n1,F\n2,M\n")
    assert Corpus.from_folder(tmp_path / "files").speakers == ("ana", "ben")
    with pytest.raises(AmbiguousLayoutError):
        Corpus.from_folder(tmp_path / "sessions")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("*/*", "needs"),
        ("{speaker}/{take}", "cannot contain {take}"),
        ("**/{speaker}", "each directory level"),
        ("*/{speaker}", "matches no path"),
    ],
)
def test_from_folder_rejects_invalid_pattern(tmp_path, pattern, cause):
    with pytest.raises(SettingError, match=cause):
        Corpus.from_folder(create_tree(tmp_path, "a/1.wav"), pattern=pattern)


def test_files_not_matching_pattern_are_skipped(tmp_path):
    corpus = Corpus.from_folder(
        create_tree(tmp_path, "ana-1.wav", "ben-1.wav", "noise.wav"), pattern="{speaker}-*"
    )
    assert (corpus.speakers, corpus.skipped) == (
        ("ana", "ben"),
        (("noise.wav", "does not match {speaker}-*"),),
    )


def test_pattern_gives_same_corpus_for_directory_zip_and_upload(tmp_path):
    names = ["lab/Day 1/ana/1.wav", "lab/Day 2/ana/1.wav", "lab/Day 2/ben/1.wav"]
    files = {name: name.encode() for name in names}
    with zipfile.ZipFile(tmp_path / "lab.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    pattern = "{session}/{speaker}"
    corpora = [
        Corpus.from_folder(create_tree(tmp_path, *names) / "lab", pattern=pattern),
        Corpus.from_folder(tmp_path / "lab.zip", pattern=pattern),
        Corpus.from_uploads(files, tmp_path / "uploads", pattern=pattern),
    ]
    assert {(corpus.speakers, corpus.digest) for corpus in corpora} == {(("ana", "ben"), corpora[0].digest)}
    assert corpora[0].filter("ana").digest != corpora[0].digest


@pytest.mark.parametrize("target", ["", "manifest.csv"])
def test_manifest_assigns_speakers_sessions_and_channels(tmp_path, target):
    create_tree(tmp_path, "x/1.wav", "x/call  2.wav", "x/unlisted.wav")
    rows = "File;Speaker;Session;Channel\nx\\1.wav;0001;mon;\n"
    rows += "x/call  2.wav;ana;;1\nx/call  2.wav;ben;;2\nx/gone.wav;cy;;\n"
    (tmp_path / "manifest.csv").write_text(rows, "utf-16")
    (tmp_path / "speakers.csv").write_text("speaker,sex\n1,F\nana,F\nben,M\n")
    corpus = Corpus.from_folder(tmp_path / target)
    assert [(utterance.speaker, utterance.session, utterance.channel) for utterance in corpus.utterances] == [
        ("0001", "mon", None),
        ("ana", "", 1),
        ("ben", "", 2),
    ]
    assert corpus.get_utterances("ana")[0].key != corpus.get_utterances("ben")[0].key
    assert corpus.filter(sex="F").speakers == ("0001", "ana")
    assert [skipped_file.name for skipped_file in corpus.skipped] == ["gone.wav"] + ["x/unlisted.wav"] * (
        not target
    )


def test_uploaded_manifest_is_confined_to_upload_directory(tmp_path):
    outside_path = create_tree(tmp_path, "secret.wav") / "secret.wav"
    rows = f"file,speaker\n1.wav,a\n{outside_path},b\n../../../secret.wav,c\n"
    corpus = Corpus.from_uploads({"lab/1.wav": b"1", "lab/manifest.csv": rows.encode()}, tmp_path / "into")
    assert corpus.speakers == ("a",)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1.wav,a\n1.wav,b", "again on line 3"),
        ("1.wav,", "no speaker on line 2"),
        ("2.wav,a", "no file that exists"),
    ],
)
def test_from_folder_rejects_invalid_manifest(tmp_path, rows, cause):
    (create_tree(tmp_path, "1.wav") / "list.csv").write_text(f"file,speaker\n{rows}")
    with pytest.raises(CorpusError, match=cause):
        Corpus.from_folder(tmp_path / "list.csv")


def test_scan_includes_decodable_files_and_skips_other_binaries(tmp_path):
    speaker = create_tree(tmp_path, "a/notes.rst", "a/1.TextGrid") / "a"
    soundfile.write(speaker / "no suffix", create_chirp(), 16000, format="WAV")
    soundfile.write(speaker / "old.voc", create_chirp(), 16000)
    soundfile.write(speaker / "voicemail.gsm", create_chirp(8000), 8000, "GSM610", format="RAW")
    (speaker / "memo.m4r").write_bytes(encode_with_pyav("ipod", "aac"))
    (speaker / "more.zip").write_bytes(create_zip("1.wav"))
    rng = np.random.default_rng(0)
    for index in range(20):
        (speaker / f"{index}.f0").write_bytes(rng.normal(120, 20, 3000).astype(np.float32).tobytes())
    corpus = Corpus.from_folder(tmp_path)
    assert [utterance.name for utterance in corpus.utterances] == [
        "a/memo.m4r",
        "a/no suffix",
        "a/old.voc",
        "a/voicemail.gsm",
    ]
    assert [utterance.load().duration_s for utterance in corpus.utterances] == pytest.approx([3] * 4, abs=0.1)
    assert {skipped_file.name for skipped_file in corpus.skipped} == {
        "a/more.zip",
        *(f"a/{index}.f0" for index in range(20)),
    }


def test_scan_rejects_unicode_equivalent_directory_names(tmp_path):
    create_tree(tmp_path, "José/1.wav", unicodedata.normalize("NFD", "José/2.wav"))
    with pytest.raises(CorpusError, match="two directories are named José"):
        Corpus.from_folder(tmp_path)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("João", "cp1252"),
        ("Hélène", "cp1252"),
        ("Ольга", "cp1251"),
        ("Γιώργος", "cp1253"),
        ("李娜", "gbk"),
        ("田中", "cp932"),
    ],
)
def test_metadata_code_page_is_detected_in_short_table(tmp_path, name, encoding):
    create_tree(tmp_path, f"{name}/1.wav", "ben/1.wav")
    (tmp_path / "speakers.csv").write_text(f"speaker,sex\n{name},F\nben,M\n", encoding)
    assert Corpus.from_folder(tmp_path).metadata[name] == {"sex": "F"}


def test_unicode_zip_names_bypass_encoding_detection(tmp_path):
    raw_name = "李娜/1.wav".encode("gbk")
    field = b"\x01" + struct.pack("<I", zlib.crc32(raw_name)) + "李娜/1.wav".encode()
    entry = zipfile.ZipInfo("QQQQ/1.wav")
    entry.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        archive.writestr(entry, b"1")
        archive.writestr("RRRRRR/1.wav", b"2")
    data = file.getvalue().replace(b"QQQQ/1.wav", raw_name).replace(b"RRRRRR", "王芳".encode())
    assert Corpus.from_uploads({"lab.zip": data}, tmp_path).speakers == ("李娜", "王芳")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("speaker,sex\na,Smith, F", "3 cells on line 2"),
        ("speaker,sex,gender\na,F,male", "second sex or gender on line 2"),
    ],
)
def test_scan_and_filter_report_inconsistent_metadata(tmp_path, text, cause):
    (create_tree(tmp_path, "a/1.wav") / "speakers.csv").write_text(text)
    corpus = Corpus.from_folder(tmp_path)
    assert cause in corpus.skipped[0].reason
    with pytest.raises(CorpusError, match=cause):
        corpus.filter(sex="F")


def test_sex_and_gender_columns_are_merged(tmp_path):
    (create_tree(tmp_path, "a/1.wav", "b/1.wav") / "speakers.csv").write_text(
        "speaker,sex,gender\na,F,female\nb,,m,\n"
    )
    assert Corpus.from_folder(tmp_path).metadata == {"a": {"sex": "F"}, "b": {"sex": "M"}}


def test_groups_and_filters_ignore_letter_case():
    demo = Corpus.demo(4, 1, n_utterances=2, utterance_s=2)
    values = dict(zip(demo.speakers, ["English", "english", "FRENCH", "French"], strict=True))
    corpus = Corpus("x", demo.utterances, {name: {"First_Language": value} for name, value in values.items()})
    assert corpus.filter(first_language="ENGLISH").speakers == demo.speakers[:2]
    settings = {"systems": ["mfcc"], "group_by": "FIRST LANGUAGE", "n_groups": 2, "n_speakers": 2}
    groups = run(Experiment().replace(settings), corpus).get_groups()
    assert [group.speakers for group in groups] == [demo.speakers[:2], demo.speakers[2:]]


def test_numeric_sessions_above_numeric_speakers_are_ambiguous(tmp_path):
    names = [f"{session}/0{speaker}/a.wav" for session in (1, 2) for speaker in (1, 2, 3)]
    (create_tree(tmp_path, *names) / "speakers.csv").write_text("speaker\n01\n02\n03\n")
    with pytest.raises(AmbiguousLayoutError):
        Corpus.from_folder(tmp_path)


def test_nested_sibling_of_published_speaker_is_skipped(tmp_path):
    corpus = Corpus.from_folder(
        create_tree(tmp_path, "19/198/19-198-0000.flac", "mine/ana/1.wav", "ben/1.wav")
    )
    assert (corpus.speakers, corpus.skipped[0].name) == (("19", "ben"), "mine/ana/1.wav")


def test_range_filter_matches_decimal_values():
    demo = Corpus.demo(3, 1)
    ages = {name: {"age": age} for name, age in zip(demo.speakers, ["17.9", "18.5", "adult"], strict=True)}
    assert Corpus("x", demo.utterances, ages).filter(age=range(18, 66)).speakers == ("speaker-02",)
