// Draws each element with a data-chart attribute, which holds a view.Chart.

/** @typedef {import("./uplot/uPlot")} Plot */
/** @typedef {{name: string, style: string, values: (number|null)[], unit: string}} Series */
/** @typedef {{x: number, label: string, detail: string}} Mark */
/**
 * @typedef {object} Chart
 * @property {string} unit
 * @property {string} xLabel Empty for time.
 * @property {number[]} x
 * @property {string[]|null} names
 * @property {Series[]} series
 * @property {Mark[]|null} marks
 * @property {number} zoneOffset The report's zone, in seconds east of UTC.
 */

const uPlot = /** @type {typeof import("./uplot/uPlot")} */ (Reflect.get(window, "uPlot"));
const height = 200;
const font = `11px ${getComputedStyle(document.body).fontFamily}`;

/** @param {string} name */
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** @param {number} value */
const spell = (value) => value.toLocaleString("en", { maximumFractionDigits: 6 });

/**
 * @param {Chart} chart
 * @param {Series} series
 * @returns {import("./uplot/uPlot").Series}
 */
function style(chart, series) {
  const base = { scale: series.unit ? "own" : "y", stroke: colour("accent"), width: 1.5, points: { show: false } };
  const bars = uPlot.paths.bars?.({ size: [chart.names ? 0.5 : 0.9, 60] });
  /** @param {string} name */
  const dots = (name) => ({ ...base, paths: () => null, points: { show: true, size: 4, width: 0, fill: colour(name) } });
  switch (series.style) {
    case "bars":
      return { ...base, paths: bars, width: 0, fill: colour("accent") };
    case "shade":
      return { ...base, paths: bars, width: 1, fill: colour("wash") };
    case "bad":
      return { ...base, paths: bars, stroke: colour("bad") };
    case "dashed":
      return { ...base, stroke: colour("ink"), width: 1, dash: [10, 8] };
    case "dots":
      return dots("warn");
    case "cloud":
      return dots("accent");
  }
  // A value between two gaps has no line, so it needs a point.
  const lonely = series.values.flatMap((v, i, all) => (v !== null && (all[i - 1] ?? null) === null && (all[i + 1] ?? null) === null ? [i] : []));
  const points = chart.names ? { show: true, size: 7 } : { show: false, filter: lonely, size: 5 };
  return { ...base, fill: series.style === "area" ? colour("wash") : undefined, points: { ...points, fill: colour("accent") } };
}

/**
 * @param {Plot} plot
 * @param {Mark[]} marks
 */
function drawMarks(plot, marks) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.font = font.replace("11", String(11 * uPlot.pxRatio));
  ctx.strokeStyle = ctx.fillStyle = colour("soft");
  ctx.lineWidth = uPlot.pxRatio;
  ctx.setLineDash([2 * uPlot.pxRatio, 3 * uPlot.pxRatio]);
  ctx.textBaseline = "bottom";
  let taken = -Infinity;
  for (const mark of marks.toSorted((a, b) => a.x - b.x)) {
    const x = plot.valToPos(mark.x, "x", true);
    if (x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.beginPath();
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
    // A label moves aside rather than cover the last one or leave the canvas.
    const { width } = ctx.measureText(mark.label);
    const left = Math.min(Math.max(x - width / 2, taken + 6), ctx.canvas.width - width);
    ctx.textAlign = "left";
    ctx.fillText(mark.label, left, bbox.top - 2);
    taken = left + width;
  }
  ctx.restore();
}

/**
 * Says what is under the pointer.
 * @param {Chart} chart
 * @param {Plot} plot
 */
function readout(chart, plot) {
  const { idx: i, left = -99 } = plot.cursor;
  if (i == null) return "";
  const mark = chart.marks?.find((m) => m.detail && Math.abs(plot.valToPos(m.x, "x") - left) < 5);
  if (mark) return mark.detail;
  const where = chart.xLabel
    ? (chart.names?.[i] ?? spell(Math.round(chart.x[i])))
    : new Date((chart.x[i] + chart.zoneOffset) * 1000).toISOString().slice(0, 16).replace("T", " ");
  const values = chart.series.flatMap((s) => {
    const value = s.values[i];
    return value === null ? [] : [`${s.name} ${spell(value)} ${s.unit || chart.unit}`];
  });
  return [where, ...values].join(" · ");
}

/**
 * @param {Chart} chart
 * @returns {import("./uplot/uPlot").Axis[]}
 */
function axes(chart) {
  const axis = { stroke: colour("soft"), font, labelFont: font, ticks: { show: false }, grid: { show: false } };
  /** @type {import("./uplot/uPlot").Axis} */
  const x = { ...axis, size: 26, space: 70, label: chart.xLabel || undefined, labelSize: 16 };
  if (chart.names) {
    Object.assign(x, { splits: chart.x, values: chart.names });
  } else if (!chart.xLabel) {
    x.values = [[86400, "{MMM} {D}"], [60, "{HH}:{mm}"], [1, "{HH}:{mm}:{ss}"]];
  }
  const y = { ...axis, size: 50, grid: { stroke: colour("rule"), width: 1 } };
  const own = chart.series.find((s) => s.unit);
  return own ? [x, y, { ...axis, scale: "own", side: 1, values: (_, ticks) => ticks.map((t) => t + own.unit) }] : [x, y];
}

/** @param {HTMLElement} element */
function draw(element) {
  /** @type {Chart} */
  const chart = JSON.parse(element.dataset.chart ?? "");
  const line = Object.assign(document.createElement("p"), { className: "readout" });
  /** @type {import("./uplot/uPlot").Range.Function} */
  const fromZero = (_plot, _min, max) => [0, (max || 1) * 1.08];
  const [first, last] = [chart.x[0], chart.x[chart.x.length - 1]];
  const margin = chart.names ? 0.5 : 0;
  const plot = new uPlot(
    {
      width: element.clientWidth,
      height,
      padding: [20, chart.series.some((s) => s.unit) ? 0 : 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false } },
      tzDate: (seconds) => uPlot.tzDate(new Date((seconds + chart.zoneOffset) * 1000), "Etc/UTC"),
      scales: {
        x: { time: !chart.xLabel, range: chart.xLabel && !chart.names ? [0, last * 1.02 || 1] : [first - margin, Math.max(last + margin, first + 0.5)] },
        y: { range: fromZero },
        own: { range: fromZero },
      },
      axes: axes(chart),
      series: [{}, ...chart.series.map((s) => style(chart, s))],
      hooks: {
        draw: [(p) => drawMarks(p, chart.marks ?? [])],
        setCursor: [(p) => (line.textContent = readout(chart, p))],
      },
    },
    [chart.x, ...chart.series.map((s) => s.values)],
    element,
  );
  element.append(line);
  const resizing = new ResizeObserver(() => element.clientWidth !== plot.width && plot.setSize({ width: element.clientWidth, height }));
  resizing.observe(element);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    resizing.disconnect();
    plot.destroy();
    line.remove();
    draw(element);
  }, { once: true });
}

for (const element of document.querySelectorAll("[data-chart]")) {
  if (element instanceof HTMLElement) draw(element);
}
