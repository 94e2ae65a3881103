"""The streaming model and the Live page's WebSocket endpoint, called in-process."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from starlette.websockets import WebSocket

from sidlab import AIM
from sidlab.auditory.aim.streaming import stream_images
from sidlab.plots.live import LiveDisplay
from sidlab.sounds import Hiss, Vowel
from sidlab.ui.server.state import get_server
from sidlab.ui.views.live import stream

RATE_HZ = 48_000
VOWEL = Vowel(duration_s=0.5).render(RATE_HZ)
SETUP_MESSAGE = json.dumps({"rate_hz": RATE_HZ})


def test_streamed_frames_match_batch_frames_with_low_latency():
    n_input_samples, frames, latencies_s = 0, [], []

    def iterate_blocks():
        nonlocal n_input_samples
        for block in np.split(VOWEL.samples, 25):
            n_input_samples += len(block)
            yield block

    for image in stream_images(iterate_blocks(), RATE_HZ, AIM()):
        frames.extend(image.values)
        latencies_s.append(n_input_samples / RATE_HZ - len(frames) * AIM().hop_s)
    expected = AIM().sai(VOWEL).values
    assert len(frames) >= 45
    np.testing.assert_allclose(frames, expected[: len(frames)], atol=1e-3 * expected.max())
    assert max(latencies_s) < 0.06


def test_snapshot_has_only_new_columns_and_no_pitch_for_noise():
    display = LiveDisplay(AIM())
    display.add_frames(AIM().sai(Hiss().render(RATE_HZ).normalise(1e-4)))
    noise_snapshot = display.build_snapshot()
    assert np.isnan(noise_snapshot["pitches_hz"]).all()
    assert noise_snapshot["columns"].max() < 60
    display.add_frames(AIM().sai(VOWEL))
    snapshot = display.build_snapshot()
    assert snapshot["columns"].shape == (50, snapshot["n_rows"])
    assert snapshot["movie"]["pitches_hz"] == pytest.approx([110], abs=2)


def test_sample_queue_drops_oldest_samples():
    queue = stream.SampleQueue(max_samples=5)
    for block in np.arange(12, dtype=np.float32).reshape(4, 3):
        queue.put(block)
    assert next(iter(queue)).tolist() == [7, 8, 9, 10, 11]
    queue.close()
    assert not list(queue)


def exchange_messages(*messages, origin="http://127.0.0.1:8501"):
    """Send `messages` to the endpoint, disconnect after its first reply, and return all that it sent."""
    headers = [(b"host", b"127.0.0.1:8501")] + [(b"origin", origin.encode())] * bool(origin)
    incoming_events, responses = [{"type": "websocket.connect"}], []
    incoming_events += [
        {"type": "websocket.receive", "text" if isinstance(message, str) else "bytes": message}
        for message in messages
    ]

    async def run_endpoint():
        response_event = asyncio.Event()

        async def receive_event():
            if incoming_events:
                return incoming_events.pop(0)
            await response_event.wait()
            return {"type": "websocket.disconnect", "code": 1000}

        async def send_event(message):
            responses.append(message.get("text") or message.get("bytes") or message["type"])
            if message["type"] == "websocket.send":
                response_event.set()

        await stream.serve_stream(
            WebSocket({"type": "websocket", "headers": headers}, receive_event, send_event)
        )

    with ThreadPoolExecutor(1) as pool:  # the browser tests leave an event loop running on this thread
        pool.submit(asyncio.run, run_endpoint()).result()
    return responses


def test_stream_sends_snapshot_and_disconnect_stops_worker():
    samples = VOWEL.samples[:7000].copy()
    samples[:2] = np.nan, np.inf
    _, snapshot = exchange_messages(SETUP_MESSAGE, "next", samples.tobytes())
    header = json.loads(snapshot[4 : 4 + int.from_bytes(snapshot[:4], "little")])
    assert header["movie"]["frames"]["size"] == 64 * 704
    assert np.isfinite(header["scales"]["image"])
    for worker in [thread for thread in threading.enumerate() if thread.name == "sidlab-live"]:
        worker.join(10)
        assert not worker.is_alive()


@pytest.mark.parametrize("origin", ["http://example.org", "http://127.0.0.1:9", "null", ""])
def test_cross_origin_connection_is_rejected(origin):
    assert exchange_messages(SETUP_MESSAGE, origin=origin) == ["websocket.close"]


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        (["{"], "settings, as JSON"),
        (["[1]"], "settings, as JSON"),
        (['{"rate_hz": 1}'], "rate_hz cannot be 1"),
        (
            ['{"rate_hz": 8000, "aim": {"filterbank": {"n_channels": 256}, "rate_hz": 96000}}'],
            "Reduce n_channels (256)",
        ),
        ([SETUP_MESSAGE, bytes(stream.MAX_MESSAGE_BYTES + 4)], "at most 64000 bytes"),
        ([SETUP_MESSAGE, b"odd"], "32-bit"),
    ],
)
def test_invalid_message_is_rejected_with_reason(messages, reason):
    _, error_message, last_event = exchange_messages(*messages)
    assert reason in error_message
    assert last_event == "websocket.close"


def test_stream_limit_is_enforced_and_idle_timeout_releases_slot(monkeypatch):
    monkeypatch.setattr(stream, "IDLE_TIMEOUT_S", 0.05)
    get_server().live_semaphore = threading.Semaphore(1)
    with get_server().live_semaphore:
        assert "already runs" in exchange_messages(SETUP_MESSAGE)[1]
    assert ["No sound has arrived" in exchange_messages(SETUP_MESSAGE)[1] for _ in range(2)] == [True, True]
