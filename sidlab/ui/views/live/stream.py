"""The Live page's WebSocket endpoint. Audio is processed by the model and never stored.

The browser sends a `Setup` as JSON, then float32 samples, and the text "next" to request a snapshot. A slow
browser skips snapshots and a slow server drops samples, so latency is bounded. On an error, the server sends
its message as text and closes the socket.
"""

import asyncio
import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import numpy as np
from pydantic import Field
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.websockets import WebSocket, WebSocketDisconnect

from sidlab.audio import Floats
from sidlab.auditory.aim.model import AIM
from sidlab.auditory.aim.streaming import stream_images
from sidlab.errors import SettingError, SidlabError
from sidlab.limits import MAX_RATE_HZ, MIN_RATE_HZ
from sidlab.plots.live import LiveDisplay
from sidlab.spec import Spec
from sidlab.ui.server.serialisation import pack_arrays
from sidlab.ui.server.state import MAX_LIVE_STREAMS, get_server

MAX_MESSAGE_BYTES = 64_000
MAX_COST_RATIO = 6  # relative to the default model
MAX_BACKLOG_S = 0.15
IDLE_TIMEOUT_S = 10

_NO_SAMPLES = np.empty(0, np.float32)


class Setup(Spec):
    """The first message of a stream."""

    rate_hz: int = Field(ge=MIN_RATE_HZ, le=MAX_RATE_HZ, title="Microphone rate")
    aim: AIM = Field(AIM(), title="Model")


def validate_model_cost(aim: AIM) -> None:
    """Raise `SettingError` if any cost of `aim` exceeds `MAX_COST_RATIO` times that of the default model."""
    if (ratio := (_compute_costs(aim) / _compute_costs(AIM())).max()) > MAX_COST_RATIO:
        raise SettingError(
            f"The model costs {ratio:.1f} times the default and the live limit is {MAX_COST_RATIO}. "
            f"Reduce n_channels ({aim.n_channels}), n_lags ({aim.integration.n_lags}) or "
            f"rate_hz ({aim.rate_hz}), or increase hop_ms ({1000 * aim.hop_s:g})"
        )


def _compute_costs(aim: AIM) -> Floats:
    """Return the filterbank's samples per second, and the image's values per frame and per second."""
    frame_size = aim.n_channels * aim.integration.n_lags
    return np.array([aim.n_channels * aim.rate_hz, frame_size, frame_size / aim.hop_s])


class SampleQueue:
    """A thread-safe queue of audio samples. Beyond `max_samples`, the oldest are dropped."""

    def __init__(self, max_samples: int) -> None:
        self._samples: Floats = _NO_SAMPLES
        self._max_samples, self._is_closed, self._condition = max_samples, False, threading.Condition()

    def put(self, samples: Floats) -> None:
        with self._condition:
            self._samples = np.concatenate([self._samples, samples])[-self._max_samples :]
            self._condition.notify()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify()

    def __iter__(self) -> Iterator[Floats]:
        """Yield all pending samples as one block, waiting while there are none, until `close`."""
        while True:
            with self._condition:
                self._condition.wait_for(lambda: len(self._samples) or self._is_closed)
                if self._is_closed:
                    return
                block, self._samples = self._samples, _NO_SAMPLES
            yield block


async def serve_stream(socket: WebSocket) -> None:
    """Serve one same-origin stream, unless `MAX_LIVE_STREAMS` are open."""
    # Browsers allow cross-origin WebSockets, so the server must check the Origin header.
    if urlsplit(socket.headers.get("origin", "")).netloc != socket.headers.get("host"):
        await socket.close(WS_1008_POLICY_VIOLATION)
        return
    await socket.accept()
    semaphore = get_server().live_semaphore
    with suppress(WebSocketDisconnect):
        try:
            if not semaphore.acquire(blocking=False):
                raise SidlabError(f"The server already runs {MAX_LIVE_STREAMS} live streams; try again later")
            try:
                await _run_stream(socket)
            finally:
                semaphore.release()
        except SidlabError as error:
            await socket.send_text(f"{error}.")
            await socket.close(WS_1008_POLICY_VIOLATION)


async def _receive_message(socket: WebSocket) -> str | bytes:
    try:
        message = await asyncio.wait_for(socket.receive(), IDLE_TIMEOUT_S)
    except TimeoutError:
        raise SidlabError(f"No sound has arrived for {IDLE_TIMEOUT_S} s; restart the microphone") from None
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    content: str | bytes = message.get("bytes") or message.get("text") or ""
    if len(content) > MAX_MESSAGE_BYTES:
        raise SidlabError(f"A message has {len(content)} bytes; send at most {MAX_MESSAGE_BYTES} bytes")
    return content


async def _run_stream(socket: WebSocket) -> None:
    try:
        setup = Setup.from_dict(json.loads(await _receive_message(socket)))
    except ValueError, TypeError, RecursionError:
        raise SettingError("The first message must be the settings, as JSON") from None
    validate_model_cost(setup.aim)
    loop, request_event = asyncio.get_running_loop(), threading.Event()
    queue = SampleQueue(int(MAX_BACKLOG_S * setup.rate_hz))

    def send_snapshots() -> None:
        display = LiveDisplay(setup.aim)
        for frames in stream_images(queue, setup.rate_hz, setup.aim):
            display.add_frames(frames)
            if request_event.is_set():
                request_event.clear()
                snapshot = pack_arrays(display.build_snapshot())
                with suppress(WebSocketDisconnect, RuntimeError, TimeoutError):  # the browser disconnected
                    asyncio.run_coroutine_threadsafe(socket.send_bytes(snapshot), loop).result(IDLE_TIMEOUT_S)

    worker = threading.Thread(target=send_snapshots, name="sidlab-live", daemon=True)
    worker.start()
    try:
        while worker.is_alive():
            content = await _receive_message(socket)
            if isinstance(content, str):
                request_event.set()
            elif len(content) % 4:
                raise SidlabError(f"A message has {len(content)} bytes; send whole 32-bit float samples")
            else:
                queue.put(np.nan_to_num(np.frombuffer(content, "<f4")).clip(-1, 1))
        raise SidlabError("The model stopped; the server's log has the details")
    finally:
        queue.close()
