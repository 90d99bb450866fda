// Refines a number or a time by a range, under a picture of how its values are spread.

import { h } from "../core/dom.js";
import { put } from "../core/route.js";
import { localTime } from "../core/zone.js";
import { isTime, labelOf } from "../data/attributes.js";
import { groupingOf, measureOf } from "../data/measures.js";
import { sparkline } from "../data/plot.js";
import { pointsOf, withoutGaps } from "../data/points.js";
import { matching, useQuery, within } from "../data/scope.js";
import { chosen, refine } from "../data/selection.js";
import { awaited } from "../ui/feedback.js";
import { naturalGrouping } from "./profile.js";

/** @import {Scalar} from "../api/types.js" */
/** @import {Scope} from "../data/scope.js" */
/** @import {Profiled} from "./profile.js" */

/**
 * Where a value lies on the attribute's axis. Times go by the zone's clock, so that instants and dates compare.
 * @param {Profiled} attribute @param {Scalar | undefined} value @param {string} [timeOfDay] The moment that a date stands for.
 */
function position(attribute, value, timeOfDay = "00:00:00") {
  if (!isTime(attribute)) return Number(value);
  const [date, time = timeOfDay] = localTime(String(value), attribute.timezone).split(" ");
  return Date.parse(`${date}T${time}Z`);
}

/** @param {Scope} scope @param {Profiled} attribute */
function spread(scope, attribute) {
  const by = naturalGrouping(attribute);
  if (by === attribute.name) return null;
  const [grouping, measure] = [groupingOf(scope.dataset, by), measureOf(scope.dataset, "count")];
  const query = { ...matching(scope, attribute.name), groups: { spread: { by: [by] } } };
  const state = useQuery(scope, query, ({ groups }) =>
    pointsOf(grouping, measure, withoutGaps(grouping, measure, groups.spread?.rows ?? [])),
  );
  const { name } = attribute;
  const min = position(attribute, chosen("min", name)[0]);
  const max = position(attribute, chosen("max", name)[0], "23:59:59");
  const below = position(attribute, chosen("below", name)[0]);
  return awaited(state, (points) =>
    sparkline(points, (point) => {
      const start = position(attribute, point.key);
      const end = position(attribute, points[points.indexOf(point) + 1]?.key);
      return end <= min || start > max || start >= below;
    }),
  );
}

/** A number's lowest and highest value, whatever is selected. @param {Scope} scope @param {Profiled} attribute */
function useExtremes(scope, { name }) {
  const query = { search: undefined, filter: undefined, metrics: [`min(${name})`, `max(${name})`] };
  return useQuery(within(scope, "extremes"), query, ({ metrics }) => query.metrics.map((one) => metrics[one])).value;
}

/** @param {Profiled} attribute @param {"min" | "max"} bound @param {Scalar | undefined} extreme */
function boundInput(attribute, bound, extreme) {
  const { name } = attribute;
  const value = chosen(bound, name)[0] ?? "";
  const apply = (/** @type {HTMLInputElement} */ input) => {
    // A date field reports a change at each digit of its year.
    if (!input.validity.valid || (isTime(attribute) && input.value.startsWith("0"))) return;
    refine((params) => {
      put(params, `${bound}.${name}`, input.value);
      if (bound === "max") params.delete(`below.${name}`);
    });
  };
  const kind = isTime(attribute)
    ? {
        type: "date",
        max: "9999-12-31",
        value: localTime(value, attribute.timezone).slice(0, 10),
        class: !value && "unset",
      }
    : { type: "number", step: "any", value, placeholder: extreme ?? bound };
  const label = `${labelOf(attribute)} ${bound === "min" ? "from" : "to"}`;
  return h("input", { ...kind, "aria-label": label, onchange: (event) => apply(event.currentTarget) });
}

/** @param {Scope} scope @param {Profiled} attribute */
export function rangeView(scope, attribute) {
  const [min, max] = (!isTime(attribute) && useExtremes(scope, attribute)) || [];
  return h(
    "div.range",
    spread(scope, attribute),
    h("div.bounds", boundInput(attribute, "min", min), boundInput(attribute, "max", max)),
  );
}
