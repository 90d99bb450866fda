// A scope's rows as a table: the first few, or all of them in pages that can be sorted and exported.

import { h } from "../core/dom.js";
import { counted, exact } from "../core/format.js";
import { editParams, put, route, setParam } from "../core/route.js";
import { button, pager } from "../ui/controls.js";
import { awaited, blank, nothing } from "../ui/feedback.js";
import { attributeOf, findAttribute } from "./attributes.js";
import { exportMenu, exportQuery } from "./export.js";
import { linkedAttributes, rowLinks } from "./row-links.js";
import { missingCurrencies, rowsTable } from "./rows.js";
import { useQuery } from "./scope.js";

/** @import {Attribute, Dataset, Tile} from "../api/types.js" */
/** @import {Child} from "../core/dom.js" */
/** @import {Order} from "./rows.js" */
/** @import {Scope} from "./scope.js" */
/**
 * @typedef {{scope: Scope, columns: Attribute[], prefix: string, link?: string | null}} RowList
 * `prefix` starts its parameters in the address.
 */

const PAGE_ROWS = 25;
const FORMATS = { csv: "CSV", xlsx: "Excel", json: "JSON", ndjson: "JSON lines", parquet: "Parquet" };

/**
 * What is selected but not shown.
 * @param {Dataset} dataset
 * @param {Attribute[]} columns
 * @param {string | null} [link]
 */
function unshownAttributes(dataset, columns, link) {
  const needed = new Set([...missingCurrencies(columns), ...linkedAttributes(dataset, link)]);
  return [...needed].filter((name) => !columns.some((column) => column.name === name));
}

/** @param {Scope} scope @param {Pick<Tile, "sort" | "limit" | "link"> & {select: string[]}} table */
export function firstRows(scope, { select, sort, limit, link }) {
  const { dataset } = scope;
  const column = (/** @type {string} */ name) => ({ ...attributeOf(dataset, name), name });
  const unshown = select.includes("*") ? [] : unshownAttributes(dataset, select.map(column), link);
  const members = { select: [...select, ...unshown], sort, limit: limit ?? 10 };
  const state = useQuery(scope, "first rows", members, ({ rows, total, columns }) => {
    // The answer spells out what a `*` stands for.
    const shown = columns.rows.map(({ name }) => name).filter((name) => !unshown.includes(name));
    return { rows, total, columns: shown.map(column) };
  });
  return awaited(state, ({ rows, total, columns }) => {
    if (rows.length === 0) return nothing("No rows match.");
    const part = total > rows.length && h("p.footnote", `First ${exact(rows.length)} of ${counted(total, "row")}`);
    return [rowsTable(columns, rows, { links: rowLinks(dataset, link) }), part];
  });
}

/** An order by an attribute that is gone counts for nothing. @param {RowList} list @returns {Order | undefined} */
export function currentOrder({ scope, prefix }) {
  const { params } = route();
  const attribute = params.get(`${prefix}sort`);
  if (!attribute || !(attribute.startsWith("_") || findAttribute(scope.dataset, attribute))) return undefined;
  return { attribute, order: params.get(`${prefix}order`) === "desc" ? "desc" : "asc" };
}

/** @param {RowList} list @param {Order | undefined} order */
function changeOrder({ prefix }, order) {
  editParams((params) => {
    put(params, `${prefix}sort`, order?.attribute ?? "");
    put(params, `${prefix}order`, order?.order === "desc" ? "desc" : "");
    params.delete(`${prefix}page`);
  });
}

/** @param {RowList} list */
function rowMembers(list) {
  const order = currentOrder(list);
  return { select: list.columns.map(({ name }) => name), sort: order && [order] };
}

/** @param {RowList} list @param {Child} whenEmpty */
export function pagedRows(list, whenEmpty) {
  const { scope, columns, prefix, link } = list;
  const { params } = route();
  const page = Math.max(1, Math.trunc(Number(params.get(`${prefix}page`))) || 1);
  const turn = (/** @type {number} */ turned) => setParam(`${prefix}page`, turned > 1 ? String(turned) : "");
  const { select, sort } = rowMembers(list);
  const members = {
    select: [...select, ...unshownAttributes(scope.dataset, columns, link)],
    sort,
    limit: PAGE_ROWS,
    offset: (page - 1) * PAGE_ROWS,
  };
  const state = useQuery(scope, "page", members, ({ rows, total }) => ({ rows, total, page, columns }));
  const lostOrder = !sort && params.get(`${prefix}sort`);
  return awaited(state, (shown) => {
    if (shown.total === 0) return whenEmpty;
    if (shown.rows.length === 0)
      return blank(
        "Past the last page",
        "There are fewer rows now.",
        button("First page", () => turn(1)),
      );
    const sorting = {
      order: currentOrder(list),
      change: (/** @type {Order | undefined} */ order) => changeOrder(list, order),
    };
    return [
      lostOrder && h("p.footnote", `The rows are not sorted by ${lostOrder}, since there is no such attribute now.`),
      rowsTable(shown.columns, shown.rows, { sorting, links: rowLinks(scope.dataset, link) }),
      pager({ page: shown.page, size: PAGE_ROWS, total: shown.total }, turn),
    ];
  });
}

/** @param {RowList} list */
export function rowsExportMenu(list) {
  const choices = Object.entries(FORMATS).map(([format, label]) => ({
    label,
    save: () => exportQuery(list.scope, rowMembers(list), format),
  }));
  return exportMenu(list.scope.name, "Every matching row", choices);
}
