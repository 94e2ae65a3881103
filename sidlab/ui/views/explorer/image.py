"""The auditory image movie with a box overlay, and the features of the selected box."""

import streamlit as st

from sidlab.auditory.aim.boxes import Box, Cutting, SingleBox
from sidlab.errors import SettingError
from sidlab.plots import theme
from sidlab.plots.auditory import plot_box_features
from sidlab.snippets import SnippetLine
from sidlab.ui.page_layout import create_row, define_fragment, escape_markdown
from sidlab.ui.views.explorer.context import ViewContext
from sidlab.ui.widgets.chart import render_chart
from sidlab.ui.widgets.controls import render_segmented_control
from sidlab.ui.widgets.player import render_player

type _Overlays = dict[str, tuple[tuple[Box, ...], list[SnippetLine]]]


@define_fragment("image")
def render_image(context: ViewContext, cutting: Cutting) -> None:
    state, hearing, start_s = st.session_state, context.hearing, context.selection.start_s
    overlays = _build_overlays(cutting, (hearing.aim.n_channels, hearing.aim.integration.n_lags))
    with create_row():
        overlay_name = render_segmented_control(
            "Boxes", ["No boxes", *overlays], "image.boxes", next(iter(overlays), None)
        )
        st.space("stretch")
        log_lags = render_segmented_control("Lag axis", ["linear", "log"], "image.lags") == "log"
    boxes, box_lines = overlays.get(overlay_name, ((), []))
    selected_box = state["image-box"] if state.get("image-box") in boxes else None
    time_s = state.get("image-time", hearing.audio.duration_s / 2)

    def toggle_box(box: Box, click_time_s: float) -> None:
        state["image-box"], state["image-time"] = None if box == selected_box else box, click_time_s

    # The row exists even without a selected box, so that a click does not remount the player.
    with st.container(horizontal=True, wrap=False):
        render_player(
            [hearing],
            "image",
            boxes=boxes,
            highlights=[(selected_box, theme.SKY)] if selected_box else [],
            log_lags=log_lags,
            start_s=start_s,
            origin=context.selection.origin,
            on_box=toggle_box,
            on_pause=lambda pause_time_s: state.update({"image-time": pause_time_s}),
        )
        if selected_box:
            with st.container(width=250, gap="xsmall"):
                st.markdown(f"**{selected_box.format_extent(hearing.aim)}**")
                figure = plot_box_features(hearing.image_at(time_s), cutting, selected_box, height=350)
                render_chart(figure, "image-features")
                n_rows, n_columns = cutting.base_channels, cutting.base_lags
                st.caption(
                    f"At {start_s + time_s:.2f} s, reduced to {n_rows} × {n_columns}. "
                    f"The bars, its row and column means, are the {n_rows + n_columns} features."
                )
    st.caption(
        "Upright ridges mark the pitch period, bright bands and arrows the formants. "
        + "Click a box for its features. " * bool(boxes)
        + "Drag sideways to zoom."
    )
    arguments = ", boxes" * bool(boxes) + ", log_lags=True" * log_lags
    context.render_code(
        "from sidlab.plots import image_figure",
        *box_lines,
        f"frame = hearing.image_at({time_s:g})",
        f"image_figure(frame, hearing.aim{arguments}).show()",
    )


def _build_overlays(cutting: Cutting, shape: tuple[int, int]) -> _Overlays:
    """Map labels to boxes and their snippet lines: for each box size, all boxes, and `SingleBox`."""
    try:
        boxes = cutting.list_boxes(*shape)
    except SettingError as error:
        st.info(f"No boxes: {escape_markdown(error)}.")
        return {}
    template = f"boxes = {{}}.list_boxes{shape}"
    overlays: _Overlays = {}
    for size in dict.fromkeys((box.n_channels, box.n_lags) for box in boxes):
        subset = tuple(box for box in boxes if (box.n_channels, box.n_lags) == size)
        filter_line = f"boxes = [box for box in boxes if (box.n_channels, box.n_lags) == {size}]"
        overlays[f"{size[0]} × {size[1]}"] = subset, [(template, cutting), *[filter_line] * (subset != boxes)]
    if len(overlays) > 1:
        overlays[f"All {len(boxes)}"] = boxes, [(template, cutting)]
    if len(boxes) > 1 and shape[1] >= SingleBox().box_lags:
        overlays["Single box"] = SingleBox().list_boxes(*shape), [(template, SingleBox())]
    return overlays
