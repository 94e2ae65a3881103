"""The Lessons page."""

import re

import pytest
from playwright.sync_api import expect

# Per lesson: the key to press on its slider, and the expected summary text before and after.
SLIDER_CASES = {
    "Ear": ("End", "it also marks", "hardly when"),
    "Strobes": ("Home", "Strobes line the repeats up", "One piece is sharp"),
    "Pitch": ("Home", "9.1 ms on the right", "12.5 ms on the right"),
    "Codebooks": ("Home", "32 codewords stand", "1 codeword stands"),
    "Noise": ("ArrowRight", "Compression lets the noise in", "Hiss adds"),
    "Errors": ("End", "only trades", "100.0% misses and 0.0% false alarms"),
    "Sessions": ("Home", "flatters", "costs little or nothing"),
}


@pytest.mark.parametrize("name", SLIDER_CASES)
def test_lesson_fits_viewport_and_responds_to_slider(page_factory, name):
    key, text_before, text_after = SLIDER_CASES[name]
    page = page_factory(f"lessons?lesson={name}")
    summary = page.locator(".st-key-lesson-takeaway")
    expect(summary).to_contain_text(text_before)
    expect(page.locator("[data-drawn]").first).to_be_visible()
    expect(page.get_by_role("button", name="Next")).to_be_in_viewport(ratio=1)
    initial_text = summary.text_content()

    page.locator(".st-key-lesson-body").get_by_role("slider").first.press(key)
    expect(summary).not_to_have_text(initial_text)
    expect(summary).to_contain_text(text_after)
    expect(page).to_have_url(re.compile(rf"lesson\.{name.lower()}\."))
    page.get_by_role("button", name="Reset").click()
    expect(summary).to_have_text(initial_text)


def test_previous_and_next_update_url_and_code(page_factory):
    page = page_factory("lessons")
    expect(page.get_by_role("button", name="Previous")).to_be_disabled()
    page.get_by_role("button", name="Next").press("Enter")
    expect(page).to_have_url(re.compile("lesson=Strobes"))
    expect(page.locator(".st-key-lesson-takeaway")).to_contain_text("Strobes line")
    page.get_by_role("button", name="Show the code").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("strobed")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Previous").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("What does the ear do to a sound?")
