// What has been searched for and refined, as the address holds it: `q=bolt&is.status=Open&min.amount=100`.

import { editParams, put, route } from "../core/route.js";
import { fromParams, isBound, isLowerBound, isRefinementParam, toParam } from "./refinement.js";

/** @import {Step} from "../core/route.js" */
/** @import {Refinement} from "./refinement.js" */

/** @param {string} [only] An attribute. */
export function refinements(only) {
  return fromParams(route().params).filter(({ attribute }) => only === undefined || attribute === only);
}

/** @param {Refinement["test"]} test @param {string} attribute */
export function chosen(test, attribute) {
  return refinements(attribute).flatMap((refinement) => (refinement.test === test ? [refinement.value] : []));
}

export const searchText = () => route().params.get("q") ?? "";

/**
 * Changes what matches, which starts the table from its first page.
 * @param {(params: URLSearchParams) => void} edit
 * @param {Step} [step]
 */
export function refine(edit, step) {
  editParams((params) => {
    edit(params);
    params.delete("page");
  }, step);
}

/** @param {URLSearchParams} params @param {(refinement: Refinement) => boolean} isUnwanted */
export function remove(params, isUnwanted) {
  for (const refinement of fromParams(params).filter(isUnwanted)) params.delete(...toParam(refinement));
}

/** @param {URLSearchParams} params @param {Refinement} refinement */
export function add(params, refinement) {
  if (!params.has(...toParam(refinement))) params.append(...toParam(refinement));
}

/** @param {URLSearchParams} params @param {Refinement} refinement Its test is `is` or `not`. */
export function toggle(params, refinement) {
  const wasChosen = params.has(...toParam(refinement));
  remove(
    params,
    (other) => other.attribute === refinement.attribute && other.value === refinement.value && !isBound(other),
  );
  if (!wasChosen) add(params, refinement);
}

/** @param {"is" | "not"} test @param {string} attribute @param {string | null} value */
export function toggleValue(test, attribute, value) {
  refine((params) => toggle(params, { test, attribute, value }));
}

/** Replaces both ends of an attribute's range. @param {string} attribute @param {{min?: string, max?: string}} range */
export function setRange(attribute, { min = "", max = "" }) {
  refine((params) => {
    remove(params, (refinement) => refinement.attribute === attribute && isBound(refinement));
    put(params, `min.${attribute}`, min);
    put(params, `max.${attribute}`, max);
  });
}

/** Replaces one end. @param {string} attribute @param {"min" | "max"} end @param {string} value @param {Step} step */
export function setBound(attribute, end, value, step) {
  refine((params) => {
    remove(
      params,
      (other) => other.attribute === attribute && isBound(other) && isLowerBound(other) === (end === "min"),
    );
    put(params, `${end}.${attribute}`, value);
  }, step);
}

/** @param {string} text @param {Step} [step] */
export function setSearch(text, step) {
  refine((params) => put(params, "q", text), step);
}

export function clearSelection() {
  refine((params) => {
    for (const name of [...params.keys()]) if (name === "q" || isRefinementParam(name)) params.delete(name);
  });
}
