"""Colours, fonts and the Plotly template shared by the app and the reports.

Figures set no background or text colour, so one figure suits both light and dark themes. The palette follows
Okabe and Ito and the colour maps are perceptually uniform, so both are colour-blind safe.
"""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from plotly.colors import hex_to_rgb, sequential

type Properties = dict[str, Any]  # of a Plotly trace, axis, shape or annotation

BLUE, ORANGE, GREEN, PINK = "#2b83c6", "#e69f00", "#009e73", "#cc79a7"
SKY, RED, YELLOW, GREY = "#56b4e9", "#d55e00", "#f0e442", "#8a8f98"
VIOLET, OLIVE = "#8e6bd8", "#8f9e1a"
PALETTE = (BLUE, ORANGE, GREEN, PINK, RED, SKY, GREY)
SYSTEM_COLOURS = {"sai": BLUE, "mfcc": ORANGE, "robust": GREEN, "sai-boxes": PINK, "lpcc": RED, "payton": SKY}
SYSTEM_COLOURS |= {"neural": VIOLET, "fused": OLIVE}

MAGNITUDE_COLOURS = tuple(sequential.Magma)
SIGNED_COLOURS = ("#a6dcff", "#2b83c6", "#0b0b14", "#d55e00", "#ffd9a0")  # zero is the middle colour
TABLE_COLOURS = ("rgba(43,131,198,0.04)", "rgba(43,131,198,0.6)")  # light enough to overlay with text

_AXIS_STYLE = {
    "gridcolor": "rgba(138,143,152,0.22)",
    "linecolor": GREY,
    "tickcolor": GREY,
    "zeroline": False,
    "automargin": True,
    "title": {"standoff": 8, "font": {"size": 14}},
}
_DEFAULT_LAYOUT = {
    "font": {"family": '"Source Sans", "Source Sans Pro", system-ui, sans-serif', "size": 14},
    "colorway": PALETTE,
    "paper_bgcolor": "rgba(0,0,0,0)",
    "plot_bgcolor": "rgba(0,0,0,0)",
    "margin": {"l": 60, "r": 16, "t": 36, "b": 48},
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    "hovermode": "closest",
    "xaxis": _AXIS_STYLE,
    "yaxis": _AXIS_STYLE,
}


def build_figure(traces: Iterable[Properties], height: int, **layout: Any) -> go.Figure:
    """Build a figure `height` pixels tall with sidlab's template."""
    return go.Figure(list(traces), {"template": {"layout": _DEFAULT_LAYOUT}, "height": height, **layout})


def get_system_colour(system: str) -> str:
    """Return the colour of the preset `system`, or blue if it has none."""
    return SYSTEM_COLOURS.get(system, BLUE)


def format_rgba(hex_colour: str, opacity: float) -> str:
    """Format `hex_colour` as a CSS rgba() colour with `opacity` from 0 to 1."""
    return "rgba({},{},{},{})".format(*hex_to_rgb(hex_colour), opacity)


def build_colour_table(colours: Sequence[str]) -> NDArray[np.uint8]:
    """Interpolate hexadecimal `colours` into an RGBA lookup table of shape (256, 4)."""
    stops = np.array([(*hex_to_rgb(hex_colour), 255) for hex_colour in colours])
    positions = np.linspace(0, len(stops) - 1, 256)
    components = [np.interp(positions, range(len(stops)), component) for component in stops.T]
    return np.stack(components, 1).round().astype(np.uint8)


def escape_text(value: object) -> str:
    """Escape `value` for Plotly, which interprets HTML tags in labels and %{...} in templates."""
    return html.escape(str(value), quote=False).replace("%", "&#37;")
