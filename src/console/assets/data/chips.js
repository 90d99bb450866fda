// What is selected, each part with a way to remove it.

import { h } from "../core/dom.js";
import { button } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { attributeOf, labelOf } from "./attributes.js";
import { chosenPeriod } from "./periods.js";
import { placeOf } from "./reach.js";
import { isBound, toParam } from "./refinement.js";
import { clearSelection, refine, refinements, searchText, setRange, setSearch } from "./selection.js";
import { criterion } from "./values.js";

/** @import {Dataset} from "../api/types.js" */
/** @import {Refinement} from "./refinement.js" */

const RELATIONS = { is: "is", not: "is not", min: "≥", above: ">", max: "≤", below: "<" };

/**
 * An attribute of the selection, labelled with its dataset if that is not the page's.
 * @param {Dataset} home
 * @param {string} name
 */
export function selectedAttribute(home, name) {
  const place = placeOf(home, name);
  const attribute = { ...attributeOf(place.dataset, place.attribute), timezone: home.timezone };
  return place.dataset === home ? attribute : { ...attribute, label: `${labelOf(attribute)} (${place.dataset.title})` };
}

/** @param {Dataset} home @param {Refinement} refinement */
export function inWords(home, { test, attribute: name, value }) {
  const attribute = selectedAttribute(home, name);
  return {
    subject: `${labelOf(attribute)} ${RELATIONS[test]}`,
    value: value === null ? "No value" : criterion(attribute, value),
  };
}

/** @param {string} subject @param {string} value @param {() => void} onclick */
function chip(subject, value, onclick, negative = false) {
  const label = `Remove ${subject} ${value}`;
  const props = { key: label, type: "button", class: negative && "negative", "aria-label": label, onclick };
  return h("button.chip", props, h("span", subject), h("strong", value), icon("close"));
}

/** The two ends of a named period are one chip. @param {Dataset} home @param {Refinement} refinement */
function chipOf(home, refinement) {
  const { test, attribute } = refinement;
  const period = isBound(refinement) && chosenPeriod(attribute);
  if (period)
    return (
      test === "min" && chip(labelOf(selectedAttribute(home, attribute)), period.label, () => setRange(attribute, {}))
    );
  const { subject, value } = inWords(home, refinement);
  return chip(subject, value, () => refine((params) => params.delete(...toParam(refinement))), test === "not");
}

/** @param {Dataset} home */
export function chips(home) {
  const all = refinements().map((refinement) => chipOf(home, refinement));
  if (searchText()) all.unshift(chip("search", searchText(), () => setSearch("")));
  if (all.length === 0) return null;
  return h(
    "div.chips",
    { role: "group", "aria-label": "Selection" },
    all,
    button("Clear all", clearSelection, { class: "link" }),
  );
}
