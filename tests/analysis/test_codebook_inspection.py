import numpy as np
import pytest

from sidlab import Corpus, SidlabError, plots, preset
from sidlab._runtime.cache import Cache
from sidlab.analysis.codebook_inspection import learn_codebook

CORPUS = Corpus.demo(n_speakers=2, n_sessions=1, n_utterances=2, utterance_s=4)
TARGET, IMPOSTOR = CORPUS.speakers


@pytest.fixture(scope="module")
def codebook():
    return learn_codebook(preset("mfcc").replace({"learner": "kohonen"}), CORPUS, TARGET, IMPOSTOR)


def test_distortion_increases_from_enrolment_to_target_to_impostor(codebook):
    assert (
        codebook.enrolment.mean_distortion
        < codebook.tests[TARGET].mean_distortion
        < codebook.tests[IMPOSTOR].mean_distortion
    )


def test_distortion_is_distance_to_nearest_codeword(codebook):
    quantised_frames = codebook.tests[IMPOSTOR]
    distances = np.linalg.norm(quantised_frames.frames[:, None] - codebook.codewords, axis=2)
    np.testing.assert_array_equal(quantised_frames.codeword_indices, distances.argmin(axis=1))
    np.testing.assert_allclose(quantised_frames.distortions, distances.min(axis=1), rtol=1e-3)


def test_projection_has_reported_variance_ratios(codebook):
    frames = codebook.enrolment.frames
    ratios = codebook.project_vectors(frames).var(axis=0) / frames.var(axis=0).sum()
    np.testing.assert_allclose(ratios, codebook.variance_ratios, rtol=1e-3)
    assert ratios[0] > ratios[1] > 1 / frames.shape[1]


def test_kohonen_neighbours_are_closer_than_average(codebook):
    pairs, codewords = codebook.list_neighbour_pairs(), codebook.codewords
    assert len(pairs) == 2 * 8 * 7
    mean_distance = np.linalg.norm(codewords[:, None] - codewords, axis=2).mean()
    neighbour_distances = np.linalg.norm(codewords[pairs[:, 0]] - codewords[pairs[:, 1]], axis=1)
    assert neighbour_distances.mean() < 0.7 * mean_distance
    assert plots.map_grid(codebook, IMPOSTOR).data[0].z.sum() == pytest.approx(100)


def test_lbg_codebook_plots_without_map():
    lbg_codebook = learn_codebook(preset("lpcc"), CORPUS, TARGET)
    assert [trace.name for trace in plots.codewords(lbg_codebook).data] == [TARGET, "Codewords"]
    with pytest.raises(SidlabError, match="has no map"):
        plots.map_grid(lbg_codebook)


def test_feature_cache_key_includes_front_end():
    cache = Cache(None)
    shapes = [
        learn_codebook(preset(name), CORPUS, TARGET, cache=cache).codewords.shape for name in ("mfcc", "lpcc")
    ]
    assert shapes == [(64, 40), (64, 10)]


def test_learn_codebook_rejects_multiple_streams():
    with pytest.raises(SidlabError, match="choose a single box"):
        learn_codebook(preset("sai-boxes"), CORPUS, TARGET)


def test_learn_codebook_rejects_insufficient_speech():
    short_corpus = Corpus.demo(n_speakers=1, n_sessions=1, n_utterances=1, utterance_s=1)
    with pytest.raises(SidlabError, match="too little speech"):
        learn_codebook(preset("mfcc"), short_corpus, short_corpus.speakers[0])
