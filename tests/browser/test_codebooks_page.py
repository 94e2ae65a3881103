"""The Codebooks page."""

from playwright.sync_api import expect


def test_overlay_toggle_updates_legend_and_kohonen_grid_renders(page_factory):
    page = page_factory("codebooks", setup=lambda page: page.emulate_media(color_scheme="dark"))
    legend = page.locator(".sidlab-chart").first.locator(".legendtext")
    expect(legend).to_have_text(["speaker-01", "speaker-02", "Map neighbours", "Codewords"])
    expect(page.get_by_text("That gap tells them apart")).to_be_visible()
    page.get_by_text("Lay another speaker over").click()
    expect(legend).to_have_text(["speaker-01", "Map neighbours", "Codewords"])
    page.get_by_role("tab", name="Kohonen grid").click()
    expect(page.get_by_text("on their own map")).to_be_visible()
    expect(page.locator(".sidlab-chart .heatmaplayer image")).to_have_count(1)
