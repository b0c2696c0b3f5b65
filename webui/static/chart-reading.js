// Says what is at a point of a chart, to a pointer, a keyboard and a screen reader alike.

import { spell } from "./chart-plot.js";

/** @typedef {import("./charts.js").Chart} Chart */
/**
 * @typedef {object} Reading
 * @property {HTMLElement} slider Takes the focus. It sends "step" when a key has moved it.
 * @property {HTMLElement} readout
 * @property {number} index The point that is being read.
 */

/**
 * @param {string} tag
 * @param {string} className
 */
function create(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

/**
 * @param {Chart} chart
 * @param {number} i
 */
function valuesAt(chart, i) {
  const values = chart.series.flatMap(({ name, style, unit, values, low, high }) => {
    const [value, least, most] = [values[i], low?.[i] ?? null, high?.[i] ?? null];
    if (value === null || (value === 0 && style.startsWith("layer-"))) return [];
    if (style === "extrapolated" || style === "overloaded") return [name];
    const range = least === null || most === null ? "" : ` (${spell(least)}–${spell(most)})`;
    const suffix = unit || chart.unit;
    return [`${name} ${spell(value)}${suffix.startsWith("%") ? "%" : ` ${suffix}`.trimEnd()}${range}`];
  });
  const unknown = chart.series.every((s) => s.values[i] === null || s.style === "dashed");
  return unknown ? ["no value"] : values;
}

/**
 * Returns the marks and incidents within a step of time.
 * @param {Chart} chart
 * @param {number} i
 */
function eventsAt({ edges, marks, spans }, i) {
  if (!edges) return [];
  const [from, to] = [Date.parse(edges[i]) / 1000, Date.parse(edges[i + 1]) / 1000];
  return [
    ...(spans ?? []).filter((s) => s.from < to && s.to >= from),
    ...(marks ?? []).filter((m) => from <= m.x && m.x < to).map((m) => ({ detail: m.detail, requests: "" })),
  ];
}

/**
 * @param {Chart} chart
 * @param {number} i
 * @returns {(Node|string)[]}
 */
function describe(chart, i) {
  const x = chart.names?.[i] ?? spell(chart.logTicks ? chart.x[i] : Math.round(chart.x[i]));
  const place = create("b", "", `${x} ${chart.xLabel.replace(/ \(.*/, "")}`.trim());
  const events = eventsAt(chart, i);
  const lines = events.slice(0, 3).map(({ detail, requests }) => {
    const line = create("span", "event", ` ${detail} `);
    if (requests) line.append(Object.assign(create("a", "", "See the requests"), { href: `./requests?${requests}` }));
    return line;
  });
  if (events.length > lines.length) lines.push(create("span", "event", ` And ${events.length - lines.length} more.`));
  return [place, ...valuesAt(chart, i).map((text) => ` · ${text}`), ...lines];
}

/**
 * @param {Chart} chart
 * @param {import("./charts.js").Plot} plot
 * @param {HTMLElement} element
 * @returns {Reading}
 */
export function readAloud(chart, plot, element) {
  const last = chart.x.length - 1;
  const keys = `Arrow keys read it.${chart.edges ? " With Shift they choose a period, and Enter goes there." : ""}`;
  const slider = Object.assign(create("div", "slider"), {
    role: "slider",
    tabIndex: 0,
    ariaLabel: `Chart: ${chart.title}`,
    ariaDescription: keys,
    ariaValueMin: "0",
    ariaValueMax: String(last),
  });
  const cursor = create("div", "cursor");
  const readout = create("p", "readout");
  const reading = { slider, readout, index: last };
  plot.over.prepend(slider, cursor);
  element.append(readout, create("p", "keys", keys));

  /** @param {number} i */
  function read(i) {
    reading.index = Math.min(Math.max(i, 0), last);
    readout.replaceChildren(...describe(chart, reading.index));
    slider.ariaValueNow = String(reading.index);
    slider.ariaValueText = readout.textContent;
  }
  /** @param {number} i */
  function moveTo(i) {
    read(i);
    cursor.hidden = false;
    cursor.style.left = `${(100 * plot.valToPos(chart.x[reading.index], "x")) / plot.over.clientWidth}%`;
  }
  read(last);
  readout.textContent = chart.edges ? "Drag across it to choose a period." : "Point at it to read its values.";
  cursor.hidden = true;

  /** @param {PointerEvent} event */
  const follow = (event) => moveTo(plot.posToIdx(event.clientX - plot.over.getBoundingClientRect().left));
  slider.addEventListener("pointerdown", follow);
  plot.over.addEventListener("pointermove", follow);
  slider.addEventListener("focus", () => moveTo(reading.index));
  slider.addEventListener("keydown", (event) => {
    const all = chart.x.length;
    /** @type {Record<string, number|undefined>} */
    const stepsByKey = {
      ArrowLeft: -1, ArrowRight: 1, ArrowDown: -1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -all, End: all,
    };
    const steps = stepsByKey[event.key];
    if (!steps || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const from = reading.index;
    moveTo(from + steps);
    slider.dispatchEvent(new CustomEvent("step", { detail: { from, extending: event.shiftKey } }));
  });
  return reading;
}
