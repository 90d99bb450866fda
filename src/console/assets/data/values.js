// How an attribute's values read, by its type and its format.

import { exact } from "../core/format.js";
import { localTime } from "../core/zone.js";
import { isCode, isNumber } from "./attributes.js";

/** @import {Attribute, Presentation, Scalar} from "../api/types.js" */

/** The most decimals that `Intl` shows. */
const MOST_DECIMALS = 100;
const NUMBER = /^-?\d+(?:\.(\d+))?(?:e([+-]?\d+))?$/;
/** @type {Intl.NumberFormatOptions} */
const ROUNDED = { maximumFractionDigits: 2, maximumSignificantDigits: 3, roundingPriority: "morePrecision" };

/** @type {Map<string, Intl.NumberFormat>} */
const formatters = new Map();

/** @param {Intl.NumberFormatOptions} options */
function formatter(options) {
  const key = JSON.stringify(options);
  const found = formatters.get(key) ?? new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
  formatters.set(key, found);
  return found;
}

/** @param {Presentation} presentation @returns {Intl.NumberFormatOptions} */
function unitOf({ format, currency }) {
  if (format === "percent") return { style: "percent" };
  if (format === "code") return { useGrouping: false };
  return format !== "number" && currency && isCurrency(currency) ? { style: "currency", currency } : {};
}

/** @param {string} text */
const isCurrency = (text) => /^[a-z]{3}$/i.test(text);

/** The decimals that money usually has, or nothing for other numbers. @param {Presentation} presentation */
function moneyDecimals(presentation) {
  const unit = unitOf(presentation);
  if (unit.currency) return formatter(unit).resolvedOptions().maximumFractionDigits;
  return presentation.format === "money" ? 2 : undefined;
}

/**
 * `Intl` is given the text, so that no digit passes through a float.
 * @param {Presentation} presentation
 * @param {string} text
 * @param {number | undefined} decimals
 */
function withDecimals(presentation, text, decimals) {
  if (!NUMBER.test(text) || Number(decimals) > MOST_DECIMALS) return text;
  const digits =
    decimals === undefined ? ROUNDED : { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return formatter({ ...unitOf(presentation), ...digits }).format(/** @type {`${number}`} */ (text));
}

/**
 * A number in its format with every digit that it has, whatever `decimals` says.
 * @param {Presentation} presentation
 * @param {string} text
 */
function unrounded(presentation, text) {
  const [, fraction = "", exponent = 0] = NUMBER.exec(text) ?? [];
  const scale = fraction.length - Number(exponent) - (presentation.format === "percent" ? 2 : 0);
  return withDecimals(presentation, text, Math.max(scale, moneyDecimals(presentation) ?? 0));
}

/** A number as a figure. Only `decimals` rounds an exact one. @param {Attribute} attribute @param {string} text */
export function figure(attribute, text) {
  const { decimals, type } = attribute;
  if (isCode(attribute)) return text;
  if (decimals !== undefined) return withDecimals(attribute, text, decimals);
  return type === "float" ? withDecimals(attribute, text, moneyDecimals(attribute)) : unrounded(attribute, text);
}

/**
 * A number on an axis, which has no room for its digits: "€1.5M".
 * @param {Attribute} attribute
 * @param {number} value
 */
export function abbreviated(attribute, value) {
  if (isCode(attribute)) return String(value);
  return formatter({ ...unitOf(attribute), notation: "compact", maximumSignificantDigits: 4 }).format(value);
}

/** @param {Attribute} attribute */
const hasFormat = ({ format, currency, decimals }) => Boolean(format || currency) || decimals !== undefined;

/** @param {Attribute} attribute @param {Scalar | Scalar[] | undefined} value @returns {string} */
export function display(attribute, value) {
  if (value === null || value === undefined) return "No value";
  if (Array.isArray(value)) return value.map((one) => display(attribute, one)).join(", ");
  if (value === "") return "(blank)";
  const text = String(value);
  if (attribute.type === "timestamp") return localTime(text, attribute.timezone);
  if (!isNumber(attribute) || isCode(attribute)) return text;
  if (hasFormat(attribute)) return figure(attribute, text);
  // Integers of up to four digits are as often years, times or codes as amounts.
  return attribute.type === "integer" && Math.abs(Number(value)) < 10_000 ? text : exact(text);
}

/**
 * A value that rows are compared with, which would mislead if it were rounded.
 * @param {Attribute} attribute
 * @param {string} text
 */
export function criterion(attribute, text) {
  const mayRound = isNumber(attribute) && hasFormat(attribute) && !isCode(attribute);
  return mayRound ? unrounded(attribute, text) : display(attribute, text);
}
