// Plotly chart component. ui/widgets/chart.py documents its events.
import { createElement, createEntryPoint, downloadBlob, getTheme, incrementCounter, observeAppearance } from "./common.js";

const plotlyLoadPromise = new Promise((onload) =>
  document.head.append(createElement("script", { src: "/sidlab/plotly.js", onload })),
);

/** A Plotly figure with export buttons. `update` takes `{figure, name, height, events, npz}`; `figure` is JSON. */
export class Chart {
  constructor() {
    this.plot = createElement("div");
    const createSaveButton = (format) =>
      createElement("button", { title: `Save as ${format}`, onclick: () => this.saveFile(format.toLowerCase()) }, format);
    this.npzButton = createSaveButton("NPZ");
    const buttons = [...["PNG", "SVG", "CSV"].map(createSaveButton), this.npzButton];
    const toolbar = createElement("div", { className: "sidlab-save" }, ...buttons);
    this.root = createElement("div", { className: "sidlab-chart" }, this.plot, toolbar);
    observeAppearance(this.root, () => this.drawFigure());
  }

  update(data) {
    this.data = data;
    this.npzButton.hidden = !data.npz;
    this.drawFigure();
  }

  hasHandler(eventName) {
    return this.data.events.includes(eventName);
  }

  async drawFigure() {
    this.root.style.minHeight = `${this.data.height}px`;
    await plotlyLoadPromise;
    const { textColour } = getTheme(this.root);
    const renderKey = [this.data.figure, textColour, this.root.clientWidth].join();
    if (renderKey === this.renderKey || !this.root.clientWidth) return;
    this.renderKey = renderKey;
    const { data, layout } = JSON.parse(this.data.figure);
    layout.font = { ...layout.font, color: textColour };
    layout.width = this.root.clientWidth;
    layout.uirevision ??= this.hasHandler("zoom") ? String(layout.xaxis.range) : "constant";
    if (this.hasHandler("select")) Object.assign(layout, { dragmode: "select", selectdirection: "any" });
    const config = { displayModeBar: false, showTips: false, doubleClick: this.hasHandler("zoom") ? false : "reset" };
    await Plotly.react(this.plot, data, layout, config);
    if (!this.hasListeners) this.addListeners();
    incrementCounter(this.root, "drawn");
  }

  addListeners() {
    this.hasListeners = true;
    const forwardEvent = (plotlyName, eventName, getValue) =>
      this.plot.on(`plotly_${plotlyName}`, (details) => {
        const value = this.hasHandler(eventName) && getValue(details);
        if (value) this.sendEvent(eventName, value);
      });
    forwardEvent("click", "click", ({ points: [{ x, y, customdata, curveNumber }] }) => {
      return { x, y, customdata: ArrayBuffer.isView(customdata) ? [...customdata] : customdata, trace: curveNumber };
    });
    forwardEvent("relayout", "zoom", (changes) => "xaxis.range[0]" in changes && this.plot.layout.xaxis.range);
    forwardEvent("doubleclick", "zoom", () => []);
    forwardEvent("selected", "select", (selection) => {
      if (!selection?.range) return null;
      setTimeout(() => Plotly.relayout(this.plot, { selections: [] }));
      return selection.range;
    });
  }

  async saveFile(format) {
    const fileName = `sidlab-${this.data.name}.${format}`;
    if (format === "npz") return createElement("a", { href: this.data.npz, download: fileName }).click();
    if (format === "csv") return downloadBlob(new Blob(["\ufeff", formatCsv(this.plot._fullData)]), fileName);
    const layout = { ...this.plot.layout, paper_bgcolor: getTheme(this.root).backgroundColour };
    const size = { width: layout.width, height: layout.height, scale: format === "png" ? 2 : 1 };
    const url = await Plotly.toImage({ data: this.plot.data, layout }, { format, ...size });
    downloadBlob(await (await fetch(url)).blob(), fileName);
  }
}

/** Format `value` as a CSV cell. Text loses its markup, and is escaped so that a spreadsheet runs no formula. */
function formatCell(value) {
  if (typeof value !== "string") return Number.isFinite(value) ? +value.toPrecision(7) : "";
  const text = new DOMParser().parseFromString(value, "text/html").body.textContent;
  return `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
}

/**
 * Format `traces` as CSV with the columns series, x, y and z. `meta.y` replaces the plotted y values.
 * If `meta.stacked` is set, the trace concatenates one line per `meta.y` value, each multiplied by the gain
 * `meta.stacked` and offset by its index.
 */
function formatCsv(traces) {
  const rows = ["series,x,y,z"];
  for (const trace of traces.filter(({ meta }) => meta?.is_data !== false)) {
    const seriesName = formatCell(trace.name);
    const getCoordinate = (axis, index) =>
      trace.meta?.[axis]?.[index] ?? trace[axis]?.[index] ?? (trace[`${axis}0`] ?? 0) + index * (trace[`d${axis}`] ?? 1);
    const addRow = (xIndex, yIndex, z) =>
      rows.push([seriesName, ...[getCoordinate("x", xIndex), getCoordinate("y", yIndex), z].map(formatCell)]);
    if (trace.z) trace.z.forEach((row, yIndex) => row.forEach((z, xIndex) => addRow(xIndex, yIndex, z)));
    else if (trace.meta?.stacked)
      trace.y.forEach((y, index) => {
        const lineIndex = Math.floor((index * trace.meta.y.length) / trace.y.length);
        if (Number.isFinite(y)) addRow(index, lineIndex, (y - lineIndex) / trace.meta.stacked);
      });
    else (trace.y ?? trace.x ?? []).forEach((_, index) => addRow(index, index));
  }
  return rows.filter((row) => row[1] !== "").join("\r\n"); // an empty x marks a gap in a line
}

export default createEntryPoint(Chart);
