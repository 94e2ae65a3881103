import csv
import pickle

import pytest

from sidlab.errors import SaveError, SettingError
from sidlab.timeline import IdentifiedTurn, save_turns

NAMES = ['Zoë "Z", 李', "=1+1", "a\tb\n", "unknown", 'speaker "unknown"', "a b", "a_b"]
LABELS = [*NAMES[:2], r'speaker "a\tb\n"', 'speaker "unknown"_2', *NAMES[4:], "unknown"]
TURNS = [IdentifiedTurn(index + 1, index + 2, name, name, 0.75) for index, name in enumerate(NAMES)]
TURNS.append(IdentifiedTurn(9.5, 10.25, None, "a b", 0.125))
SUFFIXES = [".csv", ".rttm", ".TextGrid", ".txt"]


def test_turn_unpacks_into_three_values_and_pickles_with_its_confidence():
    start_s, end_s, speaker = turn = pickle.loads(pickle.dumps(TURNS[-1]))
    assert (start_s, end_s, speaker, turn.best_match, turn.confidence) == (9.5, 10.25, None, "a b", 0.125)


def test_csv_escapes_formulas_and_distinguishes_every_name(tmp_path):
    save_turns(TURNS, path := tmp_path / "turns.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["speaker"] for row in rows] == [LABELS[0], "'=1+1", *LABELS[2:]]
    assert list(rows[-1].values()) == ["9.5", "10.25", "unknown", "a b", "0.125"]


def test_rttm_has_ten_fields_and_labels_that_do_not_depend_on_who_speaks(tmp_path):
    save_turns(TURNS, path := tmp_path / "turns.rttm", recording_name="my call")
    lines = path.read_text("utf-8").splitlines()
    assert {len(line.split()) for line in lines} == {10}
    assert len({line.split()[7] for line in lines}) == len(TURNS)
    assert lines[5:] == [
        "SPEAKER my_call 1 6.000 1.000 <NA> <NA> a_b_2 0.750 <NA>",
        "SPEAKER my_call 1 7.000 1.000 <NA> <NA> a_b 0.750 <NA>",
        "SPEAKER my_call 1 9.500 0.750 <NA> <NA> unknown <NA> <NA>",
    ]
    save_turns(TURNS[5:6], path, recording_name="my call", speakers=NAMES)
    assert path.read_text("utf-8").splitlines() == lines[5:6]


def test_praatio_reads_textgrid_whose_tiers_cover_the_recording(tmp_path):
    textgrid = pytest.importorskip("praatio.textgrid")
    save_turns(TURNS, path := tmp_path / "turns.TextGrid", 12)
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True, reportingMode="error")
    intervals = grid.getTier("speaker").entries
    assert [interval.label for interval in intervals] == ["", *LABELS[:-1], "", "unknown", ""]
    assert [interval.start for interval in intervals] == [*range(9), 9.5, 10.25]
    assert [interval.end for interval in intervals] == [*range(1, 9), 9.5, 10.25, 12]
    assert [grid.getTier(name).entries[-2].label for name in ("best_match", "confidence")] == ["a b", "0.125"]


def test_audacity_labels_have_three_fields(tmp_path):
    save_turns(TURNS, path := tmp_path / "turns.txt")
    rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
    assert [(float(start), float(end), label) for start, end, label in rows] == [
        (*turn[:2], label) for turn, label in zip(TURNS, LABELS, strict=True)
    ]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_earlier_output_is_replaced(tmp_path, suffix):
    contents = []
    for turns in TURNS, [], TURNS:
        save_turns(turns, path := tmp_path / f"turns{suffix.upper()}", 12)
        contents.append(path.read_bytes())
    assert contents[0] == contents[2] != contents[1]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".csv", "\ufeffstart_s,end_s,speaker,best_match,confidence,remarks\r\n"),
        (".rttm", "SPEAKER call 1 0.000 1.000 <NA> <NA> ana <NA> <NA>\n"),
        (
            ".TextGrid",
            'File type = "ooTextFile"\nObject class = "TextGrid"\nsize = 3 \nname = "best_match" \n',
        ),
        (".txt", "0.000000\t1.000000\tana\n"),
    ],
    ids=SUFFIXES,
)
def test_annotation_from_another_program_is_not_replaced(tmp_path, suffix, content):
    (path := tmp_path / f"turns{suffix}").write_bytes(content.encode())
    with pytest.raises(SaveError, match="is not a file of sidlab turns"):
        save_turns(TURNS, path)
    assert path.read_bytes() == content.encode()


def test_unsupported_suffix_is_rejected(tmp_path):
    with pytest.raises(SettingError, match=r"\.csv, \.rttm, \.TextGrid, \.txt"):
        save_turns(TURNS, tmp_path / "turns.json")
