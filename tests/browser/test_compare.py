"""The "A against B" page."""

import re

from playwright.sync_api import expect


def test_presets_apply_and_url_restores_them(page_factory):
    page = page_factory("compare")
    panels = page.locator("[data-loaded] canvas")
    expect(panels).to_have_count(3)
    expect(page.get_by_text(re.compile("The same sound, .*babble"))).to_be_visible()
    expect(page.get_by_role("button", name="Play or pause")).to_be_in_viewport()

    page.get_by_role("radio", name="Two speakers").click()
    expect(panels.nth(0)).to_have_attribute("aria-label", re.compile("pitch 110 Hz"))
    expect(panels.nth(1)).to_have_attribute("aria-label", re.compile("pitch (199|20[01]) Hz"))

    page.get_by_role("radio", name="Compression off and on").click()
    expect(page.get_by_text("The same sound; compression: log")).to_be_visible()
    page.get_by_role("tab", name="Average").click()
    page.wait_for_selector("[data-drawn]")
    restored_page = page_factory(page.url)
    restored_page.wait_for_selector("[data-drawn]")
    expect(restored_page.get_by_text("divided by its own mean activity")).to_be_visible()


def test_models_with_different_axes_share_frame_times(page_factory):
    page = page_factory(
        "compare?b.noise.own_model=true&b.model.filterbank.n_channels=32&b.model.integration.hop_ms=20"
    )
    expect(page.get_by_text(re.compile("interpolated .* 32 channels .* every 20 ms"))).to_be_visible()
    expect(page.locator("[data-loaded] canvas")).to_have_count(3)
    expect(page.get_by_role("slider", name="Frame", exact=True)).to_have_attribute("max", "49")
