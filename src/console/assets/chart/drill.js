// Where a chart stands among its levels. That follows from the selection, so removing a chip goes back up.

import { h } from "../core/dom.js";
import { capitalised } from "../core/format.js";
import { putAll, route } from "../core/route.js";
import { groupOf } from "../data/groups.js";
import { isBound } from "../data/refinement.js";
import { selectedAs } from "../data/scope.js";
import { add, chosen, refine, refinements, remove } from "../data/selection.js";
import { button } from "../ui/controls.js";

/** @import {Group} from "../data/groups.js" */
/** @import {Grouping} from "../data/measures.js" */
/** @import {Scope} from "../data/scope.js" */

export class Drill {
  /**
   * @param {Scope} scope
   * @param {Grouping[]} levels
   * @param {string} param Holds the keys that were clicked, since a range does not tell its level.
   */
  constructor(scope, levels, param) {
    this.scope = scope;
    this.levels = levels;
    this.param = param;
    /** The group that was entered at each level above. @type {Group[]} */
    this.trail = [];
    for (const [depth, level] of levels.slice(0, -1).entries()) {
      const entered = this.#entered(level, route().params.getAll(param)[depth]);
      if (!entered) break;
      this.trail.push(entered);
    }
  }

  /** @param {Grouping} level @param {string | undefined} clicked */
  #entered(level, clicked) {
    const name = selectedAs(this.scope, level.attribute.name);
    if (level.fn) {
      const isKey =
        level.fn === "ranges" || !Number.isNaN(level.fn === "bucket" ? Number(clicked) : Date.parse(clicked ?? ""));
      return clicked && isKey && refinements(name).some(isBound) ? groupOf(level, clicked) : undefined;
    }
    const [only, ...others] = chosen("is", name);
    return only !== undefined && others.length === 0 ? groupOf(level, only) : undefined;
  }

  /** @param {URLSearchParams} params @param {Group[]} trail */
  #write(params, trail) {
    putAll(params, this.param, this.levels.some(({ fn }) => fn) ? trail.map(({ key }) => String(key ?? "")) : []);
  }

  /** Notes a click at the present level. @param {URLSearchParams} params @param {Group} group */
  enter(params, group) {
    if (this.trail.length < this.levels.length - 1) this.#write(params, [...this.trail, group]);
  }

  /** Takes the refinements of this level and those below it out of the selection. @param {number} depth */
  #returnTo(depth) {
    const left = this.levels.slice(depth).map(({ attribute }) => selectedAs(this.scope, attribute.name));
    refine((params) => {
      remove(params, ({ attribute }) => left.includes(attribute));
      for (const name of new Set(left)) {
        const isOfIt = (/** @type {Group} */ group) =>
          selectedAs(this.scope, group.refinements?.[0]?.attribute ?? "") === name;
        const above = this.trail.slice(0, depth).findLast(isOfIt);
        for (const refinement of above?.refinements ?? []) add(params, { ...refinement, attribute: name });
      }
      this.#write(params, this.trail.slice(0, depth));
    });
  }

  breadcrumbs() {
    if (this.trail.length === 0) return null;
    const names = [capitalised(this.levels[0]?.label ?? ""), ...this.trail.map(({ label }) => label)];
    const links = names
      .slice(0, -1)
      .map((name, depth) => [button(name, () => this.#returnTo(depth), { class: "link" }), "›"]);
    return h("div.breadcrumbs", { role: "group", "aria-label": "Levels" }, links, h("strong", names.at(-1)));
  }
}
