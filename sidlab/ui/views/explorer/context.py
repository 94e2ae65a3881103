"""The input that the explorer's views share."""

from dataclasses import dataclass

from sidlab.auditory.aim.analysis import Hearing
from sidlab.snippets import SnippetLine
from sidlab.ui.page_layout import render_code
from sidlab.ui.streamlit_compat import Container
from sidlab.ui.widgets.audio_input import AudioSelection


@dataclass(frozen=True)
class ViewContext:
    """The selected audio, its analysis, and the placeholder for "Show the code"."""

    selection: AudioSelection
    hearing: Hearing
    code_placeholder: Container

    def render_code(self, *lines: SnippetLine) -> None:
        """Render "Show the code": a preamble that defines `audio` and `hearing`, followed by `lines`."""
        hearing_line = "hearing = sidlab.Hearing(audio, {})", self.hearing.aim
        render_code(self.code_placeholder, *self.selection.build_code(), hearing_line, *lines)
