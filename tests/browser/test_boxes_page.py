"""The Boxes page."""

import csv
import re

from playwright.sync_api import expect

from tests.browser.helpers import download_file

PAGE_PATH = "boxes?boxes.n_groups=2&boxes.n_speakers=2&boxes.train_s=2.0&boxes.test_s=1.0&boxes.n_trials=2"
GET_COORDINATES_JS = """(chart, [lagMs, channel]) => {
  const { xaxis, yaxis } = chart.firstChild._fullLayout, { left, top } = chart.getBoundingClientRect();
  return [left + xaxis._offset + xaxis.l2p(lagMs), top + yaxis._offset + yaxis.l2p(channel)];
}"""


def test_click_selects_box_and_drag_evaluates_custom_box(page_factory):
    page = page_factory(PAGE_PATH)
    expect(page.get_by_text("every group found")).to_be_visible()
    expect(page.get_by_test_id("stProgress")).to_have_count(0)
    chart = page.locator(".st-key-boxes-map [data-drawn]")
    page.mouse.click(*chart.evaluate(GET_COORDINATES_JS, [12.4, 60]), delay=100)
    expect(page.get_by_text(re.compile(r"^(12|11\.2)–12\.8 ms, \d+–6000 Hz$"))).to_be_visible()
    rank = page.get_by_role("row", name="Distortion").get_by_role("cell").last
    expect(rank).not_to_have_text("1")
    expect(page.get_by_role("spinbutton", name="Rank")).to_have_value(rank.inner_text())
    expect(page).to_have_url(re.compile(r"boxes\.rank=\d+"))

    page.get_by_role("tab", name="Try one box").click()
    expect(page.get_by_text("The suggested box, around the best")).to_be_visible()
    expect(page.get_by_text("none from group 1")).to_be_visible()
    chart = page.locator(".st-key-boxes-drawing [data-drawn]")
    page.mouse.move(*chart.evaluate(GET_COORDINATES_JS, [4, 15.5]))
    page.mouse.down()
    page.mouse.move(*chart.evaluate(GET_COORDINATES_JS, [20, 47.5]), steps=5)
    page.mouse.up()
    expect(page.get_by_text("Yours covers 4–20 ms, 465–2722 Hz")).to_be_visible()
    expect(page.locator(".st-key-boxes-accuracy")).to_contain_text(re.compile(r"Your box\d+%"))

    page.reload()
    expect(page.get_by_text("Yours covers 4–20 ms, 465–2722 Hz")).to_be_visible()
    page.get_by_role("button", name="Use the suggested box").click()
    expect(page.get_by_text("The suggested box, around the best")).to_be_visible()


def test_box_map_csv_contains_activity_and_outlines_in_hz(page_factory):
    page = page_factory(PAGE_PATH)
    expect(page.get_by_text("every group found")).to_be_visible()
    page.locator(".st-key-boxes-map [data-drawn]").hover()
    rows = list(csv.DictReader(download_file(page, "CSV").read_text("utf-8-sig").splitlines()))
    activity = [float(row["z"]) for row in rows if row["series"] == "Mean image"]
    assert len(activity) == 64 * 704
    assert 0 < max(activity) < 1
    assert len(rows) > len(activity)
    assert all(100 <= round(float(row["y"])) <= 6000 for row in rows)
