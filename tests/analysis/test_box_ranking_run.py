import numpy as np

import sidlab
from sidlab.analysis.box_ranking_run import stream_box_ranking
from sidlab.experiments.portraits import mean_image


def test_stream_yields_per_group_and_matches_batch_run():
    corpus = sidlab.Corpus.demo(n_speakers=4, n_sessions=1, n_utterances=2, utterance_s=3)
    sizes = {"n_groups": 2, "n_speakers": 2, "train.duration_s": 2, "test.duration_s": 1}
    experiment = sidlab.Experiment(systems=["sai-boxes"]).replace(sizes)
    steps = list(stream_box_ranking(experiment, corpus, cache=None))
    assert [(step.n_finished_groups, len(step.speaker_images)) for step in steps] == [(0, 4), (1, 4), (2, 4)]

    final_step, batch_results = steps[-1], sidlab.run(experiment, corpus, cache=None)
    for actual_group, expected_group in zip(
        final_step.results.get_groups(), batch_results.get_groups(), strict=True
    ):
        np.testing.assert_array_equal(actual_group.distortions, expected_group.distortions)
    expected = mean_image(batch_results, corpus, group=1, cache=None)
    np.testing.assert_allclose(
        final_step.compute_mean_image(final_step.get_speakers(1)).values, expected.values
    )
