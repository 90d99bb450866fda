// Every attribute as a section that opens. Only open sections ask the server for anything.

import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { labelOf } from "../data/attributes.js";
import { facetView } from "../data/facet.js";
import { within } from "../data/scope.js";
import { refinements } from "../data/selection.js";
import { boundTo, button } from "../ui/controls.js";
import { guarded, nothing } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { toggleSection } from "./layout.js";
import { rangeView } from "./range.js";

/** @import {Scope} from "../data/scope.js" */
/** @import {Layout} from "./layout.js" */
/** @import {Profiled} from "./profile.js" */

const LISTED = 12;

/** @param {Scope} scope @param {Profiled} attribute @param {Layout} layout */
function section(scope, attribute, layout) {
  const { name } = attribute;
  const label = labelOf(attribute);
  const count = refinements(name).length;
  const own = within(scope, `refine ${name}`);
  const isOpen = layout.open.includes(name);
  const onclick = () => toggleSection(layout, name);
  const toggle = h(
    "button.disclosure",
    { type: "button", "aria-expanded": isOpen, onclick },
    icon("right"),
    h("span.name", { title: `${name} (${attribute.type})` }, label),
    count > 0 && h("span.count", count),
  );
  const content = isOpen && guarded(() => (attribute.ranged ? rangeView(own, attribute) : facetView(own, name)));
  return h("section.refinement", { key: name, "aria-label": label }, h("h3", toggle), content);
}

/** @param {Scope} scope @param {Layout} layout */
export function refinementsPanel(scope, layout) {
  const { profile, open } = layout;
  const panel = local(`refinements ${scope.name}`, () => ({ all: false, find: "", shown: false }));
  const isSought = (/** @type {string | undefined} */ text) => text?.toLowerCase().includes(panel.find.toLowerCase());
  const found = profile.filter(({ name, label, type }) => type !== "text" && [name, label].some(isSought));
  const listed = found.filter(
    ({ name }, index) => panel.all || index < LISTED || open.includes(name) || refinements(name).length > 0,
  );
  const finder = h("input.finder", {
    type: "search",
    placeholder: "Find an attribute",
    "aria-label": "Find an attribute",
    ...boundTo(panel, "find"),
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
      listed.map((attribute) => section(scope, attribute, layout)),
      found.length === 0 && nothing("No attributes."),
      rest > 0 && button(`All attributes (${rest} more)`, () => set(panel, { all: true }), { class: "link" }),
    ),
  );
}
