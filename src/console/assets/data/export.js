// Saving what a query gives as a file, from a menu.

import { download } from "../api/client.js";
import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { button, closeMenus, menu } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { attempt } from "../ui/toast.js";
import { matching } from "./scope.js";

/** @import {Scope} from "./scope.js" */

/**
 * Saves a query's rows, or its group, as a file.
 * @param {Scope} scope
 * @param {object} members
 * @param {string} format
 */
export function exportQuery(scope, members, format) {
  const { key } = scope.dataset;
  const query = JSON.stringify({ ...matching(scope), ...members });
  return download(`datasets/${key}/export?${new URLSearchParams({ format, query, bom: "true" })}`, `${key}.${format}`);
}

/** @param {string} name @param {string} hint @param {{label: string, save: () => Promise<unknown>}[]} choices */
export function exportMenu(name, hint, choices) {
  const state = local(`export ${name}`, () => ({ busy: false }));
  const items = choices.map(({ label, save }) => {
    const onclick = async () => {
      closeMenus();
      set(state, { busy: true });
      await attempt(save);
      set(state, { busy: false });
    };
    return button(label, onclick, { class: "quiet", disabled: state.busy });
  });
  return menu(state.busy ? [h("span.spinner"), "Exporting"] : [icon("download"), "Export"], [h("p.hint", hint), items]);
}
