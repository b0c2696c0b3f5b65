// Sets up uPlot for a chart: its axes, and a look for each style of series.

import { drawBands, drawMarks, placeSpans } from "./chart-overlays.js";

/** @typedef {import("./charts.js").Chart} Chart */
/** @typedef {import("./charts.js").Series} Series */

const uPlot = /** @type {typeof import("./uplot/uPlot")} */ (Reflect.get(window, "uPlot"));
const font = `11px ${getComputedStyle(document.body).fontFamily}`;

/** @param {string} name */
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** @param {Series} series */
const stacks = (series) => series.style.startsWith("layer-");

/**
 * Raises each layer by those before it. The highest comes first, so that the lower are drawn over it.
 * @param {Series[]} all
 */
function stacked(all) {
  /** @type {Series[]} */
  const layers = [];
  for (const series of all.filter(stacks)) {
    const values = series.values.map((v, i) => (v === null ? null : v + (layers[0]?.values[i] ?? 0)));
    layers.unshift({ ...series, values });
  }
  return [...layers, ...all.filter((series) => !stacks(series))];
}

/**
 * @param {Chart} chart
 * @param {Series} series
 * @returns {import("./uplot/uPlot").Series}
 */
function look(chart, series) {
  const named = chart.names && !chart.edges;
  const base = {
    scale: series.unit ? "own" : "y",
    stroke: colour("accent"),
    width: 1.5,
    spanGaps: chart.logTicks !== null,
    points: { show: false },
  };
  const bars = uPlot.paths.bars?.({ size: [named ? 0.5 : 0.9, 60] });
  /** @type {(name: string, size: number) => import("./uplot/uPlot").Series} */
  const dots = (name, size) => ({
    ...base,
    paths: () => null,
    points: { show: true, size, width: 0, fill: colour(name) },
  });
  if (stacks(series)) return { ...base, paths: bars, width: 0, fill: colour(series.style) };
  switch (series.style) {
    case "bars":
      return { ...base, paths: bars, width: 0, fill: colour("accent") };
    case "shade":
      return { ...base, paths: bars, width: 1, fill: colour("wash") };
    case "bad":
      return { ...base, paths: bars, stroke: colour("bad") };
    case "backdrop":
      return { ...base, stroke: colour("backdrop"), width: 1, fill: colour("backdrop") };
    case "dashed":
      return { ...base, stroke: colour("ink"), width: 1, dash: [5 * uPlot.pxRatio, 4 * uPlot.pxRatio] };
    case "median":
      return { ...base, stroke: colour("soft"), width: 1 };
    case "peak":
      return { ...base, stroke: colour("warn") };
    case "extrapolated":
      return { ...dots("warn", 10), alpha: 0.6 };
    case "overloaded":
      return dots("bad", 6);
    case "dots":
      return dots("warn", 4);
    case "cloud":
      return dots("accent", 4);
  }
  // A value between two gaps has no line, so it needs a point.
  const known = (/** @type {number} */ i) => (series.values[i] ?? null) !== null;
  const lonely = [...series.values.keys()].filter((i) => known(i) && !known(i - 1) && !known(i + 1));
  const points = named ? { show: true, size: 7 } : { show: false, filter: lonely, size: 5 };
  const fill = series.style === "area" ? colour("wash") : undefined;
  return { ...base, fill, points: { ...points, fill: colour("accent") } };
}

/** @param {number} value */
export const spell = (value) => value.toLocaleString("en", { maximumFractionDigits: 6 });

/**
 * @param {Chart} chart
 * @returns {import("./uplot/uPlot").Axis[]}
 */
function axes(chart) {
  const axis = { stroke: colour("soft"), font, labelFont: font, ticks: { show: false }, grid: { show: false } };
  /** @type {import("./uplot/uPlot").Axis} */
  const x = { ...axis, size: 26, space: 70, label: chart.xLabel || undefined, labelSize: 16 };
  if (chart.edges) {
    const ticks = chart.ticks ?? [];
    x.splits = ticks.map((t) => t.x);
    // Where they would touch, every second one is left out.
    x.values = (plot) => ticks.map((t, i) => (i % 2 && plot.width < 70 + 52 * ticks.length ? null : t.label));
  } else if (chart.names) {
    Object.assign(x, { splits: chart.x, values: () => chart.names });
  }
  /** @type {import("./uplot/uPlot").Axis} */
  const y = { ...axis, size: 50, grid: { stroke: colour("rule"), width: 1 }, values: (_, ticks) => ticks.map(spell) };
  if (chart.logTicks) Object.assign(y, { splits: chart.logTicks, filter: () => chart.logTicks });
  const own = chart.series.find((s) => s.unit);
  if (!own) return [x, y];
  return [x, y, { ...axis, scale: "own", side: 1, values: (_, ticks) => ticks.map((t) => t + own.unit) }];
}

/**
 * @param {Chart} chart
 * @returns {[number, number]}
 */
function xRange({ x, edges, names }) {
  const last = x[x.length - 1];
  if (edges) return [Date.parse(edges[0]) / 1000, Date.parse(edges[edges.length - 1]) / 1000];
  return names ? [x[0] - 0.5, last + 0.5] : [0, last * 1.02 || 1];
}

/**
 * @param {Chart} chart
 * @param {HTMLElement} element
 */
export function plotOf(chart, element) {
  const series = stacked(chart.series);
  const log = chart.logTicks;
  /** @type {import("./uplot/uPlot").Scale} */
  const fromZero = { range: (_plot, _min, max) => [0, (max || 1) * 1.08] };
  // A logarithmic axis has no place for 0.
  const onAxis = (/** @type {number|null} */ v) => (v === null || !log ? v : Math.max(v, log[0]));
  const plot = new uPlot(
    {
      width: element.clientWidth,
      height: 200,
      padding: [20, series.some((s) => s.unit) ? 0 : 18, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      select: { show: false, left: 0, top: 0, width: 0, height: 0 },
      scales: {
        x: { time: false, range: xRange(chart) },
        y: log ? { distr: 3, range: () => [log[0], log[log.length - 1]] } : fromZero,
        own: fromZero,
      },
      axes: axes(chart),
      series: [{}, ...series.map((s) => look(chart, s))],
      hooks: {
        drawAxes: [(p) => drawBands(p, chart, colour("wash"))],
        draw: [(p) => drawMarks(p, chart.marks ?? [], font, colour("soft"))],
      },
    },
    [chart.x, ...series.map((s) => s.values.map(onAxis))],
    element,
  );
  placeSpans(plot, chart.spans ?? [], xRange(chart));
  return plot;
}
