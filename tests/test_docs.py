"""The manual's examples run, its links resolve, and its API reference is current."""

import re
from pathlib import Path

import pytest

from docs import generate_api

ROOT = Path(__file__).resolve().parents[1]
TEXTS = {
    path: path.read_text("utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize(
    "page", [path for path, text in TEXTS.items() if "```python" in text], ids=lambda path: path.name
)
def test_examples_run_in_order(page, example_runner):
    assert len(example_runner(TEXTS[page])) > 1


def list_anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", TEXTS, ids=lambda path: path.name)
def test_links_resolve_and_readme_lists_the_page(path):
    for file_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[path]):
        target = (path.parent / file_name).resolve() if file_name else path
        assert target.exists(), file_name
        assert not anchor or anchor in list_anchors(TEXTS[target]), f"{file_name}#{anchor}"
    assert path.name == "README.md" or f"({path.relative_to(ROOT)})" in TEXTS[ROOT / "README.md"]


def test_api_reference_is_current_and_has_no_undocumented_name():
    for module_name in generate_api.MODULES:
        assert [
            name for name, member in generate_api.iterate_members(module_name) if not member.__doc__
        ] == []
    assert generate_api.generate_reference() == TEXTS[generate_api.OUTPUT_PATH], "run `make docs`"
