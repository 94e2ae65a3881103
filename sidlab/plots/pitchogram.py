"""Plot of a pitchogram, with its pitch and pitch strength tracks."""

import numpy as np
import plotly.graph_objects as go

from sidlab.auditory.pitch import CLEAR_STRENGTH
from sidlab.auditory.pitchogram import Pitchogram
from sidlab.plots import theme
from sidlab.plots.axes import build_axis
from sidlab.plots.traces import build_activity_map, build_line, build_markers

_PITCH_TICKS_HZ = (12.5, 25, 50, 100, 200, 400, 800)


def plot_pitchogram(pitchogram: Pitchogram, height: int = 450, start_s: float = 0) -> go.Figure:
    """Plot ridge height by time (offset by `start_s`) and 1 / lag, with the pitch and its strength."""
    values, pitch = pitchogram.values, pitchogram.pitch
    times_s, frequencies_hz = start_s + pitchogram.times_s, 1 / pitchogram.lags_s[::-1]
    half_row_ratio = np.sqrt(frequencies_hz[1] / frequencies_hz[0])
    log_limits = np.log10([frequencies_hz[0] / half_row_ratio, frequencies_hz[-1] * half_row_ratio]).tolist()
    peak = float(np.percentile(values.max(axis=1), 90)) or float(values.max()) or 1.0
    pitches_hz = np.where(pitch.is_clear, pitch.hz, np.nan)
    traces = [
        build_activity_map("Ridge height", np.ascontiguousarray(values.T[::-1]), peak, x=times_s)
        | {"y": frequencies_hz, "hovertemplate": "%{x:.2f} s, %{y:.0f} Hz<extra></extra>"},
        build_markers("Pitch (Hz)", {"size": 4, "color": theme.SKY}, x=times_s, y=pitches_hz)
        | {"hovertemplate": "%{x:.2f} s: pitch %{y:.1f} Hz<extra></extra>"},
        build_line("Pitch strength", theme.BLUE, 1.3, x=times_s, y=pitch.strength, yaxis="y2", fill="tozeroy")
        | {"hovertemplate": "%{x:.2f} s: strength %{y:.2f}<extra></extra>"},
    ]
    pitch_axis = build_axis("1 / time interval (Hz)", type="log", range=log_limits, tickvals=_PITCH_TICKS_HZ)
    strength_axis = {"title": "Strength", "tickvals": [0, CLEAR_STRENGTH, 1], "ticktext": ["", "clear", "1"]}
    return theme.build_figure(
        traces,
        height,
        showlegend=False,
        margin={"t": 4, "b": 40},
        xaxis=build_axis("Time (s)", anchor="y2", range=times_s[[0, -1]].tolist()),
        yaxis=pitch_axis | {"domain": [0.23, 1]},
        yaxis2=strength_axis | {"domain": [0, 0.19], "range": [0, 1], "fixedrange": True},
    )
