// What a chart asks, and its answer as groups along one side and series of values.

import { exact } from "../core/format.js";
import { hasOrder, isNumber, isTime } from "../data/attributes.js";
import { groupOf, withoutGaps } from "../data/groups.js";
import {
  asAnswered,
  askedKeys,
  askedMetrics,
  askedSort,
  keyColumn,
  measured,
  metricColumn,
  toNumber,
} from "../data/measures.js";

/** @import {Answer, GroupRow, Scalar, Tile} from "../api/types.js" */
/** @import {Group} from "../data/groups.js" */
/** @import {Grouping, Measure} from "../data/measures.js" */

/**
 * @typedef {object} Chart
 * @property {Grouping} grouping
 * @property {Grouping | undefined} division What divides each group into series.
 * @property {Measure[]} measures
 * @property {Pick<Tile, "chart" | "sort" | "limit" | "stack" | "others">} options
 *
 * @typedef {{value: number | null, text: string}} Cell
 * @typedef {{label: string, measure: Measure, cells: Cell[], group?: Group, colour: string}} Series A cell for each group.
 *
 * @typedef {object} ChartData
 * @property {string} label
 * @property {"bar" | "line" | "area"} kind
 * @property {boolean} isRanked Whether it is a list of bars, with no axis.
 * @property {boolean} isStacked
 * @property {Grouping} grouping
 * @property {Grouping | undefined} division
 * @property {Group[]} groups
 * @property {Series[]} series
 * @property {Cell[] | undefined} totals Where groups are divided: each as a whole.
 * @property {string} note What was left out.
 * @property {Scalar[] | undefined} lackingCells The groups' keys, if the answer had no room for all their cells.
 */

const RANKED = 8;
const PLOTTED = 10_000;
const MOST_SERIES = 8;
const MOST_CELLS = 50_000;
const KEY = keyColumn(0);
const SERIES_KEY = keyColumn(1);
const FIRST_METRIC = metricColumn(0);

/** Names that are few and short fit under columns. @param {Grouping} grouping */
function fitsAnAxis({ attribute }) {
  const { values } = attribute;
  return values
    ? values.length <= RANKED && values.every((value) => value.length < 10)
    : isTime(attribute) || isNumber(attribute);
}

/** How the chart is drawn, and which groups it shows. @param {Chart} chart */
function planOf({ grouping, measures, options }) {
  const kind = options.chart ?? (isTime(grouping.attribute) && grouping.fn !== "ranges" ? "line" : "bar");
  const sort = options.sort && askedSort(options.sort, [grouping], measures);
  const isByKey = sort ? sort[0]?.attribute === KEY : kind !== "bar" || hasOrder(grouping.attribute);
  const isRanked = kind === "bar" && !(isByKey && fitsAnAxis(grouping));
  const limit = options.limit ?? (isRanked ? Math.max(RANKED, grouping.attribute.values?.length ?? 0) : PLOTTED);
  // Of more periods than an axis takes, the newest matter most.
  const keepsLatest = isByKey && !options.limit && isTime(grouping.attribute);
  const usual = { attribute: isByKey ? KEY : FIRST_METRIC, order: !isByKey || keepsLatest ? "desc" : "asc" };
  return { kind, isRanked, isByKey, limit, sort: sort ?? [usual] };
}

/** @param {Chart} chart @param {Scalar[]} [onlyKeys] The groups whose cells are wanted. */
export function chartGroups(chart, onlyKeys) {
  const { grouping, division, measures, options } = chart;
  const { sort, limit } = planOf(chart);
  const metrics = askedMetrics(measures);
  const whole = { by: askedKeys([grouping]), metrics, sort, limit, others: options.others ?? undefined };
  if (!division) return { whole };
  const largestFirst = [{ attribute: FIRST_METRIC, order: "desc" }];
  // A running total goes by a group's last key.
  const by = askedKeys([grouping, division]).toReversed();
  const weight = askedMetrics(measures.map((one) => ({ ...one, long: one.long.of ? { fn: "count" } : one.long })));
  return {
    whole,
    series: {
      by: by.slice(0, 1),
      metrics: weight,
      sort: hasOrder(division.attribute) ? undefined : largestFirst,
      limit: MOST_SERIES,
    },
    cells: { by, metrics, having: onlyKeys && { [KEY]: onlyKeys }, limit: MOST_CELLS },
  };
}

/**
 * @param {Measure} measure
 * @param {Scalar | undefined} value Undefined for a group that has no rows.
 * @returns {Cell}
 */
function cellOf(measure, value) {
  const shown = value === undefined && measure.additive ? 0 : (value ?? null);
  return { value: toNumber(shown), text: measured(measure, shown) };
}

/**
 * Along an axis, time and numbers go forwards, however the groups were chosen.
 * @param {Chart} chart
 * @param {GroupRow[]} rows
 */
function keysInOrder(chart, rows) {
  const { grouping } = chart;
  const { isRanked, isByKey } = planOf(chart);
  const keys = rows.map((row) => row[KEY] ?? null);
  if (isRanked || !(isTime(grouping.attribute) || isNumber(grouping.attribute))) return keys;
  if (grouping.fn === "ranges") return keys;
  const place = (/** @type {Scalar} */ key) => {
    if (key === null) return Number.MAX_VALUE;
    return isTime(grouping.attribute) ? Date.parse(String(key)) : Number(key);
  };
  keys.sort((a, b) => place(a) - place(b));
  return isByKey ? withoutGaps(grouping, keys) : keys;
}

/** @param {Chart} chart @param {Answer} answer */
function noteOf(chart, { groups: { whole, series } }) {
  const { isByKey, sort } = planOf(chart);
  const notes = [];
  if (whole && whole.total > whole.rows.length && !whole.others) {
    const isDescending = sort[0]?.order === "desc";
    const which = isDescending ? (isByKey ? "Last" : "Top") : "First";
    notes.push(`${which} ${exact(whole.rows.length)} of ${exact(whole.total)}`);
  }
  if (series && series.total > series.rows.length) notes.push(`${series.rows.length} of ${exact(series.total)} series`);
  return notes.join(" · ");
}

/**
 * @param {Grouping} division
 * @param {Measure} measure
 * @param {Group[]} groups
 * @param {Answer} answer
 * @returns {Series[]}
 */
function dividedSeries(division, measure, groups, answer) {
  const cellRows = Map.groupBy(answer.groups.cells?.rows ?? [], (row) => row[SERIES_KEY]);
  return (answer.groups.series?.rows ?? []).map((row, index) => {
    const group = groupOf(division, row[SERIES_KEY] ?? null);
    const values = new Map(cellRows.get(group.key)?.map((cell) => [cell[KEY], cell[FIRST_METRIC]]));
    const cells = groups.map((one) =>
      one === OTHERS ? { value: null, text: "" } : cellOf(measure, values.get(one.key)),
    );
    return { label: group.label, measure, cells, group, colour: `series-${index}` };
  });
}

/** Stands for the groups that a limit cut. @type {Group} */
export const OTHERS = { key: null, label: "Others", tick: "Others" };

/** @param {Chart} chart @param {Answer} answer @returns {ChartData} */
export function chartData(chart, answer) {
  const { grouping, division, options } = chart;
  const { kind, isRanked } = planOf(chart);
  const { rows = [], total = 0, others } = answer.groups.whole ?? {};
  const measures = asAnswered(chart.measures, answer.columns.groups.whole ?? []);
  const byKey = new Map(rows.map((row) => [row[KEY], row]));
  const groups = keysInOrder(chart, rows).map((key) => groupOf(grouping, key));
  if (others && total > rows.length) groups.push(OTHERS);
  const wholes = measures.map((measure, index) => ({
    label: measure.label,
    measure,
    cells: groups.map((group) =>
      cellOf(measure, (group === OTHERS ? others : byKey.get(group.key))?.[metricColumn(index)]),
    ),
    colour: measure.long.show === "previous" ? "series-earlier" : `series-${index % MOST_SERIES}`,
  }));
  const { cells } = answer.groups;
  return {
    label: `${measures.map(({ label }) => label).join(" and ")} by ${grouping.label}`,
    kind,
    isRanked,
    isStacked: Boolean(options.stack),
    grouping,
    division,
    groups,
    series: division && measures[0] ? dividedSeries(division, measures[0], groups, answer) : wholes,
    totals: division && wholes[0]?.cells,
    note: noteOf(chart, answer),
    lackingCells: cells && cells.total > cells.rows.length ? rows.map((row) => row[KEY] ?? null) : undefined,
  };
}
