"""Load test with 30 concurrent guests on Streamlit's WebSocket protocol. Prints latency and memory use."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import psutil
import pytest
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

pytestmark = pytest.mark.soak

N_GUESTS = int(os.environ.get("SIDLAB_SOAK_GUESTS", 30))
N_SWEEP_GUESTS = N_GUESTS // 5
DURATION_S = 60
TIMEOUT_S = 120
MEMORY_GB = 4
SWEEP_SETTINGS = {
    "protocol.n_groups": 2,
    "protocol.n_speakers": 6,
    "test.duration_s": 3,
    "train.duration_s": 8,
}


def fetch_url(url, **headers):
    with build_opener(ProxyHandler({})).open(Request(url, headers=headers), timeout=TIMEOUT_S) as response:
        return response.headers, len(response.read())


async def run_page(websocket, page_name, settings, slider_values=()):
    """Run `page_name` to completion with `slider_values` (by widget ID), and return its elements."""
    request = BackMsg()
    for slider_id, value in dict(slider_values).items():
        request.rerun_script.widget_states.widgets.add(id=slider_id).double_array_value.data.append(value)
    request.rerun_script.page_name, request.rerun_script.query_string = page_name, urlencode(settings)
    await websocket.send(request.SerializeToString())
    elements = []
    async with asyncio.timeout(TIMEOUT_S):
        async for data in websocket:
            message = ForwardMsg.FromString(data)
            kind = message.WhichOneof("type")
            if kind == "new_session":
                elements = []
            elif message.delta.HasField("new_element"):
                elements.append(element := message.delta.new_element)
                assert not element.HasField("exception")
                assert element.alert.format != Alert.ERROR, element.alert.body
            elif kind == "script_finished" and message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY:
                return elements
    raise AssertionError("the server closed the WebSocket")


async def create_guest(host):
    """Obtain a client token, and return a function that opens a WebSocket with it."""
    headers, _ = await asyncio.to_thread(fetch_url, f"http://{host}/", Accept="text/html")
    cookies = "; ".join(header.partition(";")[0] for header in headers.get_all("set-cookie"))
    options = {"proxy": None, "max_size": None, "open_timeout": TIMEOUT_S, "ping_interval": None}
    return partial(connect, f"ws://{host}/_stcore/stream", additional_headers={"Cookie": cookies}, **options)


async def simulate_explorer(host, rng, deadline, latencies_s):
    """Change `pitch_hz` every 5 to 15 s until `deadline`, and fetch each resulting movie."""
    await asyncio.sleep(rng.uniform(0, 10))
    async with (await create_guest(host))() as websocket:
        slider_values, movie_urls = {}, set()
        for _ in range(DURATION_S // 5):
            started_at = time.monotonic()
            elements = await run_page(websocket, "", {}, slider_values)
            latencies_s["redraw" if slider_values else "first page"].append(time.monotonic() - started_at)
            component_json = "".join(element.bidi_component.json for element in elements)
            movie_url = re.search(r'"url": ?"(/sidlab/offers/[^"]+)', component_json)[1]
            assert movie_url not in movie_urls
            movie_urls.add(movie_url)
            assert (await asyncio.to_thread(fetch_url, f"http://{host}{movie_url}"))[1] > 10**5
            latencies_s["redraw with its movie" if slider_values else "first movie"].append(
                time.monotonic() - started_at
            )
            slider_id = next(
                element.slider.id for element in elements if element.slider.id.endswith("pitch_hz")
            )
            slider_values = {slider_id: 150 + 10 * len(movie_urls) + int(rng.integers(10))}
            if time.monotonic() + (pause_s := rng.uniform(5, 15)) > deadline:
                return
            await asyncio.sleep(pause_s)


async def simulate_sweeps(host, guest_index, deadline, latencies_s):
    """Run sweeps with distinct seeds until `deadline`, polling once a second."""
    connect_session = await create_guest(host)
    for seed in range(1000 * guest_index, 1000 * guest_index + DURATION_S):
        settings = {f"sweep.fig-8.{name}": value for name, value in (SWEEP_SETTINGS | {"seed": seed}).items()}
        async with connect_session() as websocket:
            started_at = time.monotonic()
            while any(
                element.HasField("progress") for element in await run_page(websocket, "sweeps", settings)
            ):
                if time.monotonic() > deadline:
                    return
                await asyncio.sleep(1)
            latencies_s["whole sweep"].append(time.monotonic() - started_at)
        if time.monotonic() > deadline:
            return


async def simulate_classroom(host, server):
    """Return the latencies by operation, and the server's peak resident set size in bytes."""
    await simulate_explorer(host, np.random.default_rng(3), 0, defaultdict(list))  # warm-up
    latencies_s, deadline, peak_bytes = defaultdict(list), time.monotonic() + DURATION_S, 0
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(N_GUESTS))
    guests = asyncio.gather(
        *(simulate_sweeps(host, index + 1, deadline, latencies_s) for index in range(N_SWEEP_GUESTS)),
        *(
            simulate_explorer(host, np.random.default_rng(index), deadline, latencies_s)
            for index in range(N_SWEEP_GUESTS, N_GUESTS)
        ),
    )
    async with asyncio.timeout(DURATION_S + 2 * TIMEOUT_S):
        while not guests.done():
            peak_bytes = max(peak_bytes, server.memory_info().rss)
            await asyncio.sleep(0.1)
    await guests
    return latencies_s, peak_bytes


def test_concurrent_guests_stay_within_memory_cap(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = f"--classroom --no-browser --port {port} --memory-gb {MEMORY_GB}".split()
    (temp_root := tmp_path / "temp").mkdir()
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue", "TMPDIR": str(temp_root)}
    command, log_path = [sys.executable, "-m", "sidlab", "app", *options], tmp_path / "log"
    with log_path.open("w") as output:
        server = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
    try:
        for _ in range(10 * TIMEOUT_S):
            if "sidlab is at" in log_path.read_text() or server.poll() is not None:
                break
            time.sleep(0.1)
        latencies_s, peak_bytes = asyncio.run(simulate_classroom(f"127.0.0.1:{port}", server))
        assert server.poll() is None
        assert len(list(temp_root.glob("*/*/runs/*.npz"))) >= len(latencies_s["whole sweep"]) > 0
        cpu_s = sum(server.cpu_times()[:2])
        server.terminate()
        server.wait(TIMEOUT_S)
    finally:
        if server.poll() is None:
            server.kill()

    with capsys.disabled():
        print(f"\n{N_GUESTS} guests, {N_SWEEP_GUESTS} of them sweeping, on {os.cpu_count()} cores")
        for name, values in sorted(latencies_s.items()):
            median_s, p95_s = np.percentile(values, [50, 95])
            print(f"{name}: median {median_s:.2f} s, 95th percentile {p95_s:.2f} s, n = {len(values)}")
        print(f"peak memory: {peak_bytes / 1e9:.2f} GB; the server's CPU time: {cpu_s:.0f} s")
    assert "Traceback" not in log_path.read_text()
    assert len(latencies_s["first movie"]) == N_GUESTS - N_SWEEP_GUESTS
    assert latencies_s["redraw"]
    assert peak_bytes < MEMORY_GB * 1e9
    assert not list(temp_root.glob("sidlab-temp-*"))
