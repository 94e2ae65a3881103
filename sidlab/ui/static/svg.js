// SVG output for code that draws on a canvas.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const TEXT_ANCHORS = { left: "start", center: "middle", right: "end" };

/** Create an SVG element with `attributes` and `children`. */
export function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

let nClipPaths = 0;

/** The subset of CanvasRenderingContext2D that Panel and Pitchogram use, implemented with SVG elements. */
export class SvgContext {
  /** Append elements to `group`, and measure text with `canvasContext`. */
  constructor(group, canvasContext) {
    Object.assign(this, { group, groupStack: [], globalAlpha: 1, lineDash: [] });
    this.measureText = (text) => canvasContext.measureText(text);
  }

  appendElement(tag, attributes, ...children) {
    return this.group.appendChild(createSvgElement(tag, { opacity: this.globalAlpha, ...attributes }, ...children));
  }

  save() { this.groupStack.push(this.group); }
  restore() { this.group = this.groupStack.pop(); }
  rotate(radians) { this.group = this.appendElement("g", { transform: `rotate(${(radians * 180) / Math.PI})` }); }
  setLineDash(segments) { this.lineDash = segments; }
  beginPath() { this.pathData = ""; }
  lineTo(x, y) { this.pathData += `${this.pathData ? "L" : "M"}${x.toFixed(2)} ${y.toFixed(2)}`; }
  rect(x, y, width, height) { this.pathData += `M${x} ${y}h${width}v${height}h${-width}z`; }
  fill() { this.appendElement("path", { d: this.pathData, fill: this.fillStyle }); }
  fillRect(...bounds) { this.beginPath(); this.rect(...bounds); this.fill(); }
  strokeRect(...bounds) { this.beginPath(); this.rect(...bounds); this.stroke(); }

  stroke() {
    this.appendElement("path", {
      d: this.pathData,
      fill: "none",
      stroke: this.strokeStyle,
      "stroke-width": this.lineWidth,
      "stroke-dasharray": this.lineDash.join() || "none",
    });
  }

  clip() {
    const id = `clip-${nClipPaths++}`;
    this.appendElement("clipPath", { id }, createSvgElement("path", { d: this.pathData }));
    this.group = this.appendElement("g", { "clip-path": `url(#${id})` });
  }

  fillText(text, x, y) {
    const style = { fill: this.fillStyle, style: `font: ${this.font}`, "text-anchor": TEXT_ANCHORS[this.textAlign] };
    this.appendElement("text", { x, y, dy: "0.33em", ...style }, String(text));
  }

  drawImage(canvas, x, y, width, height) {
    const image = this.appendElement("image", { x, y, width, height, preserveAspectRatio: "none" });
    image.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", canvas.toDataURL());
  }
}
