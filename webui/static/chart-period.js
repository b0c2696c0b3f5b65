// Lets a drag across a chart over time, or Shift and the arrow keys, choose the page's period.

import { cover } from "./chart-overlays.js";

// A shorter drag, in pixels, is a tap that wobbled.
const shortestDrag = 8;

/**
 * @param {string[]} edges
 * @param {import("./charts.js").Plot} plot
 * @param {import("./chart-reading.js").Reading} reading
 */
export function choosePeriods(edges, plot, reading) {
  const { slider, readout } = reading;
  const shade = Object.assign(document.createElement("div"), { className: "chosen", hidden: true });
  plot.over.append(shade);
  /**
   * The step at which the choice began, while one is being made.
   * @type {number|null}
   */
  let anchor = null;
  /** @type {{x: number, index: number}|null} */
  let pressed = null;

  const chosen = () => [Math.min(anchor ?? reading.index, reading.index), Math.max(anchor ?? 0, reading.index) + 1];

  /** @param {number} start */
  function extend(start) {
    anchor ??= start;
    const [from, to] = chosen();
    shade.hidden = false;
    cover(shade, from / (edges.length - 1), to / (edges.length - 1));
    const [first, last] = [from, to].map((i) => edges[i].slice(0, 19).replace("T", " ").replace(/:00$/, ""));
    readout.textContent = `Choosing ${first} to ${last}`;
    slider.ariaValueText = readout.textContent;
  }

  function cancel() {
    anchor = null;
    pressed = null;
    shade.hidden = true;
  }

  function go() {
    const [from, to] = chosen();
    const url = new URL(location.href);
    url.searchParams.delete("since");
    url.searchParams.set("from", edges[from]);
    url.searchParams.set("to", edges[to]);
    url.hash = document.getElementById("then") ? "then" : "";
    cancel();
    location.assign(url);
  }

  slider.addEventListener("pointerdown", (event) => {
    cancel();
    if (event.button !== 0) return;
    pressed = { x: event.clientX, index: reading.index };
    slider.setPointerCapture(event.pointerId);
  });
  plot.over.addEventListener("pointermove", (event) => {
    if (pressed && (anchor !== null || Math.abs(event.clientX - pressed.x) >= shortestDrag)) extend(pressed.index);
  });
  slider.addEventListener("pointerup", () => (pressed && anchor !== null ? go() : cancel()));
  // A touch that turns out to scroll the page is cancelled.
  slider.addEventListener("pointercancel", cancel);
  slider.addEventListener("blur", cancel);
  slider.addEventListener("step", (event) => {
    const { from, extending } = /** @type {CustomEvent<{from: number, extending: boolean}>} */ (event).detail;
    if (extending) extend(from);
    else cancel();
  });
  slider.addEventListener("keydown", (event) => {
    if (event.key === "Enter") go();
    if (event.key === "Escape" && anchor !== null) {
      cancel();
      readout.textContent = "Nothing is chosen.";
      slider.ariaValueText = readout.textContent;
    }
  });
}
