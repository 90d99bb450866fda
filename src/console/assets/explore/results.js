// The matching rows: sorted, paged, with a choice of columns, and exported.

import { editParams, route } from "../core/route.js";
import { isStored, labelOf, offeredAttributes } from "../data/attributes.js";
import { pagedRows } from "../data/row-list.js";
import { clearSelection, refinements, searchText } from "../data/selection.js";
import { button, choice, menu } from "../ui/controls.js";
import { blank } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { card } from "../ui/layout.js";

/** @import {Dataset} from "../api/types.js" */
/** @import {RowList} from "../data/row-list.js" */
/** @import {Scope} from "../data/scope.js" */

/**
 * The address lists the stored attributes that are hidden, and the computed and related ones that are shown.
 * @param {Dataset} dataset
 */
function shownColumns(dataset) {
  const { params } = route();
  return offeredAttributes(dataset).filter((column) =>
    isStored(column) ? !params.has("hide", column.name) : params.has("show", column.name),
  );
}

/** @param {Scope} scope @returns {RowList} */
export const resultsList = (scope) => ({ scope, columns: shownColumns(scope.dataset), prefix: "" });

/** @param {Dataset} dataset */
function columnsMenu(dataset) {
  const shown = new Set(shownColumns(dataset).map(({ name }) => name));
  const choices = offeredAttributes(dataset).map((column) => {
    const list = isStored(column) ? "hide" : "show";
    const { name } = column;
    const onchange = () =>
      editParams((params) => (params.has(list, name) ? params.delete(list, name) : params.append(list, name)));
    return choice("checkbox", labelOf(column), null, {
      checked: shown.has(name),
      disabled: shown.has(name) && shown.size === 1,
      onchange,
    });
  });
  return menu([icon("columns"), "Columns"], choices);
}

function noRows() {
  if (!searchText() && refinements().length === 0) return blank("No rows", "The dataset has none to show.");
  return blank(
    "No rows match",
    "Try fewer words, or remove a refinement.",
    button("Clear the selection", clearSelection),
  );
}

/** @param {Scope} scope */
export function resultsCard(scope) {
  return card("Matching rows", pagedRows(resultsList(scope), noRows()), columnsMenu(scope.dataset));
}
