"""Races between widget events, server responses and script loading on a high-latency connection."""

import re
from functools import partial

import pytest
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

DEFERRED_CHART_JS = """
import updateChart from "./chart.js?real";
window.updates = [];
window.applyInReverse = () => updates.reverse().forEach(updateChart);
export default (component) => updates.push(component);
"""


class WebSocketProxy:
    """Proxy for Streamlit's WebSocket that can delay the server's messages."""

    def __init__(self):
        self.buffer = None

    def attach_page(self, page):
        self.page = page
        page.route_web_socket("**/_stcore/stream", self.connect_socket)

    def connect_socket(self, browser_socket):
        self.send_message = browser_socket.send
        browser_socket.connect_to_server().on_message(self.handle_message)

    def handle_message(self, message):
        (self.send_message if self.buffer is None else self.buffer.append)(message)

    def race_actions(self, *actions):
        """Run all `actions` while buffering the server's responses, then deliver the responses in order."""
        self.wait_until_idle()
        responses = []
        for action in actions:
            self.buffer = []
            action()
            self.wait_for_response()
            responses.append(self.buffer)
        self.buffer = None
        for response in responses:
            for message in response:
                self.send_message(message)
            self.page.wait_for_timeout(500)
        self.wait_until_idle()

    def wait_for_response(self):
        for _ in range(600):
            if any(ForwardMsg.FromString(message).HasField("script_finished") for message in self.buffer):
                return
            self.page.wait_for_timeout(50)
        pytest.fail("no script_finished message within 30 s")

    def wait_until_idle(self):
        self.page.wait_for_selector("[data-test-script-state=notRunning] h1")


@pytest.fixture
def proxy():
    return WebSocketProxy()


def test_sliders_set_by_button_survive_racing_tab_change(page_factory, proxy):
    page = page_factory(
        "voice_lab?change.pitch_semitones=11.5&change.tract_length_percent=100", setup=proxy.attach_page
    )
    pitch_control = page.get_by_role("slider", name="Pitch")
    proxy.race_actions(
        page.get_by_role("button", name="Child").click, page.get_by_role("tab", name="Average").click
    )
    expect(page.locator(".sidlab-chart")).to_be_visible()
    expect(pitch_control).to_have_value("12")
    expect(page.get_by_text("110 → 220 Hz, vocal tract 17.5 → 12.2 cm")).to_be_visible()
    expect(page).to_have_url(re.compile(r"(?=.*semitones=12)(?=.*percent=70)(?=.*view=Average)"))
    expect(page.get_by_label("Moves seen")).to_be_attached()
    expect(page.get_by_label("Moves seen")).to_be_hidden()

    # 11.5 equals the value before the button click, but must be accepted as new input.
    pitch_control.press("ArrowLeft")
    expect(page.get_by_text("110 → 214 Hz, vocal tract 17.5 → 12.2 cm")).to_be_visible()


def test_user_input_overrides_racing_server_update(page_factory, proxy):
    page = page_factory("lessons", setup=proxy.attach_page)
    pitch_control = page.get_by_role("radio", name="Pitch", exact=True)
    proxy.race_actions(page.get_by_role("button", name="Next").click, pitch_control.click)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Where is pitch")
    expect(pitch_control).to_be_checked()
    expect(page).to_have_url(re.compile("lesson=Pitch"))


def test_url_reflects_reset_that_races_with_button(page_factory, proxy):
    page = page_factory("voice_lab", setup=proxy.attach_page)
    proxy.race_actions(*(page.get_by_role("button", name=name).click for name in ("Child", "Reset")))
    expect(page.get_by_text("110 → 165 Hz")).to_be_visible()
    expect(page).to_have_url(re.compile("voice_lab$"))


def test_remounted_widget_retains_value(page_factory, proxy):
    page = page_factory("voice_lab?voice.vowel.vowel=iy", setup=proxy.attach_page)
    proxy.race_actions(*(page.get_by_role("radio", name=name).click for name in ("File", "Built-in")))
    expect(page.get_by_role("combobox", name="Vowel")).to_have_value("iy")


def test_channel_selection_survives_racing_fragment_rerun(page_factory, proxy):
    page = page_factory("?view=Membrane+and+nerve", setup=proxy.attach_page)
    chart = page.locator(".sidlab-chart[data-drawn]")
    click_channel = partial(chart.click, position={"x": 300, "y": 330}, delay=100)
    proxy.race_actions(click_channel, page.get_by_role("button", name="Later").click)
    expect(page.get_by_role("radio", name="One channel")).to_be_checked()
    expect(chart.get_by_text("Strobe threshold")).to_be_visible()

    expect(page.get_by_label("Moves seen")).to_be_attached()
    page.get_by_role("radio", name="Image").click()
    expect(page.get_by_text("Click a channel to inspect it")).to_be_visible()


def test_chart_applies_newest_of_out_of_order_updates(page_factory):
    def intercept_script(page):
        page.route(
            "**/chart.js", lambda route: route.fulfill(body=DEFERRED_CHART_JS, content_type="text/javascript")
        )

    page = page_factory("?view=Membrane+and+nerve", setup=intercept_script)
    page.wait_for_function("window.updates?.length")
    page.get_by_role("radio", name="One channel").click()
    page.wait_for_function("updates.at(-1).data.figure.includes('Strobe threshold')")
    page.evaluate("applyInReverse()")
    expect(page.locator(".sidlab-chart").get_by_text("Strobe threshold")).to_be_visible()
