// What a chart shows besides its series: ranges, marks and incidents.

/** @typedef {import("./charts.js").Plot} Plot */

/**
 * Shades the range of each series that has one.
 * @param {Plot} plot
 * @param {import("./charts.js").Chart} chart
 * @param {string} colour
 */
export function drawBands(plot, chart, colour) {
  const least = chart.logTicks?.[0] ?? 0;
  /** @param {(number|null)[]|null} values */
  const points = (values) => (values ?? []).flatMap((v, i) => (v === null ? [] : [{
    x: plot.valToPos(chart.x[i], "x", true),
    y: plot.valToPos(Math.max(v, least), "y", true),
  }]));
  plot.ctx.save();
  plot.ctx.fillStyle = colour;
  for (const { low, high } of chart.series) {
    const outline = new Path2D();
    for (const { x, y } of [...points(high), ...points(low).reverse()]) outline.lineTo(x, y);
    plot.ctx.fill(outline);
  }
  plot.ctx.restore();
}

/**
 * @param {Plot} plot
 * @param {import("./charts.js").Mark[]} marks
 * @param {string} font
 * @param {string} colour
 */
export function drawMarks(plot, marks, font, colour) {
  const { ctx, bbox } = plot;
  const pixel = devicePixelRatio;
  ctx.save();
  ctx.font = font.replace(/\d+/, (size) => String(Number(size) * pixel));
  ctx.strokeStyle = colour;
  ctx.fillStyle = colour;
  ctx.lineWidth = pixel;
  ctx.setLineDash([2 * pixel, 3 * pixel]);
  ctx.textBaseline = "bottom";
  ctx.textAlign = "left";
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
    ctx.fillText(mark.label, left, bbox.top - 2);
    taken = left + width;
  }
  ctx.restore();
}

/**
 * Sets an element over a part of the plot's width, which runs from 0 to 1.
 * @param {HTMLElement} element
 * @param {number} from
 * @param {number} to
 */
export function cover(element, from, to) {
  const left = Math.max(from, 0);
  element.style.left = `${100 * left}%`;
  element.style.width = `${100 * (Math.min(to, 1) - left)}%`;
}

/**
 * Shades each incident, under a handle that leads to its requests. Keyboards and screen readers
 * get the same link from the readout.
 * @param {Plot} plot
 * @param {import("./charts.js").Span[]} spans
 * @param {[number, number]} range
 */
export function placeSpans(plot, spans, [first, last]) {
  for (const span of spans) {
    const shade = Object.assign(document.createElement("div"), { className: `span ${span.kind}`, ariaHidden: "true" });
    cover(shade, (span.from - first) / (last - first), (span.to - first) / (last - first));
    const handle = Object.assign(document.createElement("a"), { title: span.detail, tabIndex: -1 });
    if (span.requests) handle.href = `./requests?${span.requests}`;
    shade.append(handle);
    plot.over.append(shade);
  }
}
