"""Invariants of every preset, and seeded fuzz tests of the parsers."""

import copy
import json
import sys
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from numba.extending import is_jitted

import sidlab
from sidlab import Audio, Experiment, Gallery, Results, SidlabError, preset, read
from sidlab.errors import GalleryError
from sidlab.recognition.presets import DEFAULT_SYSTEM, PRESETS
from sidlab.recognition.state import dump_state
from tests.processes import SPEAKER_NAMES, create_fast_system, invoke_cli, synthesise_speech

PARAMETRIZE_PRESETS = pytest.mark.parametrize("preset_name", PRESETS)
FIXTURES = Path(__file__).parent / "fixtures"


def enrol_speakers(system):
    return Gallery(system).enroll(
        {speaker: synthesise_speech(speaker_index) for speaker_index, speaker in enumerate(SPEAKER_NAMES[:3])}
    )


@cache
def get_gallery(preset_name):
    return enrol_speakers(create_fast_system(preset_name))


def compute_scores(gallery, audio):
    return dict(gallery.identify(audio).ranking)


def apply_gain(audio, gain):
    return Audio(gain * audio.samples, audio.rate_hz)


def assert_close(actual, expected):
    assert actual == pytest.approx(expected, rel=1e-3, abs=1e-3 * max(map(abs, expected.values())))


@PARAMETRIZE_PRESETS
def test_scores_are_invariant_to_gain(preset_name):
    probe = synthesise_speech(1, 1, 3)
    for gain in 10 ** np.random.default_rng(0).uniform([-5, 1], [-1, 4]):
        assert_close(
            compute_scores(get_gallery(preset_name), apply_gain(probe, gain)),
            compute_scores(get_gallery(preset_name), probe),
        )


@PARAMETRIZE_PRESETS
def test_scores_are_independent_of_block_size(preset_name, monkeypatch):
    probe = synthesise_speech(1, 1, 3)
    expected, gallery = compute_scores(get_gallery(preset_name), probe), get_gallery(preset_name)
    n_blocks = len(list(gallery.scorer.score_frames(probe)))
    for module in [
        module for module_name, module in sys.modules.items() if module_name.startswith("sidlab.")
    ]:
        for key, size in list(vars(module).items()):
            if key.lstrip("_").startswith(("BLOCK_", "BATCH_")):
                monkeypatch.setattr(module, key, size // 7 if isinstance(size, int) else size / 7)
    assert len(list(gallery.scorer.score_frames(probe))) > n_blocks
    assert_close(compute_scores(get_gallery(preset_name), probe), expected)


@PARAMETRIZE_PRESETS
def test_scores_are_independent_of_worker_count(preset_name, monkeypatch):
    expected = compute_scores(get_gallery(preset_name), synthesise_speech(1, 1, 3))
    monkeypatch.setattr("sidlab._runtime.parallel.count_cores", lambda: 1)
    assert (
        compute_scores(
            enrol_speakers(create_fast_system(preset_name).replace({"open_set": None})),
            synthesise_speech(1, 1, 3),
        )
        == expected
    )
    changes = {"n_groups": 1, "n_speakers": 3, "train.duration_s": 3, "test.duration_s": 1}
    experiment, corpus = (
        Experiment(systems={preset_name: create_fast_system(preset_name)}).replace(changes),
        sidlab.Corpus.demo(3, 1, n_utterances=2),
    )
    serial_group, parallel_group = (
        sidlab.run(experiment, corpus, n_jobs=n_jobs, cache=None).get_groups()[0] for n_jobs in (1, 5)
    )
    np.testing.assert_array_equal(serial_group.distortions, parallel_group.distortions)


def test_nap_depends_on_polarity():
    original_nap, inverted_nap = (
        sidlab.AIM().nap(apply_gain(synthesise_speech(0, 1, 1), sign)) for sign in (1, -1)
    )
    assert np.abs(original_nap - inverted_nap).max() > 0.5 * original_nap.max()


@PARAMETRIZE_PRESETS
def test_top_speaker_is_invariant_to_polarity(preset_name):
    for speaker_index, speaker in enumerate(SPEAKER_NAMES[:3]):
        top_speakers = [
            get_gallery(preset_name)
            .identify(apply_gain(synthesise_speech(speaker_index, 1, 3), sign))
            .ranking[0]
            .speaker
            for sign in (1, -1)
        ]
        assert top_speakers == [speaker, speaker]


@PARAMETRIZE_PRESETS
def test_gallery_and_experiment_round_trip(preset_name, tmp_path):
    get_gallery(preset_name).save(tmp_path / "lab.sidlab")
    loaded_gallery = Gallery.load(tmp_path / "lab.sidlab")
    assert loaded_gallery.system == create_fast_system(preset_name)
    assert loaded_gallery.identify(synthesise_speech(1, 1, 3)) == get_gallery(preset_name).identify(
        synthesise_speech(1, 1, 3)
    )
    assert Experiment.from_json(Experiment(systems=[preset_name]).to_json()).systems == {
        preset_name: preset(preset_name)
    }


def test_kernels_compile_for_one_signature():
    for preset_name in PRESETS:
        for audio in (
            synthesise_speech(0, 1, 3),
            read(synthesise_speech(0, 1, 3).resample(44_100).to_wav()).crop(0.3, 0.4),
        ):
            get_gallery(preset_name).identify(audio)
    kernels = {
        f"{function.__module__}.{function.__name__}": function.signatures
        for module_name, module in list(sys.modules.items())
        if module_name.startswith("sidlab.")
        for function in vars(module).values()
        if is_jitted(function) and function.targetoptions.get("nogil")
    }
    assert sum(map(bool, kernels.values())) >= 10
    assert {
        kernel_name: signatures for kernel_name, signatures in kernels.items() if len(signatures) > 1
    } == {}


@PARAMETRIZE_PRESETS
def test_all_audio_formats_identify_the_same_speaker(preset_name, shared_directory, tmp_path):
    formats_directory = shared_directory / "data/formats/good"
    for directory in sorted(
        path for path in (shared_directory / "data/librispeech").iterdir() if path.is_dir()
    )[:3]:
        (tmp_path / "speech" / directory.name).mkdir(parents=True)
        (tmp_path / "speech" / directory.name / "1.flac").symlink_to(min(directory.rglob("*.flac")))
    (tmp_path / "speech/speaker-a").mkdir()
    (tmp_path / "speech/speaker-a/1.wav").symlink_to(formats_directory / "clean.wav")
    assert (
        invoke_cli("enroll", tmp_path / "lab.sidlab", tmp_path / "speech", "--system", preset_name).exit_code
        == 0
    )
    files = [path for path in formats_directory.iterdir() if path.suffix != ".PEO"]
    records = map(
        json.loads, invoke_cli("identify", tmp_path / "lab.sidlab", *files, "--json").stdout.splitlines()
    )
    assert {file_record["file"]: file_record["speaker"] for file_record in records} == dict.fromkeys(
        map(str, files), "speaker-a"
    )


EDGE_CASE_VALUES = [
    None,
    True,
    -1,
    0,
    0.5,
    3,
    10**30,
    1e308,
    float("nan"),
    "",
    "é\0",
    "white",
    [],
    [[]],
    [1, "a"],
    {},
]
EDGE_CASE_VALUES += [{"kind": []}, {"kind": "babble"}, {"": None}]


def mutate_json(value, rng):
    """Copy a JSON `value` with one random node deleted or replaced by one of `EDGE_CASE_VALUES`."""

    def iterate_children(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from iterate_children(node[key])

    value = copy.deepcopy(value)
    children = list(iterate_children(value))
    parent, key = children[rng.integers(len(children))]
    if (choice := rng.integers(len(EDGE_CASE_VALUES) + 2)) < len(EDGE_CASE_VALUES):
        parent[key] = EDGE_CASE_VALUES[choice]
    else:
        del parent[key]
    return value


def iterate_corrupt_archives(path, n_files, manifest_key=None):
    """Yield `n_files` copies of an archive with a corrupt byte, array or manifest (under `manifest_key`)."""
    rng = np.random.default_rng(0)
    with np.load(path) as archive:
        original_arrays = dict(archive)
    for index in range(n_files):
        arrays, file = dict(original_arrays), BytesIO()
        if index % 4 == 1:
            array_name = rng.choice(sorted(set(arrays) - {"manifest"}))
            array = np.atleast_1d(arrays[array_name])
            invalid_arrays = [array[:0], array[..., :1], array.ravel(), array.astype(str), array * np.nan]
            arrays[array_name] = invalid_arrays[rng.integers(len(invalid_arrays))]
        elif index % 4:
            manifest = json.loads(arrays["manifest"].tobytes())
            text = json.dumps(
                manifest | {manifest_key: mutate_json(manifest[manifest_key], rng)}
                if manifest_key
                else mutate_json(manifest, rng)
            )
            arrays["manifest"] = np.frombuffer(text.encode(), np.uint8)
        np.savez(file, **arrays)
        if not index % 4:
            file.getbuffer()[rng.integers(file.tell())] ^= 0xFF
        yield file.getvalue()


@pytest.mark.parametrize("format_version", [1, 3])
def test_fuzzed_runs_are_rejected_or_exportable(format_version):
    n_loaded = 0
    for content in iterate_corrupt_archives(FIXTURES / f"run-format-{format_version}.npz", 240):
        try:
            results = Results.load(content)
        except SidlabError:
            continue
        json.dumps([results.build_rows(), results.command()], allow_nan=False)
        n_loaded += 1
    assert 0 < n_loaded < 180


@pytest.mark.parametrize("preset_name", ["mfcc", DEFAULT_SYSTEM])
def test_fuzzed_galleries_are_rejected_or_finite(preset_name, tmp_path):
    get_gallery(preset_name).save(tmp_path / "lab.sidlab")
    n_loaded = 0
    for content in iterate_corrupt_archives(tmp_path / "lab.sidlab", 120, "system"):
        with suppress(GalleryError):
            gallery = Gallery.load(content)
            state = (*(entry.template for entry in gallery.enrolled.values()), gallery.state)
            assert all(np.isfinite(array).all() for array in dump_state(state, "").values())
            n_loaded += 1
    assert 0 < n_loaded < 100


def test_fuzzed_experiments_are_rejected_or_round_trip():
    rng, settings, n_loaded = np.random.default_rng(0), sidlab.papers.iliadi.FIG_8.to_dict(), 0
    for _ in range(300):
        try:
            experiment = Experiment.from_json(json.dumps(mutate_json(settings, rng)))
        except SidlabError:
            continue
        assert Experiment.from_json(experiment.to_json()) == experiment
        n_loaded += 1
    assert 0 < n_loaded < 250


@pytest.mark.parametrize("option", ["--set", "--axis"])
def test_fuzzed_cli_settings_raise_only_sidlab_error(option):
    rng, experiment = np.random.default_rng(0), Experiment()
    paths = [
        path for spec in (experiment, *experiment.systems.values()) for path, _, _ in spec.iterate_settings()
    ]
    paths += ["", ".", "system.", "test.", "kind", "axes", "systems", "test.noise.kind"] * 3
    values, n_accepted = (
        [*map(json.dumps, EDGE_CASE_VALUES), "", ",", "1,,2", "[", "[" * 5000, "9" * 5000, "a=b"],
        0,
    )
    for _ in range(300):
        setting = f"{rng.choice(paths)}={values[rng.integers(len(values))]}"
        with suppress(SidlabError):
            assert invoke_cli("sweep", "--show", option, setting).exit_code == 0, setting
            n_accepted += 1
    assert 0 < n_accepted < 250


def test_numeric_strings_in_axis_are_parsed():
    assert Experiment.from_json('{"axes": {"seed": ["10", 10, "2"]}}').axes == {"seed": (10, 2)}


def test_duplicate_json_key_is_rejected():
    with pytest.raises(SidlabError, match="seed is given twice"):
        Experiment.from_json('{"seed": 1, "seed": 2}')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_experiment_file_is_read_in_windows_encodings(encoding, tmp_path):
    experiment = Experiment(name="Étude à deux voix")
    text = json.dumps(experiment.to_dict(), indent=2, ensure_ascii=False)
    (tmp_path / "study.json").write_text(text, encoding, newline="\r\n")
    result = invoke_cli("sweep", tmp_path / "study.json", "--show")
    assert Experiment.from_json(result.stdout) == experiment
