// Streams microphone samples to the server and draws its responses. ui/views/live/stream.py documents the protocol.
import {
  createElement,
  createEntryPoint,
  downloadBlob,
  fetchBuffer,
  incrementCounter,
  observeAppearance,
  unpackMessage,
} from "./common.js";
import { Pitchogram } from "./live-pitchogram.js";
import { Panel } from "./panel.js";
import { exportPng, exportSvg } from "./sheet.js";

const AUDIO_CONSTRAINTS = { noiseSuppression: false, echoCancellation: false, autoGainControl: false };
const MAX_BUFFERED_BLOCKS = 5;
const EXAMPLE_MESSAGE = "A synthetic voice, until you start.";
const INSECURE_CONTEXT_MESSAGE =
  "Browsers offer the microphone only over HTTPS or at 127.0.0.1: run sidlab on this computer, or serve it over HTTPS.";
const ERROR_MESSAGES = {
  NotAllowedError: "The microphone was refused: allow it in the browser's settings for this site, then start again.",
  NotFoundError: "No microphone was found: connect one, then start again.",
};

class LiveView {
  constructor() {
    [this.panel, this.pitchogram] = [new Panel(), new Pitchogram()];
    this.panel.canvas.style.flex = 3;
    this.pitchogram.canvas.style.flex = 2;
    this.canvasRow = createElement("div", { className: "sidlab-canvases" }, this.panel.canvas, this.pitchogram.canvas);
    this.captureButton = createElement("button", { className: "sidlab-play" }, "Start the microphone");
    this.captureButton.onclick = () => (this.session ? this.stopCapture("Stopped.") : this.startCapture());
    this.captureButton.style.width = "11rem";
    this.status = createElement("span", { role: "status", style: "flex: 1; padding: 0 0.5rem" }, EXAMPLE_MESSAGE);
    const createSaveButton = (format, exportImage) => {
      const saveFile = async () =>
        downloadBlob(await exportImage([this.panel, this.pitchogram]), `sidlab-live.${format.toLowerCase()}`);
      return createElement("button", { title: `Save as ${format}`, onclick: saveFile }, format);
    };
    const saveButtons = [createSaveButton("PNG", exportPng), createSaveButton("SVG", exportSvg)];
    const toolbar = createElement("div", { className: "sidlab-bar" }, this.captureButton, this.status, ...saveButtons);
    this.root = createElement("div", { className: "sidlab-player" }, this.canvasRow, toolbar);
    observeAppearance(this.root, () => this.drawPanels());
  }

  async update(data) {
    const isNewModel = data.example !== this.data?.example;
    this.data = data;
    this.canvasRow.style.height = data.height;
    if (!isNewModel) return this.drawPanels();
    if (this.socket) return this.openSocket();
    const buffer = await fetchBuffer(data.example).catch(() => null);
    if (!buffer || this.socket || data.example !== this.data.example) return;
    if (!this.session) this.status.textContent = navigator.mediaDevices ? EXAMPLE_MESSAGE : INSECURE_CONTEXT_MESSAGE;
    this.pitchogram.clearColumns();
    this.showSnapshot(unpackMessage(buffer));
  }

  async startCapture() {
    if (!navigator.mediaDevices) return this.stopCapture(INSECURE_CONTEXT_MESSAGE);
    const session = (this.session = { context: new AudioContext() });
    this.captureButton.textContent = "Stop";
    this.status.textContent = "Waiting for the microphone…";
    try {
      session.stream = await navigator.mediaDevices.getUserMedia({ audio: AUDIO_CONSTRAINTS });
      await session.context.audioWorklet.addModule("/sidlab/static/live-capture.js");
    } catch (error) {
      const message = ERROR_MESSAGES[error.name] ?? `The microphone cannot be opened: ${error.message}.`;
      if (this.session === session) this.stopCapture(message);
    }
    if (this.session !== session) return closeSession(session);
    const monoOptions = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    session.captureNode = new AudioWorkletNode(session.context, "capture", monoOptions);
    session.captureNode.port.onmessage = ({ data }) => this.session === session && this.sendSamples(data);
    session.context.createMediaStreamSource(session.stream).connect(session.captureNode);
    session.stream.getTracks()[0].onended = () => this.stopCapture("The microphone was disconnected.");
    this.openSocket();
  }

  stopCapture(message) {
    if (this.session) closeSession(this.session);
    this.closeSocket();
    this.session = null;
    this.captureButton.textContent = "Start the microphone";
    this.status.textContent = message;
  }

  closeSocket() {
    const { socket } = this;
    this.socket = null;
    if (!socket) return;
    Object.assign(socket, { onopen: () => socket.close(), onmessage: null, onclose: null });
    if (socket.readyState === WebSocket.OPEN) socket.close();
  }

  openSocket() {
    this.closeSocket();
    const socket = (this.socket = new WebSocket(`${location.origin.replace("http", "ws")}/sidlab/live`));
    let isFirstMessage = true;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      socket.send(JSON.stringify({ rate_hz: this.session.context.sampleRate, aim: this.data.aim }));
      socket.send("next");
    };
    socket.onclose = () => this.stopCapture("The connection to the server was lost; start again.");
    socket.onmessage = ({ data }) => {
      if (typeof data === "string") return this.stopCapture(data);
      if (isFirstMessage) {
        this.pitchogram.clearColumns();
        this.status.textContent = "Listening.";
      }
      isFirstMessage = false;
      this.showSnapshot(unpackMessage(data));
      requestAnimationFrame(() => this.socket === socket && socket.send("next"));
    };
  }

  sendSamples(samples) {
    if (!this.root.isConnected || document.hidden) return this.stopCapture("Stopped, since you left the page.");
    const { socket } = this;
    const hasCapacity = socket.bufferedAmount < MAX_BUFFERED_BLOCKS * samples.byteLength;
    if (socket.readyState === WebSocket.OPEN && hasCapacity) socket.send(samples);
  }

  showSnapshot(snapshot) {
    this.snapshot = snapshot;
    this.pitchogram.appendColumns(snapshot);
    this.drawPanels();
    incrementCounter(this.root, "loaded");
  }

  drawPanels() {
    if (!this.snapshot || !this.root.clientWidth) return;
    const { movie, scales } = this.snapshot;
    this.panel.drawFrame(movie, { frameIndex: 0, scales, logLags: this.data.logLags });
    this.pitchogram.drawCanvas();
  }
}

function closeSession({ stream, context }) {
  stream?.getTracks().forEach((track) => track.stop());
  if (context.state !== "closed") context.close().catch(() => {});
}

export default createEntryPoint(LiveView);
