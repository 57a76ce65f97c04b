// The page of all pipelines.

import { h, svg } from "./dom.js";
import { count, counted, duration, rate, timeLeft } from "./format.js";
import { badges, empty, stateBadge, table } from "./parts.js";

/**
 * @param {Overview} overview
 * @returns {View}
 */
export function overviewView({ version, critical, warning, states, next_purge, history, pipelines }) {
  const troubled = critical + warning;
  const all = counted(pipelines.total, "pipeline");
  const summary = Object.entries(states).map(([state, number]) => stateBadge(state, `${count(number)} ${state}`));
  if (next_purge) summary.push(h("span", {}, `Least time until a purge: ${timeLeft(next_purge[1])} (`, link(next_purge[0]), ")"));
  const headings = ["Pipeline", "State", "Health", "Lag trend", "Lag", "Rows/s", "Until purge"];
  return {
    title: "",
    version,
    severity: critical ? "critical" : warning ? "warning" : "ok",
    heading: troubled ? `${count(troubled)} of ${all} ${troubled === 1 ? "needs" : "need"} attention` : "Everything is all right",
    summary,
    top: [],
    history,
    isOfAll: true,
    middle: [],
    listLabel: "Pipelines",
    listing: pipelines,
    list: [pipelines.matching ? table(headings, 3, pipelines.items.map(row)) : empty("No pipeline matches.")],
    bottom: [],
  };
}

/** @param {string} name */
function link(name) {
  return h("a", { href: `#/pipelines/${encodeURIComponent(name)}` }, name);
}

/** @param {Summary} pipeline */
function row(pipeline) {
  const health = h("span", { class: `health ${pipeline.severity}` }, pipeline.problems.join(" · ") || "All right");
  return [
    link(pipeline.name),
    h("span", { class: "badges" }, ...badges(pipeline)),
    h("span", {}, health, h("span", { class: "note" }, pipeline.notes.join(" · "))),
    sparkline(pipeline.trend),
    duration(pipeline.lag_seconds),
    rate(pipeline.rows_per_second),
    timeLeft(pipeline.purge),
  ];
}

/** @param {Series} lags */
function sparkline(lags) {
  const [width, height] = [90, 18];
  // A lag of a few seconds is usual, and must look flat.
  const top = Math.max(10, ...lags.map((lag) => lag ?? 0));
  const steps = lags.map((lag, index) => {
    if (lag === null) return "";
    const [x, y] = [(index / Math.max(lags.length - 1, 1)) * width, height * (1 - lag / top)];
    return `${(lags[index - 1] ?? null) === null ? "M" : "L"}${x.toFixed(1)} ${y.toFixed(1)}`;
  });
  const frame = { class: "sparkline", viewBox: `-1 -1 ${width + 2} ${height + 2}`, "aria-hidden": "true" };
  return svg("svg", frame, svg("path", { d: steps.join("") }));
}
