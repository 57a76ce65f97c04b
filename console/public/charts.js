// The charts of the last hour.

import { byId, h, update } from "./dom.js";
import { UNKNOWN, clock, duration, rate } from "./format.js";

/** @typedef {{ key: "lag" | "changed" | "copied" | "latency", colour: string }} Line */

/** A process that has just started has less to show than an hour. */
const SHORTEST_SPAN = 300;
const TIME_STEPS = [60, 120, 300, 600, 900, 1200, 1800];
const DURATION_STEPS = [
  ...[0.001, 0.01, 0.1, 1].flatMap((unit) => [unit, 2 * unit, 5 * unit]),
  ...[10, 20, 30, 60, 120, 300, 600, 1800],
  ...[1, 2, 6, 12, 24, 48, 120, 240, 720, 2400, 24000].map((hours) => hours * 3600),
];

/** @param {string} name */
function style(name) {
  return getComputedStyle(document.body).getPropertyValue(name);
}

/**
 * @param {Line} line
 * @returns {uPlot.Series}
 */
function series({ key, colour }) {
  // An unknown lag leaves a hole. The latency is unknown whenever nothing is sent, which is no news.
  const spanGaps = key === "latency";
  return { stroke: () => style(colour), fill: () => `${style(colour)}22`, width: 1.5, points: { show: false }, spanGaps };
}

class Chart {
  label = h("h2", {});
  figure = h("p", { class: "chart-figure" });
  canvas = h("div", { class: "chart-canvas", role: "img" });

  /**
   * @param {[string, string]} labels For one pipeline, and for all.
   * @param {Line[]} lines
   * @param {(value: number | null) => string} format
   * @param {number} lowestTop So that noise looks flat.
   */
  constructor(labels, lines, format, lowestTop) {
    this.lines = lines;
    this.format = format;
    this.labels = labels;
    byId("charts").append(h("div", { class: "card chart" }, this.label, this.figure, this.canvas));
    const axis = { stroke: () => style("--muted"), font: `11px ${style("font-family")}`, ticks: { show: false } };
    /** @type {uPlot.Options} */
    const options = {
      width: 0,
      height: 0,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, sync: { key: "time" } },
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - SHORTEST_SPAN), last] },
        y: { range: (_, __, most) => [0, Math.max(most * 1.1, lowestTop)] },
      },
      axes: [
        { ...axis, size: 24, space: 60, incrs: TIME_STEPS, grid: { show: false }, values: (_, times) => times.map((time) => clock(time * 1000).slice(0, 5)) },
        { ...axis, size: 56, space: 26, grid: { stroke: () => style("--line"), width: 1 }, values: (_, values) => values.map(format), ...(format === duration ? { incrs: DURATION_STEPS } : {}) },
      ],
      series: [{}, ...lines.map(series)],
      hooks: { setCursor: [() => this.showFigure()] },
    };
    this.plot = new uPlot(options, [[], ...lines.map(() => [])], this.canvas);
    new ResizeObserver(() => this.plot.setSize({ width: this.canvas.clientWidth, height: this.canvas.clientHeight })).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.plot.redraw());
  }

  /** @param {Samples} samples */
  show(samples) {
    const { end, step, lag } = samples;
    const times = lag.map((_, index) => end - (lag.length - 1 - index) * step);
    // A second line is drawn only if it ever leaves zero.
    const values = this.lines.map(({ key }, index) => (index === 0 || samples[key].some(Boolean) ? samples[key] : times.map(() => null)));
    this.plot.setData([times, ...values]);
    const known = values.flat().filter((value) => value !== null);
    const highest = known.length ? this.format(Math.max(...known)) : "unknown";
    this.canvas.setAttribute("aria-label", `${this.label.textContent} in the last hour. Highest: ${highest}`);
    this.showFigure();
  }

  /** The value under the pointer, or else the newest. */
  showFigure() {
    const [times, first, second] = this.plot.data;
    const pointed = this.plot.cursor.idx ?? null;
    const index = pointed ?? times.length - 1;
    const [value, other] = [first?.[index] ?? null, second?.[index] ?? null];
    update(this.figure, [
      h("strong", {}, value === null ? UNKNOWN : this.format(value)),
      h("span", { class: "second" }, other ? `+ ${this.format(other)} ${this.lines[1]?.key}` : ""),
      h("span", {}, pointed === null ? "" : `at ${clock((times[index] ?? 0) * 1000)}`),
    ]);
  }
}

/** @type {Line[]} */
const rows = [
  { key: "changed", colour: "--accent" },
  { key: "copied", colour: "--second" },
];
const charts = [
  new Chart(["Lag", "Largest lag"], [{ key: "lag", colour: "--accent" }], duration, 1),
  new Chart(["Rows per second", "Total rows per second"], rows, rate, 10),
  new Chart(["Sink latency", "Largest sink latency"], [{ key: "latency", colour: "--accent" }], duration, 0.01),
];

/**
 * @param {Samples} samples
 * @param {boolean} isOfAll
 */
export function showCharts(samples, isOfAll) {
  for (const chart of charts) {
    update(chart.label, [chart.labels[isOfAll ? 1 : 0]]);
    chart.show(samples);
  }
}
