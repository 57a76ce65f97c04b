// Chooses the page, asks towpath for its data again and again, and says when no answer comes.

import { showCharts } from "./charts.js";
import { byId, update } from "./dom.js";
import { clock, count } from "./format.js";
import { overviewView } from "./overview.js";
import { copyCommand } from "./parts.js";
import { pipelineView } from "./pipeline.js";

const REFRESH_MS = 2000;
const TIMEOUT_MS = 8000;
const FIRST_ROWS = 25;
/** As in src/console/listing.rs. */
const MOST_ROWS = 1000;

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
let limit = FIRST_ROWS;
/** When the data on the page arrived. */
let updated = 0;
/** Only the latest refresh may show its result. */
let latest = 0;
let timer = 0;

class NotFound extends Error {}

/**
 * @param {string} path
 * @returns {Promise<unknown>}
 */
async function get(path) {
  const address = `console/${path}?filter=${encodeURIComponent(filter.value.trim())}&limit=${limit}`;
  const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 404) throw new NotFound();
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

/** A process with one pipeline needs no overview. */
async function load() {
  let name = /^#\/pipelines\/(\w[\w.-]*)$/.exec(location.hash)?.[1];
  if (!name) {
    const overview = /** @type {Overview} */ (await get("overview"));
    if (overview.only === null) return overviewView(overview);
    name = overview.only;
  }
  return pipelineView(/** @type {Pipeline} */ (await get(`pipelines/${name}`)));
}

/** @param {View} view */
function show(view) {
  const { matching, items } = view.listing;
  document.title = `${view.heading} · towpath`;
  byId("page").hidden = false;
  byId("verdict").className = view.severity;
  byId("more").hidden = items.length >= Math.min(matching, MOST_ROWS);
  update(byId("place"), [view.title]);
  update(byId("heading"), [view.heading]);
  update(byId("list-label"), [view.listLabel]);
  update(byId("list-count"), [items.length < matching ? `${count(items.length)} of ${count(matching)}` : ""]);
  update(byId("version"), [`towpath ${view.version}`]);
  for (const region of /** @type {const} */ (["summary", "top", "middle", "list", "bottom"])) update(byId(region), view[region]);
  showCharts(view.history, view.isOfAll);
  updated = Date.now();
  update(byId("updated"), [`Updated ${clock(updated)}`]);
  warn("");
}

/** @param {string} text Empty if the data is fresh. */
function warn(text) {
  update(byId("stale"), [text]);
  byId("stale").hidden = !text;
  document.body.classList.toggle("stale", Boolean(text));
  if (text) document.title = "No fresh data · towpath";
}

/** @param {unknown} error */
function showFailure(error) {
  const shown = updated && !byId("page").hidden ? `This data is stale: it is from ${clock(updated)}. ` : "";
  if (error instanceof NotFound) warn(`${shown}This process has no such pipeline. Choose “towpath” above to see those that it has.`);
  else warn(`${shown}towpath does not answer. If it has stopped, “towpath status” on its machine says why. This page keeps trying.`);
}

async function refresh() {
  const own = ++latest;
  clearTimeout(timer);
  try {
    const view = await load();
    if (own === latest) show(view);
  } catch (error) {
    if (own === latest) showFailure(error);
  }
  if (own === latest) timer = setTimeout(refresh, REFRESH_MS);
}

addEventListener("hashchange", async () => {
  [filter.value, limit] = ["", FIRST_ROWS];
  byId("page").hidden = true;
  await refresh();
  byId("heading").focus({ preventScroll: true });
});
// A browser slows the timers of a hidden tab.
document.addEventListener("visibilitychange", refresh);
filter.addEventListener("input", () => {
  limit = FIRST_ROWS;
  refresh();
});
byId("more").addEventListener("click", () => {
  limit *= 4;
  refresh();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === filter || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  filter.focus();
});
addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.matches("button.copy")) copyCommand(target);
});
refresh();
