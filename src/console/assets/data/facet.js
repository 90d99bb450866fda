// An attribute's values with their counts, to choose among or exclude.

import { Debouncer, local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { exact } from "../core/format.js";
import { button, iconButton } from "../ui/controls.js";
import { awaited, nothing } from "../ui/feedback.js";
import { attributeOf, labelOf } from "./attributes.js";
import { meter } from "./chart.js";
import { useQuery } from "./scope.js";
import { chosen, refinements, toggleValue } from "./selection.js";
import { display } from "./values.js";

/** @import {Attribute} from "../api/types.js" */
/** @import {Scope} from "./scope.js" */

const MORE = 20;

/** @param {Attribute} attribute @param {string} value @param {number | undefined} count @param {number} most */
function valueRow(attribute, value, count, most) {
  const label = display(attribute, value);
  const isExcluded = chosen("not", attribute.name).includes(value);
  const exclude = () => toggleValue("not", attribute.name, value);
  return h(
    "li.value",
    { key: value, class: isExcluded && "excluded" },
    h(
      "label",
      h("input", {
        type: "checkbox",
        checked: chosen("is", attribute.name).includes(value),
        onchange: () => toggleValue("is", attribute.name, value),
      }),
      h("span.name", { title: label }, label),
      meter(0, ((count ?? 0) / most) * 100),
      h("span.number", count !== undefined && exact(count)),
    ),
    isExcluded
      ? iconButton("undo", `Stop excluding ${label}`, exclude)
      : iconButton("minus", `Exclude ${label}`, exclude),
  );
}

/** @param {Scope} scope @param {string} name */
export function facetView(scope, name, limit = 6) {
  const attribute = attributeOf(scope.dataset, name);
  const view = local(`facet ${scope.name}`, () => ({ search: "", limit, searchable: false, typing: new Debouncer() }));
  const facet = { attribute: name, limit: view.limit, search: view.search || undefined, disjunctive: true };
  const state = useQuery(scope, { facets: [facet] }, ({ facets }) => facets[name] ?? { total: 0, values: [] });
  view.searchable ||= (state.value?.total ?? 0) > limit;
  const finder = h("input.finder", {
    type: "search",
    placeholder: "Find a value",
    "aria-label": `Find a value of ${labelOf(attribute)}`,
    oninput: ({ currentTarget: { value } }) => view.typing.later(() => set(view, { search: value })),
  });
  const list = awaited(state, ({ total, values }) => {
    /** @type {Map<string, number | undefined>} */
    const counts = new Map(values.map(({ value, count }) => [String(value), Number(count)]));
    // What is refined stays listed, so that it can be undone here.
    for (const { test, value } of view.search ? [] : refinements(attribute.name)) {
      if ((test === "is" || test === "not") && !counts.has(value)) counts.set(value, undefined);
    }
    if (counts.size === 0) return nothing("No values.");
    const most = Math.max(1, ...values.map(({ count }) => Number(count)));
    const more = () => set(view, { limit: view.limit + MORE });
    return [
      h(
        "ul.values",
        [...counts].map(([value, count]) => valueRow(attribute, value, count, most)),
      ),
      total > values.length && button(`Show more (${exact(total - values.length)})`, more, { class: "link" }),
      view.limit > limit && button("Show fewer", () => set(view, { limit }), { class: "link" }),
    ];
  });
  return h("div.facet", view.searchable && finder, list);
}
