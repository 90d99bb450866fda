// What is selected, each part with a way to remove it.

import { h } from "../core/dom.js";
import { button } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { attributeOf, labelOf } from "./attributes.js";
import { clearSelection, refine, refinements, searchText, setSearch } from "./selection.js";
import { criterion } from "./values.js";

/** @import {Dataset} from "../api/types.js" */

const RELATIONS = { is: "is", not: "is not", min: "≥", max: "≤", below: "<" };

/** @param {string} subject @param {string} value @param {() => void} onclick */
function chip(subject, value, onclick, negative = false) {
  const label = `Remove ${subject} ${value}`;
  const props = { key: label, type: "button", class: negative && "negative", "aria-label": label, onclick };
  return h("button.chip", props, h("span", subject), h("strong", value), icon("close"));
}

/** @param {Dataset} dataset */
export function chips(dataset) {
  const all = refinements().map(({ test, attribute, value }) => {
    const remove = () => refine((params) => params.delete(`${test}.${attribute}`, value));
    const refined = attributeOf(dataset, attribute);
    return chip(`${labelOf(refined)} ${RELATIONS[test]}`, criterion(refined, value), remove, test === "not");
  });
  if (searchText()) all.unshift(chip("search", searchText(), () => setSearch("")));
  if (all.length === 0) return null;
  return h(
    "div.chips",
    { role: "group", "aria-label": "Selection" },
    all,
    button("Clear all", clearSelection, { class: "link" }),
  );
}
