"""Plots of one speaker's codebook: its codewords, its test distortions and its Kohonen grid."""

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from sidlab.analysis.codebook_inspection import Codebook
from sidlab.errors import SettingError
from sidlab.plots import theme
from sidlab.plots.axes import build_axis, build_tickless_axis
from sidlab.plots.theme import Properties, build_figure
from sidlab.plots.traces import build_histogram, build_line, build_markers, build_vertical_line
from sidlab.recognition.codebooks.kohonen import Competitive

_SPEAKER_COLOURS = theme.BLUE, theme.ORANGE  # target, impostor
_CODEWORD_COLOUR = theme.GREEN


def codewords(codebook: Codebook, height: int = 440, is_small: bool = False) -> go.Figure:
    """Plot the codewords over the enrolment frames, projected on their first two principal components.

    Neighbours in a Kohonen map are joined by lines. A second speaker's test frames, if any, are orange.

    Parameters
    ----------
    codebook : Codebook
        A trained codebook with its frames, from `sidlab.analysis.codebook_inspection`.
    height : int
        Figure height in pixels.
    is_small : bool
        Use smaller markers and omit the legend and axis titles.

    Returns
    -------
    plotly.graph_objects.Figure
        A scatter plot whose last trace is the codewords.
    """
    fits = {**codebook.tests, codebook.speaker: codebook.enrolment}
    frame_marker = {"size": 3, "opacity": 0.25} if is_small else {"size": 4, "opacity": 0.55}
    traces = [
        _build_points(codebook.project_vectors(fit.frames), name, {"color": colour} | frame_marker)
        | {"hoverinfo": "skip"}
        for (name, fit), colour in zip(fits.items(), _SPEAKER_COLOURS, strict=False)
    ]
    points = codebook.project_vectors(codebook.codewords)
    if len(links := codebook.list_neighbour_pairs()):
        traces.append(_build_paths(points[links], "Map neighbours", theme.format_rgba(_CODEWORD_COLOUR, 0.8)))
    frame_counts = np.bincount(codebook.enrolment.codeword_indices, minlength=len(points))
    marker = {"color": _CODEWORD_COLOUR, "size": 6 if is_small else 9, "line": {"color": "white", "width": 1}}
    labels = [f"Codeword {number}: nearest to {count} frames" for number, count in enumerate(frame_counts, 1)]
    traces.append(_build_points(points, "Codewords", marker) | {"hovertext": labels, "hoverinfo": "text"})
    titles = [
        "" if is_small else f"Principal component {number} ({fraction:.0%} of the variance)"
        for number, fraction in enumerate(codebook.variance_ratios, 1)
    ]
    x_axis, y_axis = (build_tickless_axis(title, showline=True) for title in titles)
    margin = {"l": 4, "r": 4, "t": 4, "b": 4} if is_small else {"l": 36, "b": 36}
    legend = {"itemsizing": "constant"}
    return build_figure(
        traces, height, xaxis=x_axis, yaxis=y_axis, margin=margin, legend=legend, showlegend=not is_small
    )


def frame_distortions(codebook: Codebook, height: int = 300) -> go.Figure:
    """Plot a histogram of each speaker's test-frame distortions, with a dashed line at the mean.

    Parameters
    ----------
    codebook : Codebook
        A trained codebook with its frames, from `sidlab.analysis.codebook_inspection`.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        The percentage of frames in 30 bins, from 0 to the 98th percentile of all distortions.
    """
    distortions = np.concatenate([fit.distortions for fit in codebook.tests.values()])
    edges = np.linspace(0, np.quantile(distortions, 0.98) or 1, 31)
    traces, mean_lines = [], []
    for (name, fit), colour in zip(codebook.tests.items(), _SPEAKER_COLOURS, strict=False):
        marker = {"color": colour, "opacity": 0.6}
        traces.append(build_histogram(theme.escape_text(name), fit.distortions, edges, marker))
        mean_lines.append(build_vertical_line(fit.mean_distortion, colour))
    return build_figure(
        traces,
        height,
        barmode="overlay",
        bargap=0.05,
        shapes=mean_lines,
        showlegend=True,
        margin={"l": 44, "r": 4},
        xaxis=build_axis("A frame's distortion"),
        yaxis={"title": "Frames (%)"},
    )


def map_grid(codebook: Codebook, speaker: str | None = None, height: int = 420) -> go.Figure:
    """Plot each codeword in its cell of the learner's grid, shaded by how many test frames it quantises.

    Parameters
    ----------
    codebook : Codebook
        A codebook trained by the "kohonen" or "competitive" learner.
    speaker : str, optional
        The speaker whose test frames are counted. The default is the codebook's speaker.
    height : int
        Figure height in pixels.

    Returns
    -------
    plotly.graph_objects.Figure
        A heat map of the percentage of frames, under a line of each codeword minus the mean codeword.

    Raises
    ------
    SettingError
        If the codebook's learner has no grid.
    """
    if not isinstance(codebook.learner, Competitive):
        raise SettingError(f"learner {codebook.learner.kind!r} has no map; set learner to 'kohonen'")
    speaker = codebook.speaker if speaker is None else speaker
    rows, columns = codebook.learner.get_map_positions().T
    cells = codebook.tests[speaker].codeword_indices
    percentages = np.full((rows.max() + 1, columns.max() + 1), np.nan)
    percentages[rows, columns] = 100 * np.bincount(cells, minlength=len(rows)) / len(cells)
    colour = _SPEAKER_COLOURS[speaker != codebook.speaker]
    max_fraction = max(
        np.bincount(fit.codeword_indices).max() / len(fit.codeword_indices) for fit in codebook.tests.values()
    )
    heatmap = {"type": "heatmap", "name": "Frames won (%)", "z": percentages, "zmin": 0, "xgap": 2, "ygap": 2}
    heatmap |= {
        "zmax": 100 * max_fraction,  # one scale for both speakers
        "colorscale": [theme.format_rgba(colour, 0.06), theme.format_rgba(colour, 0.6)],
        "colorbar": {"thickness": 10, "ticksuffix": "%", "outlinewidth": 0},
        "hovertemplate": "Nearest to %{z:.1f}% of the frames<extra></extra>",
        "hoverongaps": False,
    }
    deviations = codebook.codewords - codebook.codewords.mean(axis=0)
    x = columns[:, None] + np.linspace(-0.4, 0.4, deviations.shape[1])
    y = rows[:, None] + 0.44 * (deviations / (np.quantile(np.abs(deviations), 0.995) or 1)).clip(-1, 1)
    traces = [heatmap, _build_paths(np.stack([x, y], axis=2), "Codewords", _CODEWORD_COLOUR)]
    axis, margin = {"visible": False}, {"l": 0, "r": 0, "t": 4, "b": 4}
    return build_figure(traces, height, xaxis=axis, yaxis=axis, showlegend=False, margin=margin)


def _build_points(points: NDArray, name: str, marker: Properties) -> Properties:
    """Build a marker trace of `points`, of shape (n_points, 2)."""
    x, y = points.astype(np.float32).T
    return build_markers(theme.escape_text(name), marker, x=x, y=y)


def _build_paths(paths: NDArray, name: str, colour: str) -> Properties:
    """Build one NaN-separated line from `paths`, of shape (n_paths, n_points, 2)."""
    x, y = np.pad(paths, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2).T
    return build_line(name, colour, 1.5, x=x, y=y, hoverinfo="skip")
