// Draggable verification threshold. ui/views/verification/threshold.py precomputes the error counts, so a drag
// needs no request to the server.
import { Chart } from "./chart.js";
import { clampValue, createElement, createEntryPoint } from "./common.js";

const N_SLIDER_STEPS = 200;
const MIN_LABEL_WIDTH_FRACTION = 0.15;

class ThresholdView {
  constructor() {
    [this.scoreChart, this.errorChart] = [new Chart(), new Chart()];
    this.slider = createElement("input", { type: "range", min: 0, max: N_SLIDER_STEPS, ariaLabel: "Move the threshold" });
    this.slider.oninput = () => this.setThreshold(this.slider.value / N_SLIDER_STEPS);
    this.slider.onchange = () => this.sendThreshold();
    const dragArea = createElement("div", { className: "sidlab-drag-area" });
    const handleDrag = ({ clientX }) => {
      const { left, width } = dragArea.getBoundingClientRect();
      this.setThreshold(clampValue((clientX - left) / width, 0, 1));
    };
    dragArea.onpointerdown = (event) => (dragArea.setPointerCapture(event.pointerId), handleDrag(event));
    dragArea.onpointermove = (event) => dragArea.hasPointerCapture(event.pointerId) && handleDrag(event);
    dragArea.onpointerup = () => (this.slider.focus({ preventScroll: true }), this.sendThreshold());
    this.rateOutputs = ["misses", "alarms"].map((name) => createElement("output", { className: `sidlab-${name}` }));
    const scoreColumn = createElement(
      "div",
      {},
      createElement("div", { className: "sidlab-error-rates" }, ...this.rateOutputs),
      createElement("div", {}, this.scoreChart.root, dragArea),
      this.slider,
    );
    this.root = createElement("div", { className: "sidlab-threshold" }, scoreColumn, this.errorChart.root);
    this.sentThresholds = new Set();
  }

  update(data) {
    // The server echoes each threshold that was sent; a late echo must not replace a newer value.
    if (!this.sentThresholds.has(data.at) || data.id !== this.data?.id) {
      this.threshold = data.at;
      this.sentThresholds.clear();
    }
    this.data = data;
    this.figures = data.figures.map((figure) => JSON.parse(figure));
    this.drawCharts();
  }

  /** Move the threshold to `fraction` (0 to 1) of the score range. */
  setThreshold(fraction) {
    const [low, high] = this.data.range;
    this.threshold = +(low + fraction * (high - low)).toPrecision(6);
    this.animationId ??= requestAnimationFrame(() => ((this.animationId = null), this.drawCharts()));
  }

  sendThreshold() {
    this.sentThresholds.add(this.threshold);
    this.sendEvent("rest", { at: this.threshold });
  }

  drawCharts() {
    const { threshold, data, figures } = this;
    const [low, high] = data.range;
    const outcomeIndex = data.thresholds.findIndex((candidate) => candidate >= threshold);
    const [nMisses, nFalseAlarms, x, y] = data.outcomes.at(outcomeIndex);
    const texts = [
      [nMisses, data.n_targets, "misses", "true claims turned away"],
      [nFalseAlarms, data.n_impostors, "false alarms", "false claims let in"],
    ].map(([nErrors, nTrials, name, description]) => [
      `${((100 * nErrors) / nTrials).toFixed(1)}% ${name}`,
      `${nErrors} of ${nTrials} ${description}`,
    ]);
    texts.forEach(([rate, counts], index) => this.rateOutputs[index].replaceChildren(createElement("b", {}, rate), counts));
    this.slider.value = (N_SLIDER_STEPS * (threshold - low)) / (high - low);
    this.slider.ariaValueText = texts.map(([rate]) => rate).join(", ");

    const { shapes, annotations } = figures[0].layout;
    Object.assign(shapes[0], { x0: threshold, x1: threshold });
    Object.assign(shapes[1], { x0: threshold });
    const labelX = clampValue(threshold, low, high);
    const fraction = (labelX - low) / (high - low);
    [fraction, 1 - fraction].forEach((widthFraction, index) =>
      Object.assign(annotations[index], { x: labelX, visible: widthFraction > MIN_LABEL_WIDTH_FRACTION }),
    );
    Object.assign(figures[1].data.at(-1), { x: [x], y: [y] });
    [this.scoreChart, this.errorChart].forEach((chart, index) => {
      const figure = figures[index];
      chart.update({ figure: JSON.stringify(figure), name: data.names[index], height: figure.layout.height, events: [] });
    });
  }
}

export default createEntryPoint(ThresholdView);
