// Draws one auditory image frame with its axes, profiles and boxes. The server computes all values.
import { clampValue, createElement, getTheme, resetCanvas } from "./common.js";

const MARGIN_PX = { left: 62, top: 24, bottom: 42, gap: 8, right: 4 };
/** Width of the frequency axis labels, which only the first panel of a row draws. */
export const AXIS_WIDTH_PX = 50;
const MIN_LOG_LAG_MS = 1;

/** A canvas with one frame of a movie. A box is `[startLag, nLags, startChannel, nChannels]`. */
export class Panel {
  canvas = createElement("canvas", { role: "img" });
  bufferCanvas = createElement("canvas");

  /**
   * Lay out the canvas and draw one frame.
   * @param {object} movie A `Movie` of plots/movie.py.
   * @param {object} view
   * @param {number} view.frameIndex
   * @param {object} view.scales Full-scale values of the `image` and of the `temporal` and `spectral` profiles.
   * @param {number[]} [view.lagRangeMs] Limits of the lag axis; by default all lags.
   * @param {boolean} [view.logLags] Use a logarithmic lag axis.
   * @param {boolean} [view.isAxisShared] Omit the frequency axis labels.
   * @param {number[][]} [view.boxes] Boxes to outline.
   * @param {object[]} [view.highlights] Boxes to outline in colour, as `{box, colour}`.
   * @param {number[]} [view.hoverBox] The box under the pointer or keyboard cursor.
   * @param {number[]} [view.dragRangeMs] The lag range of a zoom drag in progress.
   * @param {object[]} [view.profileMovies] Movies whose profiles replace those of `movie`.
   * @param {object[]} [view.backgroundMovies] Movies whose profiles are drawn behind, at reduced opacity.
   */
  drawFrame(movie, view) {
    const { clientWidth, clientHeight } = this.canvas;
    if (!clientWidth) return;
    const context = resetCanvas(this.canvas);
    Object.assign(this, { movie, view, frameIndex: Math.min(view.frameIndex, movie.peaks.length - 1) });
    this.computeLayout(clientWidth, clientHeight);
    this.drawContent(context);
  }

  /** Draw the frame of the last `drawFrame` call on `context`, a canvas 2D context or an SvgContext. */
  drawContent(context) {
    const { movie, view } = this;
    Object.assign(this, { context, theme: getTheme(this.canvas) });
    context.font = `13px ${this.theme.fontFamily}`;
    this.drawImage();
    this.drawAxes();
    context.globalAlpha = 0.35;
    for (const backgroundMovie of view.backgroundMovies ?? []) this.drawProfiles(backgroundMovie);
    context.globalAlpha = 1;
    for (const profileMovie of view.profileMovies ?? [movie]) this.drawProfiles(profileMovie);
    this.drawPitchMarker();
    if (movie.formants_hz) this.drawFormants();
    this.drawBoxes();
  }

  /** Set the edges of the image, the sizes of the profiles and the coordinate conversions, all in CSS pixels. */
  computeLayout(width, height) {
    const { movie, view } = this;
    const omittedAxisWidth = view.isAxisShared ? AXIS_WIDTH_PX : 0;
    this.spectralWidth = Math.round(Math.min(110, (width + omittedAxisWidth) * 0.13));
    this.temporalHeight = Math.round(height * 0.17);
    this.left = MARGIN_PX.left - omittedAxisWidth;
    this.right = width - MARGIN_PX.right - this.spectralWidth - MARGIN_PX.gap;
    this.top = MARGIN_PX.top;
    this.bottom = height - MARGIN_PX.bottom - this.temporalHeight - MARGIN_PX.gap;
    this.spectralLeft = this.right + MARGIN_PX.gap;
    this.lagAxisY = height - MARGIN_PX.bottom;
    this.msPerLag = 1000 / movie.rate_hz;
    let [minLagMs, maxLagMs] = view.lagRangeMs ?? [0, movie.n_lags * this.msPerLag];
    if (view.logLags) minLagMs = Math.max(minLagMs, Math.min(MIN_LOG_LAG_MS, maxLagMs / 4));
    const [warpLag, unwarpLag] = view.logLags ? [Math.log, Math.exp] : [Number, Number];
    const [axisStart, axisSpan] = [warpLag(minLagMs), warpLag(maxLagMs) - warpLag(minLagMs)];
    const [imageWidth, imageHeight] = [this.right - this.left, this.bottom - this.top];
    this.lagRangeMs = [minLagMs, maxLagMs];
    this.getX = (lagMs) => this.left + ((warpLag(Math.max(lagMs, 1e-3)) - axisStart) / axisSpan) * imageWidth;
    this.getLagMs = (x) => unwarpLag(axisStart + ((x - this.left) / imageWidth) * axisSpan);
    this.nChannels = movie.centres_hz.length;
    this.getY = (channel) => this.bottom - (channel / this.nChannels) * imageHeight;
    this.getChannel = (y) => ((this.bottom - y) / imageHeight) * this.nChannels;
  }

  drawImage() {
    const { movie, view, nChannels, frameIndex, left, right, top, bottom } = this;
    const width = Math.ceil((right - left) * Math.min(devicePixelRatio, 1.5));
    const lags = Int32Array.from({ length: width }, (_, column) =>
      Math.floor(this.getLagMs(left + ((column + 0.5) / width) * (right - left)) / this.msPerLag),
    );
    // Each frame stores square roots relative to its peak. The lookup table rescales them to `scales.image`.
    const gain = Math.sqrt(movie.peaks[frameIndex] / view.scales.image);
    const zeroLevel = movie.is_signed ? 127.5 : 0;
    const palette = new Uint32Array(movie.colours.buffer, movie.colours.byteOffset, 256);
    const lookupTable = palette.map(
      (_, level) => palette[clampValue(Math.round(zeroLevel + (level - zeroLevel) * gain), 0, 255)],
    );
    const image = new ImageData(width, nChannels);
    const pixels = new Uint32Array(image.data.buffer);
    for (let channel = 0; channel < nChannels; channel++) {
      const sourceOffset = (frameIndex * nChannels + channel) * movie.n_lags;
      const rowOffset = (nChannels - 1 - channel) * width;
      for (let column = 0; column < width; column++) {
        const lag = lags[column];
        if (lag < movie.n_lags) pixels[rowOffset + column] = lookupTable[movie.frames[sourceOffset + lag]];
      }
    }
    Object.assign(this.bufferCanvas, { width, height: nChannels }).getContext("2d").putImageData(image, 0, 0);
    this.context.drawImage(this.bufferCanvas, left, top, right - left, bottom - top);
  }

  drawAxes() {
    const { context, left, right, top, bottom, lagAxisY, spectralLeft, spectralWidth, movie, view, theme } = this;
    context.fillStyle = "rgba(138,143,152,0.10)";
    context.fillRect(left, bottom + MARGIN_PX.gap, right - left, this.temporalHeight);
    context.fillRect(spectralLeft, top, spectralWidth, bottom - top);
    for (const [channel, label] of movie.frequency_ticks) {
      const y = this.getY(channel + 0.5);
      this.drawLine([[left - 4, y], [left, y]], theme.textColour);
      if (!view.isAxisShared) this.drawLabel(label, left - 7, y, "right");
    }
    for (const tickMs of computeTicks(...this.lagRangeMs, view.logLags, (right - left) / 60)) {
      const x = this.getX(tickMs);
      this.drawLine([[x, lagAxisY], [x, lagAxisY + 4]], theme.textColour);
      this.drawLabel(+tickMs.toFixed(2), x, lagAxisY + 13, "center");
    }
    this.drawLabel("Time interval (ms)", (left + right) / 2, lagAxisY + 32, "center");
    this.drawLabel(movie.title, right - 24, top - 12, "right", movie.ink); // offset to avoid the pitch marker
    context.save();
    context.rotate(-Math.PI / 2);
    if (!view.isAxisShared) this.drawLabel("Centre frequency (Hz)", -(top + bottom) / 2, 9, "center");
    context.restore();
    context.globalAlpha = spectralWidth > 52 ? 0.65 : 0; // hides profile titles that do not fit
    this.drawLabel(spectralWidth > 95 ? "Spectral profile" : "Spectral", spectralLeft, top - 12, "left");
    this.drawLabel(spectralWidth > 95 ? "Temporal profile" : "Temporal", spectralLeft, lagAxisY - 8, "left");
    context.globalAlpha = 1;
  }

  drawProfiles(movie) {
    const { left, right, top, bottom, lagAxisY, spectralLeft, spectralWidth, view } = this;
    const frameIndex = Math.min(view.frameIndex, movie.peaks.length - 1);
    const getRow = (values, length) => Array.from(values.subarray(frameIndex * length, (frameIndex + 1) * length));
    const temporalPoints = getRow(movie.temporal, movie.n_lags).map((value, lag) => [
      this.getX((lag + 0.5) * this.msPerLag),
      lagAxisY - (value / view.scales.temporal) * (this.temporalHeight - 3),
    ]);
    const spectralPoints = getRow(movie.spectral, this.nChannels).map((value, channel) => [
      spectralLeft + (value / view.scales.spectral) * (spectralWidth - 3),
      this.getY(channel + 0.5),
    ]);
    this.drawWithClip(left, bottom + MARGIN_PX.gap, right, lagAxisY, () =>
      this.drawArea(temporalPoints, ([x]) => [x, lagAxisY], movie.ink),
    );
    this.drawWithClip(spectralLeft, top, spectralLeft + spectralWidth, bottom, () =>
      this.drawArea(spectralPoints, ([, y]) => [spectralLeft, y], movie.ink),
    );
  }

  drawPitchMarker() {
    const { movie, top, context } = this;
    this.canvas.ariaLabel = `Auditory image ${movie.title}`;
    const pitchHz = movie.pitches_hz[this.frameIndex];
    const periodMs = 1000 / pitchHz;
    if (periodMs > this.lagRangeMs[0] && periodMs < this.lagRangeMs[1]) {
      const x = this.getX(periodMs);
      context.setLineDash([4, 4]);
      this.drawLine([[x, this.bottom], [x, this.lagAxisY]], this.theme.textColour);
      context.setLineDash([]);
      this.drawLabel("▼", x, top - 7, "center");
      const text = `pitch ${pitchHz.toFixed(0)} Hz · ${periodMs.toFixed(1)} ms`;
      this.canvas.ariaLabel += text;
      const isLabelRight = x + 10 + context.measureText(text).width < this.right;
      if (!movie.title) this.drawLabel(text, x + (isLabelRight ? 10 : -10), top - 10, isLabelRight ? "left" : "right");
      else this.drawLabel(text, this.right, this.bottom + MARGIN_PX.gap + 10, "right");
    }
  }

  /** Draw an arrow per formant on the spectral profile, labelled on its right or, if that would overflow, above. */
  drawFormants() {
    const { movie, frameIndex, context, spectralLeft, spectralWidth } = this;
    const nFormants = movie.formants_hz.length / movie.peaks.length;
    const spectralRight = spectralLeft + spectralWidth;
    for (let index = frameIndex * nFormants; index < (frameIndex + 1) * nFormants; index++) {
      const [formantHz, channel] = [movie.formants_hz[index], movie.formant_places[index]];
      if (!formantHz) continue;
      const level = movie.spectral[frameIndex * this.nChannels + Math.round(channel)] / this.view.scales.spectral;
      const x = spectralLeft + Math.min(level * (spectralWidth - 3) + 3, spectralWidth - 6);
      const y = this.getY(channel + 0.5);
      this.buildPath([[x, y], [x + 9, y - 5], [x + 9, y + 5]]);
      Object.assign(context, { fillStyle: this.theme.textColour }).fill();
      const label = Math.round(formantHz / 10) * 10;
      if (x + 42 < spectralRight) this.drawLabel(label, x + 12, y, "left");
      else if (spectralWidth > 70) this.drawLabel(label, spectralRight + 2, y - 15, "right");
      this.canvas.ariaLabel += `, formant ${formantHz.toFixed(0)} Hz`;
    }
  }

  drawBoxes() {
    const { context, view } = this;
    const drawOutline = (box, strokeStyle, lineWidth) =>
      Object.assign(context, { strokeStyle, lineWidth }).strokeRect(...this.getRectangle(box));
    this.drawWithClip(this.left - 1, this.top - 1, this.right + 1, this.bottom + 1, () => {
      // A single filled path gives shared edges the same opacity as other edges.
      context.beginPath();
      for (const [x, y, width, height] of (view.boxes ?? []).map((box) => this.getRectangle(box))) {
        for (const edgeX of [x, x + width]) context.rect(edgeX, y, 1, height);
        for (const edgeY of [y, y + height]) context.rect(x, edgeY, width, 1);
      }
      context.fillStyle = `rgba(255,255,255,${view.boxes?.length > 4 ? 0.25 : 0.8})`;
      context.fill();
      if (view.hoverBox) drawOutline(view.hoverBox, "white", 1.5);
      for (const { box, colour } of view.highlights ?? []) drawOutline(box, colour, 2.5);
      if (view.dragRangeMs) {
        const [startX, endX] = view.dragRangeMs.map(this.getX);
        context.fillStyle = "rgba(255,255,255,0.2)";
        context.fillRect(startX, this.top, endX - startX, this.bottom - this.top);
      }
    });
  }

  /** Convert a box to `[x, y, width, height]` in CSS pixels. */
  getRectangle([startLag, nLags, startChannel, nChannels]) {
    const [left, right] = [startLag, startLag + nLags].map((lag) => Math.round(this.getX(lag * this.msPerLag)));
    const [top, bottom] = [startChannel + nChannels, startChannel].map((channel) => Math.round(this.getY(channel)));
    return [left, top, right - left, bottom - top];
  }

  /** Return the smallest box that contains (`x`, `y`). The nearest centre channel breaks a tie. */
  findBox(x, y) {
    if (x < this.left || x > this.right) return undefined;
    const [lag, channel] = [this.getLagMs(x) / this.msPerLag, this.getChannel(y)];
    const isHit = ([startLag, nLags, startChannel, nChannels]) =>
      lag >= startLag && lag < startLag + nLags && channel >= startChannel && channel < startChannel + nChannels;
    const computeCost = ([, nLags, startChannel, nChannels]) =>
      nLags * nChannels + Math.abs(startChannel + nChannels / 2 - channel) / nChannels;
    return this.view.boxes?.filter(isHit).sort((a, b) => computeCost(a) - computeCost(b))[0];
  }

  drawWithClip(left, top, right, bottom, callback) {
    const { context } = this;
    context.save();
    context.beginPath();
    context.rect(left, top, right - left, bottom - top);
    context.clip();
    callback();
    context.restore();
  }

  buildPath(points) {
    this.context.beginPath();
    for (const [x, y] of points) this.context.lineTo(x, y);
  }

  drawLine(points, colour, lineWidth = 1) {
    this.buildPath(points);
    Object.assign(this.context, { strokeStyle: colour, lineWidth }).stroke();
  }

  drawArea(points, projectOnBaseline, colour) {
    this.buildPath([...points, projectOnBaseline(points.at(-1)), projectOnBaseline(points[0])]);
    Object.assign(this.context, { fillStyle: `${colour}33` }).fill();
    this.drawLine(points, colour, 1.5);
  }

  drawLabel(text, x, y, textAlign, colour = this.theme.textColour) {
    Object.assign(this.context, { textAlign, textBaseline: "middle", fillStyle: colour }).fillText(text, x, y);
  }
}

function computeTicks(low, high, isLog, maxIntervals) {
  const roundValues = [-2, -1, 0, 1, 2, 3].flatMap((exponent) => [1, 2, 5].map((digit) => digit * 10 ** exponent));
  if (isLog && high / low > 5) return roundValues.filter((value) => value >= low && value <= high);
  const step = roundValues.find((value) => (high - low) / value <= maxIntervals);
  const startIndex = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - startIndex + 1 }, (_, index) => (startIndex + index) * step);
}
