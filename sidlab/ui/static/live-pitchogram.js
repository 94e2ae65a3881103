// Scrolling pitchogram of the Live page. The server computes all values; this module only draws them.
import { createElement, getTheme, resetCanvas } from "./common.js";

const MARGIN_PX = { left: 58, top: 24, bottom: 42, right: 10 };
const TICKS_HZ = [10, 20, 30, 50, 100, 200, 300, 500, 1000];

/** A canvas with the most recent pitchogram columns and the pitch track. */
export class Pitchogram {
  canvas = createElement("canvas", { role: "img", ariaLabel: "Pitchogram" });
  bufferCanvas = createElement("canvas");

  clearColumns() {
    this.image = null;
  }

  /** Scroll left and append the columns of `snapshot`, a message built by plots/live.py. */
  appendColumns(snapshot) {
    this.snapshot = snapshot;
    const { columns, n_columns: width, n_rows: height, pitches_hz: newPitchesHz, movie } = snapshot;
    const palette = new Uint32Array(movie.colours.buffer, movie.colours.byteOffset, 256);
    if (!this.image) {
      this.image = new ImageData(width, height);
      this.pixels = new Uint32Array(this.image.data.buffer).fill(palette[0]);
      this.pitchesHz = new Float32Array(width).fill(NaN);
    }
    const startColumn = width - newPitchesHz.length;
    this.pitchesHz.copyWithin(0, newPitchesHz.length).set(newPitchesHz, startColumn);
    this.pixels.copyWithin(0, newPitchesHz.length); // the new columns overwrite pixels that wrap to the previous row
    for (let row = 0; row < height; row++) {
      for (let column = startColumn; column < width; column++) {
        this.pixels[row * width + column] = palette[columns[(column - startColumn) * height + row]];
      }
    }
    Object.assign(this.bufferCanvas, { width, height }).getContext("2d").putImageData(this.image, 0, 0);
  }

  drawCanvas() {
    this.drawContent(resetCanvas(this.canvas));
  }

  /** Draw the image, pitch track and axes on `context`, a canvas 2D context or an SvgContext. */
  drawContent(context) {
    const { canvas, snapshot, pitchesHz } = this;
    const { left, top } = MARGIN_PX;
    const [right, bottom] = [canvas.clientWidth - MARGIN_PX.right, canvas.clientHeight - MARGIN_PX.bottom];
    const [minLagMs, maxLagMs] = snapshot.lag_range_ms;
    const getY = (frequencyHz) =>
      top + (Math.log(1000 / frequencyHz / minLagMs) / Math.log(maxLagMs / minLagMs)) * (bottom - top);
    const isVisible = (frequencyHz) => getY(frequencyHz) > top - 0.5 && getY(frequencyHz) < bottom;
    context.drawImage(this.bufferCanvas, left, top, right - left, bottom - top);
    context.fillStyle = "#7fe7ff";
    pitchesHz.forEach((pitchHz, column) => {
      const x = left + (column / pitchesHz.length) * (right - left - 1);
      if (isVisible(pitchHz)) context.fillRect(x, getY(pitchHz) - 1, 2, 2);
    });

    const { fontFamily, textColour } = getTheme(canvas);
    Object.assign(context, { font: `13px ${fontFamily}`, textBaseline: "middle", fillStyle: textColour });
    const drawLabel = (text, x, y, textAlign) => Object.assign(context, { textAlign }).fillText(text, x, y);
    for (const tickHz of TICKS_HZ.filter(isVisible)) {
      context.fillRect(left - 4, getY(tickHz), 4, 1);
      drawLabel(tickHz, left - 7, getY(tickHz), "right");
    }
    for (let ageS = 0; ageS <= snapshot.span_s; ageS++) {
      const x = right - (ageS / snapshot.span_s) * (right - left);
      context.fillRect(x - 1, bottom, 1, 4);
      drawLabel(ageS, x, bottom + 13, "center");
    }
    drawLabel("Seconds ago", (left + right) / 2, bottom + 32, "center");
    drawLabel("Pitchogram, with the pitch dotted", left, top - 12, "left");
    context.rotate(-Math.PI / 2);
    drawLabel("1 / time interval (Hz)", -(top + bottom) / 2, 16, "center");
  }
}
