// Plays auditory image movies in sync with their audio. After loading, playback needs no request to the server.
import {
  clampValue,
  createElement,
  createEntryPoint,
  downloadBlob,
  fetchBuffer,
  incrementCounter,
  observeAppearance,
  unpackMessage,
} from "./common.js";
import { AXIS_WIDTH_PX, Panel } from "./panel.js";
import { exportPng, exportSvg } from "./sheet.js";

const PLAYBACK_RATES = [1, 0.5, 0.25, 0.1];
const FORMAT_LABELS = {
  png: "Frame as PNG",
  svg: "Frame as SVG",
  csv: "Frame's data as CSV",
  npz: "Frame's data as NPZ",
  mp4: "Video with sound (MP4)",
};
const IMAGE_EXPORTERS = { png: exportPng, svg: exportSvg };
const POSITION_DEBOUNCE_MS = 200;
const MIN_DRAG_DISTANCE_PX = 8;
const MIN_ZOOM_SPAN_MS = 0.2;
const statesByKey = new Map(); // position and zoom persist while the component is unmounted

const createIcon = (name) => createElement("span", { className: "sidlab-icon" }, name);
const createButton = (iconName, title, onclick) =>
  createElement("button", { title, ariaLabel: title, onclick }, createIcon(iconName));

function createCheckbox(text, title, onChange) {
  const input = createElement("input", { type: "checkbox", onchange: () => onChange(input.checked) });
  return createElement("label", { title }, input, text);
}

function createSaveMenu(onSelect) {
  const closeMenu = () => (menu.open = false);
  const items = Object.entries(FORMAT_LABELS).map(([format, label]) =>
    createElement("button", { onclick: () => (closeMenu(), onSelect(format)) }, label),
  );
  // Some browsers do not focus a clicked button, so `focusout` would close the menu before the click.
  const itemList = createElement("div", { onmousedown: (event) => event.preventDefault() }, ...items);
  const summary = createElement("summary", { title: "Save", ariaLabel: "Save" }, createIcon("download"));
  const menu = createElement("details", { className: "sidlab-menu" }, summary, itemList);
  menu.addEventListener("keydown", ({ key }) => key === "Escape" && (closeMenu(), summary.focus()));
  menu.addEventListener("focusout", ({ relatedTarget }) => menu.contains(relatedTarget) || closeMenu());
  return menu;
}

class Player {
  constructor({ data }) {
    if (!statesByKey.has(data.name)) statesByKey.set(data.name, { timeS: null, lagRangeMs: null });
    this.state = statesByKey.get(data.name);
    this.panels = [];
    this.audio = createElement("audio", { onplay: () => this.animatePlayback(), onpause: () => this.handlePause() });
    this.playButton = createButton("play_arrow", "Play or pause (space)", () => this.togglePlayback());
    this.playButton.className = "sidlab-play";
    this.frameSlider = createElement("input", { type: "range", min: 0, ariaLabel: "Frame" });
    this.frameSlider.oninput = () => this.seekFrame(this.frameSlider.valueAsNumber);
    this.timeOutput = createElement("output");
    const rateOptions = PLAYBACK_RATES.map((value) => createElement("option", { value }, `${value}×`));
    const rateSelect = createElement("select", { ariaLabel: "Speed" }, ...rateOptions);
    rateSelect.onchange = () => (this.audio.playbackRate = this.audio.defaultPlaybackRate = +rateSelect.value);
    this.audioSelect = createElement("select", { ariaLabel: "Sound to hear", onchange: () => this.loadAudio() });
    this.resetZoomButton = createButton("zoom_out", "Show all lags", () => this.setLagRange(null));
    this.canvasRow = createElement("div", { className: "sidlab-canvases", tabIndex: 0 });
    this.canvasRow.onkeydown = (event) => this.handleKey(event);
    this.status = createElement("div", { className: "sidlab-status", role: "status" });
    const toolbar = createElement(
      "div",
      { className: "sidlab-bar" },
      this.playButton,
      createButton("chevron_left", "Previous frame (←)", () => this.stepFrames(-1)),
      createButton("chevron_right", "Next frame (→)", () => this.stepFrames(1)),
      this.frameSlider,
      this.timeOutput,
      rateSelect,
      this.audioSelect,
      createCheckbox("Loop", "Play again and again", (isChecked) => (this.audio.loop = isChecked)),
      createCheckbox("Auto level", "Scale each frame to its own peak", (isChecked) => {
        this.isAutoLevel = isChecked;
        this.drawPanels();
      }),
      this.resetZoomButton,
      createSaveMenu((format) => this.saveFile(format)),
    );
    this.root = createElement("div", { className: "sidlab-player" }, this.canvasRow, this.status, toolbar, this.audio);
    observeAppearance(this.root, () => this.drawPanels());
  }

  async update(data) {
    const isNewUrl = data.url !== this.data?.url;
    this.data = data;
    this.canvasRow.style.height = data.height;
    if (!isNewUrl) return this.drawPanels();
    this.status.textContent = "Computing the image…";
    const result = await fetchBuffer(data.url).catch((error) => error);
    if (data.url !== this.data.url) return;
    this.status.textContent = result.message ?? "";
    if (result instanceof ArrayBuffer) this.loadMovies(unpackMessage(result).movies);
  }

  loadMovies(movies) {
    this.movies = movies;
    this.longestMovie = movies.reduce((a, b) => (b.peaks.length > a.peaks.length ? b : a));
    this.frameSlider.max = this.longestMovie.peaks.length - 1;
    if (this.panels.length !== movies.length) {
      this.panels = movies.map(() => this.createPanel());
      this.panels[0].canvas.style.flexBasis = `${AXIS_WIDTH_PX}px`;
      this.canvasRow.replaceChildren(...this.panels.map((panel) => panel.canvas));
    }
    this.audioMovies = movies.filter((movie) => movie.wav.length);
    const selectedIndex = this.audioSelect.length ? this.audioSelect.selectedIndex : this.data.heard;
    const options = this.audioMovies.map(({ title }, index) =>
      createElement("option", { selected: index === selectedIndex }, `Hear ${title}`),
    );
    this.audioSelect.replaceChildren(...options);
    this.audioSelect.hidden = options.length < 2;
    // A model change preserves the position; a different sound starts at `clearest_frame`.
    const isSameSound = this.state.soundId === this.data.sound;
    this.state.soundId = this.data.sound;
    this.showFrame(isSameSound ? this.getFrameIndex(this.state.timeS) : this.longestMovie.clearest_frame);
    this.loadAudio();
    incrementCounter(this.root, "loaded");
    if (!isSameSound) this.isAtInitialFrame = true;
    this.handlePause();
  }

  loadAudio() {
    const { audio } = this;
    const wasPlaying = !audio.paused;
    URL.revokeObjectURL(audio.src);
    const { wav } = this.audioMovies[this.audioSelect.selectedIndex];
    audio.src = URL.createObjectURL(new Blob([wav], { type: "audio/wav" }));
    audio.currentTime = this.state.timeS;
    if (wasPlaying) this.startPlayback();
  }

  getFrameIndex(timeS) {
    return Math.round((timeS - this.longestMovie.first_s) / this.longestMovie.step_s);
  }

  showFrame(frameIndex) {
    this.frameIndex = clampValue(frameIndex, 0, this.longestMovie.peaks.length - 1);
    this.state.timeS = this.longestMovie.first_s + this.frameIndex * this.longestMovie.step_s;
    this.drawPanels();
  }

  drawPanels() {
    if (!this.movies) return;
    const { data, state, frameIndex, hoverBox, dragRangeMs } = this;
    const unsignedMovies = this.movies.filter((movie) => !movie.is_signed);
    const scales = this.computeScales(unsignedMovies);
    const view = { frameIndex, scales, hoverBox, dragRangeMs, ...data.overlay, lagRangeMs: state.lagRangeMs };
    this.movies.forEach((movie, index) => {
      const profileOptions = movie.is_signed
        ? { profileMovies: unsignedMovies }
        : { backgroundMovies: unsignedMovies.filter((otherMovie) => otherMovie !== movie) };
      this.panels[index].drawFrame(movie, { ...view, ...profileOptions, isAxisShared: index > 0 });
    });
    this.frameSlider.value = this.root.dataset.frame = frameIndex;
    this.timeOutput.value = `${(data.start_s + state.timeS).toFixed(2)} s`;
    this.resetZoomButton.hidden = !state.lagRangeMs;
  }

  /** Return the maximum full-scale values over `movies`, so that all panels use the same scales. */
  computeScales(movies) {
    const getFramePeak = (movie, values) => {
      const rowLength = values.length / movie.peaks.length;
      const frameIndex = Math.min(this.frameIndex, movie.peaks.length - 1);
      return Math.max(...values.subarray(frameIndex * rowLength, (frameIndex + 1) * rowLength));
    };
    const computeScale = (scaleName, arrayName = scaleName) => {
      const getPeak = (movie) => (this.isAutoLevel ? getFramePeak(movie, movie[arrayName]) : movie.scales[scaleName]);
      return Math.max(1e-12, ...movies.map(getPeak));
    };
    return { image: computeScale("image", "peaks"), temporal: computeScale("temporal"), spectral: computeScale("spectral") };
  }

  startPlayback() {
    this.audio.play().catch((error) => error.name === "AbortError" || (this.status.textContent = error.message));
  }

  togglePlayback() {
    if (!this.movies) return;
    if (!this.audio.paused) return this.audio.pause();
    if (this.isAtInitialFrame || this.frameIndex >= this.frameSlider.max) this.audio.currentTime = 0;
    this.isAtInitialFrame = false;
    this.startPlayback();
  }

  animatePlayback() {
    cancelAnimationFrame(this.animationId);
    if (!this.root.isConnected) this.audio.pause();
    if (this.audio.paused) return;
    this.playButton.firstChild.textContent = "pause";
    const frameIndex = this.getFrameIndex(this.audio.currentTime);
    if (frameIndex !== this.frameIndex) this.showFrame(frameIndex);
    this.animationId = requestAnimationFrame(() => this.animatePlayback());
  }

  /** If playback is paused, reset the play button and send the position in a debounced "rest" event. */
  handlePause() {
    if (!this.audio.paused) return;
    this.playButton.firstChild.textContent = "play_arrow";
    clearTimeout(this.timeoutId);
    this.timeoutId = setTimeout(() => {
      if (this.root.isConnected && this.data.events.includes("rest")) this.sendEvent("rest", this.state.timeS);
    }, POSITION_DEBOUNCE_MS);
  }

  seekFrame(frameIndex) {
    if (!this.movies) return;
    this.isAtInitialFrame = false;
    this.showFrame(frameIndex);
    this.audio.currentTime = this.state.timeS;
    this.handlePause();
  }

  stepFrames(offset) {
    this.audio.pause();
    this.seekFrame(this.frameIndex + offset);
  }

  setLagRange(lagRangeMs) {
    this.state.lagRangeMs = lagRangeMs;
    this.drawPanels();
  }

  selectBox(box) {
    if (box && this.data.events.includes("box")) this.sendEvent("box", { box, time_s: this.state.timeS });
  }

  handleKey(event) {
    const moveHoverBox = (offset) => {
      const { boxes } = this.data.overlay;
      this.hoverBox = boxes.at((boxes.findIndex((box) => `${box}` === `${this.hoverBox}`) + offset) % boxes.length);
      this.drawPanels();
    };
    const handler = {
      " ": () => this.togglePlayback(),
      ArrowLeft: () => this.stepFrames(-1),
      ArrowRight: () => this.stepFrames(1),
      ArrowUp: () => moveHoverBox(1),
      ArrowDown: () => moveHoverBox(-1),
      Enter: () => this.selectBox(this.hoverBox),
    }[event.key];
    if (!handler) return;
    event.preventDefault();
    handler();
  }

  createPanel() {
    const panel = new Panel();
    const { canvas } = panel;
    const getLagMs = (x) => panel.getLagMs(clampValue(x, panel.left, panel.right));
    let dragStartX = null;
    canvas.onpointerdown = (event) => ((dragStartX = event.offsetX), canvas.setPointerCapture(event.pointerId));
    canvas.onpointermove = ({ offsetX, offsetY }) => {
      const isDrag = dragStartX !== null && Math.abs(offsetX - dragStartX) > MIN_DRAG_DISTANCE_PX;
      this.dragRangeMs = isDrag ? [dragStartX, offsetX].map(getLagMs).sort((a, b) => a - b) : null;
      this.hoverBox = isDrag ? null : panel.findBox(offsetX, offsetY);
      canvas.style.cursor = this.hoverBox ? "pointer" : "crosshair";
      this.drawPanels();
    };
    canvas.onpointerup = ({ offsetX, offsetY }) => {
      const { dragRangeMs } = this;
      dragStartX = this.dragRangeMs = null;
      if (!dragRangeMs) this.selectBox(panel.findBox(offsetX, offsetY));
      else if (dragRangeMs[1] - dragRangeMs[0] > MIN_ZOOM_SPAN_MS) this.setLagRange(dragRangeMs);
    };
    canvas.onpointerleave = () => ((this.hoverBox = null), this.drawPanels());
    canvas.ondblclick = () => this.setLagRange(null);
    return panel;
  }

  async saveFile(format) {
    if (!this.movies) return;
    this.status.textContent = format === "mp4" ? "Making the video…" : "";
    try {
      const blob = await (IMAGE_EXPORTERS[format]?.(this.panels) ?? this.fetchFile(format));
      downloadBlob(blob, `sidlab-${this.data.name}.${format}`);
      this.status.textContent = "";
    } catch (error) {
      this.status.textContent = error.message;
    }
  }

  async fetchFile(format) {
    const { files, start_s, overlay } = this.data;
    const query = { time_s: this.state.timeS, start_s, heard: this.audioSelect.selectedIndex, log_lags: +overlay.logLags };
    return new Blob([await fetchBuffer(`${files[format]}?${new URLSearchParams(query)}`)]);
  }
}

export default createEntryPoint(Player);
