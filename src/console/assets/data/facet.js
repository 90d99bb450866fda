// An attribute's values with their counts, to choose among or exclude.

import { bar, meter } from "../chart/marks.js";
import { Debouncer, local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { exact } from "../core/format.js";
import { button, iconButton } from "../ui/controls.js";
import { awaited, nothing } from "../ui/feedback.js";
import { attributeOf, hasOrder, labelOf } from "./attributes.js";
import { position } from "./groups.js";
import { isBound } from "./refinement.js";
import { matching, selectedAs, useQuery } from "./scope.js";
import { chosen, refinements, toggleValue } from "./selection.js";
import { display } from "./values.js";

/** @import {Answer, Attribute} from "../api/types.js" */
/** @import {Scope} from "./scope.js" */
/** @typedef {{value: string | null, count: number | undefined}} Entry */

const MORE = 20;
/** Up to this many values that have an order of their own, as months do, are all listed, and in that order. */
const IN_ORDER = 24;

/** @param {Attribute} attribute @param {Entry} entry */
function rankOf(attribute, { value }) {
  if (!attribute.values) return position(attribute, value);
  return attribute.values.includes(value ?? "") ? attribute.values.indexOf(value ?? "") : attribute.values.length;
}

/** @param {Attribute} attribute @param {number} limit @param {Answer} answer */
function readEntries(attribute, limit, { facets, metrics }) {
  const { total = 0, values = [] } = Object.values(facets)[0] ?? {};
  /** @type {Entry[]} */
  let entries = values.map(({ value, count }) => ({ value: String(value), count: Number(count) }));
  if (hasOrder(attribute) && total <= IN_ORDER) entries.sort((a, b) => rankOf(attribute, a) - rankOf(attribute, b));
  else entries = entries.slice(0, limit);
  const unlisted = total - entries.length;
  if (Number(metrics.empty) > 0) entries.push({ value: null, count: Number(metrics.empty) });
  return { entries, unlisted };
}

/**
 * @param {Attribute} attribute
 * @param {string} name As the address has it.
 * @param {Entry} entry
 * @param {number} most
 */
function valueRow(attribute, name, { value, count }, most) {
  const label = display(attribute, value);
  const isExcluded = chosen("not", name).includes(value);
  const exclude = () => toggleValue("not", name, value);
  return h(
    "li.value",
    { key: JSON.stringify(value), class: isExcluded && "excluded" },
    h(
      "label",
      h("input", {
        type: "checkbox",
        checked: chosen("is", name).includes(value),
        onchange: () => toggleValue("is", name, value),
      }),
      h("span.name", { title: label, class: value === null && "muted" }, label),
      meter(bar(0, ((count ?? 0) / most) * 100)),
      h("span.number", count !== undefined && exact(count)),
    ),
    isExcluded
      ? iconButton("undo", `Stop excluding ${label}`, exclude)
      : iconButton("minus", `Exclude ${label}`, exclude),
  );
}

/** @param {Scope} scope @param {string} attributeName */
export function facetView(scope, attributeName, limit = 6) {
  const attribute = attributeOf(scope.dataset, attributeName);
  const name = selectedAs(scope, attribute.name);
  const view = local(`facet ${scope.name}`, () => ({ text: "", search: "", limit, typing: new Debouncer() }));
  const shown = view.limit;
  const members = {
    ...matching(scope, (refinement) => refinement.test === "is" && refinement.attribute === name),
    facets: [
      {
        attribute: attributeName,
        limit: hasOrder(attribute) ? Math.max(shown, IN_ORDER) : shown,
        search: view.search || undefined,
      },
    ],
    metrics: view.search ? undefined : [{ fn: "count", as: "empty", filter: { [attributeName]: null } }],
  };
  const state = useQuery(scope, "values", members, (answer) => readEntries(attribute, shown, answer));
  const finder = h("input.finder", {
    type: "search",
    placeholder: "Find a value",
    "aria-label": `Find a value of ${labelOf(attribute)}`,
    value: view.text,
    oninput: ({ currentTarget: { value } }) => {
      view.text = value;
      view.typing.later(() => set(view, { search: value }));
    },
  });
  const list = awaited(state, ({ entries, unlisted }) => {
    // What is refined stays listed, so that it can be undone here.
    const refined = (view.search ? [] : refinements(name)).filter((refinement) => !isBound(refinement));
    const missing = [...new Set(refined.map(({ value }) => value))].filter(
      (value) => !entries.some((entry) => entry.value === value),
    );
    const all = [...entries, ...missing.map((value) => ({ value, count: undefined }))];
    if (all.length === 0) return nothing("No values.");
    const most = Math.max(1, ...entries.map(({ count = 0 }) => count));
    const more = () => set(view, { limit: view.limit + MORE });
    return [
      h(
        "ul.values",
        all.map((entry) => valueRow(attribute, name, entry, most)),
      ),
      unlisted > 0 && button(`Show more (${exact(unlisted)})`, more, { class: "link" }),
      view.limit > limit && button("Show fewer", () => set(view, { limit }), { class: "link" }),
    ];
  });
  const isSearchable = Boolean(state.value?.unlisted || view.text || view.search) || view.limit > limit;
  return h("div.facet", isSearchable && finder, list);
}
