// Metrics and groupings: reading their short and long forms, and putting them in words.

import { capitalised } from "../core/format.js";
import { attributeOf, findAttribute, isNumber, labelOf, named, usable } from "./attributes.js";
import { display, figure } from "./values.js";

/** @import {AnswerColumn, Attribute, By, Dataset, LongMetric, Metric, Scalar} from "../api/types.js" */
/** @typedef {{column: string, label: string, additive: boolean, result: Attribute}} Measure `result` says how its values read. */
/** @typedef {{column: string, label: string, attribute: Attribute, fn: string, width: number}} Grouping `fn` is empty for plain values. */

const WORDS = new Map([
  ["count", "Count of"],
  ["sum", "Total"],
  ["avg", "Average"],
  ["median", "Median"],
  ["min", "Lowest"],
  ["max", "Highest"],
  ["distinct", "Distinct"],
]);

/** @type {Attribute} */
const PLAIN = { name: "", type: "integer", multi: false, search: false };

/** Splits `fn(argument)`. @param {string} text */
function call(text) {
  const [, fn, argument] = /^\s*(\w+)\s*\((.*)\)\s*$/s.exec(text) ?? [];
  return fn ? { fn: fn.toLowerCase(), attribute: argument?.trim() ?? "" } : undefined;
}

/** @param {string} fn @param {Attribute} attribute */
export const measureLabel = (fn, attribute) => `${WORDS.get(fn) ?? capitalised(fn)} ${labelOf(attribute)}`;

/** As on the server, a string is `fn(attribute)` if it can be, and else a measure or an expression. @param {Dataset} dataset @param {string} text @returns {LongMetric} */
function longMetric(dataset, text) {
  const called = text.trim().toLowerCase() === "count" ? { fn: "count", attribute: "*" } : call(text);
  const isCall =
    called && WORDS.has(called.fn) && (called.attribute === "*" || findAttribute(dataset, called.attribute));
  return isCall ? { ...called, as: text } : { expr: text };
}

/** @param {Dataset} dataset @param {string} fn @param {string | null | undefined} name @returns {Measure} */
function aggregate(dataset, fn, name) {
  const column = name ? `${fn}(${name})` : fn;
  if (!name || name === "*") return { column, label: "Rows", additive: true, result: PLAIN };
  const [attribute, counts] = [attributeOf(dataset, name), fn === "count" || fn === "distinct"];
  // The least or greatest code is a code, but its name does not make a code of a total.
  const keepsName = fn === "min" || fn === "max";
  const result = counts ? PLAIN : { ...attribute, name: keepsName ? attribute.name : "" };
  return { column, label: measureLabel(fn, attribute), additive: counts || fn === "sum", result };
}

/** One of the dataset's measures, or any other expression. @param {Dataset} dataset @param {string} expr @returns {Measure} */
function expression(dataset, expr) {
  const defined = named(usable(dataset.measures), expr.trim());
  const result = { ...(defined ?? PLAIN), name: "", timezone: dataset.timezone };
  return { column: expr, label: defined ? labelOf(defined) : expr, additive: false, result };
}

/** A share, a running total or a comparison. @param {Measure} of @param {string} show @returns {Measure} */
function shownAs(of, show) {
  const result = show === "share" || show === "growth" ? PLAIN : of.result;
  return { column: `${show}(${of.column})`, label: `${of.label} (${show})`, additive: false, result };
}

/** @param {Dataset} dataset @param {Metric} metric @returns {Measure} */
export function measureOf(dataset, metric) {
  const { fn, attribute, expr, of, show, as } = typeof metric === "string" ? longMetric(dataset, metric) : metric;
  let measure;
  if (of) measure = shownAs(measureOf(dataset, of), show ?? "");
  else if (expr) measure = expression(dataset, expr);
  else measure = aggregate(dataset, fn ?? "count", attribute);
  return { ...measure, column: as ?? measure.column };
}

/** Only the answer knows the type of an expression or an average. @param {Measure} measure @param {AnswerColumn[]} columns @returns {Measure} */
export function asAnswered(measure, columns) {
  const column = columns.find(({ name }) => name === measure.column);
  if (!column) return measure;
  return {
    ...measure,
    result: { ...measure.result, type: column.type, format: column.format ?? measure.result.format },
  };
}

/** @param {Measure} measure @param {Scalar | undefined} value */
export function measured({ result }, value) {
  if (value === null || value === undefined) return "–";
  return isNumber(result) ? figure(result, String(value)) : display(result, value);
}

/** @param {Dataset} dataset @param {string} text @returns {Exclude<By, string>} */
function longBy(dataset, text) {
  const called = findAttribute(dataset, text) ? undefined : call(text);
  if (called?.fn !== "bucket") return { attribute: text, ...called, as: text };
  const comma = called.attribute.lastIndexOf(",");
  const [attribute, width] = [called.attribute.slice(0, comma).trim(), called.attribute.slice(comma + 1)];
  return { fn: "bucket", attribute, width, as: text };
}

/** @param {Dataset} dataset @param {By} by @returns {Grouping} */
export function groupingOf(dataset, by) {
  const long = typeof by === "string" ? longBy(dataset, by) : by;
  const fn = long.fn ?? (long.width ? "bucket" : "");
  const argument = long.width ? `${long.attribute}, ${long.width}` : long.attribute;
  const attribute = attributeOf(dataset, long.attribute);
  return {
    column: long.as ?? (fn ? `${fn}(${argument})` : argument),
    label: fn && fn !== "bucket" ? `${fn.replace("_", " ")} of ${labelOf(attribute)}` : labelOf(attribute),
    attribute,
    fn: long.ranges ? "ranges" : fn,
    width: Number(long.width ?? 0),
  };
}

/** The least of 1, 2 and 5 times a power of ten that is at least `least`. @param {number} least */
export function roundStep(least) {
  const power = Math.floor(Math.log10(least));
  return [1, 2, 5].map((digit) => Number(`${digit}e${power}`)).find((step) => step >= least) ?? 10 ** (power + 1);
}
