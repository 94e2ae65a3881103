"""Plot of each recogniser's ranking and decision for a disguised voice."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from sidlab.analysis.disguise_evaluation import NONTARGET_VOICES, TARGET_NAME, DisguiseResult
from sidlab.plots import theme
from sidlab.plots.axes import build_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import build_heatmap
from sidlab.recognition.gallery import Identification


def plot_disguise_results(results: Mapping[str, DisguiseResult], height: int = 430) -> go.Figure:
    """Plot one row per recogniser in `results`: speaker ranks, then decisions with and without the disguise.

    Score scales differ between recognisers, so the shading is min-max normalised within each row.
    """
    speakers, labels = [TARGET_NAME, *NONTARGET_VOICES], [f"<b>{TARGET_NAME}</b><br>voice"]
    labels += [
        f"{name}<br>{voice.pitch_hz:g} Hz, {voice.tract_length_cm:g} cm"
        for name, voice in NONTARGET_VOICES.items()
    ]
    rankings = [dict(result.disguised.ranking) for result in results.values()]
    scores = np.array([[ranking[name] for name in speakers] for ranking in rankings])
    shades = (scores - scores.min(axis=1, keepdims=True)) / np.maximum(np.ptp(scores, axis=1)[:, None], 1e-30)
    ranks = (-scores).argsort(axis=1).argsort(axis=1) + 1
    heatmap = build_heatmap(
        "Match, from worst (0) to best (1)", shades, x=speakers, y=list(results), xgap=3, ygap=3
    )
    heatmap |= {
        "customdata": scores,
        "colorscale": [
            (0, theme.TABLE_COLOURS[0]),
            (0.7, theme.format_rgba(theme.BLUE, 0.25)),
            (1, theme.BLUE),
        ],
        "hovertemplate": "%{y}: score %{customdata:.3g}<extra></extra>",
    }
    top_rank_font = {"color": "white", "weight": 700}
    annotations: list[Properties] = [
        {"x": column, "y": row, "text": str(rank), "font": top_rank_font if rank == 1 else {}}
        for (row, column), rank in np.ndenumerate(ranks)
    ]
    for x, title, decisions in (
        (0.72, "Disguised", [result.disguised for result in results.values()]),
        (0.87, "Undisguised", [result.undisguised for result in results.values()]),
    ):
        anchor: Properties = {"x": x, "xref": "paper", "xanchor": "left"}
        annotations.append(anchor | {"y": 1, "yref": "paper", "yanchor": "bottom", "text": f"<b>{title}</b>"})
        annotations += [
            anchor | {"y": row} | _format_decision(decision) for row, decision in enumerate(decisions)
        ]
    axis = build_axis(fixedrange=True, showline=False)
    ticks = {"tickvals": speakers, "ticktext": labels, "tickangle": 0, "tickfont": {"size": 13}}
    return build_figure(
        [heatmap],
        height,
        annotations=[annotation | {"showarrow": False} for annotation in annotations],
        margin={"t": 64, "b": 4},
        xaxis=axis | ticks | {"domain": [0, 0.7], "side": "top"},
        yaxis=axis | {"autorange": "reversed", "ticksuffix": " "},
    )


def _format_decision(identification: Identification) -> Properties:
    if identification.speaker == TARGET_NAME:
        return {"text": "✓ recognised", "font": {"color": theme.GREEN}}
    if identification.speaker is None:
        return {"text": "? unknown"}
    return {"text": f"✗ {identification.speaker}", "font": {"color": theme.RED}}
