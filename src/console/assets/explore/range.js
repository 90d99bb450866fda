// Refines a number or a time by a range, under a picture of how its values are spread.

import { chartData, chartGroups } from "../chart/data.js";
import { sparkline } from "../chart/plot.js";
import { h } from "../core/dom.js";
import { isTime } from "../data/attributes.js";
import { position } from "../data/groups.js";
import { groupingOf, measureOf } from "../data/measures.js";
import { boundInputs, emptyChoice, periodSelect } from "../data/range.js";
import { matching, useQuery } from "../data/scope.js";
import { chosen } from "../data/selection.js";
import { awaited } from "../ui/feedback.js";
import { naturalGrouping } from "./profile.js";

/** @import {Scope} from "../data/scope.js" */
/** @import {Profiled} from "./profile.js" */

/** @param {Scope} scope @param {Profiled} attribute */
function spread(scope, attribute) {
  const { name } = attribute;
  const by = naturalGrouping(attribute);
  if (by === name) return null;
  const chart = {
    grouping: groupingOf(scope.dataset, by),
    division: undefined,
    measures: [measureOf(scope.dataset, "count")],
    options: {},
  };
  const members = { ...matching(scope, (refinement) => refinement.attribute === name), groups: chartGroups(chart) };
  const state = useQuery(scope, "spread", members, (answer) => chartData(chart, answer));
  const [min, max, below] = /** @type {const} */ (["min", "max", "below"]).map((bound) =>
    position(attribute, chosen(bound, name)[0], bound),
  );
  return awaited(state, (data) =>
    sparkline(data, (index) => {
      const start = position(attribute, data.groups[index]?.key);
      const end = position(attribute, data.groups[index + 1]?.key);
      return end <= Number(min) || start > Number(max) || start >= Number(below);
    }),
  );
}

/**
 * The lowest and the highest value, and whether a row has none, whatever is selected.
 * @param {Scope} scope
 * @param {Profiled} attribute
 */
function useExtremes(scope, { name }) {
  const metrics = [
    { fn: "min", attribute: name, as: "least" },
    { fn: "max", attribute: name, as: "most" },
    { fn: "count", filter: { [name]: null }, as: "empty" },
  ];
  return useQuery({ ...scope, selects: false }, "extremes", { metrics }, (answer) => answer.metrics).value ?? {};
}

/** @param {Scope} scope @param {Profiled} attribute */
export function rangeView(scope, attribute) {
  const { least, most, empty } = useExtremes(scope, attribute);
  return h(
    "div.range",
    spread(scope, attribute),
    isTime(attribute) && periodSelect(scope.dataset, attribute),
    boundInputs(attribute, [least, most]),
    Number(empty) > 0 && emptyChoice(attribute),
  );
}
