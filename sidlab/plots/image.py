"""Plots of one auditory image frame, and of its size-shape and Mellin images."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from sidlab.auditory.aim.boxes import Box
from sidlab.auditory.aim.image import Image
from sidlab.auditory.aim.model import AIM
from sidlab.auditory.formants import find_formants
from sidlab.auditory.pitch import find_pitch
from sidlab.auditory.pitchogram import MIN_LAG_S
from sidlab.auditory.size import CYCLES, CYCLES_PER_OCTAVE, SizeShape
from sidlab.plots import theme
from sidlab.plots.axes import build_axis, build_channel_axis, build_tickless_axis, convert_hz_to_channels
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import build_activity_map, build_box_outlines, build_line, build_panel_title


def image_figure(
    frame: Image, aim: AIM | None = None, boxes: Sequence[Box] = (), log_lags: bool = False, height: int = 480
) -> go.Figure:
    """Plot one auditory image frame with its temporal and spectral profiles.

    If the frame has a clear pitch, its period is marked.

    Parameters
    ----------
    frame : Image
        One frame, of shape (n_channels, n_lags).
    aim : AIM, optional
        The model that computed `frame`. If given, the formants of a frame with a clear pitch are marked too.
    boxes : sequence of Box
        Boxes to outline.
    log_lags : bool
        Use a logarithmic lag axis, which omits lag 0.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A heat map on a square-root colour scale. x is the lag in ms; y is the channel index, labelled in Hz.
    """
    lags = slice(int(log_lags), None)
    lags_ms, channels = 1000 * frame.lags_s[lags], np.arange(len(frame.centres_hz))
    meta = {"y": frame.centres_hz.tolist()}
    traces = [
        build_activity_map("Auditory image", frame.values[:, lags], x=lags_ms, meta=meta),
        build_line("Temporal profile", theme.BLUE, 1.5, x=lags_ms, y=frame.temporal_profile[lags])
        | {"yaxis": "y2", "fill": "tozeroy"},
        build_line("Spectral profile", theme.BLUE, 1.5, x=frame.spectral_profile, y=channels, meta=meta)
        | {"xaxis": "x2", "fill": "tozerox"},
    ]
    if boxes:
        outlines = build_box_outlines(
            "Boxes", boxes, frame, line={"color": "rgba(255,255,255,0.3)", "width": 1}
        )
        if log_lags:  # a logarithmic axis cannot show lag 0
            outlines["x"] = outlines["x"].clip(min=500 / frame.rate_hz)
        traces.append(outlines)
    pitch, annotations = find_pitch(frame.temporal_profile, frame.rate_hz), []
    if pitch.is_clear:
        period_ms = 1000 / float(pitch.hz)
        x = np.log10(period_ms) if log_lags else period_ms
        label = f"pitch {pitch.hz:.0f} Hz · {period_ms:.1f} ms"
        annotations.append({"x": x, "y": 1, "yref": "paper", "text": label, "ax": 0, "ay": -24})
        formants_hz = find_formants(frame.spectral_profile, aim) if aim else np.empty(0)
        for formant_hz in formants_hz[np.isfinite(formants_hz)]:
            y = float(convert_hz_to_channels(formant_hz, frame.centres_hz))
            x, label = float(np.interp(y, channels, frame.spectral_profile)), f"{formant_hz:.0f} Hz"
            annotations.append({"x": x, "xref": "x2", "y": y, "text": label, "ax": 50, "ay": 0})
    limits_ms = [min(1000 * MIN_LAG_S, lags_ms[-1] / 4) * log_lags, float(lags_ms[-1])]
    lag_axis = build_axis("Time interval (ms)", domain=[0, 0.82], anchor="y2", range=limits_ms)
    if log_lags:
        lag_axis |= {"type": "log", "range": np.log10(limits_ms), "dtick": "D2", "minorloglabels": "complete"}
    arrow = {"arrowhead": 2, "arrowcolor": theme.RED, "standoff": 2}
    return build_figure(
        traces,
        height,
        showlegend=False,
        annotations=[annotation | arrow for annotation in annotations],
        xaxis=lag_axis,
        yaxis=build_channel_axis(frame.centres_hz, domain=[0.22, 1]),
        xaxis2=build_tickless_axis(domain=[0.83, 1], fixedrange=True, rangemode="tozero"),
        yaxis2=build_tickless_axis(domain=[0, 0.2], fixedrange=True, rangemode="tozero"),
    )


def plot_size_shape(image: SizeShape, height: int = 450) -> go.Figure:
    """Plot the size-shape image beside its Mellin image."""
    style: Properties = {
        "x0": 0,
        "dx": CYCLES[1],
        "zsmooth": "best",
        "hovertemplate": "%{z:.3g}<extra></extra>",
    }
    titles = {0: "Size-shape image: size moves it up or down", 0.55: "Mellin image: size leaves it in place"}
    traces = [
        build_activity_map("Size-shape image", image.values, meta={"y": image.frequencies_hz.tolist()})
        | style,
        build_activity_map("Mellin image", image.mellin, y=CYCLES_PER_OCTAVE, xaxis="x2", yaxis="y2") | style,
    ]
    cycle_axis = build_axis("Time interval × centre frequency (cycles)")
    return build_figure(
        traces,
        height,
        margin={"t": 26, "b": 40},
        annotations=[build_panel_title(title, x) for x, title in titles.items()],
        xaxis=cycle_axis | {"domain": [0, 0.45]},
        xaxis2=cycle_axis | {"domain": [0.55, 1], "anchor": "y2"},
        yaxis=build_channel_axis(image.frequencies_hz),
        yaxis2=build_axis("Ripples an octave", anchor="x2"),
    )
