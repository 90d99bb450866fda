// Makes a chart's group part of the selection.

import { position } from "../data/groups.js";
import { fromParams, isBound, isLowerBound } from "../data/refinement.js";
import { ignores, selectedAs } from "../data/scope.js";
import { add, remove, toggle } from "../data/selection.js";

/** @import {Attribute} from "../api/types.js" */
/** @import {Group} from "../data/groups.js" */
/** @import {Bound, Refinement} from "../data/refinement.js" */
/** @import {Scope} from "../data/scope.js" */

/**
 * Positive if `one` lets fewer values through, and not a number if either is relative.
 * @param {Attribute} attribute
 * @param {Refinement} one
 * @param {Refinement} other
 */
function tightness(attribute, one, other) {
  const [own, others] = [one, other].map(({ test, value }) => position(attribute, value, /** @type {Bound} */ (test)));
  return (Number(own) - Number(others)) * (isLowerBound(one) ? 1 : -1);
}

/**
 * The selection's range may cut the first or the last group, and then still holds at that end.
 * @param {URLSearchParams} params @param {Attribute} attribute @param {Refinement} bound @param {boolean} mayBeCut
 */
function narrow(params, attribute, bound, mayBeCut) {
  const isSameEnd = (/** @type {Refinement} */ old) =>
    old.attribute === bound.attribute && isBound(old) && isLowerBound(old) === isLowerBound(bound);
  remove(params, (old) => isSameEnd(old) && (!mayBeCut || tightness(attribute, old, bound) < 0));
  if (!fromParams(params).some((old) => isSameEnd(old) && tightness(attribute, old, bound) >= 0)) add(params, bound);
}

/**
 * A value is ticked or unticked, and a period or a bucket narrows its attribute's range.
 * @param {URLSearchParams} params @param {Scope} scope @param {Attribute} attribute
 * @param {Group} group @param {Group[]} neighbours All that the chart shows.
 */
export function chooseGroup(params, scope, attribute, group, neighbours) {
  const name = selectedAs(scope, attribute.name);
  const starts = neighbours.map(({ key }) => position(attribute, key));
  const own = position(attribute, group.key);
  for (const refinement of group.refinements ?? []) {
    const chosen = { ...refinement, attribute: name };
    const hasOneBeyond = starts.some((start) => (isLowerBound(chosen) ? start < own : start > own));
    if (isBound(chosen)) narrow(params, attribute, chosen, !hasOneBeyond && !ignores(scope, name));
    else toggle(params, chosen);
  }
}
