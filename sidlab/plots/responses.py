"""Plot of the filter bank's frequency responses."""

import numpy as np
import plotly.graph_objects as go

from sidlab.auditory.responses import Responses
from sidlab.plots import theme
from sidlab.plots.axes import FREQUENCY_TICKS_HZ
from sidlab.plots.traces import build_line


def responses_figure(responses: Responses, every: int = 1, height: int = 450) -> go.Figure:
    """Plot the magnitude responses of the filter bank's channels and of the outer and middle ear.

    Parameters
    ----------
    responses : Responses
        The output of `sidlab.auditory.responses.responses`.
    every : int
        The step between plotted channels: 1 plots all of them.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        Gain in dB against frequency in Hz, down to 60 dB below the ear filter's peak.
    """
    colour, gains_db = theme.format_rgba(theme.BLUE, 0.85), responses.channels_db.T.astype(np.float32)
    lines = [
        build_line(f"Channel at {centre_hz:.0f} Hz", colour, 1.2, y=channel_db, showlegend=False)
        for centre_hz, channel_db in zip(responses.centres_hz[::every], gains_db[::every], strict=True)
    ]
    ear_label = "Outer and middle ear" + " (off)" * (not responses.ear_db.any())
    lines.append(build_line(ear_label, theme.ORANGE, 2.5, y=responses.ear_db))
    frequencies_hz, peak_db = responses.frequencies_hz.astype(np.float32), float(responses.ear_db.max())
    return theme.build_figure(
        [line | {"x": frequencies_hz, "hovertemplate": "%{x:.0f} Hz: %{y:.1f} dB"} for line in lines],
        height,
        showlegend=True,
        margin={"b": 40},
        xaxis={"title": "Frequency (Hz)", "type": "log", "tickvals": FREQUENCY_TICKS_HZ, "tickformat": "d"},
        yaxis={"title": "Gain (dB)", "range": [peak_db - 60, peak_db + 3]},
    )
