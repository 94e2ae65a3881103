"""The report on Iliadi and Bleeck: Tables 1-2 and Figs. 5-11."""

import numpy as np

from sidlab import papers, plots
from sidlab.auditory.aim.image import Image
from sidlab.errors import CorpusError
from sidlab.experiments import Accuracy, Results, boxes
from sidlab.experiments.portraits import mean_image
from sidlab.frontends.sai import SAI
from sidlab.reports.page import Chart, Claim, Report, ReportContext, Section
from sidlab.reports.result_tables import (
    build_axis_table,
    build_system_table,
    evaluate_gain,
    evaluate_tie,
    get_accuracy,
    get_verdict,
)

_MAX_LAG_MS, _MIN_CENTRE_HZ = 12.8, 1000
_PAPER_REGIONS = {6: "above 1 kHz, at 1.6-6.4 ms", 18: "in all bands, to 11.2 ms"}  # by number of boxes


def build_report(context: ReportContext) -> Report:
    """Run every experiment of `papers.iliadi` and build the report."""
    runs = context.run_experiments(papers.iliadi.EXPERIMENTS)
    small_run, large_run = runs["table-1"], runs["table-2"]
    small_image, large_image = (
        mean_image(results, context.corpus, talkers=context.talkers, cache=context.cache)
        for results in (small_run, large_run)
    )
    babble_text = "Clean enrolment, and tests in babble. The SAI is the single box of Fig. 7."
    duration_text = "The single box, tested in babble at 0 dB."
    sections = [
        _build_table_section("Table 1: small groups in quiet", small_run),
        _build_table_section("Table 2: large groups in quiet", large_run),
        _build_box_section("Fig. 5: discriminative boxes of small groups", small_run, small_image, 6),
        _build_box_section("Fig. 6: discriminative boxes of large groups", large_run, large_image, 18),
        _build_single_box_section(context, small_run, small_image),
        _build_sweep_section("Fig. 8: small groups in babble", babble_text, runs["fig-8"]),
        _build_sweep_section("Fig. 9: large groups in babble", babble_text, runs["fig-9"]),
        _build_sweep_section("Fig. 10: enrolment duration", duration_text, runs["fig-10"]),
        _build_sweep_section("Fig. 11: test duration", duration_text, runs["fig-11"]),
    ]
    return Report(
        "Speaker identification from the auditory image",
        "Iliadi and Bleeck, “Speaker Identification Using Auditory Modelling and Vector Quantization”",
        "Published values are those that the paper's text states. They come from another corpus, EUROM1, "
        "so compare the trends and not the levels.",
        _evaluate_claims(runs, small_image),
        sections,
    )


def _build_table_section(title: str, results: Results) -> Section:
    text = "The 154 boxes vote, against one codebook of MFCCs, on one long trial a speaker."
    return Section(title, text, results, tables=[build_system_table(results)])


def _build_sweep_section(title: str, text: str, results: Results) -> Section:
    figure = plots.curve(results, published=papers.get_published_results(results.experiment))
    chart = Chart("Accuracy, with its standard error over groups", figure, is_wide=True)
    return Section(title, text, results, [chart], [build_axis_table(results)])


def _build_box_section(title: str, results: Results, image: Image, n_top: int) -> Section:
    ranking, n_groups = boxes.rank_boxes(results), len(results.get_groups())
    charts = []
    for criterion, name in boxes.CRITERIA.items():
        groups_by_box = boxes.compute_group_agreement(results, criterion, n_top)
        figure = plots.agreed_boxes(image, ranking.sort_by(criterion), groups_by_box, n_groups, 330)
        charts.append(Chart(name, figure))
    speakers_by_sex = {
        "Women": boxes.select_speakers_by_sex(results, "F"),
        "Men": boxes.select_speakers_by_sex(results, "M"),
    }
    if all(set(names) & set(results.confusions()[0]) for names in speakers_by_sex.values()):
        layers = {}
        for sex, names in speakers_by_sex.items():
            indices = boxes.rank_boxes(results, "ratio", speakers=names).top(n_top)
            layers[sex] = [ranking.boxes[index] for index in indices]
        charts.append(Chart("Women against men, by the ratio", plots.named_boxes(image, layers, 330)))
    text = (
        f"Each group's best {n_top} boxes over the mean auditory image, by the paper's criterion and by "
        f"two that do not depend on loudness. The paper's {n_top} lie {_PAPER_REGIONS[n_top]} (published)."
    )
    return Section(title, text, charts=charts)


def _build_single_box_section(context: ReportContext, results: Results, image: Image) -> Section:
    ranking = boxes.rank_boxes(results, "ratio", group=0)
    box, title = boxes.suggest_box(ranking), "Fig. 7: one box in place of 154"
    layers = {"The paper's box (sai)": SAI().list_boxes(), "Chosen box": [box]}
    charts = [Chart("The two boxes", plots.named_boxes(image, layers))]
    text = f"The chosen box ({box.format_extent(ranking.aim)}) surrounds group 1's best six by the ratio."
    experiment, subset = boxes.what_if(results, context.corpus, box)
    experiment = experiment.replace({"test.duration_s": 4, "n_trials": 4})
    try:
        test_run = context.run_experiment(experiment.sweep({"test.noise": [None, "babble"]}), subset)
    except CorpusError:
        return Section(title, f"{text} Too few other speakers are left to try it on.", charts=charts)
    charts.append(Chart("Accuracy on other speakers", plots.curve(test_run, height=380)))
    text += " It is tried on speakers who did not choose it, in short trials, in quiet and in babble at 0 dB."
    return Section(title, text, test_run, charts, [build_axis_table(test_run)])


def _evaluate_claims(runs: dict[str, Results], image: Image) -> list[Claim]:
    def get_rows(name: str, snr_db: int | None = None) -> tuple[Accuracy, Accuracy]:
        sai, mfcc = (get_accuracy(runs[name], system, snr_db) for system in runs[name].experiment.systems)
        return sai, mfcc

    def get_duration_rows(name: str, duration_s: int) -> tuple[Accuracy, Accuracy]:
        return get_accuracy(runs[name], "sai", 16), get_accuracy(runs[name], "sai", duration_s)

    ranking = boxes.rank_boxes(runs["table-1"])
    top_boxes = [ranking.boxes[index] for index in ranking.top()]
    centres_hz = [float(np.median(ranking.aim.centres_hz[box.channels])) for box in top_boxes]
    n_short_lag = sum(box.get_lag_range_ms(ranking.aim.rate_hz)[1] <= _MAX_LAG_MS for box in top_boxes)
    n_high_frequency = sum(centre_hz > _MIN_CENTRE_HZ for centre_hz in centres_hz)
    correlation = np.corrcoef(ranking.values, ranking.compute_box_means(image))[0, 1]
    claims = [
        evaluate_tie("In quiet, the 154 boxes do as well as MFCCs in small groups.", *get_rows("table-1")),
        evaluate_tie("They do so in large groups too.", *get_rows("table-2")),
        Claim(
            "The most discriminative boxes lie in about the first 10 ms.",
            f"{n_short_lag} of the best {len(top_boxes)} end within {_MAX_LAG_MS} ms",
            get_verdict(n_short_lag >= len(top_boxes) - 1),
        ),
        Claim(
            "In small groups they lie above 1 kHz.",
            f"{n_high_frequency} of the best {len(top_boxes)} are centred above it; "
            f"the criterion correlates {correlation:.2f} with a box's loudness",
            get_verdict(n_high_frequency >= len(top_boxes) - 1),
        ),
        evaluate_gain("In babble at -5 dB, one box beats MFCCs in small groups.", *get_rows("fig-8", -5)),
        evaluate_gain("At 0 dB it beats them in small groups.", *get_rows("fig-8", 0)),
        evaluate_gain("At 0 dB it beats them in large groups.", *get_rows("fig-9", 0)),
        evaluate_tie("By 10 dB the two have converged, in large groups.", *get_rows("fig-9", 10)),
        evaluate_gain("More enrolment speech helps: 16 s against 1 s.", *get_duration_rows("fig-10", 1)),
        evaluate_gain("More test speech helps: 16 s against 1 s.", *get_duration_rows("fig-11", 1)),
        evaluate_tie("Tests longer than 4 s add little: 16 s against 4 s.", *get_duration_rows("fig-11", 4)),
    ]
    group_size = runs["table-2"].experiment.protocol.n_speakers
    caveat = f", in groups of only {group_size}" * (group_size != papers.iliadi.TABLE_2.protocol.n_speakers)
    return [claim._replace(evidence=claim.evidence + caveat * ("large" in claim.text)) for claim in claims]
