// A dataset's rows as a table.

import { classes, h } from "../core/dom.js";
import { icon } from "../ui/icons.js";
import { scrollingTable } from "../ui/layout.js";
import { isNumber, labelOf } from "./attributes.js";
import { display } from "./values.js";

/** @import {Attribute, Row} from "../api/types.js" */
/** @import {Child} from "../core/dom.js" */
/** @typedef {{attribute: string, order: "asc" | "desc"}} Order */
/** @typedef {{order: Order | undefined, change: (order: Order | undefined) => void}} Sorting */

/** A click sorts upwards, then downwards, then not at all. @param {Attribute} column @param {Sorting} [sorting] */
function heading(column, sorting) {
  const { name } = column;
  const label = labelOf(column);
  const props = { key: name, scope: "col", class: isNumber(column) && "number", title: `${name} (${column.type})` };
  if (!sorting || column.multi) return h("th", props, label);
  const order = sorting.order?.attribute === name ? sorting.order.order : undefined;
  const onclick = () =>
    sorting.change(order === "desc" ? undefined : { attribute: name, order: order ? "desc" : "asc" });
  return h(
    "th",
    { ...props, "aria-sort": order && `${order}ending` },
    h("button.sort", { type: "button", onclick }, label, order && icon(order === "asc" ? "up" : "down")),
  );
}

/** @param {Attribute} column @param {Row} row */
export function cellText(column, row) {
  const value = row[column.name] ?? null;
  const own = column.currency_attribute && row[column.currency_attribute];
  return value === null ? "–" : display(own ? { ...column, currency: String(own) } : column, value);
}

/** @param {Attribute} column @param {Row} row @param {Row} [before] As it was, to show what changed. */
function cell(column, row, before) {
  const props = { class: classes(isNumber(column) && "number", (row[column.name] ?? null) === null && "muted") };
  const text = cellText(column, row);
  const hasChanged = before && JSON.stringify(before[column.name] ?? null) !== JSON.stringify(row[column.name] ?? null);
  const content = hasChanged ? [h("del", cellText(column, before)), " ", h("ins", text)] : text;
  return h("td", props, text.length > 36 ? h("span.prose", content) : content);
}

/**
 * The attributes that hold these columns' currencies and are not among them, to be selected too.
 * @param {Attribute[]} columns
 */
export function missingCurrencies(columns) {
  const needed = new Set(columns.flatMap((column) => column.currency_attribute ?? []));
  return [...needed].filter((name) => !columns.some((column) => column.name === name));
}

/**
 * @param {Attribute[]} columns
 * @param {Row[]} rows
 * @param {{sorting?: Sorting, links?: (row: Row) => Child, previous?: Row[]}} [options]
 */
export function rowsTable(columns, rows, { sorting, links, previous } = {}) {
  const head = [
    links && h("th.row-links", { scope: "col" }, h("span.unseen", "Links")),
    columns.map((column) => heading(column, sorting)),
  ];
  const body = rows.map((row, index) =>
    h(
      "tr",
      links && h("td.row-links", links(row)),
      columns.map((column) => cell(column, row, previous?.[index])),
    ),
  );
  return scrollingTable(head, body);
}
