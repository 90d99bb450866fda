// A measure by a grouping, and a measure alone.

import { h } from "../core/dom.js";
import { exact } from "../core/format.js";
import { awaited, nothing } from "../ui/feedback.js";
import { isNumber, isTime } from "./attributes.js";
import { asAnswered, groupingOf, measured, measureOf } from "./measures.js";
import { plot } from "./plot.js";
import { pointsOf, withoutGaps } from "./points.js";
import { matching, useQuery } from "./scope.js";
import { chosen } from "./selection.js";

/** @import {By, Metric, Sort} from "../api/types.js" */
/** @import {Point} from "./points.js" */
/** @import {Scope} from "./scope.js" */
/** @typedef {{metric: Metric, by: By, chart?: "bar" | "line" | null, sort?: Sort[] | null, limit?: number | null}} Chart */

const RANKED = 8;
const PLOTTED = 1000;

/** A bar between two percentages of its track. @param {number} from @param {number} to */
export function meter(from, to) {
  const props = { x: `${Math.min(from, to)}%`, width: `${Math.abs(to - from)}%`, height: "100%", rx: 3 };
  return h("svg.meter", { "aria-hidden": true }, h("rect", props));
}

/** @param {Point[]} points @param {(point: Point) => boolean} isFaint */
function ranking(points, isFaint) {
  const values = points.map((point) => point.value ?? 0);
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const at = (/** @type {number} */ value) => ((value - least) / (most - least || 1)) * 100;
  const bars = points.map((point) =>
    h(
      "button.rank",
      {
        key: String(point.key),
        type: "button",
        class: isFaint(point) && "faint",
        disabled: !point.refine,
        onclick: point.refine,
      },
      h("span.name", { title: point.label }, point.label),
      meter(at(0), at(point.value ?? 0)),
      h("span.number", point.text),
    ),
  );
  return h("div.ranking", bars);
}

/** Times and numbers go along an axis; other values are ranked. @param {Scope} scope @param {Chart} chart */
export function chartView(scope, { metric, by, chart, sort, limit }) {
  const [measure, grouping] = [measureOf(scope.dataset, metric), groupingOf(scope.dataset, by)];
  const { attribute } = grouping;
  const hasOrder = isTime(attribute) || isNumber(attribute);
  const kind = chart ?? (isTime(attribute) && grouping.fn !== "ranges" ? "line" : "bar");
  const isRanked = kind === "bar" && (!hasOrder || Boolean(sort));
  const group = {
    by: [by],
    metrics: [metric],
    sort: sort ?? (isRanked ? [{ attribute: measure.column, order: "desc" }] : undefined),
    limit: limit ?? (isRanked ? RANKED : PLOTTED),
  };
  // As in a facet, choosing one value leaves the others in sight.
  const selected = grouping.fn ? [] : chosen("is", attribute.name);
  const filter = { ...matching(scope).filter, ...(selected.length > 0 && { [attribute.name]: undefined }) };
  const state = useQuery(scope, { filter, groups: { chart: group } }, ({ groups, columns }) => {
    const { rows = [], total = 0 } = groups.chart ?? {};
    const answered = asAnswered(measure, columns.groups.chart ?? []);
    const points = pointsOf(grouping, answered, sort ? rows : withoutGaps(grouping, measure, rows));
    const part =
      total > rows.length && `${isRanked && !sort ? "Top" : "First"} ${exact(rows.length)} of ${exact(total)}`;
    return { points, part, kind, isRanked, result: answered.result, label: `${measure.label} by ${grouping.label}` };
  });
  const isFaint = (/** @type {Point} */ point) => selected.length > 0 && !selected.includes(String(point.key));
  return awaited(state, (drawn) => {
    if (drawn.points.length === 0) return nothing("Nothing to chart.");
    return [
      drawn.isRanked ? ranking(drawn.points, isFaint) : plot(scope.name, drawn, isFaint),
      drawn.part && h("p.footnote", drawn.part),
    ];
  });
}

/** @param {Scope} scope @param {Metric} metric */
export function figureView(scope, metric) {
  const measure = measureOf(scope.dataset, metric);
  const state = useQuery(scope, { metrics: [metric] }, ({ metrics, columns }) =>
    measured(asAnswered(measure, columns.metrics), metrics[measure.column]),
  );
  return awaited(state, (text) => h("strong.figure-value", { class: text.length > 13 && "long" }, text));
}
