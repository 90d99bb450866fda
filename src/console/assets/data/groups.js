// A group's key: its name, the refinements that give its rows, and the groups that are missing between two.

import { localTime } from "../core/zone.js";
import { isTime } from "./attributes.js";
import { OPERATORS } from "./refinement.js";
import { abbreviated, criterion, display } from "./values.js";

/** @import {Attribute, NamedRange, Scalar} from "../api/types.js" */
/** @import {Grouping} from "./measures.js" */
/** @import {Bound, Refinement} from "./refinement.js" */
/** @typedef {{key: Scalar, label: string, tick: string, refinements?: Refinement[]}} Group No refinements give some. */

const MOST_FILLED = 20_000;
const DAY = 86_400_000;
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/** @type {Record<string, {months: number, ms: number}>} */
const PERIOD_LENGTHS = {
  year: { months: 12, ms: 0 },
  fiscal_year: { months: 12, ms: 0 },
  quarter: { months: 3, ms: 0 },
  fiscal_quarter: { months: 3, ms: 0 },
  month: { months: 1, ms: 0 },
  week: { months: 0, ms: 7 * DAY },
  day: { months: 0, ms: DAY },
  hour: { months: 0, ms: DAY / 24 },
};

/** For the periods that are named by their start. @type {Record<string, string>} */
const PREFIXES = { week: "Week of ", fiscal_year: "Year from ", fiscal_quarter: "Quarter from " };

/** @param {number} time */
const iso = (time) => new Date(time).toISOString().replace(".000", "");

/** Where a period or bucket starts, as a number. @param {Grouping} grouping @param {Scalar} key */
const startOf = ({ fn }, key) => (fn === "bucket" ? Number(key) : Date.parse(String(key)));

/** Where the one after it starts. @param {Grouping} grouping @param {number} start */
function after({ fn, width }, start) {
  const period = PERIOD_LENGTHS[fn];
  if (!period) return Number((start + width).toPrecision(15));
  const date = new Date(start);
  return date.setUTCMonth(date.getUTCMonth() + period.months) + period.ms;
}

/** @param {string} unit @param {number} start */
function periodName(unit, start) {
  const date = new Date(start);
  const year = date.getUTCFullYear();
  const month = date.getUTCMonth();
  const day = date.getUTCDate();
  if (unit === "year") return String(year);
  if (unit === "quarter") return `Q${Math.floor(month / 3) + 1} ${year}`;
  if (unit === "week" || unit === "day") return `${day} ${MONTHS[month]} ${year}`;
  return `${MONTHS[month]} ${year}`;
}

/**
 * An hour starts at an instant, where a longer period starts on a date that is already the zone's.
 * @param {number} start
 * @param {string | undefined} zone
 */
function hourName(start, zone) {
  const time = localTime(iso(start), zone);
  return `${Number(time.slice(8, 10))} ${MONTHS[Number(time.slice(5, 7)) - 1]} ${time.slice(11, 16)}`;
}

/** @param {string} attribute @param {Partial<Record<Bound, string>>} range @returns {Refinement[]} */
function bounds(attribute, range) {
  return Object.entries(range).map(([test, value]) => ({ test: /** @type {Bound} */ (test), attribute, value }));
}

/** @param {string} attribute @param {NamedRange} range */
function boundsOfRange(attribute, range) {
  const given = Object.entries(OPERATORS).flatMap(([test, operator]) => {
    const value = range[/** @type {"gt" | "gte" | "lt" | "lte"} */ (operator)] ?? null;
    return value === null ? [] : [[test, String(value)]];
  });
  return bounds(attribute, Object.fromEntries(given));
}

/** @param {Grouping} grouping @param {Scalar} key @returns {Group} */
export function groupOf(grouping, key) {
  const { fn, attribute } = grouping;
  const { name } = attribute;
  if (fn === "ranges") {
    const range = grouping.long.ranges?.find((one) => one.name === key);
    const label = String(key ?? "In no range");
    return { key, label, tick: label, refinements: range && boundsOfRange(name, range) };
  }
  if (!fn || key === null) {
    const label = display(attribute, key);
    return {
      key,
      label,
      tick: label,
      refinements: [{ test: "is", attribute: name, value: key === null ? null : String(key) }],
    };
  }
  const start = startOf(grouping, key);
  const end = after(grouping, start);
  if (fn === "bucket") {
    const from = criterion(attribute, String(start));
    const to = criterion(attribute, String(end));
    const refinements = bounds(name, { min: String(start), below: String(end) });
    return { key, label: `${from} to under ${to}`, tick: abbreviated(attribute, start), refinements };
  }
  const tick = fn === "hour" ? hourName(start, attribute.timezone) : periodName(fn, start);
  const days = { min: iso(start).slice(0, 10), max: iso(end - DAY).slice(0, 10) };
  const range = fn === "hour" ? { min: iso(start), below: iso(end) } : days;
  return { key, label: `${PREFIXES[fn] ?? ""}${tick}`, tick, refinements: bounds(name, range) };
}

/**
 * Adds the periods or buckets that have no rows, so that an axis is even. Leaves out the key of no value.
 * @param {Grouping} grouping @param {Scalar[]} keys In ascending order.
 */
export function withoutGaps(grouping, keys) {
  if (!grouping.fn || grouping.fn === "ranges") return keys;
  const placed = keys.filter((key) => key !== null);
  const known = new Map(placed.map((key) => [startOf(grouping, key), key]));
  const starts = [...known.keys()];
  const filled = [];
  for (let start = starts[0] ?? 1; start <= (starts.at(-1) ?? 0); start = after(grouping, start)) {
    if (filled.length > MOST_FILLED) return placed;
    filled.push(known.get(start) ?? (grouping.fn === "bucket" ? start : iso(start)));
    known.delete(start);
  }
  // Rounding may have stepped past a bucket, and no key may go missing for that.
  return known.size === 0 && starts.length === placed.length ? filled : placed;
}

/**
 * Where a value lies on its attribute's axis. Times go by the zone's clock, so that instants and dates compare.
 * A relative time lies nowhere.
 * @param {Attribute} attribute @param {Scalar | undefined} value @param {Bound} [bound] A date is a whole day.
 */
export function position(attribute, value, bound = "min") {
  if (!isTime(attribute)) return Number(value ?? Number.NaN);
  const timeOfDay = bound === "max" || bound === "above" ? "23:59:59.999" : "00:00:00";
  const [date, time = timeOfDay] = localTime(String(value), attribute.timezone).split(" ");
  return /^\d{4}-/.test(date ?? "") ? Date.parse(`${date}T${time}Z`) : Number.NaN;
}
