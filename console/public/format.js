// Figures for people to read.

export const UNKNOWN = "–";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
export function count(number) {
  return whole.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number | null} perSecond */
export function rate(perSecond) {
  return perSecond === null ? UNKNOWN : short.format(Math.round(perSecond * 10) / 10);
}

/**
 * Shows the two largest units.
 * @param {number | null} seconds
 */
export function duration(seconds) {
  if (seconds === null) return UNKNOWN;
  if (seconds > 0 && seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(seconds < 0.1 ? 2 : 3))} ms`;
  if (seconds < 120) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  if (seconds < 3600) return inTwoUnits(seconds, "min", 60, "s");
  if (seconds < 2 * 86400) return inTwoUnits(seconds / 60, "h", 60, "min");
  return inTwoUnits(seconds / 3600, "days", 24, "h");
}

/**
 * @param {number} amount In the small unit.
 * @param {string} large
 * @param {number} ratio
 * @param {string} small
 */
function inTwoUnits(amount, large, ratio, small) {
  const rest = Math.floor(amount % ratio);
  return `${Math.floor(amount / ratio)} ${large}${rest ? ` ${rest} ${small}` : ""}`;
}

/** @param {number} size */
export function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${Number((size / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/**
 * The time until the server may purge the oldest file that a pipeline needs.
 * @param {Purge | null} purge
 */
export function timeLeft(purge) {
  if (!purge) return UNKNOWN;
  if (purge.file_state === "purged") return "purged";
  if (purge.seconds_left === null) return "no limit";
  // The retention of a file starts only when the server closes it.
  return (purge.file_state === "open" ? "≥ " : "") + duration(purge.seconds_left);
}

/** @param {number} milliseconds Since 1970. */
export function clock(milliseconds) {
  return new Date(milliseconds).toLocaleTimeString("en-GB");
}

/** @param {string} time In RFC 3339. */
export function dateAndTime(time) {
  return new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
}
