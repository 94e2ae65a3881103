"""The Verification page."""

import re

from playwright.sync_api import expect

PAGE_PATH = "verification?verify.n_speakers=3&verify.n_impostors=2&verify.duration_s=3.0"


def test_threshold_updates_rates_during_drag_and_from_keyboard(page_factory):
    page = page_factory(PAGE_PATH)
    miss_output, alarm_output = page.locator(".sidlab-misses"), page.locator(".sidlab-alarms")
    expect(page.locator(".sidlab-threshold [data-drawn]")).to_have_count(2)
    expect(page.get_by_text("The five sessions are simulated")).to_be_visible()
    expect(page.get_by_test_id("stProgress")).to_have_count(0)
    equal_error_texts = miss_output.text_content(), alarm_output.text_content()

    bounds = page.locator(".sidlab-drag-area").bounding_box()
    page.mouse.move(bounds["x"] + bounds["width"] / 2, bounds["y"] + 50)
    page.mouse.down()
    page.mouse.move(bounds["x"] - 20, bounds["y"] + 50, steps=3)
    expect(miss_output).to_contain_text("0.0% misses0 of 6")
    expect(alarm_output).to_contain_text("100.0% false alarms12 of 12")
    assert "threshold.at" not in page.url  # the value is sent only on release
    page.mouse.up()
    expect(page).to_have_url(re.compile("threshold.at=-"))

    previous_url = page.url
    page.get_by_role("slider", name="Move the threshold").press("End")
    expect(miss_output).to_contain_text("6 of 6")
    expect(page).not_to_have_url(previous_url)
    page.reload()
    expect(alarm_output).to_contain_text("0.0% false alarms0 of 12")
    page.get_by_role("button", name="Equal errors").click()
    expect(miss_output).to_have_text(equal_error_texts[0])
    expect(alarm_output).to_have_text(equal_error_texts[1])
