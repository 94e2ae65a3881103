"""The Voice lab page."""

import re

from playwright.sync_api import expect

from sidlab.recognition.presets import PRESETS
from sidlab.sounds import Syllables, Voice, Vowel
from tests.browser.helpers import upload_file


def expect_pitches(page, *patterns):
    for index, pattern in enumerate(patterns):
        expect(page.locator("canvas").nth(index)).to_have_attribute(
            "aria-label", re.compile(f"pitch {pattern} Hz")
        )


def upload_sound(page, sound):
    upload_file(page, "*mine*.wav", sound.render(16_000).to_wav())


def test_pitch_change_moves_pitch_marker_and_size_change_does_not(page_factory):
    page = page_factory("voice_lab")
    expect_pitches(page, "110", "16[4-6]")
    expect(page.get_by_label("Sound to hear")).to_have_value("Hear Changed")
    page.get_by_role("button", name="Size only").click()
    expect(page.get_by_text("110 → 110 Hz, vocal tract 17.5 → 13.1 cm")).to_be_visible()
    expect_pitches(page, "110", "110")

    page.get_by_role("radio", name="File").click()
    upload_sound(page, Vowel(voice=Voice(pitch_hz=100)))
    expect(page.get_by_text("*mine*.wav: pitch × 1.00, formants × 1.33")).to_be_visible()
    page.get_by_role("button", name="Pitch only").click()
    expect(page.get_by_text("*mine*.wav: pitch × 1.50, formants × 1.00")).to_be_visible()
    expect_pitches(page, "100", "(149|15[01])")

    page.get_by_role("tab", name="Recognisers").click()
    expect(page.get_by_text("too little to enrol on one part and test on another")).to_be_visible()
    upload_sound(page, Syllables(duration_s=6))
    expect(page.get_by_text(re.compile(r"Enrolled on 3\.\d s of your speech"))).to_be_visible()


def test_voice_change_rescores_recognisers(page_factory):
    page = page_factory(
        "voice_lab?lab-view=Recognisers&change.pitch_semitones=0&change.tract_length_percent=100"
    )
    table = page.locator(".sidlab-chart")
    expect(table.get_by_text("✓ recognised").first).to_be_visible()
    for name in PRESETS:
        expect(table.get_by_text(name, exact=True)).to_be_visible()
    expect(table.get_by_text("✗")).to_have_count(0)
    page.get_by_role("button", name="Child").click()
    expect(table.get_by_text("✗ speaker-e").first).to_be_visible()


def test_back_navigation_restores_settings(page_factory):
    page = page_factory("voice_lab")
    expect_pitches(page, "110", "16[4-6]")
    n_history_entries = page.evaluate("history.length")
    page.get_by_role("button", name="Child").click()
    expect(page).to_have_url(re.compile("percent=70"))
    page.get_by_role("link", name="Lessons").click()
    expect(page.locator(".st-key-lesson-takeaway")).to_be_visible()
    assert page.evaluate("history.length") == n_history_entries + 1
    page.go_back()
    expect(page.get_by_text("110 → 220 Hz, vocal tract 17.5 → 12.2 cm")).to_be_visible()
