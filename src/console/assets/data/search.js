// The search box, which also suggests values to refine by.

import { Debouncer, local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { exact } from "../core/format.js";
import { newGesture } from "../core/route.js";
import { icon } from "../ui/icons.js";
import { attributeOf, labelOf, offeredAttributes } from "./attributes.js";
import { toFilters } from "./refinement.js";
import { matching, useQuery } from "./scope.js";
import { add, refine, refinements, searchText, setSearch } from "./selection.js";

/** @import {Refinement} from "./refinement.js" */
/** @import {Scope} from "./scope.js" */
/** @typedef {{attribute: string, label: string, value: string, count: number}} Suggestion */

const ATTRIBUTES = 16;
const SUGGESTIONS = 8;
/** After a pause this long, more typing is another step in the history. */
const PAUSE_MS = 1500;

/** @param {Scope} scope @param {string} search @returns {Suggestion[]} */
function useSuggestions(scope, search) {
  const facets = offeredAttributes(scope.dataset)
    .filter((attribute) => attribute.search && attribute.type === "string")
    .slice(0, ATTRIBUTES)
    .map(({ name }) => ({ attribute: name, search, limit: SUGGESTIONS, disjunctive: true }));
  // At the top of the filter, each facet can lift the values that are chosen for its own attribute.
  const isSuggested = (/** @type {Refinement} */ { test, attribute }) =>
    test === "is" && facets.some((facet) => facet.attribute === attribute);
  const filter = Object.assign(
    {},
    matching(scope, isSuggested).filter,
    ...toFilters(refinements().filter(isSuggested)),
  );
  const state = useQuery(scope, "suggestions", { search: undefined, filter, facets }, (answer) =>
    Object.entries(answer.facets).flatMap(([attribute, { values }]) => {
      const label = labelOf(attributeOf(scope.dataset, attribute));
      return values.map(({ value, count }) => ({ attribute, label, value: String(value), count: Number(count) }));
    }),
  );
  return (state.value ?? []).toSorted((a, b) => b.count - a.count).slice(0, SUGGESTIONS);
}

/** @param {Suggestion} suggestion @param {number} index @param {boolean} isActive @param {() => void} onclick */
function option({ label, value, count }, index, isActive, onclick) {
  return h(
    "li",
    { id: `suggestion-${index}`, role: "option", "aria-selected": isActive, onclick },
    h("span.name", value),
    h("span.muted", label),
    h("span.number", exact(count)),
  );
}

/** @param {Scope} scope */
export function searchBox(scope) {
  const applied = searchText();
  const box = local(`search ${scope.name}`, () => ({
    applied,
    text: applied,
    open: false,
    active: -1,
    gesture: newGesture(),
    typedAt: 0,
    typing: new Debouncer(),
  }));
  // The address changed by other means, such as a chip or the back button.
  if (box.applied !== applied) Object.assign(box, { applied, text: applied, gesture: newGesture() });
  const suggestions = box.open && applied.trim() ? useSuggestions(scope, applied) : [];
  const apply = () => {
    box.applied = box.text;
    setSearch(box.text, { gesture: box.gesture });
  };
  const type = (/** @type {string} */ text) => {
    const goesOn = text.startsWith(box.text) || box.text.startsWith(text);
    if (!goesOn || Date.now() - box.typedAt > PAUSE_MS) box.gesture = newGesture();
    set(box, { text, typedAt: Date.now(), open: true, active: -1 });
  };
  const pick = (/** @type {Suggestion} */ { attribute, value }) => {
    set(box, { text: "", open: false, active: -1 });
    refine((params) => {
      params.delete("q");
      add(params, { test: "is", attribute, value });
    });
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const active = suggestions[box.active];
    if (step) set(box, { open: true, active: Math.max(-1, Math.min(suggestions.length - 1, box.active + step)) });
    else if (event.key === "Enter" && active) pick(active);
    else if (event.key === "Enter" || (event.key === "Escape" && suggestions.length > 0))
      set(box, { open: false, typedAt: 0 });
    else return;
    event.preventDefault();
  };
  const input = h("input", {
    id: "search",
    type: "search",
    role: "combobox",
    autocomplete: "off",
    placeholder: `Search ${scope.dataset.title}`,
    "aria-label": "Search",
    "aria-controls": "suggestions",
    "aria-expanded": suggestions.length > 0,
    "aria-activedescendant": suggestions[box.active] && `suggestion-${box.active}`,
    value: box.text,
    onkeydown,
    onblur: () => set(box, { open: false, typedAt: 0 }),
    oninput: ({ currentTarget }) => {
      type(currentTarget.value);
      box.typing.later(() => currentTarget.isConnected && apply());
    },
  });
  const keepFocus = (/** @type {Event} */ event) => event.preventDefault();
  const list = h(
    "ul.popover",
    { id: "suggestions", role: "listbox", "aria-label": "Values", hidden: !suggestions.length, onmousedown: keepFocus },
    suggestions.map((one, index) => option(one, index, index === box.active, () => pick(one))),
  );
  return h("div.search", icon("search"), input, !box.text && h("kbd", "/"), list);
}
