"""The tabs that show the top-ranked boxes. Each renderer returns the code that reproduces its figure."""

import plotly.graph_objects as go
import streamlit as st

from sidlab import plots
from sidlab.analysis.box_ranking_run import BoxRankingRun
from sidlab.auditory.aim.analysis import Hearing
from sidlab.experiments import boxes
from sidlab.plots import theme
from sidlab.plots.boxes import zoom_to_boxes
from sidlab.snippets import SnippetLine
from sidlab.ui.corpus_state import get_corpus_cache
from sidlab.ui.page_layout import create_row, escape_markdown
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.views.boxes.settings import CRITERION_LABELS
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import (
    register_widget,
    render_segmented_control,
    render_selectbox,
    render_toggle,
)
from sidlab.ui.widgets.player import render_player
from sidlab.ui.widgets.widget_sync import set_widget_values

_HEIGHT_PX = 410
_PANEL_WIDTH_PX = 270
_SEXES = {"Women": "F", "Men": "M"}


def render_placeholder(run: BoxRankingRun) -> None:
    """Render the mean image without boxes, for use until the first group is ranked."""
    figure = plots.named_boxes(run.compute_mean_image(), {}, _HEIGHT_PX)
    render_chart(figure.update_layout(margin_t=8), "boxes-bare")
    st.caption(f"The mean auditory image of {len(run.speaker_images)} speakers. No group is ranked yet.")


def render_groups(run: BoxRankingRun, criterion: boxes.Criterion, n_top: int) -> list[SnippetLine]:
    """Render the top-ranked boxes of one group or of all groups (Iliadi and Bleeck, Figs. 5-6)."""
    chart_container, panel = _create_containers()
    with chart_container, create_row():
        group = _render_group_selector(run, "boxes.group", include_all=run.n_groups > 1)
        is_zoomed = _render_zoom_toggle()
    ranking = boxes.rank_boxes(run.results, criterion, group)
    image = run.compute_mean_image(run.get_speakers(group))
    with panel:
        box_index = _render_box_details(run, ranking, group)
    lines: list[SnippetLine] = [
        ("ranking = boxes.rank_boxes(results, {}, group={})", criterion, group),
        ("image = portraits.mean_image(results, corpus, group={})", group),
    ]
    if group is None:
        agreement, n_groups = boxes.compute_group_agreement(run.results, criterion, n_top), run.n_groups
        figure = plots.agreed_boxes(image, ranking, agreement, n_groups, _HEIGHT_PX, box_index)
        n_shared = sum(len(groups) == n_groups for groups in agreement.values())
        caption = (
            f"Each group's best {n_top} over the mean image: every group found {n_shared} of these "
            f"{len(agreement)}. Published, on EUROM1: six above 1 kHz, at 1.6–6.4 ms."
            if run.n_finished_groups == n_groups
            else f"The best {n_top} of each group so far: {run.n_finished_groups} of {n_groups} ranked."
        )
        lines += [
            ("agreement = boxes.compute_group_agreement(results, {}, {})", criterion, n_top),
            ("plots.agreed_boxes(image, ranking, agreement, {}, selected={}).show()", n_groups, box_index),
        ]
    else:
        figure = plots.top_boxes(image, ranking, n_top, box_index, _HEIGHT_PX)
        caption = f"The best {n_top} over the mean image of this group's speakers."
        lines.append(("plots.top_boxes(image, ranking, {}, selected={}).show()", n_top, box_index))
    with chart_container:
        _render_box_map(figure, ranking, is_zoomed)
    st.caption(f"{caption} Click a box for its ranks.")
    return [*lines, ("print(boxes.explain_box(results, {}, group={}).summary)", box_index, group)]


def render_speaker(run: BoxRankingRun, criterion: boxes.Criterion, n_top: int) -> list[SnippetLine]:
    """Render the top-ranked boxes of one speaker over that speaker's mean image."""
    chart_container, panel = _create_containers()
    with chart_container, create_row():
        speaker = _render_speaker_selector(run.get_speakers(), "boxes.speaker")
        is_zoomed = _render_zoom_toggle()
    ranking = boxes.rank_boxes(run.results, criterion, speakers=[speaker])
    with panel:
        box_index = _render_box_details(run, ranking, speakers=[speaker])
    with chart_container:
        figure = plots.top_boxes(run.compute_mean_image([speaker]), ranking, n_top, box_index, _HEIGHT_PX)
        _render_box_map(figure, ranking, is_zoomed)
    st.caption(
        f"The boxes that best set {escape_markdown(speaker)} apart from the rest of their group, "
        "over their own mean image. "
        "One speaker gives few trials, so these ranks are less sure than a group's."
    )
    return [
        ("ranking = boxes.rank_boxes(results, {}, speakers={})", criterion, [speaker]),
        ("image = portraits.mean_image(results, corpus, speakers={})", [speaker]),
        ("plots.top_boxes(image, ranking, {}, selected={}).show()", n_top, box_index),
    ]


def render_movie(run: BoxRankingRun, criterion: boxes.Criterion, n_top: int) -> list[SnippetLine]:
    """Render a group's top-ranked boxes over the SAI movie of one of its speakers."""
    chart_container, panel = _create_containers()
    with chart_container, st.container(horizontal=True):
        group = _render_group_selector(run, "boxes.movie_group")
        speaker = _render_speaker_selector(run.get_speakers(group), "boxes.movie_speaker")
    ranking = boxes.rank_boxes(run.results, criterion, group)
    with panel:
        box_index = _render_box_details(run, ranking, group)
    colours = {index: theme.SKY for index in ranking.top(n_top) if index != box_index}
    colours[box_index] = "white"  # drawn last
    with chart_container:
        render_player(  # keyed by speaker, so that the frame position resets
            [Hearing(run.speaker_images[speaker].load_speech(get_corpus_cache()), ranking.aim)],
            f"boxes-movie-{list(run.speaker_images).index(speaker)}",
            boxes=[ranking.boxes[index] for index in colours],
            highlights=[(ranking.boxes[index], colour) for index, colour in colours.items()],
            height=f"{_HEIGHT_PX - 40}px",
            on_box=lambda clicked_box, _: _select_box(ranking, ranking.boxes.index(clicked_box)),
        )
    st.caption(
        f"The group's best {n_top} boxes stand still while {escape_markdown(speaker)}'s enrolment "
        "speech, less its pauses, moves through them. Click one of them to see why it ranks there."
    )
    return [
        ("ranking = boxes.rank_boxes(results, {}, group={})", criterion, group),
        ("speech = portraits.compute_speaker_images(results, corpus)[{}].load_speech()", speaker),
        "image = ranking.aim.sai(speech)  # every frame of the movie",
        ("plots.top_boxes(image[len(image) // 2], ranking, {}, selected={}).show()", n_top, box_index),
    ]


def render_sexes(run: BoxRankingRun, criterion: boxes.Criterion, n_top: int) -> list[SnippetLine]:
    """Render the top-ranked boxes and the mean image of female and of male speakers."""
    ranked_speakers = run.get_speakers()
    speakers_by_sex = {
        title: [name for name in boxes.select_speakers_by_sex(run.results, sex) if name in ranked_speakers]
        for title, sex in _SEXES.items()
    }
    if not all(speakers_by_sex.values()):
        st.info("This needs both women and men, named by a column “sex” in the corpus's speakers.csv.")
        return []
    figures, top_sets = {}, []
    for title, names in speakers_by_sex.items():
        ranking = boxes.rank_boxes(run.results, criterion, speakers=names)
        figures[title] = plots.top_boxes(run.compute_mean_image(names), ranking, n_top, None, _HEIGHT_PX)
        top_sets.append(set(ranking.top(n_top)))
    zoom_to_boxes(*figures.values())
    for (title, names), column in zip(speakers_by_sex.items(), st.columns(2), strict=True):
        with column.container(gap="xsmall"):
            st.markdown(f"**{title}** ({len(names)})")
            render_chart(figures[title], f"boxes-{title}")
    n_shared = len(set.intersection(*top_sets))
    st.caption(
        f"They share {n_shared} of their best {n_top}. A higher pitch brings the first ridge "
        "to a shorter interval. Each speaker is set against their whole group."
        + " Synthetic voices count as men if their vocal tract is long."
        * run.results.corpus.is_synthetic
    )
    return [
        'for sex in "FM":',
        "    speakers = boxes.select_speakers_by_sex(results, sex)",
        ("    ranking = boxes.rank_boxes(results, {}, speakers=speakers)", criterion),
        "    image = portraits.mean_image(results, corpus, speakers=speakers)",
        ("    plots.top_boxes(image, ranking, {}).show()", n_top),
    ]


def render_loudness(run: BoxRankingRun, criterion: boxes.Criterion, n_top: int) -> list[SnippetLine]:
    """Plot each criterion against box loudness, and the selected criterion against time interval."""
    ranking, image = boxes.rank_boxes(run.results, criterion), run.compute_mean_image(run.get_speakers())
    for name, column in zip(CRITERION_LABELS, st.columns(len(CRITERION_LABELS)), strict=True):
        with column:
            figure = plots.merit_against_loudness(image, ranking.sort_by(name), n_top, 215)
            render_chart(figure, f"boxes-{name}")
    figure = plots.box_merits(ranking, 215).update_yaxes(title=CRITERION_LABELS[criterion])
    render_chart(figure, "boxes-merits")
    st.caption(
        "Each dot is a box, the best in blue: with a correlation r near 1, a criterion only repeats the "
        "loudness. Below, a line for each band."
    )
    return [
        ("ranking = boxes.rank_boxes(results, {})", criterion),
        "image = portraits.mean_image(results, corpus)",
        "for criterion in boxes.CRITERIA:",
        ("    plots.merit_against_loudness(image, ranking.sort_by(criterion), {}).show()", n_top),
        "plots.box_merits(ranking).show()",
    ]


def _render_group_selector(run: BoxRankingRun, key: str, include_all: bool = False) -> int | None:
    """Render the group selector. Returns a finished group's index, or None for all groups."""
    options = ["All groups"] * include_all + [f"Group {index + 1}" for index in range(run.n_groups)]
    group = options.index(render_segmented_control("Group", options, key)) - include_all
    if group >= run.n_finished_groups:
        st.caption(f"Group {group + 1} is not ranked yet; this is group 1.")
        return 0
    return None if group < 0 else group


def _create_containers() -> tuple[Container, ...]:
    row = st.container(horizontal=True, wrap=False)
    return row.container(gap="xsmall"), row.container(width=_PANEL_WIDTH_PX, gap="xsmall")


def _render_zoom_toggle() -> bool:
    st.space("stretch")
    return render_toggle("Close up", "boxes.close_up", True)


def _render_speaker_selector(speakers: list[str], key: str) -> str:
    return render_selectbox("Speaker", speakers, key, in_url=False, label_visibility="collapsed", width=200)


def _select_box(ranking: boxes.Ranking, box_index: int) -> None:
    set_widget_values({"boxes.rank": ranking.get_rank(box_index)})


def _render_box_map(figure: go.Figure, ranking: boxes.Ranking, is_zoomed: bool) -> None:
    figure = zoom_to_boxes(figure) if is_zoomed else figure
    render_chart(
        figure, "boxes-map", on_click=lambda event: _select_box(ranking, int(event["customdata"][0]))
    )


def _render_box_details(
    run: BoxRankingRun, ranking: boxes.Ranking, group: int | None = None, speakers: list[str] | None = None
) -> int:
    """Render the rank input and the statistics of the box at that rank. Returns the box's index."""
    with create_row(wrap=False):
        st.markdown("**Box ranked**", width="content")
        rank = st.number_input(
            "Rank", 1, len(ranking.boxes), 1, label_visibility="collapsed", **register_widget("boxes.rank", 1)
        )
    box_index = int(ranking.order[rank - 1])
    explanation = boxes.explain_box(run.results, box_index, group, speakers)
    st.markdown(f"**{explanation.box.format_extent(ranking.aim)}**", help=explanation.summary)
    value_formats = {"distortion": "{:.2g}", "ratio": "{:.2f} ×", "accuracy": "{:.0%}"}
    table, titles = [], ("Criterion", "Value", f"Rank of {len(ranking.boxes)}")
    for name, label in CRITERION_LABELS.items():
        cells = label, value_formats[name].format(explanation.values[name]), explanation.ranks[name]
        cell_format = "**{}**" if name == ranking.criterion else "{}"
        table.append(dict(zip(titles, map(cell_format.format, cells), strict=True)))
    st.table(table, border="horizontal", hide_index=True)
    render_chart(plots.box_trials(explanation, 235), "boxes-trials")
    return box_index
