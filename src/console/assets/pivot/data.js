// What a pivot asks, and its answer as rows and columns. Every subtotal is a group of its own, since a distinct count
// or a ratio cannot be added up from cells.

import { groupOf } from "../data/groups.js";
import { asAnswered, askedKeys, askedMetrics, askedSort, keyColumn, metricColumn } from "../data/measures.js";

/** @import {Answer, GroupRow, Scalar, Sort} from "../api/types.js" */
/** @import {Group} from "../data/groups.js" */
/** @import {Grouping, Measure} from "../data/measures.js" */

/**
 * @typedef {object} Pivot
 * @property {Grouping[]} rows
 * @property {Grouping[]} columns
 * @property {Measure[]} measures
 * @property {Sort[]} sort
 * @property {number} limit Of the outermost rows.
 * @property {Scalar[][] | "all"} open The keys of the rows that are expanded.
 *
 * @typedef {Group[]} Path From the outermost level inwards. The empty one is the total.
 *
 * @typedef {object} PivotData
 * @property {Pivot} pivot
 * @property {Path[]} rows Each before its inner rows, and the total last.
 * @property {Path[]} columns Each subtotal after its inner columns.
 * @property {(row: Path, column: Path, metric: number) => Scalar | undefined} value Undefined if it was not fetched.
 * @property {("rows" | "columns" | "cells")[]} cut What the answer had no room for.
 */

export const MOST_COLUMNS = 60;
export const MOST_ROWS = 5000;
const MOST_CELLS = 50_000;

/** @param {number} rowDepth @param {number} columnDepth */
const groupName = (rowDepth, columnDepth) => `${rowDepth} by ${columnDepth}`;

/** @param {Path} path */
export const keysOf = (path) => path.map(({ key }) => key);

/** @param {Pivot} pivot @param {Path} path */
export function isOpen({ open, rows }, path) {
  const keys = JSON.stringify(keysOf(path));
  return path.length < rows.length && (open === "all" || open.some((one) => JSON.stringify(one) === keys));
}

/**
 * Keeps the groups within open rows. Unlike a filter, it leaves shares as they are.
 * @param {Pivot} pivot
 * @param {number} depth
 */
function havingOf({ open }, depth) {
  if (open === "all" || depth < 2) return undefined;
  const parents = open.filter((keys) => keys.length === depth - 1);
  return { $or: parents.map((keys) => Object.fromEntries(keys.map((key, level) => [keyColumn(level), key]))) };
}

/** @param {Pivot} pivot */
export function pivotGroups(pivot) {
  const { rows, columns, measures } = pivot;
  const keys = askedKeys([...rows, ...columns]);
  const metrics = askedMetrics(measures);
  const sort = askedSort(pivot.sort, [...rows, ...columns], measures);
  /** @type {Record<string, object>} */
  const groups = {};
  for (let rowDepth = 0; rowDepth <= rows.length; rowDepth++) {
    const having = havingOf(pivot, rowDepth);
    if (having?.$or.length === 0) break;
    for (let columnDepth = 0; columnDepth <= columns.length; columnDepth++) {
      const by = [...keys.slice(0, rowDepth), ...keys.slice(rows.length, rows.length + columnDepth)];
      const applies = (/** @type {{attribute: string}} */ { attribute }) =>
        by.some(({ as }) => as === attribute) || (columnDepth === 0 && !keys.some(({ as }) => as === attribute));
      let limit = MOST_CELLS;
      if (rowDepth === 0) limit = MOST_COLUMNS;
      else if (columnDepth === 0) limit = rowDepth === 1 ? pivot.limit : MOST_ROWS;
      const order = [...sort.filter(applies), ...by.map(({ as }) => ({ attribute: as, order: "asc" }))];
      const distinct = order.filter(
        ({ attribute }, index) => order.findIndex((one) => one.attribute === attribute) === index,
      );
      groups[groupName(rowDepth, columnDepth)] = { by, metrics, having, sort: distinct, limit };
    }
  }
  return groups;
}

/** @param {GroupRow} row @param {number} first @param {number} count */
const keysIn = (row, first, count) =>
  Array.from({ length: count }, (_, level) => row[keyColumn(first + level)] ?? null);

/**
 * The paths one level further in, by the keys of their parents.
 * @param {Grouping[]} levels
 * @param {number} first
 * @param {GroupRow[]} rows
 */
function byParent(levels, first, rows) {
  const paths = rows.map((row) => levels.map((level, depth) => groupOf(level, row[keyColumn(first + depth)] ?? null)));
  return Map.groupBy(paths, (path) => JSON.stringify(keysOf(path.slice(0, -1))));
}

/** @param {Pivot} asked @param {Answer} answer @returns {PivotData} */
export function pivotData(asked, answer) {
  const pivot = { ...asked, measures: asAnswered(asked.measures, answer.columns.groups[groupName(0, 0)] ?? []) };
  const group = (/** @type {number} */ rowDepth, /** @type {number} */ columnDepth) =>
    answer.groups[groupName(rowDepth, columnDepth)] ?? { total: 0, rows: [] };
  const rowLevels = pivot.rows.map((_, level) => byParent(pivot.rows.slice(0, level + 1), 0, group(level + 1, 0).rows));
  const columnLevels = pivot.columns.map((_, level) =>
    byParent(pivot.columns.slice(0, level + 1), pivot.rows.length, group(0, level + 1).rows),
  );
  const inner = (/** @type {typeof rowLevels} */ levels, /** @type {Path} */ path) =>
    levels[path.length]?.get(JSON.stringify(keysOf(path))) ?? [];
  /** @type {(path: Path) => Path[]} */
  const rowsWithin = (path) =>
    inner(rowLevels, path).flatMap((row) => [row, ...(isOpen(pivot, row) ? rowsWithin(row) : [])]);
  /** @type {(path: Path) => Path[]} */
  const columnsWithin = (path) => [...inner(columnLevels, path).flatMap(columnsWithin), path];

  /** @type {Map<string, GroupRow>} */
  const cells = new Map();
  /** @type {Set<PivotData["cut"][number]>} */
  const cut = new Set();
  for (let rowDepth = 0; rowDepth <= pivot.rows.length; rowDepth++) {
    for (let columnDepth = 0; columnDepth <= pivot.columns.length; columnDepth++) {
      const { rows, total } = group(rowDepth, columnDepth);
      for (const row of rows)
        cells.set(JSON.stringify([keysIn(row, 0, rowDepth), keysIn(row, pivot.rows.length, columnDepth)]), row);
      if (total <= rows.length) continue;
      if (rowDepth === 0) cut.add("columns");
      else if (columnDepth === 0) cut.add("rows");
      else cut.add("cells");
    }
  }
  /** @type {PivotData["value"]} */
  const value = (row, column, metric) => {
    const cell = cells.get(JSON.stringify([keysOf(row), keysOf(column)]));
    if (cell) return cell[metricColumn(metric)];
    const { rows, total } = group(row.length, column.length);
    return total > rows.length ? undefined : null;
  };
  return { pivot, rows: [...rowsWithin([]), []], columns: columnsWithin([]), value, cut: [...cut] };
}
