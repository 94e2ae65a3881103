"""Reproducibility of runs: corpus and file checks, unused settings, edited code and speech overlap."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sidlab
from sidlab import Audio, Corpus, Experiment, Gallery, Results, SidlabError
from sidlab._runtime.cache import Cache
from sidlab.corpora import survey
from sidlab.errors import GalleryError, SettingError
from sidlab.experiments.engine.plan import build_plan
from sidlab.experiments.engine.tasks import create_thread_mapper
from sidlab.frontends import FrontEnd
from sidlab.speech.fingerprints import compute_fingerprint, find_repeated_frames
from tests.io.test_decoding import encode_with_soundfile
from tests.processes import invoke_cli, synthesise_speech, write_recording

SMALL_DESIGN = {"systems": ["mfcc"], "n_groups": 1, "n_speakers": 3, "n_codewords": 16, "test.duration_s": 1}
BABBLE_EXPERIMENT = Experiment().replace(SMALL_DESIGN | {"test.noise": "babble", "n_talkers": 2})
PATH_PATTERN = "{session}/{speaker}"


@pytest.fixture
def saved_results(tmp_path, monkeypatch):
    """Run and save an experiment on a filtered corpus with a path pattern, and a filtered talker corpus."""
    monkeypatch.chdir(tmp_path)
    for index in range(6):
        write_recording(tmp_path / f"lab/Day 1/s{index}/1.wav", index, 0, 3)
        write_recording(tmp_path / f"lab/Day 2/s{index}/1.wav", index, 1, 3)
        write_recording(tmp_path / f"others/t{index}/1.wav", 10 + index, 0, 3)
    corpus = Corpus.from_folder("lab", pattern=PATH_PATTERN).filter(["s1", "s3", "s4"])
    results = sidlab.run(BABBLE_EXPERIMENT, corpus, Corpus.from_folder("others").filter(["t0", "t5"]))
    results.save("run.npz")
    Path("run.json").write_text(results.to_json())
    return results


def assert_reproduces_scores(expected_results, *arguments):
    invoke_cli("sweep", *arguments, "--no-cache", "--out=again.npz")
    group = Results.load("again.npz").get_groups()[0]
    assert group.speakers == expected_results.get_groups()[0].speakers
    np.testing.assert_array_equal(group.scores, expected_results.get_groups()[0].scores)


def test_saved_run_and_command_reproduce_scores(saved_results):
    for arguments in ["run.json"], ["run.npz"], shlex.split(saved_results.command())[2:]:
        assert_reproduces_scores(saved_results, *arguments)


def test_moved_corpus_requires_corpus_option(saved_results):
    shutil.move("lab", "moved")
    with pytest.raises(SidlabError, match=r"the run used lab, but .* --corpus"):
        invoke_cli("sweep", "run.json")
    assert_reproduces_scores(saved_results, "run.json", "--corpus=moved")


def test_modified_recording_is_rejected_and_added_speaker_is_ignored(saved_results):
    write_recording(Path("lab/Day 1/new/1.wav"), 7)
    assert_reproduces_scores(saved_results, "run.json")
    write_recording(Path("lab/Day 1/s1/1.wav"), 8, 0, 3)
    with pytest.raises(SidlabError, match="differ from those that the run used"):
        invoke_cli("sweep", "run.json")
    assert (
        "is not the speech that the run used"
        in invoke_cli("sweep", "run.json", "--corpus=lab", "--pattern", PATH_PATTERN).stderr
    )


def test_modified_noise_file_is_rejected(saved_results):
    noise = {"kind": "recording", "path": str(write_recording(Path("noise.wav"), 20))}
    Path("noisy.json").write_text(
        sidlab.run(Experiment().replace(SMALL_DESIGN | {"test.noise": noise}), "others").to_json()
    )
    write_recording(Path("noise.wav"), 21)
    with pytest.raises(SettingError, match=r"noise\.wav differs"):
        invoke_cli("sweep", "noisy.json")


def test_command_reproduces_run_on_zip_and_filtered_upload(saved_results, tmp_path):
    archive = Path(shutil.make_archive("lab", "zip", ".", "lab"))
    shutil.rmtree("lab")
    for corpus in [
        Corpus.from_folder(archive, pattern=PATH_PATTERN),
        Corpus.from_uploads({"lab.zip": archive.read_bytes()}, tmp_path / "uploads", pattern=PATH_PATTERN),
    ]:
        results = sidlab.run(Experiment().replace(SMALL_DESIGN), corpus.filter(["s0", "s2", "s3", "s5"]))
        assert_reproduces_scores(results, *shlex.split(results.command())[2:])


def test_release_0_1_json_uses_corpus_of_its_command(saved_results):
    results = sidlab.run(
        Experiment().replace(SMALL_DESIGN), Corpus.from_folder("others").filter(["t1", "t2", "t4"])
    )
    run_record = json.loads(results.to_json())
    Path("old.json").write_text(
        json.dumps({key: run_record[key] for key in ("command", "rows", "experiment")})
    )
    assert_reproduces_scores(results, "old.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set test.snr_db=-10", "test.snr_db would have no effect: there is no noise"),
        ("--set train.snr_db=0", "train.snr_db would have no effect"),
        (
            """--system sai --system '{"preset": "sai", "set": {"compression": "log"}}'""",
            "sai is given twice",
        ),
        ("""--system '{"preset": "sai", "set": {"pauses.depth_db": 10}}'""", "removes pauses once"),
        ("--axis seed=1,2 --axis seed=3", "seed is given twice"),
        ("--axis n_speakers=2,3 --axis protocol.n_speakers=4", "are one setting"),
        ("--set seed=1 --set seed=2", "seed is given twice"),
        ("--set n_speakers=3 --set protocol.n_speakers=4", "given twice"),
        ("--set seed=1 --axis seed=2,3", "both set and swept"),
        ("--set n_codewords=8 --set learner=lbg", "set back_end.learner first"),
        ("--set n_codewords=8 --axis learner=lbg,kmeans", "an axis replaces its group"),
        ("--set open_set.margin=1", 'never answers "unknown"'),
        ("--system robust --axis voiceprints.weight=0,2", "would have no effect"),
        ("--set protocol=folds --set sessions=real --set line=telephone-band", "real sessions"),
        ("--talkers others", "without babble"),
        ("--pattern {speaker}", "without --corpus"),
        ("--jobs 2 --scheduler tcp://127.0.0.1:1", "--jobs would have no effect"),
        ("--show --out a.csv", "with --show"),
    ],
)
def test_unused_setting_is_rejected(arguments, message):
    with pytest.raises(SettingError, match=message):
        invoke_cli("sweep", *shlex.split(arguments))


@pytest.mark.parametrize(
    "arguments",
    [
        "--set test.snr_db=-10 --axis test.noise=null,white",
        "--set learner=lbg --set n_codewords=8",
        "iliadi-fig-8 --set test.snr_db=5",
        *sidlab.papers.EXPERIMENTS,
    ],
)
def test_setting_used_by_any_point_is_accepted(arguments):
    assert Experiment.from_json(invoke_cli("sweep", *arguments.split(), "--show").stdout).list_points()


def test_library_features_and_enroll_reject_unused_settings(tmp_path):
    with pytest.raises(SettingError, match="there is no noise"):
        sidlab.run(Experiment().replace({"test.snr_db": -10}), Corpus.demo())
    with pytest.raises(SettingError, match="have one name"):
        Experiment(systems=[sidlab.System(seed=1), sidlab.System(seed=2)])
    file = write_recording(tmp_path / "speech/a/1.wav")
    for arguments in [
        ["features", file, "--out", tmp_path / "x.npz", "--system=mfcc", "--set=n_codewords=8"],
        [
            "enroll",
            tmp_path / "lab.sidlab",
            tmp_path / "speech",
            "--system=mfcc",
            "--set=voiceprints.weight=1",
        ],
    ]:
        with pytest.raises(SettingError, match="would have no effect"):
            invoke_cli(*arguments)


SCRIPT_TEMPLATE = """
import numpy as np, sidlab
from sidlab.frontends import FrontEnd

def transform_values(values):
    return {}

class CustomFrontEnd(FrontEnd):
    def blocks(self, audio):
        for block in sidlab.MFCC().blocks(audio):
            yield sidlab.Features(transform_values(block.values), block.times_s)

system = sidlab.preset("mfcc").replace({{"front_end": "custom-front-end"}})
experiment = sidlab.Experiment(systems={{"custom": system}}).replace({{"n_groups": 1, "n_speakers": 2}})
corpus = sidlab.Corpus.demo(2, 1, n_utterances=2, utterance_s=2)
print(sidlab.run(experiment, corpus).get_groups()[0].scores[0, 0])
"""


def test_edited_front_end_misses_cache(tmp_path):
    scores = []
    for expression in "values", "2 * values":
        (tmp_path / "script.py").write_text(SCRIPT_TEMPLATE.format(expression))
        scores.append(float(subprocess.check_output([sys.executable, tmp_path / "script.py"])))
    assert scores[1] == pytest.approx(2 * scores[0])


def test_load_rejects_gallery_whose_front_end_was_edited(tmp_path):
    program = """
import sidlab
from sidlab.frontends import FrontEnd
from sidlab.sounds import demo_utterance

class CustomFrontEnd(FrontEnd):
    def blocks(self, audio):
        return (sidlab.Features(GAIN * block.values, block.times_s) for block in sidlab.MFCC().blocks(audio))

GAIN = 1
gallery = sidlab.Gallery(sidlab.System(front_end=CustomFrontEnd()))
content = gallery.enroll({"a": demo_utterance(0, 0, 0, 0, 3)}).to_bytes()
print(sidlab.Gallery.load(content).speakers)
GAIN = 2
sidlab.Gallery.load(content)
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert process.stdout == "('a',)\n"
    assert f"{GalleryError.__name__}: custom-front-end gives other features" in process.stderr


def test_subclass_with_built_in_kind_is_rejected():
    content = Gallery("mfcc").enroll({"a": synthesise_speech(0, 0, 3)}).to_bytes()
    with pytest.raises(SettingError, match=r"sidlab\.frontends\.mfcc\.MFCC has already"):

        class MFCC(FrontEnd):
            def blocks(self, audio):
                yield from ()

    assert type(Gallery.load(content).system.front_end) is sidlab.MFCC


def test_excerpt_of_another_recording_is_skipped(tmp_path):
    for index in range(3):
        recording = sidlab.read(write_recording(tmp_path / f"s{index}/2-whole.wav", index, 0, 10))
        excerpt = recording.crop(2.3456, 4).resample(44100)
        (tmp_path / f"s{index}/1-excerpt.mp3").write_bytes(
            encode_with_soundfile(excerpt.samples, 44100, "MP3")
        )
    excerpts = [f"s{index}/1-excerpt.mp3" for index in range(3)]
    assert [skipped_file.name for skipped_file in survey(tmp_path).corpus.skipped] == excerpts
    assert [
        skipped_file.name for skipped_file in sidlab.run(Experiment().replace(SMALL_DESIGN), tmp_path).skipped
    ] == excerpts


def test_only_overlap_between_recordings_is_excluded(tmp_path):
    introduction = synthesise_speech(9, 0, 3)
    for index in range(3):
        speech = synthesise_speech(index, 0, 17)
        first_recording = Audio(
            np.concatenate([introduction.samples, speech.crop(0, 10).samples]), speech.rate_hz
        )
        (tmp_path / f"s{index}").mkdir()
        (tmp_path / f"s{index}/1.wav").write_bytes(first_recording.to_wav())
        (tmp_path / f"s{index}/2.wav").write_bytes(speech.crop(7).to_wav())
    corpus, cache = Corpus.from_folder(tmp_path), Cache(None)
    plan = build_plan(
        Experiment().replace(SMALL_DESIGN | {"test.duration_s": 15}),
        corpus,
        None,
        create_thread_mapper(cache),
    )
    (split,) = plan.splits[0]
    assert (len(split.enrolment), plan.skipped) == (3, ())
    assert sum("partly repeats" in note for note in plan.notes) == 5
    degraded_clips = [*(degraded_clips[0] for degraded_clips in split.enrolment.values()), *split.trials]
    assert min(degraded_clip.clip.duration_s for degraded_clip in degraded_clips) > 5
    assert not find_repeated_frames(
        [compute_fingerprint(degraded_clip.load_audio(cache)) for degraded_clip in degraded_clips]
    )
