"""The Live page."""

import json
import re

import pytest
from playwright.sync_api import expect

from sidlab.sounds import Voice, Vowel
from tests.browser.helpers import download_file

EXPOSE_STREAM_JS = """() => {
  const devices = navigator.mediaDevices, getUserMedia = devices.getUserMedia.bind(devices);
  devices.getUserMedia = async (constraints) => (window.stream = await getUserMedia(constraints));
}"""
DENY_MICROPHONE_JS = """() => {
  navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException("", "NotAllowedError"));
}"""


@pytest.fixture(autouse=True)
def microphone_vowel(microphone_path):
    microphone_path.write_bytes(Vowel(voice=Voice(pitch_hz=150), duration_s=5).render(48_000).to_wav())


def start_capture(page):
    page.wait_for_selector("[data-loaded]")
    page.get_by_role("button", name="Start the microphone").click()


def get_status(page):
    return page.locator(".sidlab-bar [role=status]")


def test_capture_shows_pitch_applies_model_change_and_stops_on_navigation(page_factory):
    page = page_factory("live")
    image, sockets, setup_messages = page.locator("canvas").first, [], []

    def record_socket(socket):
        sockets.append(socket)
        socket.once("framesent", lambda text: setup_messages.append(text))

    expect(image).to_have_attribute("aria-label", re.compile("pitch 110 Hz"))
    expect(get_status(page)).to_contain_text("synthetic")
    page.evaluate(EXPOSE_STREAM_JS)
    page.on("websocket", record_socket)
    start_capture(page)
    expect(image).to_have_attribute("aria-label", re.compile("pitch (149|15[01]) Hz"))
    settings = page.evaluate("stream.getTracks()[0].getSettings()")
    for name in "noiseSuppression", "echoCancellation", "autoGainControl":
        assert settings[name] is False

    page.get_by_text("Neural activity", exact=True).click()
    with page.expect_websocket() as socket_event:
        page.get_by_role("radio", name="Square root").click()
    socket_event.value.wait_for_event("framereceived")
    assert [json.loads(text)["aim"]["hair_cell"]["compression"] for text in setup_messages] == [
        "none",
        "sqrt",
    ]

    page.get_by_role("link", name="A against B").click()
    page.wait_for_function("stream.getTracks()[0].readyState === 'ended'")
    page.wait_for_selector("[data-loaded]")
    assert [socket.is_closed() for socket in sockets] == [True, True]


def test_stop_button_ends_capture_and_unavailable_microphone_shows_error(page_factory):
    page = page_factory("live")
    start_capture(page)
    expect(get_status(page)).to_have_text("Listening.")
    page.get_by_role("button", name="Stop", exact=True).last.click()
    expect(get_status(page)).to_have_text("Stopped.")
    assert download_file(page, "SVG").read_text().count("<image") == 2

    page.evaluate(DENY_MICROPHONE_JS)
    start_capture(page)
    expect(get_status(page)).to_contain_text("The microphone was refused")

    page.evaluate("delete Navigator.prototype.mediaDevices")  # simulates an insecure context
    start_capture(page)
    expect(get_status(page)).to_contain_text("only over HTTPS")
