// Draws each element with a data-chart attribute, which holds a view.Chart.

import { plotOf } from "./chart-plot.js";
import { choosePeriods } from "./chart-period.js";
import { readAloud } from "./chart-reading.js";

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {string} style
 * @property {string} unit
 * @property {(number|null)[]} values
 * @property {(number|null)[]|null} low
 * @property {(number|null)[]|null} high
 */
/** @typedef {{x: number, label: string, detail: string}} Mark */
/** @typedef {{from: number, to: number, kind: string, detail: string, requests: string}} Span */
/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string} unit
 * @property {string} xLabel Empty for time.
 * @property {number[]} x
 * @property {string[]|null} names
 * @property {Series[]} series
 * @property {Mark[]|null} marks
 * @property {Span[]|null} spans
 * @property {number[]|null} logTicks
 * @property {Mark[]|null} ticks
 * @property {string[]|null} edges Those of the steps, if x is time.
 */
/** @typedef {import("./uplot/uPlot")} Plot */

/** @param {HTMLElement} element */
function draw(element) {
  /** @type {Chart} */
  const chart = JSON.parse(element.dataset.chart ?? "");
  const plot = plotOf(chart, element);
  const reading = readAloud(chart, plot, element);
  if (chart.edges) choosePeriods(chart.edges, plot, reading);

  const resizing = new ResizeObserver(() => {
    if (element.clientWidth !== plot.width) plot.setSize({ width: element.clientWidth, height: plot.height });
  });
  resizing.observe(element);
  // A canvas keeps the colours that it was drawn in.
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    resizing.disconnect();
    plot.destroy();
    element.replaceChildren();
    draw(element);
  }, { once: true });
}

for (const element of document.querySelectorAll("[data-chart]")) {
  if (element instanceof HTMLElement) draw(element);
}
