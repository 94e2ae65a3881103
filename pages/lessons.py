"""The Lessons page: short interactive lessons, one screen each."""

from sidlab.ui.lessons import load_lessons
from sidlab.ui.lessons.layout import render_lesson_page

render_lesson_page(load_lessons())
