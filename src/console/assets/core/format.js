// Numbers, sizes and times as people read them.

/** @type {Map<number, Intl.NumberFormat>} */
const byScale = new Map();
const conjunction = new Intl.ListFormat("en-GB");
const relative = new Intl.RelativeTimeFormat("en");

/** Groups the thousands and keeps every digit. @param {string | number} value */
export function exact(value) {
  const text = String(value);
  const scale = text.split(".")[1]?.length ?? 0;
  if (!/^-?\d+(\.\d+)?$/.test(text) || scale > 20) return text;
  const format = byScale.get(scale) ?? new Intl.NumberFormat("en", { minimumFractionDigits: scale });
  byScale.set(scale, format);
  return format.format(/** @type {`${number}`} */ (text));
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;

/** "a, b and c". @param {string[]} names */
export const joined = (names) => conjunction.format(names);

/** @param {number} difference */
export function signed(difference) {
  if (difference === 0) return "0";
  return `${difference < 0 ? "−" : "+"}${exact(Math.abs(difference))}`;
}

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  const size = count / 1000 ** power;
  return `${size.toFixed(power > 0 && size < 100 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** When the server did something. @param {string} time RFC 3339, in UTC. */
export const moment = (time) => `${time.replace("T", " ").slice(0, 19)} UTC`;

/** "5 minutes ago", or "in 3 hours". @param {string} time */
export function fromNow(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.1 ? "in under a minute" : "just now";
  if (Math.abs(minutes) < 60) return relative.format(Math.trunc(minutes), "minute");
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.round(minutes / 60), "hour");
  return relative.format(Math.round(minutes / 1440), "day");
}
