// A pivot: rows that expand, columns, and totals of both.

import { h } from "../core/dom.js";
import { capitalised, joined } from "../core/format.js";
import { editParams, parsedParam, put, putAll, route } from "../core/route.js";
import { groupingOf, measured, measuresOf } from "../data/measures.js";
import { useQuery } from "../data/scope.js";
import { button } from "../ui/controls.js";
import { awaited, nothing } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { isOpen, keysOf, pivotData, pivotGroups } from "./data.js";
import { pivotExportMenu } from "./export.js";

/** @import {Tile} from "../api/types.js" */
/** @import {Refinement} from "../data/refinement.js" */
/** @import {Scope} from "../data/scope.js" */
/** @import {Path, Pivot, PivotData} from "./data.js" */
/**
 * @typedef {{id: string, showRows: (within: Refinement[], metric: number) => void}} Place `id` names it in the address.
 */

const OUTER_ROWS = 100;
const ALL = "all";

/** @param {Scope} scope @param {Tile} tile @param {string} param @returns {Pivot} */
function pivotOf({ dataset }, tile, param) {
  const opened = route().params.getAll(param);
  return {
    rows: (tile.rows ?? []).map((by) => groupingOf(dataset, by)),
    columns: (tile.columns ?? []).map((by) => groupingOf(dataset, by)),
    measures: measuresOf(dataset, tile),
    sort: tile.sort ?? [],
    limit: tile.limit ?? OUTER_ROWS,
    open: opened.includes(ALL) ? ALL : opened.map(parsedParam).filter(Array.isArray),
  };
}

/** @param {PivotData} data @param {Path} toggled @param {string} param */
function toggleRow({ pivot, rows }, toggled, param) {
  const stayOpen = rows.filter((row) => row.length > 0 && isOpen(pivot, row) !== (row === toggled));
  editParams((params) =>
    putAll(
      params,
      param,
      stayOpen.map((row) => JSON.stringify(keysOf(row))),
    ),
  );
}

/**
 * One row of headings for each level of columns, and one for the metrics unless there is only one.
 * @param {PivotData} data
 */
function headings({ pivot, columns }) {
  const { measures } = pivot;
  const levels = pivot.columns.map((_, level) => {
    const alike = Map.groupBy(columns, (column) =>
      JSON.stringify([keysOf(column.slice(0, level + 1)), column.length < level]),
    );
    return [...alike.values()].map((paths) => {
      const [path = []] = paths;
      const label = path[level]?.label ?? (path.length === level ? "Total" : "");
      return h(
        label ? "th" : "td",
        { class: "number", scope: label ? "col" : undefined, colSpan: paths.length * measures.length },
        label,
      );
    });
  });
  if (measures.length > 1 || levels.length === 0) {
    levels.push(columns.flatMap(() => measures.map(({ label }) => h("th.number", { scope: "col" }, label))));
  }
  const corner = h(
    "th",
    { scope: "col", rowSpan: levels.length },
    pivot.rows.map(({ label }) => capitalised(label)).join(" › ") || "Rows",
  );
  return levels.map((cells, level) => h("tr", level === 0 && corner, cells));
}

/** @param {PivotData} data @param {Path} row @param {string} param */
function rowHeading(data, row, param) {
  const label = row.at(-1)?.label ?? "Total";
  const props = {
    type: "button",
    "aria-expanded": isOpen(data.pivot, row),
    onclick: () => toggleRow(data, row, param),
  };
  const expands = row.length > 0 && row.length < data.pivot.rows.length;
  const style = { "--depth": Math.max(0, row.length - 1) + (row.length > 1 && !expands ? 0.6 : 0) };
  return h("th", { scope: "row", style }, expands ? h("button.expander", props, icon("right"), label) : label);
}

/** @param {PivotData} data @param {Path} row @param {Path} column @param {Place} place */
function cells({ pivot, value }, row, column, { showRows }) {
  const groups = [...row, ...column];
  return pivot.measures.map((measure, metric) => {
    const figure = value(row, column, metric);
    const text = figure === undefined ? "…" : measured(measure, figure);
    const onclick = () =>
      showRows(
        groups.flatMap(({ refinements }) => refinements ?? []),
        metric,
      );
    const hasRows = figure !== null && groups.every(({ refinements }) => refinements);
    const props = { class: figure === null ? "muted" : column.length < pivot.columns.length && "strong" };
    return h(
      "td.number",
      props,
      hasRows ? h("button", { type: "button", title: "Show its rows", onclick }, text) : text,
    );
  });
}

/** @param {Scope} scope @param {Tile} tile @param {Place} place */
export function pivotView(scope, tile, place) {
  const param = `open.${place.id}`;
  const pivot = pivotOf(scope, tile, param);
  if (pivot.rows.length + pivot.columns.length === 0) return { content: nothing("Choose its rows or columns.") };
  const state = useQuery(scope, "pivot", { groups: pivotGroups(pivot) }, (answer) => ({
    data: pivotData(pivot, answer),
    total: answer.total,
  }));
  const content = awaited(state, ({ data, total }) => {
    if (total === 0) return nothing("No rows match.");
    const body = data.rows.map((row) =>
      h(
        "tr",
        { key: JSON.stringify(keysOf(row)), class: row.length === 0 ? "total" : isOpen(data.pivot, row) && "subtotal" },
        rowHeading(data, row, param),
        data.columns.map((column) => cells(data, row, column, place)),
      ),
    );
    return [
      h("div.scroller", { tabindex: 0 }, h("table.pivot", h("thead", headings(data)), h("tbody", body))),
      data.cut.length > 0 && h("p.footnote", `Some ${joined(data.cut)} are not shown. The totals count them all.`),
    ];
  });
  const isAllOpen = pivot.open === ALL;
  const toggleAll = () => editParams((params) => put(params, param, isAllOpen ? "" : ALL));
  const expander =
    pivot.rows.length > 1 && button(isAllOpen ? "Collapse all" : "Expand all", toggleAll, { class: "small quiet" });
  return { content, actions: [expander, pivotExportMenu(scope, pivot)] };
}
