"""The HTML reports of the paper reproductions."""

import csv
from dataclasses import replace

import pytest

from sidlab import Corpus, reports

MARKUP_NAME = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize("paper", reports.PAPERS)
def test_report_renders_offline_and_escapes_corpus_name(paper, page_factory, tmp_path):
    corpus = replace(Corpus.demo(4, n_sessions=1, n_utterances=2, utterance_s=4), name=MARKUP_NAME)
    report, runs = reports.reproduce(paper, tmp_path / "out", corpus)
    with (tmp_path / "out" / "results.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == sum(len(results.points) for results in runs)

    page = page_factory(
        (tmp_path / "out" / "report.html").as_uri(), setup=lambda page: page.context.set_offline(True)
    )
    assert page.locator(".js-plotly-plot").count() == sum(len(section.charts) for section in report.sections)
    assert all(
        text in page.inner_text("body") for text in (MARKUP_NAME, "Scaled down", "synthetic", "not given")
    )
