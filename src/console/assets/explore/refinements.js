// Every attribute as a section that opens. Only open sections ask the server for anything.

import { local, redraw, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { labelOf } from "../data/attributes.js";
import { facetView } from "../data/facet.js";
import { within } from "../data/scope.js";
import { refinements } from "../data/selection.js";
import { button } from "../ui/controls.js";
import { nothing } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { rangeView } from "./range.js";

/** @import {Scope} from "../data/scope.js" */
/** @import {Profiled} from "./profile.js" */

const LISTED = 12;

/** @param {Scope} scope @param {Profiled} attribute @param {Set<string>} open */
function section(scope, attribute, open) {
  const [{ name }, label] = [attribute, labelOf(attribute)];
  const [count, own] = [refinements(name).length, within(scope, `refine ${name}`)];
  const onclick = () => {
    if (!open.delete(name)) open.add(name);
    redraw();
  };
  const toggle = h(
    "button.disclosure",
    { type: "button", "aria-expanded": open.has(name), onclick },
    icon("right"),
    h("span.name", { title: `${name} (${attribute.type})` }, label),
    count > 0 && h("span.count", count),
  );
  const content = open.has(name) && (attribute.ranged ? rangeView(own, attribute) : facetView(own, name));
  return h("section.refinement", { key: name, "aria-label": label }, h("h3", toggle), content);
}

/** @param {Scope} scope @param {Profiled[]} profile @param {string[]} suggested The sections that start open. */
export function refinementsPanel(scope, profile, suggested) {
  const panel = local(`refinements ${scope.name}`, () => {
    const first = [...new Set([...suggested, ...refinements().map(({ attribute }) => attribute)])];
    return { first, open: new Set(first), all: false, find: "", shown: false };
  });
  const place = (/** @type {Profiled} */ { name }) =>
    panel.first.includes(name) ? panel.first.indexOf(name) : panel.first.length;
  const isSought = (/** @type {string | undefined} */ text) => text?.toLowerCase().includes(panel.find.toLowerCase());
  const found = profile
    .filter(({ name, label, type }) => type !== "text" && [name, label].some(isSought))
    .toSorted((a, b) => place(a) - place(b));
  const listed = found.filter(({ name }, index) => panel.all || index < LISTED || refinements(name).length > 0);
  const finder = h("input.finder", {
    type: "search",
    placeholder: "Find an attribute",
    "aria-label": "Find an attribute",
    oninput: (event) => set(panel, { find: event.currentTarget.value }),
  });
  const rest = found.length - listed.length;
  return h(
    "aside.refinements",
    { "aria-label": "Refinements", class: panel.shown && "shown" },
    button([icon("filter"), "Refinements"], () => set(panel, { shown: !panel.shown }), {
      class: "narrow-only",
      "aria-expanded": panel.shown,
    }),
    h(
      "div.sections",
      profile.length > LISTED && finder,
      listed.map((attribute) => section(scope, attribute, panel.open)),
      found.length === 0 && nothing("No attributes."),
      rest > 0 && button(`All attributes (${rest} more)`, () => set(panel, { all: true }), { class: "link" }),
    ),
  );
}
