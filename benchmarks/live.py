"""Latency and CPU load of the live display.

A sawtooth oscillator in the browser replaces the microphone, and alternates between two pitches. The latency
is the wall time from a pitch change until the display reports the new pitch, so it includes the model's decay
time. It excludes the latency of a real microphone and screen.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.pages import open_browser
from benchmarks.timing import BenchmarkContext, measure_cpu_s, print_table
from sidlab import AIM
from sidlab.auditory.aim.streaming import stream_images
from sidlab.plots.live import LiveDisplay
from sidlab.ui.server.serialisation import pack_arrays

N_PITCH_CHANGES = 20

_MOCK_MICROPHONE_JS = """() => {
  navigator.mediaDevices.getUserMedia = async () => {
    const context = new AudioContext(), microphone = context.createMediaStreamDestination();
    window.oscillator = new OscillatorNode(context, { type: "sawtooth", frequency: 120 });
    oscillator.connect(new GainNode(context, { gain: 0.1 })).connect(microphone);
    oscillator.start();
    return microphone.stream;
  };
}"""

_CHANGE_PITCH_JS = """async (pitchHz) => {
  const image = document.querySelector("canvas"), start = performance.now();
  oscillator.frequency.value = pitchHz;
  const getPitchHz = () => image.ariaLabel.match(/pitch (\\d+)/)?.[1];
  do await new Promise(requestAnimationFrame);
  while (!(Math.abs(getPitchHz() - pitchHz) < 4) && performance.now() < start + 5000);
  return performance.now() - start;
}"""


def measure_latencies_ms() -> list[float]:
    with open_browser() as (page, url):
        page.goto(f"{url}/live")
        page.wait_for_selector("[data-loaded]")
        page.evaluate(_MOCK_MICROPHONE_JS)
        page.get_by_role("button", name="Start the microphone").click()
        page.get_by_text("Listening.").wait_for()
        latencies_ms = []
        for index in range(N_PITCH_CHANGES):
            page.wait_for_timeout(500)
            latencies_ms.append(page.evaluate(_CHANGE_PITCH_JS, (170, 120)[index % 2]))
        return latencies_ms


def time_live_display(context: BenchmarkContext) -> Iterator[tuple]:
    audio, aim = context.create_speech(5, 48_000), AIM()

    def process_stream() -> None:
        display = LiveDisplay(aim)
        for frames in stream_images(np.split(audio.samples, 250), audio.rate_hz, aim):
            display.add_frames(frames)
            pack_arrays(display.build_snapshot())

    yield "One stream's share of a core (%)", 100 * measure_cpu_s(process_stream, 2) / audio.duration_s
    latencies_ms = measure_latencies_ms()
    yield "Median lag (ms)", np.median(latencies_ms)
    yield f"Longest of {N_PITCH_CHANGES} lags (ms)", max(latencies_ms)


def main(context: BenchmarkContext) -> None:
    print_table("Live microphone", ["Value"], time_live_display(context))
