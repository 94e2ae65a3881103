import contextlib
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr

from sidlab.corpora import Corpus, Utterance, decode_text, measure, survey
from sidlab.errors import AudioError, CorpusError, SettingError, SidlabError


def create_tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(name))
    return root


def create_noise_burst(seed, rate_hz=16000):
    """Return 1 s of low-pass noise between two 0.5 s pauses."""
    noise = np.random.default_rng(seed).standard_normal(2 * rate_hz)
    return (
        0.03
        * np.convolve(noise, 0.7 ** np.arange(30), "same")
        * np.repeat([0.003, 1, 1, 0.003], rate_hz // 2)
    )


def write_audio(path, samples, rate_hz=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate_hz)


def test_from_folder_handles_symlinks_unicode_and_unassigned_files(tmp_path):
    root = create_tree(
        tmp_path / "corpus", "e\u0301 e/1.wav", "话者/1.wav", "0001/1.wav", "stray.wav", "empty/a.txt"
    )
    create_tree(tmp_path, "elsewhere/1.wav")
    for link, target in {
        "0001/up": "../..",
        "0001/self": "self",
        "00": "0001",
        "far": "../elsewhere",
    }.items():
        (root / link).symlink_to(target)
    corpus = Corpus.from_folder(root)
    assert corpus.speakers == ("0001", "far", "é e", "话者")
    assert [entry.name for entry in corpus.skipped] == ["00", "0001/up", "empty", "stray.wav"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [([], "cannot be opened"), (["a/1.txt"], "no sound files"), (["1.wav"], "do not determine the speakers")],
)
def test_from_folder_rejects_invalid_directory(tmp_path, names, cause):
    with pytest.raises(CorpusError, match=cause):
        Corpus.from_folder(create_tree(tmp_path / "corpus", *names))


def test_from_folder_does_not_import_large_dependencies(tmp_path):
    code = "import sys, sidlab; sidlab.Corpus.from_folder(sys.argv[1]); print(*sys.modules)"
    module_names = subprocess.check_output(
        [sys.executable, "-c", code, create_tree(tmp_path, "a/1.wav")], text=True
    )
    assert not {"av", "pooch", "pandas", "scipy", "numba", "requests"} & set(module_names.split())


def test_utterance_key_depends_only_on_content(tmp_path):
    corpus = Corpus.from_folder(create_tree(tmp_path, "a/1.wav", "b/1.wav", "c/1.PES", "c/1.PEO"))
    utterance, other_utterance, sam_utterance = corpus.utterances
    assert utterance.key != other_utterance.key
    utterance.source.write_bytes(b"identical content")
    other_utterance.source.write_bytes(b"identical content")
    assert utterance.key == other_utterance.key
    original_key = sam_utterance.key
    (tmp_path / "c/1.PEO").write_text("SAM: 20000")
    assert sam_utterance.key != original_key
    assert pickle.loads(pickle.dumps(utterance)) in {utterance}
    with pytest.raises(AudioError, match=r"^a/1\.wav is not"):
        utterance.load()


METADATA_CSV = "speaker,sex,age,language\n0001,F,31,français\nélève,M,9,español\n"


@pytest.mark.parametrize(
    "data",
    [
        *(METADATA_CSV.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        METADATA_CSV.replace(",", ";").replace("\n", "\r\n;;;\r\n").encode(),
        METADATA_CSV.replace(",", "\t").replace("\n", "\r").encode("utf-16"),
        ("sep=,\nOur speakers,,,\n\n" + METADATA_CSV.replace(",", " , ")).encode(),
        METADATA_CSV.replace("speaker,sex", '"Speaker ID",Gender').replace(",F", ",female").encode(),
        METADATA_CSV.replace("31", "31.0").replace(",M", ",m.").encode(),
        METADATA_CSV.replace("0001", "1").replace("élève", "ÉLÈVE").encode(),
    ],
)
def test_metadata_accepts_encoding_and_delimiter_variants(tmp_path, data):
    (create_tree(tmp_path, "0001/1.wav", "élève/1.wav", "other/1.wav") / "Speakers.CSV").write_bytes(data)
    assert Corpus.from_folder(tmp_path).metadata == {
        "0001": {"sex": "F", "age": "31", "language": "français"},
        "élève": {"sex": "M", "age": "9", "language": "español"},
        "other": {},
    }


def test_metadata_is_read_for_librispeech_and_timit(tmp_path):
    create_tree(tmp_path, "LibriSpeech/dev/19/198/19-198-0.flac", "timit/train/dr1/faaa0/sa1.wav")
    (tmp_path / "LibriSpeech/SPEAKERS.TXT").write_text(
        "; Columns:\n; id, then sex\n;\n;ID  |SEX| SUBSET | NAME\n19   | F | dev | a\n60   | M | dev | |b|c\n"
    )
    for directory in ("LibriSpeech", "LibriSpeech/dev"):
        assert Corpus.from_folder(tmp_path / directory).metadata["19"] == {
            "sex": "F",
            "subset": "dev",
            "name": "a",
        }
    assert Corpus.from_folder(tmp_path / "timit").metadata == {"faaa0": {"sex": "F"}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,F", "no speaker column"), ("speaker,sex\na,F\na,M", "line 3"), ('speaker,sex\na,"F\nb,M', "quot")],
)
def test_invalid_metadata_is_skipped_with_reason(tmp_path, text, cause):
    (create_tree(tmp_path, "a/1.wav") / "speakers.csv").write_text(text)
    ((name, reason),) = Corpus.from_folder(tmp_path).skipped
    assert (name, cause in reason) == ("speakers.csv", True)


def test_fuzzed_corpora_list_or_skip_every_file(tmp_path):
    rng = np.random.default_rng(0)
    for trial in range(150):
        components = ["a", "b", "train", "session1", "speaker-a", "DR1", "FAAA0", "1"]
        names = {"/".join([*rng.choice(components, rng.integers(5)), "1-1-1.wav"]) for _ in range(3)}
        root = create_tree(tmp_path / str(trial), *names)
        data = np.frombuffer(METADATA_CSV.encode(), np.uint8).copy()
        data[rng.integers(len(data), size=4)] = rng.choice(list(b'\0\r\n",;\xff|a'), 4)
        (root / "speakers.csv").write_bytes(data.tobytes())
        with contextlib.suppress(CorpusError):
            corpus = Corpus.from_folder(root)
            assert names <= {entry.name for entry in corpus.utterances + corpus.skipped}


def test_decode_text_rejects_binary_data():
    with pytest.raises(SidlabError, match=r"x\.json is not text"):
        decode_text(np.random.default_rng(0).bytes(3000), "x.json")


def test_filter_selects_by_name_value_range_and_predicate(tmp_path):
    (create_tree(tmp_path, "0001/1.wav", "élève/1.wav", "x/1.wav") / "speakers.csv").write_bytes(
        METADATA_CSV.encode()
    )
    corpus = Corpus.from_folder(tmp_path)
    assert corpus.filter(sex="female").speakers == corpus.filter(age=range(18, 66)).speakers == ("0001",)
    assert corpus.filter(["x", "élève"], age=lambda age: int(age) < 18).speakers == ("élève",)
    with pytest.raises(SettingError, match="did you mean language"):
        corpus.filter(langauge="x")


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_survey_skips_unusable_files_and_duplicates(tmp_path, n_jobs):
    for seed, name in enumerate(["a/1.wav", "a/2.wav", "b/1.wav", "b/cut.wav"]):
        write_audio(tmp_path / name, create_noise_burst(seed))
    original_samples = soundfile.read(tmp_path / "a/1.wav")[0]
    write_audio(tmp_path / "b/copy.wav", original_samples)
    write_audio(tmp_path / "b/copy-gain.flac", -0.1 * original_samples)
    write_audio(tmp_path / "b/copy-lossy.mp3", soxr.resample(original_samples, 16000, 44100), 44100)
    write_audio(tmp_path / "b/copy-padded.wav", np.pad(original_samples, 12345))
    write_audio(tmp_path / "c/silence.wav", np.zeros(8000))
    os.truncate(tmp_path / "b/cut.wav", 56044)
    progress_calls = []
    result = survey(
        Corpus.from_folder(tmp_path), lambda *counts: progress_calls.append(counts), n_jobs=n_jobs
    )
    reasons = [entry.reason for entry in result.corpus.skipped]
    assert reasons == ["is the same recording as a/1.wav, or part of it; remove one of them"] * 4 + [
        "contains only silence"
    ]
    assert [(row.speaker, round(row.speech_s, 1)) for row in result.speakers] == [("a", 2.1), ("b", 2.1)]
    assert result.corpus.notes[0].startswith("b/cut.wav is cut short")
    assert (progress_calls[-1], result.equipment_warning) == ((9, 9), "")


def test_survey_returns_empty_corpus_without_usable_files(tmp_path):
    result = survey(Corpus.from_folder(create_tree(tmp_path, "a/1.wav")))
    assert (result.corpus.speakers, len(result.corpus.skipped)) == ((), 1)


@pytest.mark.parametrize(
    ("rate_hz", "cause"), [(8000, "sample rate (b at 8 kHz"), (16000, "bandwidth (b up to 4")]
)
def test_survey_warns_of_rate_or_bandwidth_mismatch(tmp_path, rate_hz, cause):
    write_audio(tmp_path / "a/1.wav", create_noise_burst(0))
    write_audio(tmp_path / "b/1.wav", soxr.resample(create_noise_burst(1, 8000), 8000, rate_hz), rate_hz)
    assert cause in survey(Corpus.from_folder(tmp_path)).equipment_warning


def test_demo_has_expected_size_and_distinct_utterances():
    corpus = Corpus.demo()
    assert (corpus.is_synthetic, len(corpus.speakers), len(corpus.get_sessions("speaker-01"))) == (
        True,
        60,
        2,
    )
    assert {row["sex"] for row in corpus.metadata.values()} == {"F", "M"}
    assert len({utterance.key for utterance in corpus.utterances + Corpus.demo(seed=1).utterances}) == 1200
    assert 36 < sum(measure(utterance)[0].speech_s for utterance in corpus.get_utterances("speaker-01")) < 46
    result = survey(pickle.loads(pickle.dumps(Corpus.demo(12, 3, n_utterances=1, utterance_s=2))))
    assert (result.corpus.skipped, result.equipment_warning) == ((), "")


def test_survey_has_no_false_positives_on_librispeech(shared_directory):
    result = survey(Corpus.from_folder(shared_directory / "data/librispeech"))
    assert (len(result.speakers), result.corpus.skipped, result.corpus.notes) == (40, (), ())
    assert not result.equipment_warning


@pytest.mark.parametrize(
    ("sessions", "n_test_utterances"),
    [("a", 0), ("aa", 1), ("aaaaaa", 2), ("aabb", 2), ("aaab", 1), ("abbbbbb", 2)],
)
def test_split_utterances_reserves_final_utterances_for_test(sessions, n_test_utterances, tmp_path):
    utterances = tuple(
        Utterance("x", session, tmp_path / str(index)) for index, session in enumerate(sessions)
    )
    enrolment_set, test_set = Corpus("x", utterances).split_utterances("x")
    assert len(test_set) == n_test_utterances
    assert enrolment_set + test_set == utterances
