// DOM, theme and transfer functions shared by the components.

const ARRAY_TYPES = { uint8: Uint8Array, float32: Float32Array };
const OBJECT_URL_LIFETIME_MS = 10000;

/** Create an HTML element with `properties` and `children`. String children are never parsed as markup. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Create the entry point of a Streamlit component.
 * @param {Function} View Class with a `root` element and `update(data)`, instantiated once per parent element.
 *   The instance is given `sendEvent(name, value)`, which calls the Python handler of that name.
 */
export function createEntryPoint(View) {
  return (component) => {
    const parent = component.parentElement;
    if (!parent.view?.root.isConnected) {
      parent.view = new View(component);
      parent.append(parent.view.root);
    }
    // Updates that were queued while the script loaded arrive in any order.
    if (component.data.since < parent.updateTimestamp) return;
    parent.updateTimestamp = component.data.since;
    parent.view.sendEvent = component.setTriggerValue;
    parent.view.update(component.data);
  };
}

/** Call `callback` when `element` is resized or the theme changes (detected by a colour transition in app.css). */
export function observeAppearance(element, callback) {
  new ResizeObserver(() => element.isConnected && element.clientWidth && callback()).observe(element);
  element.addEventListener("transitionend", (event) => event.target === element && callback());
}

/** Return the computed `textColour`, `fontFamily` and `backgroundColour` of `element`. */
export function getTheme(element) {
  const style = getComputedStyle(element);
  const backgroundColour = style.getPropertyValue("--st-background-color").trim();
  return { textColour: style.color, fontFamily: style.fontFamily, backgroundColour };
}

/** Increment the attribute `data-<name>` of `element`. Tests and benchmarks detect a redraw by it. */
export function incrementCounter(element, name) {
  element.dataset[name] = Number(element.dataset[name] ?? 0) + 1;
}

/** Limit `value` to the range from `low` to `high`. */
export function clampValue(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/** Resize and clear `canvas` for the device pixel ratio, and return a 2D context that is scaled to CSS pixels. */
export function resetCanvas(canvas) {
  const { clientWidth, clientHeight } = canvas;
  Object.assign(canvas, { width: clientWidth * devicePixelRatio, height: clientHeight * devicePixelRatio });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** Start a browser download of `blob` as `fileName`. */
export function downloadBlob(blob, fileName) {
  const link = createElement("a", { href: URL.createObjectURL(blob), download: fileName });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
}

/**
 * Fetch a deferred download (see ui/server/routes.py) from `url` as an ArrayBuffer.
 * @throws {Error} With a message for the user, if the computation failed or `url` has expired.
 */
export async function fetchBuffer(url) {
  const response = await fetch(url);
  if (response.status !== 200) throw new Error((await response.text()) || "This has expired; reload the page.");
  return response.arrayBuffer();
}

/** Decode a message of ui/server/serialisation.py. Arrays in the result are typed views of `buffer`. */
export function unpackMessage(buffer) {
  const dataOffset = 4 + new DataView(buffer).getUint32(0, true);
  const header = new TextDecoder().decode(new Uint8Array(buffer, 4, dataOffset - 4));
  return JSON.parse(header, (_, value) =>
    value?.dtype ? new ARRAY_TYPES[value.dtype](buffer, dataOffset + value.offset, value.size) : value,
  );
}
