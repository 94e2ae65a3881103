// Synchronises a container's audio element with its last chart, whose x axis is time in seconds.
// A vertical line marks the playback position, and a click on the chart seeks.
import { createElement, createEntryPoint } from "./common.js";

const MAX_CLICK_DISTANCE_PX = 4;

class Playhead {
  root = createElement("span");
  line = createElement("div", { className: "sidlab-playhead" });

  update() {
    const container = this.root.closest(".st-key-who-sounding");
    if (!container || container === this.container) return;
    this.container = container;
    // Media events do not bubble, so listen in the capture phase.
    for (const type of ["play", "seeked"]) container.addEventListener(type, () => this.animateLine(), true);
    container.addEventListener("pointerdown", ({ target, clientX: startX }) => {
      if (!target.closest(".draglayer") || !this.findElements().plot?.contains(target)) return;
      const handleRelease = ({ clientX }) => Math.abs(clientX - startX) < MAX_CLICK_DISTANCE_PX && this.seekAudio(clientX);
      // Plotly's overlay covers the page during a press, so `pointerup` never reaches the container.
      addEventListener("pointerup", handleRelease, { once: true });
    });
  }

  findElements() {
    const plot = [...this.container.querySelectorAll(".js-plotly-plot")].at(-1);
    return { plot, axis: plot?._fullLayout.xaxis, audio: this.container.querySelector("audio") };
  }

  seekAudio(clientX) {
    const { plot, axis, audio } = this.findElements();
    if (!this.root.isConnected || !audio) return;
    // Streamlit resets `currentTime` when the audio has loaded, so an earlier seek is deferred.
    if (audio.readyState < HTMLMediaElement.HAVE_CURRENT_DATA) {
      return audio.addEventListener("loadeddata", () => this.seekAudio(clientX), { once: true });
    }
    audio.currentTime = axis.p2d(clientX - plot.getBoundingClientRect().left - axis._offset);
    audio.play().catch(() => {}); // rejects if `pause` is called before playback starts
  }

  animateLine() {
    cancelAnimationFrame(this.animationId);
    const { plot, axis, audio } = this.findElements();
    if (!this.root.isConnected || !axis || !audio || audio.paused) return this.line.remove();
    const [x, { t: top, h: height }] = [axis.d2p(audio.currentTime), plot._fullLayout._size];
    this.line.hidden = x < 0 || x > axis._length;
    Object.assign(this.line.style, { left: `${axis._offset + x}px`, top: `${top}px`, height: `${height}px` });
    if (!this.line.isConnected) plot.parentElement.append(this.line);
    this.animationId = requestAnimationFrame(() => this.animateLine());
  }
}

export default createEntryPoint(Playhead);
