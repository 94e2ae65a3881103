"""Plots of a gallery's output: the ranking, the evidence over time and the speaker turns."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from sidlab.audio import Audio
from sidlab.names import format_speaker
from sidlab.plots import theme
from sidlab.plots.axes import build_axis, build_tickless_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import build_bars, build_line, build_markers, build_scatter, downsample_peaks
from sidlab.recognition.gallery import Identification
from sidlab.timeline import Evidence, Turn

_MAX_MATCHES = 8
_MAX_BARS = 400
_MAX_LABEL_LENGTH = 22
_TITLE_STYLE = {"x": 0, "xref": "container", "y": 0.96, "yanchor": "top", "font": {"size": 15, "weight": 600}}


def plot_ranking(identification: Identification, height: int = 280) -> go.Figure:
    """Plot the scores of the top eight matches, as markers because scores have no common zero."""
    ranking = identification.ranking
    names, scores = zip(*ranking[:_MAX_MATCHES], strict=True)
    labels = list(map(theme.escape_text, names))
    colours = [theme.BLUE if identification.speaker else theme.GREY, *[theme.GREY] * (len(names) - 1)]
    markers = build_markers("Score by rank", {"size": 16, "color": colours, "opacity": 1}, cliponaxis=False)
    markers |= {"x": scores, "y": list(range(1, len(names) + 1)), "meta": {"y": labels}, "text": labels}
    title = "Ranking" + f": the best {len(names)} of {len(ranking)}" * (len(names) < len(ranking))
    return build_figure(
        [markers | {"hovertemplate": "%{text}: %{x:.3g}<extra></extra>"}],
        height,
        title=_TITLE_STYLE | {"text": title},
        xaxis=build_axis("Score (higher is a better match)", fixedrange=True),
        yaxis=_build_row_axis(list(map(_format_label, names)), 1),
        margin={"r": 24},
    )


def plot_evidence(
    evidence: Evidence, identification: Identification, audio: Audio, height: int = 280
) -> go.Figure:
    """Plot `evidence` over time for the top two matches of `identification`, below the waveform."""
    names = [match.speaker for match in identification.ranking[:2]]
    times_s, values = evidence.times_s, np.stack([evidence.of(name) for name in names], axis=1)
    step_s = float(np.diff(times_s).min()) if len(times_s) > 1 else 0.1
    if (steps_per_bar := int(np.ceil(audio.duration_s / step_s / _MAX_BARS))) > 1:
        step_s *= steps_per_bar
        bins, starts = np.unique(times_s // step_s, return_index=True)
        times_s, values = (bins + 0.5) * step_s, np.add.reduceat(values, starts)
    common_properties: Properties = {"x": times_s, "hovertemplate": "%{x:.1f} s: %{y:.2g}<extra></extra>"}
    bars = build_bars(_format_label(names[0]), {"color": theme.BLUE, "line": {"width": 0}}, y=values[:, 0])
    traces = [_build_waveform(audio), bars | common_properties | {"width": 0.85 * step_s}]
    if len(names) > 1:
        marker = {"color": theme.ORANGE, "size": 5}
        traces.append(build_markers(_format_label(names[1]), marker, y=values[:, 1], **common_properties))
    y_axis = build_tickless_axis("against  ·  for", domain=[0, 0.76], fixedrange=True)
    return build_figure(
        traces,
        height,
        title=_TITLE_STYLE | {"text": "Evidence of each moment"},
        showlegend=True,
        legend={"x": 1, "xanchor": "right", "y": 1},
        yaxis=y_axis | {"zeroline": True, "zerolinecolor": theme.GREY},
        margin={"l": 32},
        **_build_waveform_layout(audio, 0.8),
    )


def plot_timeline(
    turns: Sequence[Turn], audio: Audio, reference_turns: Sequence[Turn] = (), height: int = 390
) -> go.Figure:
    """Plot `turns` in one row per speaker plus an "unknown" row, with `reference_turns` as thin bars."""
    speakers = [*sorted({turn.speaker for turn in (*turns, *reference_turns) if turn.speaker}), None]
    labels = [_format_label(format_speaker(name)) if name else "<i>unknown</i>" for name in speakers]
    traces = [_build_waveform(audio)]
    for row, (speaker, label) in enumerate(zip(speakers, labels, strict=True)):
        colour = theme.PALETTE[row % (len(theme.PALETTE) - 1)] if speaker else theme.GREY
        for layer_turns, name, centre, thickness in (
            (turns, label, row, min(0.5, 0.15 * len(speakers))),
            (reference_turns, f"{label}, in truth", row + 0.36, 0.06),
        ):
            if spans_s := [(turn.start_s, turn.end_s) for turn in layer_turns if turn.speaker == speaker]:
                # Polygons, unlike bars, export each turn's start and end to CSV.
                top, bottom = centre - thickness / 2, centre + thickness / 2
                x = [*(start_s, end_s, end_s, start_s, None) for start_s, end_s in spans_s]
                y = [top, top, bottom, bottom, None] * len(spans_s)
                traces.append(
                    build_scatter(name, "none", x=x, y=y, fill="toself", fillcolor=colour, hoverinfo="skip")
                )
    layout = _build_waveform_layout(audio, 0.83)
    layout["yaxis"] = _build_row_axis(labels, 0) | {"domain": [0, 0.8]}
    return build_figure(traces, height, showlegend=False, margin={"t": 8}, **layout)


def _format_label(name: str) -> str:
    return theme.escape_text(name if len(name) <= _MAX_LABEL_LENGTH else f"{name[:12]}…{name[-9:]}")


def _build_row_axis(labels: Sequence[str], first_row: int) -> Properties:
    """Build a numeric axis with `labels` as tick text, so Plotly cannot parse them as numbers or dates."""
    stop = first_row + len(labels)
    ticks: Properties = {"tickvals": list(range(first_row, stop)), "ticktext": labels, "ticklabelstandoff": 8}
    return ticks | {"range": [stop - 0.5, first_row - 0.5], "fixedrange": True}


def _build_waveform_layout(audio: Audio, domain_start: float) -> Properties:
    return {
        "xaxis": build_axis("Time (s)", range=[0, audio.duration_s]),
        "yaxis2": {"domain": [domain_start, 1], "visible": False, "fixedrange": True},
        "uirevision": len(audio),
    }


def _build_waveform(audio: Audio) -> Properties:
    peaks, step = downsample_peaks(audio.samples, 1000)
    envelope = (np.abs(peaks)[:, None] * np.array([1, -1], np.float32)).ravel()
    line = build_line("Waveform", theme.GREY, 1, y=envelope, dx=step / audio.rate_hz / 2, yaxis="y2")
    return line | {"hoverinfo": "skip", "showlegend": False}
