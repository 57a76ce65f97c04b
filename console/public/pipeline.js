// The page of one pipeline.

import { h } from "./dom.js";
import { UNKNOWN, bytes, count, counted, duration, rate, timeLeft } from "./format.js";
import { action, badges, card, empty, foldedActions, notice, stateBadge, table } from "./parts.js";

/**
 * @param {Pipeline} pipeline
 * @returns {View}
 */
export function pipelineView(pipeline) {
  const { name, notices, sources, backfills, tables, dead_letters } = pipeline;
  const problems = notices.map((problem) => notice(problem, ...problem.actions.map(action)));
  const notes = pipeline.role === "standby" ? ["Another instance leads, and this one can take over"] : [];
  return {
    title: name,
    version: pipeline.version,
    severity: pipeline.severity,
    heading: `${name} ${notices.length ? "needs attention" : "is all right"}`,
    summary: [...badges(pipeline), h("span", {}, [...notes, ...pipeline.notes].join(" · "))],
    top: [h("section", { class: "problems", "aria-label": "Problems" }, ...problems), stages(pipeline)],
    history: pipeline.history,
    isOfAll: false,
    middle: [...(sources.length ? [mergedSources(sources)] : []), ...(backfills.total ? [backfillList(backfills)] : [])],
    listLabel: "Tables",
    listing: tables,
    list: [tableList(tables)],
    bottom: [
      noticeList("Errors", pipeline.errors, "No errors since the start."),
      noticeList("Gaps", pipeline.gaps, "No part of the log was missed."),
      noticeList("Skips", pipeline.skips, "Nothing was skipped."),
      ...(dead_letters ? [noticeList("Dead letters", { total: 1, matching: 1, items: [dead_letters] }, "")] : []),
    ],
  };
}

/**
 * The way of a change, with a mark on the side that is stuck or slow.
 * @param {Pipeline} pipeline
 */
function stages(pipeline) {
  const { stuck, slow, sources, purge, waiting_share } = pipeline;
  /**
   * @param {string} title
   * @param {Side[]} sides
   * @param {string | null} place
   * @param {[string, string | null][]} facts
   */
  const stage = (title, sides, place, facts) => {
    const isStuck = sides.some((side) => stuck.includes(side));
    const [severity, mark] = isStuck ? ["critical", "stuck"] : slow && sides.includes(slow) ? ["warning", "slow"] : ["", ""];
    const head = h("div", { class: "stage-head" }, h("h2", {}, title), mark && h("span", { class: `badge ${severity}` }, mark));
    const known = facts.flatMap(([label, value]) => (value === null ? [] : [h("div", {}, h("dt", {}, label), h("dd", {}, value))]));
    return h("div", { class: `card stage ${severity}` }, head, h("p", {}, place ?? UNKNOWN), h("dl", {}, ...known));
  };
  // A merge has no position of its own in any log.
  const isMerge = sources.length > 0;
  const source = stage("Source", ["source"], isMerge ? counted(sources.length, "merged source") : pipeline.source, [
    ["Log ends at", pipeline.source_position],
    ["Until purge", timeLeft(purge) + (purge?.source ? ` (${purge.source})` : "")],
  ]);
  const own = stage("towpath", ["disk", "zookeeper"], backlog(pipeline), [
    ["Read", pipeline.read_position],
    ["Waits for the sink", waiting_share === null ? null : `${Math.round(waiting_share * 100)}% of the time`],
  ]);
  const sink = stage("Sink", ["sink"], pipeline.destination, [
    ["Acknowledged", isMerge ? null : pipeline.acknowledged_position],
    ["Client", pipeline.client],
  ]);
  return h("section", { class: "stages", "aria-label": "Source, towpath and sink" }, source, own, sink);
}

/** @param {Pipeline} pipeline */
function backlog({ lag_bytes, state }) {
  if (lag_bytes === null) return ["failed", "stopped", "standby"].includes(state) ? "Not reading" : "The backlog is unknown";
  return lag_bytes === 0 ? "Up to date" : `${bytes(lag_bytes)} of log to go`;
}

/** @param {MergedSource[]} sources */
function mergedSources(sources) {
  /** @param {MergedSource} source */
  const row = (source) => {
    const remarks = [
      source.up === false && "down",
      source.holding_seconds > 0 && `holds the merge for ${duration(source.holding_seconds)}`,
      source.bypassed && "bypassed",
      source.late_transactions > 0 && counted(source.late_transactions, "late transaction"),
    ];
    return [
      source.name,
      h("span", {}, stateBadge(source.state), h("span", { class: "note" }, remarks.filter(Boolean).join(" · "))),
      source.address ?? UNKNOWN,
      source.position ?? UNKNOWN,
      duration(source.lag_seconds),
      timeLeft(source.purge),
    ];
  };
  return card("sources", "Merged sources", table(["Source", "State", "Address", "Position", "Lag", "Until purge"], 4, sources.map(row)));
}

/** @param {Listing<Backfill>} backfills */
function backfillList({ total, items }) {
  /** @param {Backfill} backfill */
  const entry = ({ table: name, state, rows, estimated_rows, rows_per_second, seconds_left, actions }) => {
    const figures = [
      estimated_rows === null ? rows > 0 && counted(rows, "row") : `${count(rows)} of about ${counted(estimated_rows, "row")}`,
      rows_per_second !== null && `${rate(rows_per_second)} rows/s`,
      seconds_left !== null && `${duration(seconds_left)} left`,
    ];
    const bar = { value: String(rows), max: String(estimated_rows || 1), "aria-label": `Copied of ${name}` };
    const head = h("div", { class: "notice-head" }, h("h3", {}, name), h("span", {}, [state, ...figures].filter(Boolean).join(" · ")));
    return h("article", { class: "notice" }, head, estimated_rows !== null && h("progress", bar), foldedActions(actions, false));
  };
  const more = total > items.length && empty(`${count(total - items.length)} more are waiting.`);
  return card("backfills", "Backfills", ...items.map(entry), more);
}

/** @param {Listing<Table>} tables */
function tableList({ total, items }) {
  if (!items.length) return empty(total ? "No table matches." : "No row has changed since the start.");
  const rows = items.map((it) => [it.table, rate(it.rows_per_second), count(it.inserts), count(it.updates), count(it.deletes)]);
  return table(["Table", "Rows/s", "Inserts", "Updates", "Deletes"], 1, rows);
}

/**
 * @param {string} title
 * @param {Listing<Notice>} notices The newest first.
 * @param {string} ifNone
 */
function noticeList(title, { total, items }, ifNone) {
  const entries = items.map((item, index) => notice(item, foldedActions(item.actions, index === 0)));
  const more = total > items.length && empty(`${count(total)} in all. The log has each of them.`);
  const name = title.toLowerCase().replace(" ", "-");
  return items.length ? card(name, title, ...entries, more) : card(`${name} none`, title, empty(ifNone));
}
