// Metrics and groupings: reading their short and long forms, putting them in words, and which to offer.

import { capitalised } from "../core/format.js";
import { attributeOf, findAttribute, isCode, isListed, isNumber, labelOf, named, usable } from "./attributes.js";
import { display, figure } from "./values.js";

/** @import {AnswerColumn, Attribute, By, Dataset, Filter, LongBy, LongMetric, Metric, Scalar, Sort, Tile} from "../api/types.js" */
/** @import {Option} from "../ui/controls.js" */

/**
 * @typedef {object} Measure
 * @property {LongMetric} long As a query asks for it.
 * @property {string} column What a query's `sort` calls it.
 * @property {string} label
 * @property {boolean} additive Whether it is 0 over no rows.
 * @property {Attribute} result How its values read.
 * @property {Filter[]} filters What the rows behind it pass.
 */

/**
 * @typedef {object} Grouping
 * @property {LongBy} long
 * @property {string} column
 * @property {string} label
 * @property {Attribute} attribute
 * @property {string} fn Empty for plain values.
 * @property {number} width
 */

/** @typedef {Omit<Measure, "long">} Described */

export const PERIOD_NAMES = new Map([
  ["1y", "a year"],
  ["1Q", "a quarter"],
  ["1M", "a month"],
  ["1w", "a week"],
  ["1d", "a day"],
]);

/** @param {string | null | undefined} period */
export const earlier = (period) => `${PERIOD_NAMES.get(period ?? "") ?? period} earlier`;

const WORDS = new Map([
  ["count", "Count of"],
  ["sum", "Total"],
  ["avg", "Average"],
  ["median", "Median"],
  ["min", "Lowest"],
  ["max", "Highest"],
  ["distinct", "Distinct"],
]);

/** A sum or a count, perhaps with a FILTER, that nothing is done to afterwards. */
const TOTAL = /^\s*(sum|count)\s*\((?!.*\)\s*[-+*/%]).*\)\s*$/is;

/** @type {Attribute} */
const PLAIN = { name: "", type: "integer", multi: false, search: false };

/** Splits `fn(argument)`. @param {string} text */
function call(text) {
  const [, fn, argument] = /^\s*(\w+)\s*\((.*)\)\s*$/s.exec(text) ?? [];
  return fn ? { fn: fn.toLowerCase(), attribute: argument?.trim() ?? "" } : undefined;
}

/** @param {string} fn @param {Attribute} attribute */
const measureLabel = (fn, attribute) => `${WORDS.get(fn) ?? capitalised(fn)} ${labelOf(attribute)}`;

/**
 * As on the server, a string is `fn(attribute)` if it can be, and else a measure or an expression.
 * @param {Dataset} dataset
 * @param {string} text
 * @returns {LongMetric}
 */
function longMetric(dataset, text) {
  const called = text.trim().toLowerCase() === "count" ? { fn: "count", attribute: "*" } : call(text);
  const isCall =
    called && WORDS.has(called.fn) && (called.attribute === "*" || findAttribute(dataset, called.attribute));
  if (!isCall) return { expr: text };
  return called.attribute === "*" ? { fn: called.fn } : called;
}

/** @param {Dataset} dataset @param {string} fn @param {string | null | undefined} name @returns {Described} */
function aggregate(dataset, fn, name) {
  const column = name ? `${fn}(${name})` : fn;
  if (!name || name === "*") return { column, label: "Rows", additive: true, result: PLAIN, filters: [] };
  const attribute = attributeOf(dataset, name);
  const counts = fn === "count" || fn === "distinct";
  // The least or greatest code is a code, but its name does not make a code of a total.
  const keepsName = fn === "min" || fn === "max";
  const result = counts ? PLAIN : { ...attribute, name: keepsName ? attribute.name : "" };
  return { column, label: measureLabel(fn, attribute), additive: counts || fn === "sum", result, filters: [] };
}

/**
 * One of the dataset's measures, or any other expression.
 * @param {Dataset} dataset
 * @param {string} expr
 * @returns {Described}
 */
function expression(dataset, expr) {
  const defined = named(usable(dataset.measures), expr.trim());
  const { condition, expr: written = expr } = dataset.measures.find(({ name }) => name === defined?.name) ?? {};
  const result = { ...(defined ?? PLAIN), name: "", timezone: dataset.timezone };
  const filters = condition ? [{ $expr: condition }] : [];
  return { column: expr, label: defined ? labelOf(defined) : expr, additive: TOTAL.test(written), result, filters };
}

/** A share, a running total or a comparison. @param {Measure} of @param {LongMetric} metric @returns {Described} */
function shownAs(of, { show, period }) {
  const result = show === "share" || show === "growth" ? PLAIN : of.result;
  const label = show === "previous" ? `${of.label}, ${earlier(period)}` : `${of.label} (${show})`;
  return { column: `${show}(${of.column})`, label, additive: false, result, filters: of.filters };
}

/** @param {Dataset} dataset @param {Metric} metric @returns {Measure} */
export function measureOf(dataset, metric) {
  const long = typeof metric === "string" ? longMetric(dataset, metric) : metric;
  let described;
  if (long.of) described = shownAs(measureOf(dataset, long.of), long);
  else if (long.expr) described = expression(dataset, long.expr);
  else described = aggregate(dataset, long.fn ?? "count", long.attribute);
  return {
    ...described,
    long,
    column: typeof metric === "string" ? metric : (long.as ?? described.column),
    label: long.as ?? described.label,
    filters: long.filter ? [...described.filters, long.filter] : described.filters,
  };
}

/**
 * The console names a group's columns itself, so that no attribute's name can clash with a metric's.
 * @param {number} index
 */
export const metricColumn = (index) => `metric ${index + 1}`;

/** @param {number} index */
export const keyColumn = (index) => `key ${index + 1}`;

/** @param {Measure[]} measures */
export const askedMetrics = (measures) => measures.map(({ long }, index) => ({ ...long, as: metricColumn(index) }));

/** @param {Grouping[]} groupings */
export const askedKeys = (groupings) => groupings.map(({ long }, index) => ({ ...long, as: keyColumn(index) }));

/**
 * A tile's `sort`, in the console's names.
 * @param {Sort[]} sort
 * @param {Grouping[]} groupings
 * @param {Measure[]} measures
 */
export function askedSort(sort, groupings, measures) {
  const pairs = [
    ...groupings.map(({ column }, index) => ({ name: column, asked: keyColumn(index) })),
    ...measures.map(({ column }, index) => ({ name: column, asked: metricColumn(index) })),
  ];
  const find = (/** @type {string} */ wanted) =>
    pairs.findLast(({ name }) => name.toLowerCase() === wanted.toLowerCase());
  return sort.map((entry) => {
    if (typeof entry !== "string")
      return { attribute: find(entry.attribute)?.asked ?? entry.attribute, order: entry.order ?? "asc" };
    const isDescending = entry.startsWith("-") && !find(entry);
    const name = isDescending ? entry.slice(1) : entry;
    return { attribute: find(name)?.asked ?? name, order: isDescending ? "desc" : "asc" };
  });
}

/**
 * Only the answer knows the type of an expression or an average.
 * @param {Measure[]} measures
 * @param {AnswerColumn[]} columns
 * @returns {Measure[]}
 */
export function asAnswered(measures, columns) {
  return measures.map((measure, index) => {
    const column = columns.find(({ name }) => name === metricColumn(index));
    if (!column) return measure;
    return {
      ...measure,
      result: { ...measure.result, type: column.type, format: column.format ?? measure.result.format },
    };
  });
}

/** For drawing and comparing, where a lost digit does no harm. @param {Scalar | undefined} value */
export const toNumber = (value) => (value === null || Number.isNaN(Number(value)) ? null : Number(value));

/** @param {Measure} measure @param {Scalar | undefined} value */
export function measured({ result }, value) {
  if (value === null || value === undefined) return "–";
  return isNumber(result) ? figure(result, String(value)) : display(result, value);
}

/** @param {Dataset} dataset @param {string} text @returns {LongBy} */
function longBy(dataset, text) {
  const called = findAttribute(dataset, text) ? undefined : call(text);
  if (called?.fn !== "bucket") return { attribute: text, ...called, as: text };
  const comma = called.attribute.lastIndexOf(",");
  const attribute = called.attribute.slice(0, comma).trim();
  const width = called.attribute.slice(comma + 1).trim();
  return { fn: "bucket", attribute, width, as: text };
}

/** @param {Dataset} dataset @param {By} by @returns {Grouping} */
export function groupingOf(dataset, by) {
  const long = typeof by === "string" ? longBy(dataset, by) : by;
  const fn = long.fn ?? (long.width ? "bucket" : "");
  const argument = long.width ? `${long.attribute}, ${long.width}` : long.attribute;
  const attribute = attributeOf(dataset, long.attribute);
  return {
    long,
    column: long.as ?? (fn ? `${fn}(${argument})` : argument),
    label: fn && fn !== "bucket" ? `${fn.replace("_", " ")} of ${labelOf(attribute)}` : labelOf(attribute),
    attribute,
    fn: long.ranges ? "ranges" : fn,
    width: Number(long.width ?? 0),
  };
}

/** `drill` may start with `by`, or go on from it. @param {Dataset} dataset @param {Omit<Tile, "type">} tile */
export function levelsOf(dataset, { by, drill }) {
  const all = [by ?? [], drill ?? []].flat().map((level) => groupingOf(dataset, level));
  return all[0]?.column === all[1]?.column ? all.slice(1) : all;
}

/** @param {Dataset} dataset @param {Omit<Tile, "type">} tile */
export const measuresOf = (dataset, tile) =>
  (tile.metrics ?? [tile.metric ?? "count"]).map((one) => measureOf(dataset, one));

/**
 * A related value counts once for each row that leads to it, so only its extremes are right.
 * @param {Attribute} attribute
 */
function functionsOf(attribute) {
  if (!isNumber(attribute) || isCode(attribute)) return [];
  return attribute.related ? ["min", "max"] : ["sum", "avg", "median", "min", "max"];
}

/** @param {Dataset} dataset @param {Attribute[]} profile @returns {Option[]} */
export function measureOptions(dataset, profile) {
  /** @param {string} fn @param {Attribute} attribute @param {string} group */
  const option = (fn, attribute, group) => ({
    value: `${fn}(${attribute.name})`,
    label: measureLabel(fn, attribute),
    group,
  });
  const measures = usable(dataset.measures).filter(isListed);
  return [
    { value: "count", label: "Rows" },
    ...measures.map((measure) => ({ value: measure.name, label: labelOf(measure), group: "Measures" })),
    ...profile.flatMap((attribute) => functionsOf(attribute).map((fn) => option(fn, attribute, labelOf(attribute)))),
    ...profile.map((attribute) => option("distinct", attribute, "Distinct values")),
  ];
}
