// The pieces that the pages are made of.

import { h } from "./dom.js";
import { dateAndTime } from "./format.js";

/** @import { Child } from "./dom.js" */

/** @type {Record<string, Severity>} */
const SEVERITY_OF_STATE = { streaming: "ok", stalled: "critical", reconnecting: "critical", failed: "critical" };

/**
 * @param {string} state
 * @param {string} [text]
 */
export function stateBadge(state, text = state) {
  return h("span", { class: `badge ${SEVERITY_OF_STATE[state] ?? ""}` }, text);
}

/**
 * A pipeline's state, and whether it is the leader.
 * @param {Summary} pipeline
 */
export function badges({ state, role }) {
  return [stateBadge(state), ...(role === "leader" ? [h("span", { class: "badge" }, role)] : [])];
}

/**
 * On a phone each row becomes a block, and each cell shows its heading.
 * @param {string[]} headings
 * @param {number} firstFigure The columns from this one on are aligned to the right.
 * @param {Child[][]} rows
 */
export function table(headings, firstFigure, rows) {
  /** @param {number} index */
  const kind = (index) => ({ class: index >= firstFigure ? "figure" : "" });
  /** @param {Child[]} cells */
  const row = (cells) =>
    h("tr", {}, ...cells.map((cell, index) => h("td", { ...kind(index), "data-label": headings[index] ?? "" }, cell)));
  const head = headings.map((heading, index) => h("th", { ...kind(index), scope: "col" }, heading));
  return h("table", {}, h("thead", {}, h("tr", {}, ...head)), h("tbody", {}, ...rows.map(row)));
}

/**
 * @param {string} name For the class.
 * @param {string} title
 * @param {Child[]} content
 */
export function card(name, title, ...content) {
  return h("section", { class: `card ${name}` }, h("div", { class: "card-head" }, h("h2", {}, title)), ...content);
}

/** @param {string} text */
export function empty(text) {
  return h("p", { class: "empty" }, text);
}

/** @param {Action} action */
export function action({ purpose, command }) {
  const copy = h("button", { type: "button", class: "copy", "aria-label": `Copy ${command}` }, "Copy");
  return h("div", { class: "action" }, h("p", {}, purpose), h("div", { class: "command" }, h("code", {}, command), copy));
}

/**
 * @param {Action[]} actions
 * @param {boolean} isOpen
 */
export function foldedActions(actions, isOpen) {
  const summary = h("summary", {}, actions.length === 1 ? "Command" : "Commands");
  return actions.length > 0 && h("details", isOpen ? { open: "" } : {}, summary, ...actions.map(action));
}

/**
 * @param {Notice} notice
 * @param {Child[]} actions
 */
export function notice({ severity, title, time, detail, advice }, ...actions) {
  const when = time && h("time", { datetime: time }, dateAndTime(time));
  const head = h("div", { class: "notice-head" }, h("h3", {}, title), when);
  return h("article", { class: `notice ${severity}` }, head, detail && h("p", {}, detail), advice && h("p", {}, advice), ...actions);
}

/**
 * Copies the command beside this button.
 * @param {HTMLElement} button
 */
export function copyCommand(button) {
  if (!button.previousElementSibling) return;
  getSelection()?.selectAllChildren(button.previousElementSibling);
  // `navigator.clipboard` does not exist on a page that is served without TLS.
  if (document.execCommand("copy")) button.textContent = "Copied";
}
