// Offers another search in place of one that finds nothing.

import { h } from "../core/dom.js";
import { button } from "../ui/controls.js";
import { useQuery } from "./scope.js";
import { searchText, setSearch } from "./selection.js";

/** @import {Scope} from "./scope.js" */

/** The button goes away once it is pressed, so the focus moves to the box. @param {string} search */
function accept(search) {
  setSearch(search);
  document.getElementById("search")?.focus();
}

/**
 * The region is there even when it is empty, so that screen readers announce what arrives in it.
 * @param {Scope} scope
 */
export function didYouMean(scope) {
  const state = searchText() ? useQuery(scope, "spelling", {}, (answer) => answer.did_you_mean) : undefined;
  const search = !state?.loading && state?.value;
  return h(
    "p.spelling",
    { role: "status" },
    search && ["Nothing was found. Did you mean ", button(search, () => accept(search), { class: "link" }), "?"],
  );
}
