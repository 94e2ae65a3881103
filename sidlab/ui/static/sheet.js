// Exports a row of panels as one image file. A panel has a `canvas` and a `drawContent(context)` method.
import { createElement, getTheme } from "./common.js";
import { createSvgElement, SvgContext } from "./svg.js";

/** Redraw `panels` side by side, and return the result as an SVG Blob. */
export function exportSvg(panels) {
  const width = panels.reduce((sum, { canvas }) => sum + canvas.clientWidth, 0);
  const height = panels[0].canvas.clientHeight;
  const background = createSvgElement("rect", { width, height, fill: getTheme(panels[0].canvas).backgroundColour });
  const root = createSvgElement("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, background);
  let x = 0;
  for (const panel of panels) {
    const group = root.appendChild(createSvgElement("g", { transform: `translate(${x})` }));
    panel.drawContent(new SvgContext(group, panel.canvas.getContext("2d")));
    x += panel.canvas.clientWidth;
  }
  return new Blob([new XMLSerializer().serializeToString(root)], { type: "image/svg+xml" });
}

/** Copy the canvases of `panels` side by side, and return a promise of a PNG Blob. */
export function exportPng(panels) {
  const width = panels.reduce((sum, { canvas }) => sum + canvas.width, 0);
  const outputCanvas = createElement("canvas", { width, height: panels[0].canvas.height });
  const context = outputCanvas.getContext("2d");
  context.fillStyle = getTheme(panels[0].canvas).backgroundColour;
  context.fillRect(0, 0, width, outputCanvas.height);
  let x = 0;
  for (const { canvas } of panels) {
    context.drawImage(canvas, x, 0);
    x += canvas.width;
  }
  return new Promise((resolve) => outputCanvas.toBlob(resolve));
}
