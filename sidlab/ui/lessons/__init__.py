"""The lesson registry. Each lesson is a module of this package with a function under `@register_lesson`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sidlab.snippets import SnippetLine
from sidlab.spec import import_submodules
from sidlab.ui.streamlit_compat import Container


class LessonSummary(NamedTuple):
    """A lesson's conclusion and a caption on its data, both in Markdown, and the code for its figures."""

    conclusion: str
    caption: str
    code: Sequence[SnippetLine]


type Renderer = Callable[[Container], LessonSummary | None]
"""Renders a lesson's figures, and its controls in the given container. Returns None while a job runs."""


class Lesson(NamedTuple):
    order: float
    question: str
    introduction: str
    renderer: Renderer


_lessons: dict[str, Lesson] = {}


def register_lesson(
    order: float, name: str, question: str, introduction: str
) -> Callable[[Renderer], Renderer]:
    """Return a decorator that registers a lesson's renderer.

    Parameters
    ----------
    order
        The sort key among the lessons.
    name
        One word, for the URL. Reset restores the widgets keyed "lesson.<name in lower case>.<setting>".
    question, introduction
        The heading, and the Markdown above the controls.
    """

    def register_renderer(renderer: Renderer) -> Renderer:
        _lessons[name] = Lesson(order, question, introduction, renderer)
        return renderer

    return register_renderer


def load_lessons() -> dict[str, Lesson]:
    """Import the lesson modules, and return the lessons by name, sorted by `order`."""
    import_submodules(__name__)
    return dict(sorted(_lessons.items(), key=lambda item: item[1].order))
