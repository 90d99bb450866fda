// The bar of refinements above a dashboard's tiles. Only an open menu asks the server for anything.

import { h } from "../core/dom.js";
import { attributeOf, isCode, isNumber, isTime, labelOf } from "../data/attributes.js";
import { facetView } from "../data/facet.js";
import { boundInputs, emptyChoice, periodButtons, periodName } from "../data/range.js";
import { within } from "../data/scope.js";
import { refinements } from "../data/selection.js";
import { lazyMenu } from "../ui/controls.js";
import { guarded } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";

/** @import {Attribute} from "../api/types.js" */
/** @import {Scope} from "../data/scope.js" */

/** @param {Scope} page @param {Attribute} attribute */
function choices(page, attribute) {
  const isAmount =
    isNumber(attribute) && !isCode(attribute) && (attribute.type !== "integer" || Boolean(attribute.format));
  if (!isTime(attribute) && !isAmount) return facetView(within(page, `bar ${attribute.name}`), attribute.name, 8);
  return h(
    "div.range",
    isTime(attribute) && periodButtons(page.dataset, attribute),
    boundInputs(attribute),
    emptyChoice(attribute),
  );
}

/** @param {Scope} page @param {string[]} names */
export function refinementMenus(page, names) {
  return names.map((name) => {
    const attribute = attributeOf(page.dataset, name);
    const count = refinements(attribute.name).length;
    const state = isTime(attribute) ? h("strong", periodName(attribute)) : count > 0 && h("span.count", count);
    const label = [h("span.name", labelOf(attribute)), state, icon("right")];
    return lazyMenu(`bar ${name}`, label, () => guarded(() => choices(page, attribute)), {
      class: count > 0 && "refined",
    });
  });
}
