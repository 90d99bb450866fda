// Turns a group's rows into a chart's points: named, with gaps filled, and each able to refine the selection.

import { localTime } from "../core/zone.js";
import { measured } from "./measures.js";
import { setRange, toggleValue } from "./selection.js";
import { abbreviated, criterion, display } from "./values.js";

/** @import {Scalar} from "../api/types.js" */
/** @import {Grouping, Measure} from "./measures.js" */
/** @typedef {{key: Scalar, label: string, tick: string, value: number | null, text: string, refine?: () => void}} Point */

const MOST_POINTS = 2000;
const DAY = 86_400_000;
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/** Each period's length, in months and milliseconds. @type {Record<string, [number, number]>} */
const PERIODS = {
  year: [12, 0],
  fiscal_year: [12, 0],
  quarter: [3, 0],
  fiscal_quarter: [3, 0],
  month: [1, 0],
  week: [0, 7 * DAY],
  day: [0, DAY],
  hour: [0, DAY / 24],
};

/** For the periods that are named by their start. @type {Record<string, string>} */
const PREFIXES = { week: "Week of ", fiscal_year: "Year from ", fiscal_quarter: "Quarter from " };

/** @param {number} time */
const iso = (time) => new Date(time).toISOString().replace(".000", "");

/** Where a period or bucket starts, as a number. @param {Grouping} grouping @param {Scalar} key */
const startOf = ({ fn }, key) => (fn === "bucket" ? Number(key) : Date.parse(String(key)));

/** Where the one after it starts. @param {Grouping} grouping @param {number} start */
function after({ fn, width }, start) {
  const period = PERIODS[fn];
  if (!period) return Number((start + width).toPrecision(15));
  const date = new Date(start);
  return date.setUTCMonth(date.getUTCMonth() + period[0]) + period[1];
}

/** @param {string} unit @param {number} start */
function periodName(unit, start) {
  const date = new Date(start);
  const [year, month, day] = [date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate()];
  if (unit === "year") return String(year);
  if (unit === "quarter") return `Q${Math.floor(month / 3) + 1} ${year}`;
  if (unit === "week" || unit === "day") return `${day} ${MONTHS[month]} ${year}`;
  return `${MONTHS[month]} ${year}`;
}

/** An hour starts at an instant, where a longer period starts on a date that is already the zone's. @param {number} start @param {string | undefined} zone */
function hourName(start, zone) {
  const time = localTime(iso(start), zone);
  return `${Number(time.slice(8, 10))} ${MONTHS[Number(time.slice(5, 7)) - 1]} ${time.slice(11, 16)}`;
}

/** @param {Grouping} grouping @param {Scalar} key @returns {Pick<Point, "label" | "tick" | "refine">} */
function describe(grouping, key) {
  const { fn, attribute } = grouping;
  if (key === null || fn === "ranges") return { label: String(key ?? "No value"), tick: String(key ?? "No value") };
  if (!fn) {
    const label = display(attribute, key);
    return { label, tick: label, refine: () => toggleValue("is", attribute.name, String(key)) };
  }
  const start = startOf(grouping, key);
  const end = after(grouping, start);
  if (fn === "bucket") {
    const refine = () => setRange(attribute.name, { min: String(start), below: String(end) });
    const [from, to] = [start, end].map((bound) => criterion(attribute, String(bound)));
    return { label: `${from} to under ${to}`, tick: abbreviated(attribute, start), refine };
  }
  const tick = fn === "hour" ? hourName(start, attribute.timezone) : periodName(fn, start);
  const days = { min: iso(start).slice(0, 10), max: iso(end - DAY).slice(0, 10) };
  const range = fn === "hour" ? { min: iso(start), below: iso(end) } : days;
  return { label: `${PREFIXES[fn] ?? ""}${tick}`, tick, refine: () => setRange(attribute.name, range) };
}

/** @param {Grouping} grouping @param {Measure} measure @param {Record<string, Scalar>[]} rows @returns {Point[]} */
export function pointsOf(grouping, measure, rows) {
  return rows.map((row) => {
    const [key, value] = [row[grouping.column] ?? null, row[measure.column] ?? null];
    const number = value === null || Number.isNaN(Number(value)) ? null : Number(value);
    return { key, value: number, text: measured(measure, value), ...describe(grouping, key) };
  });
}

/**
 * Adds the periods or buckets that have no rows, so that the axis is even. Leaves out the rows that have no value.
 * @param {Grouping} grouping @param {Measure} measure @param {Record<string, Scalar>[]} rows In ascending order.
 */
export function withoutGaps(grouping, measure, rows) {
  if (!grouping.fn || grouping.fn === "ranges") return rows;
  const placed = rows.filter((row) => row[grouping.column] !== null);
  const known = new Map(placed.map((row) => [startOf(grouping, row[grouping.column] ?? null), row]));
  const starts = [...known.keys()];
  const filled = [];
  for (let start = starts[0] ?? 1; start <= (starts.at(-1) ?? 0); start = after(grouping, start)) {
    if (filled.length > MOST_POINTS) return placed;
    const key = grouping.fn === "bucket" ? start : iso(start);
    filled.push(known.get(start) ?? { [grouping.column]: key, [measure.column]: measure.additive ? 0 : null });
    known.delete(start);
  }
  // Rounding may have stepped past a bucket, and no row may go missing for that.
  return known.size === 0 && starts.length === placed.length ? filled : placed;
}
