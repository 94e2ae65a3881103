"""Each lesson's conclusion agrees with its figures, and its code reproduces those figures."""

import re
import time
from types import SimpleNamespace

import numpy as np
import plotly.graph_objects as go
import pytest
from streamlit.testing.v1 import AppTest

import app
import sidlab
from sidlab.auditory.aim.strobe_averaging import stack_segments
from sidlab.errors import AudioError
from sidlab.experiments.microphone_simulation import simulate_microphones
from sidlab.sounds import Vowel
from sidlab.ui import corpus_state
from sidlab.ui.lessons import error_rates, layout, load_lessons

LESSON_NAMES = ["Ear", "Strobes", "Pitch", "Codebooks", "Noise", "Errors", "Sessions"]


@pytest.fixture
def lesson_runner(monkeypatch):
    """A function that runs a lesson to completion and returns its text, bold numbers, figures and code."""
    figures, enlarge_fonts = [], layout.enlarge_fonts
    for module in (layout, error_rates):
        monkeypatch.setattr(
            module, "enlarge_fonts", lambda figure: figures.append(figure) or enlarge_fonts(figure)
        )

    def run_lesson(name, **settings):
        page = AppTest.from_string("import app; app.main()", default_timeout=120)
        page.session_state["lesson"] = name
        for setting, value in settings.items():
            page.session_state[f"lesson.{name.lower()}.{setting}"] = value
        page.run().switch_page(str(app.PAGES_DIRECTORY / "lessons.py"))
        for _ in range(600):
            assert not page.run().exception
            if page.code or page.error:
                break
            time.sleep(0.2)
        figures.clear()  # a job that ends during a run reruns the page, which repeats its figures
        assert not page.run().exception
        if page.error:
            return SimpleNamespace(error=page.error[0].value)
        conclusion = page.markdown[-1].value
        bold_texts = re.findall(r"\*\*(.+?)\*\*", conclusion)
        return SimpleNamespace(
            conclusion=conclusion,
            numbers=[
                float(text.split()[0].strip("%").replace(",", "")) for text in bold_texts if text[0].isdigit()
            ],
            figures=list(figures),
            caption=" ".join(caption.value for caption in page.caption),
            code=page.code[0].value,
        )

    return run_lesson


def get_trace(figure, name):
    return next(figure.select_traces({"name": name}))


def test_load_lessons_sorts_by_order():
    assert list(load_lessons()) == LESSON_NAMES


@pytest.mark.parametrize("name", LESSON_NAMES)
def test_code_reproduces_figures_and_caption_labels_synthetic_audio(name, lesson_runner, monkeypatch):
    lesson, code_figures = lesson_runner(name), []
    monkeypatch.setattr(go.Figure, "show", lambda figure: code_figures.append(figure))
    exec(lesson.code, {})
    assert "synthetic" in lesson.caption.lower()
    assert code_figures
    for code_figure, page_figure in zip(code_figures, lesson.figures, strict=True):
        for actual, expected in zip(code_figure.data, page_figure.data, strict=True):
            axis = "z" if actual.type == "heatmap" else "y"
            np.testing.assert_allclose(actual[axis], expected[axis], rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "tone_hz", "is_phase_locked"), [({}, 500, True), ({"tone_hz": 4000}, 4000, False)]
)
def test_ear_lesson_reports_cf_and_phase_locking(lesson_runner, settings, tone_hz, is_phase_locked):
    lesson = lesson_runner("Ear", **settings)
    (cf_hz, depth_percent), nap = lesson.numbers, get_trace(lesson.figures[0], "NAP")
    activity = nap.z[np.abs(np.subtract(nap.meta["y"], cf_hz)).argmin()]
    assert cf_hz == pytest.approx(tone_hz, rel=0.04)
    assert nap.z.min() >= 0 > get_trace(lesson.figures[0], "BMM").z.min()
    assert depth_percent == pytest.approx(100 * (1 - activity.min() / activity.max()), abs=1)
    assert depth_percent > 90 if is_phase_locked else depth_percent < 35
    assert ("also marks" in lesson.conclusion) == is_phase_locked


def test_strobed_average_preserves_modulation_of_vowel_only(lesson_runner):
    lesson = lesson_runner("Strobes")
    random_percent, strobed_percent = lesson.numbers
    random_image, strobed_image = (
        get_trace(lesson.figures[0], f"{name} image").z for name in ("Random", "Strobed")
    )
    assert random_percent < 30 < 90 < strobed_percent
    assert random_image.std(axis=1).mean() < 0.35 * strobed_image.std(axis=1).mean()
    assert random_image.mean() == pytest.approx(strobed_image.mean(), rel=0.1)  # alignment preserves the mean
    assert lesson_runner("Strobes", sound="noise").numbers[0] < 50


@pytest.mark.parametrize("pitch_hz", [80, 110, 160])
@pytest.mark.parametrize("comparison", ["A smaller speaker", "No fundamental", "Rippled noise"])
def test_ridge_lag_equals_pitch_period_for_any_spectrum(lesson_runner, comparison, pitch_hz):
    lesson = lesson_runner("Pitch", other=comparison, pitch_hz=pitch_hz)
    assert lesson.numbers[-2:] == pytest.approx([1000 / pitch_hz] * 2, abs=0.15)
    for figure, period_ms in zip(lesson.figures, lesson.numbers[-2:], strict=True):
        assert f"{period_ms} ms" in figure.layout.annotations[0].text
    profiles = [get_trace(figure, "Spectral profile") for figure in lesson.figures]
    centres_hz = np.array(profiles[0].meta["y"])
    if comparison == "A smaller speaker":
        assert lesson.numbers[1] / lesson.numbers[0] == pytest.approx(17.5 / 12, rel=0.1)
        assert [centres_hz[profile.x.argmax()] for profile in profiles] == pytest.approx(
            lesson.numbers[:2], rel=0.1
        )
    if comparison == "No fundamental":
        assert profiles[1].x[centres_hz < 2 * pitch_hz].max() < 0.02 * profiles[1].x.max()


def test_target_distortion_is_below_impostor_distortion(lesson_runner):
    lesson = lesson_runner("Codebooks")
    (n_codewords, n_frames, ratio), (_, scatter, distortions) = lesson.numbers, lesson.figures
    target_distortion, impostor_distortion = (shape.x0 for shape in distortions.layout.shapes)
    assert (n_codewords, n_frames) == (len(get_trace(scatter, "Codewords").x), len(scatter.data[0].x))
    assert ratio == pytest.approx(impostor_distortion / target_distortion, abs=0.01)
    assert ratio > 1.1
    assert "fits its own speaker better" in lesson.conclusion


def test_compression_increases_accuracy_loss_in_noise(lesson_runner):
    lesson = lesson_runner("Noise")
    (linear_increase, compressed_increase, mfcc_loss, sai_loss, compressed_loss), (curves, bars) = (
        lesson.numbers,
        lesson.figures,
    )
    increases = [
        (noisy_trace.y - clean_trace.y).max()
        for clean_trace, noisy_trace in (curves.data[:2], curves.data[2:])
    ]
    assert [linear_increase, compressed_increase] == pytest.approx(increases, abs=0.51)
    assert [sai_loss, compressed_loss, mfcc_loss] == pytest.approx(
        np.subtract(bars.data[0].y, bars.data[1].y), abs=1
    )
    assert compressed_increase > 3 * linear_increase
    assert sai_loss + 15 < min(mfcc_loss, compressed_loss)
    assert "Compression lets the noise in" in lesson.conclusion


def test_error_rates_match_roc_curve(lesson_runner):
    lesson = lesson_runner("Errors")
    (frr, far, frr_at_zero_far), (curve, marker) = lesson.numbers, lesson.figures[1].data
    assert [far, 100 - frr] == pytest.approx([marker.x[0], marker.y[0]], abs=0.06)
    assert frr_at_zero_far == pytest.approx(100 - curve.y[curve.x == 0].max(), abs=0.51)
    assert frr_at_zero_far > frr > 0


def test_microphones_raise_same_session_and_lower_cross_session_accuracy(lesson_runner):
    lesson, baseline = lesson_runner("Sessions"), lesson_runner("Sessions", spread_db=0)
    matrices = [figure.data[0].z for figure in lesson.figures]
    assert lesson.numbers == pytest.approx(
        [100 * matrix.trace() / matrix.sum() for matrix in matrices], abs=0.51
    )
    assert lesson.numbers[0] > baseline.numbers[0]
    assert lesson.numbers[1] < min(baseline.numbers[1], lesson.numbers[0] - 20)
    assert "flatters" in lesson.conclusion
    assert "flatters" not in baseline.conclusion


@pytest.mark.parametrize("corpus_name", ["librispeech", "speechocean"])
def test_conclusions_are_valid_on_selected_real_corpus(
    lesson_runner, shared_directory, monkeypatch, corpus_name
):
    selection = corpus_state.CorpusSelection(
        sidlab.Corpus.from_folder(shared_directory / "data" / corpus_name), corpus_name
    )
    monkeypatch.setattr(corpus_state, "get_selection", {"corpus": selection}.get)
    claims = {
        "Codebooks": "fits its own",
        "Noise": "lets the noise",
        "Errors": "trades",
        "Sessions": "flatters",
    }
    for name, claim in claims.items():
        # With spread_db=6, the accuracy difference on LibriSpeech is too small for the claim.
        lesson = lesson_runner(name, spread_db=12) if name == "Sessions" else lesson_runner(name)
        assert claim in lesson.conclusion
        assert corpus_name in lesson.caption
        assert "Synthetic voices" not in lesson.caption
        assert f"from_folder({corpus_name!r})" in lesson.code


@pytest.mark.parametrize("name", LESSON_NAMES[3:])
def test_single_speaker_corpus_renders_error(lesson_runner, monkeypatch, name):
    monkeypatch.setattr(
        corpus_state, "get_selection", {"corpus": corpus_state.CorpusSelection(sidlab.Corpus.demo(1))}.get
    )
    assert "speaker" in lesson_runner(name).error


def test_single_session_is_split_with_one_microphone_per_half():
    corpus = sidlab.Corpus.demo(1, n_sessions=1, n_utterances=4, utterance_s=0.5)
    filtered_utterances = simulate_microphones(corpus, 6).utterances
    assert [utterance.session for utterance in filtered_utterances] == [
        "half 1",
        "half 1",
        "half 2",
        "half 2",
    ]
    gains = [utterance.source.gains_db for utterance in filtered_utterances]
    assert gains[0] == gains[1] != gains[2] == gains[3]
    flat_utterance = simulate_microphones(corpus, 0).utterances[0]
    assert flat_utterance.key != filtered_utterances[0].key
    np.testing.assert_allclose(flat_utterance.load().samples, corpus.utterances[0].load().samples, atol=1e-5)


def test_stacking_rejects_interval_shorter_than_segment():
    stages = sidlab.Hearing(Vowel().render(20_000), sidlab.AIM()).compute_stages(0.1, 0.11)
    with pytest.raises(AudioError, match="too short"):
        stack_segments(stages, 4, np.random.default_rng(0))
