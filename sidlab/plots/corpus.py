"""Plot of a corpus's speech duration by speaker."""

from collections.abc import Sequence

import plotly.graph_objects as go

from sidlab.corpora import SpeakerRow
from sidlab.plots import theme
from sidlab.plots.traces import build_bars


def plot_speech_by_speaker(
    rows: Sequence[SpeakerRow], marked_speaker: str = "", height: int = 260
) -> go.Figure:
    """Plot each speaker's speech and pause durations as stacked bars, whose `x` is the index in `rows`."""
    bars = {"x": list(range(len(rows))), "hovertext": [theme.escape_text(row.speaker) for row in rows]}
    hover_template = "%{hovertext}: %{y:.1f} s<extra>%{fullData.name}</extra>"
    traces = [
        build_bars(name, {"color": colour}, y=durations_s, hovertemplate=hover_template, **bars)
        for name, colour, durations_s in (
            ("speech", theme.BLUE, [row.speech_s for row in rows]),
            ("pauses", theme.format_rgba(theme.GREY, 0.35), [row.duration_s - row.speech_s for row in rows]),
        )
    ]
    annotations = [
        {"x": index, "y": row.duration_s, "text": "▼", "showarrow": False, "yanchor": "bottom"}
        for index, row in enumerate(rows)
        if row.speaker == marked_speaker
    ]
    return theme.build_figure(
        traces,
        height,
        barmode="stack",
        annotations=annotations,
        legend={"traceorder": "normal", "x": 1, "xanchor": "right"},
        margin={"b": 30},
        xaxis={"title": "Speakers", "showticklabels": False, "range": [-0.6, len(rows) - 0.4]},
        yaxis={"title": "Seconds", "range": [0, 1.15 * max((row.duration_s for row in rows), default=1)]},
    )
