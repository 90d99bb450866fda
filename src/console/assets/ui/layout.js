// The parts that pages are made of.

import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { pager } from "./controls.js";

/** @import {Child, Props} from "../core/dom.js" */
/** @template T @typedef {{title: string, cell: (item: T) => Child, class?: string}} Column */

/** @param {Child} title @param {Child} [details] @param {Child} [actions] */
export function pageHead(title, details, actions) {
  return h("div.page-head", h("div.page-title", h("h1", title), h("div.details", details)), h("div.actions", actions));
}

/** @param {string} title @param {Child} content @param {Child} [actions] @param {Props} [props] */
export function card(title, content, actions, props) {
  const head = h("header", h("h2", title), h("div.actions", actions));
  return h("section.card", { key: title, "aria-label": title, ...props }, head, content);
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** @param {string} label @param {Child} value @param {Child} [note] */
export function stat(label, value, note) {
  return h(
    "div.stat",
    { role: "group", "aria-label": label },
    h("span.stat-label", label),
    h("strong", value),
    note && h("span.hint", note),
  );
}

/** @param {Child} head @param {Child} body */
export function scrollingTable(head, body) {
  return h("div.scroller", { tabindex: 0 }, h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** @template T @param {Column<T>[]} columns @param {T[]} items @param {(item: T) => string | number} [key] */
export function table(columns, items, key) {
  const cells = (/** @type {T} */ item) => columns.map((column) => h("td", { class: column.class }, column.cell(item)));
  return scrollingTable(
    columns.map((column) => h("th", { scope: "col", class: column.class }, column.title)),
    items.map((item) => h("tr", { key: key?.(item) }, cells(item))),
  );
}

/**
 * A long list, a page at a time.
 * @template T
 * @param {string} name
 * @param {T[]} items
 * @param {(page: T[]) => Child} view
 */
export function paged(name, items, view, size = 10) {
  const state = local(`page ${name}`, () => ({ page: 1 }));
  const page = Math.max(1, Math.min(state.page, Math.ceil(items.length / size)));
  return [
    view(items.slice((page - 1) * size, page * size)),
    pager({ page, size, total: items.length }, (turned) => set(state, { page: turned })),
  ];
}

/** @param {string} label @param {{label: Child, href: string, current: boolean}[]} links */
export function tabs(label, links) {
  const items = links.map((link) =>
    h("a", { href: link.href, "aria-current": link.current ? "page" : null }, link.label),
  );
  return h("nav.tabs", { "aria-label": label }, items);
}
