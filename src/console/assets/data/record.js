// One row, with the rows that it leads to and those that lead to it.

import { findDataset } from "../api/store.js";
import { h } from "../core/dom.js";
import { awaited, nothing } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { card } from "../ui/layout.js";
import { labelOf, namingAttribute, ownAttributes } from "./attributes.js";
import { forwardLinks } from "./reach.js";
import { linkedAttributes, OUTSIDE, outsideAddress, recordHref } from "./row-links.js";
import { firstRows } from "./row-list.js";
import { cellText, missingCurrencies } from "./rows.js";
import { onDataset, useQuery, within } from "./scope.js";

/** @import {Attribute, Dataset, Filter, Relation, Row} from "../api/types.js" */
/** @import {Scope} from "./scope.js" */
/**
 * @typedef {(dataset: Dataset) => string | null | undefined} LinkOf The address of a dataset's rows in another system.
 */

const PARENT_FACTS = 6;
const CHILD_ROWS = 50;

/** @param {Attribute[]} attributes @param {Row} row */
function factsOf(attributes, row) {
  return h(
    "dl.record",
    attributes.map((attribute) => h("div", h("dt", labelOf(attribute)), h("dd", cellText(attribute, row)))),
  );
}

/** @param {Relation} link @param {Dataset} other */
const titleOf = ({ role }, other) => (other.key.includes(role) ? other.title : `${other.title} (${role})`);

/** @param {Scope} scope @param {string | null | undefined} link */
function ownFacts(scope, link) {
  const attributes = ownAttributes(scope.dataset);
  const select = new Set([
    ...attributes.map(({ name }) => name),
    ...missingCurrencies(attributes),
    ...linkedAttributes(scope.dataset, link),
  ]);
  const state = useQuery(scope, "row", { select: [...select], limit: 1 }, ({ rows }) => ({ row: rows[0] }));
  return awaited(state, ({ row }) => {
    if (!row) return nothing("There is no such row now.");
    const outside = outsideAddress(scope.dataset, link, row);
    const anchor =
      outside &&
      h("a.button.small", { href: outside, ...OUTSIDE }, icon("outside"), `Open at ${new URL(outside).host}`);
    return [factsOf(attributes, row), anchor && h("p.footnote", anchor)];
  });
}

/** @param {Scope} scope @param {Relation} link */
function parentCard(scope, link) {
  const parent = findDataset(link.dataset);
  if (parent?.state !== "live") return null;
  const attributes = ownAttributes({ ...parent, timezone: scope.home.timezone }).slice(0, PARENT_FACTS);
  const names = [
    ...new Set([...attributes.map(({ name }) => name), ...missingCurrencies(attributes), ...parent.key_attributes]),
  ];
  const members = { select: names.map((name) => `${link.role}.${name}`), limit: 1 };
  const state = useQuery(within(scope, link.role), "parent", members, ({ rows }) =>
    Object.fromEntries(names.map((name) => [name, rows[0]?.[`${link.role}.${name}`] ?? null])),
  );
  const exists = (/** @type {Row} */ row) => parent.key_attributes.some((name) => row[name] !== null);
  const title = titleOf(link, parent);
  const open =
    state.value &&
    exists(state.value) &&
    h("a.button.small", { href: recordHref(parent, state.value), "aria-label": `Open ${title}` }, "Open");
  return card(
    title,
    awaited(state, (row) => (exists(row) ? factsOf(attributes, row) : nothing("None."))),
    open,
  );
}

/** @param {Scope} page @param {Relation} link @param {Filter} key @param {LinkOf} linkOf */
function childrenCard(page, link, key, linkOf) {
  const children = findDataset(link.dataset);
  if (children?.state !== "live" || !link.reverse) return null;
  const scope = within(onDataset(page, children), link.role, { $has: { [link.reverse]: key } });
  const select = ownAttributes(children).map(({ name }) => name);
  return card(titleOf(link, children), firstRows(scope, { select, limit: CHILD_ROWS, link: linkOf(children) }));
}

/** With the names of the rows that it leads to, since their keys tell a reader little. @param {Dataset} dataset */
export function tellingColumns(dataset) {
  const names = forwardLinks(dataset).flatMap(({ role, dataset: key }) => {
    const other = findDataset(key);
    const naming = other?.state === "live" && namingAttribute(other);
    return naming ? `${role}.${naming.name}` : [];
  });
  const [first, ...rest] = ownAttributes(dataset).map(({ name }) => name);
  return first ? [first, ...names, ...rest] : names;
}

/**
 * Neither the selection nor the page's filters hide any of it.
 * @param {Scope} page
 * @param {{dataset: string, key: unknown[]}} record
 * @param {LinkOf} linkOf
 */
export function recordView(page, record, linkOf) {
  const dataset = findDataset(record.dataset);
  if (!dataset) return { title: "No such row", content: nothing(`There is no dataset “${record.dataset}” for you.`) };
  const key = Object.fromEntries(dataset.key_attributes.map((name, index) => [name, record.key[index] ?? null]));
  const whole = { ...page, name: `row ${JSON.stringify(record)}`, filters: [], selects: false };
  const scope = within(onDataset(whole, dataset), "own", key);
  return {
    title: `${dataset.title}: ${record.key.join(", ")}`,
    content: [
      h("section.card", { "aria-label": "Attributes" }, ownFacts(scope, linkOf(dataset))),
      forwardLinks(dataset).map((link) => parentCard(scope, link)),
      dataset.reverse_relations.map((link) => childrenCard(whole, link, key, linkOf)),
    ],
  };
}
