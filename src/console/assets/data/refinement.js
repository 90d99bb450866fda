// One condition of a selection, as an address holds it and as a filter does.

/** @import {Filter} from "../api/types.js" */
/** @typedef {"min" | "above" | "max" | "below"} Bound */
/** @typedef {{test: "is" | "not" | Bound, attribute: string, value: string | null}} Refinement Null is no value. */

export const OPERATORS = { min: "gte", above: "gt", max: "lte", below: "lt" };
const PARAMETER = /^(is|not|min|above|max|below|empty)\.(.+)$/s;

/** @param {string} name */
export const isRefinementParam = (name) => PARAMETER.test(name);

/** @param {Refinement} refinement */
export const isBound = ({ test }) => test !== "is" && test !== "not";

/** @param {Refinement} refinement */
export const isLowerBound = ({ test }) => test === "min" || test === "above";

/**
 * Any text may be a value, so "no value" has a parameter of its own: `empty.due_date=is`.
 * @param {Refinement} refinement
 * @returns {[string, string]}
 */
export function toParam({ test, attribute, value }) {
  return value === null ? [`empty.${attribute}`, test] : [`${test}.${attribute}`, value];
}

/** @param {URLSearchParams} params @returns {Refinement[]} */
export function fromParams(params) {
  return [...params].flatMap(([name, value]) => {
    const [, test, attribute] = PARAMETER.exec(name) ?? [];
    if (!attribute) return [];
    if (test === "empty")
      return /** @type {Refinement} */ ({ test: value === "not" ? "not" : "is", attribute, value: null });
    return /** @type {Refinement} */ ({ test, attribute, value });
  });
}

/**
 * Filters that must all hold. An attribute's chosen values are alternatives. Exclusions use `$not`, which keeps the
 * rows that have no value.
 * @param {Refinement[]} refinements @returns {Filter[]}
 */
export function toFilters(refinements) {
  const chosen = Map.groupBy(
    refinements.filter(({ test }) => test === "is"),
    ({ attribute }) => attribute,
  );
  /** @type {Filter[]} */
  const filters = [...chosen].map(([attribute, all]) => ({ [attribute]: all.map(({ value }) => value) }));
  for (const { test, attribute, value } of refinements) {
    if (test === "not") filters.push({ $not: { [attribute]: value } });
    else if (test !== "is") filters.push({ [attribute]: { [OPERATORS[test]]: value } });
  }
  return filters;
}
