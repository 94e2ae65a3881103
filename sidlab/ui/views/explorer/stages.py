"""The waveform, BMM and NAP on one time axis. Zooming recomputes the visible interval at full resolution."""

from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from sidlab.plots.auditory import has_plottable_strobes, plot_channel, plot_stages
from sidlab.plots.maps import maps_figure
from sidlab.representations import stage_maps
from sidlab.speech.voicing import voicing
from sidlab.ui.page_layout import create_row, define_fragment
from sidlab.ui.views.explorer.context import ViewContext
from sidlab.ui.views.explorer.front_ends import PAYTON_DETAILS, PAYTON_NOTE, build_maps_code
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import render_segmented_control, render_selectbox
from sidlab.ui.widgets.widget_sync import set_widget_values

_INITIAL_SPAN_S = 0.04
_MIN_SPAN_S = 0.001
_HEIGHT_PX = 450


@define_fragment("stages")
def render_stages(context: ViewContext) -> None:
    state, hearing, start_s = st.session_state, context.hearing, context.selection.start_s
    duration_s, centres_hz = hearing.audio.duration_s, hearing.aim.centres_hz

    def set_interval(centre_s: float, span_s: float) -> None:
        span_s = min(max(span_s, _MIN_SPAN_S), duration_s)
        first_s = min(max(centre_s - span_s / 2, 0), duration_s - span_s)
        state["stages-span"] = first_s, first_s + span_s

    def handle_zoom(range_ms: list[float]) -> None:
        first_s, last_s = (time_ms / 1000 - start_s for time_ms in range_ms) if range_ms else (0, duration_s)
        set_interval((first_s + last_s) / 2, last_s - first_s)

    def handle_click(point: dict[str, Any]) -> None:
        if point["trace"] and style == "image":
            set_widget_values({"stages.channel": round(point["y"]), "stages.style": "one-channel"})

    # The zoom persists when a setting changes, and resets to the peak sample when the source does.
    if state.get("stages-source") != (source_key := (context.selection.origin, start_s, duration_s)):
        state["stages-source"] = source_key
        set_interval(np.abs(hearing.audio.samples).argmax() / hearing.audio.rate_hz, _INITIAL_SPAN_S)
    first_s, last_s = state["stages-span"]
    centre_s, span_s = (first_s + last_s) / 2, last_s - first_s

    with create_row(gap="xsmall"):
        style = render_segmented_control(
            "View", ["image", "traces", "one-channel", "beside-Payton"], "stages.style"
        )
        if style == "one-channel":
            channel = render_selectbox(
                "Channel",
                range(len(centres_hz)),
                "stages.channel",
                len(centres_hz) // 3,
                format_func=lambda index: f"Channel {index}: {centres_hz[index]:.0f} Hz",
                label_visibility="collapsed",
                width=210,
            )
        st.space("stretch")
        for label, icon, interval in (
            ("Earlier", "chevron_left", (centre_s - span_s / 2, span_s)),
            ("Later", "chevron_right", (centre_s + span_s / 2, span_s)),
            ("In", "zoom_in", (centre_s, span_s / 3)),
            ("Out", "zoom_out", (centre_s, span_s * 3)),
            ("All", "fit_width", (0, duration_s)),
        ):
            st.button(
                label, f"stages-{label}", icon=f":material/{icon}:", on_click=set_interval, args=interval
            )

    window_stages = hearing.compute_stages(first_s, last_s)
    stages, details = replace(window_stages, start_s=start_s + window_stages.start_s), None
    code = [f"stages = hearing.compute_stages({first_s:.6g}, {last_s:.6g})"]
    if start_s and style != "beside-Payton":
        code += ["from dataclasses import replace", f"stages = replace(stages, start_s={stages.start_s:.9g})"]
    if style == "beside-Payton":
        maps = stage_maps(hearing, window_stages)
        figure = maps_figure(maps, voicing(hearing.audio), _HEIGHT_PX, start_s, "ms")
        hint, details = PAYTON_NOTE, PAYTON_DETAILS
        code += ["from sidlab.representations import stage_maps", "maps = stage_maps(hearing, stages)"]
        code += build_maps_code(start_s, ', unit="ms"')
    elif style == "one-channel":
        figure = plot_channel(stages, channel, _HEIGHT_PX)
        hint = (
            "A peak that reaches the falling threshold is a strobe, unless it comes too soon after the last."
        )
        code += ["from sidlab.plots.auditory import plot_channel", f"plot_channel(stages, {channel}).show()"]
    else:
        figure = plot_stages(stages, "image" if style == "image" else "traces", _HEIGHT_PX)
        hint = (
            "Dots on the NAP are strobes." if has_plottable_strobes(stages) else "Zoom in to see the strobes."
        )
        hint += " Click a channel to inspect it." * (style == "image")
        code += ["from sidlab.plots.auditory import plot_stages", f'plot_stages(stages, "{style}").show()']
    render_chart(figure, "stages", handle_click, handle_zoom, arrays=None if details else vars(stages))
    st.caption(f"{hint} Drag to zoom; double-click to see all.", help=details)
    context.render_code(*code)
