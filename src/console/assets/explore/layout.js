// Which figures, charts and refinements Explore shows. The address may say; what it does not say, the data suggests.

import { local } from "../core/app.js";
import { editParams, putAll, route } from "../core/route.js";
import { refinements } from "../data/selection.js";
import { defaults } from "./profile.js";

/** @import {Dataset} from "../api/types.js" */
/** @import {Profiled} from "./profile.js" */
/**
 * @typedef {{figures: string[], charts: {metric: string, by: string}[], open: string[], profile: Profiled[]}} Layout
 */

const FIGURES = [1, 2, 3, 4];
const CHARTS = [1, 2];

/** As parameters of the address. @param {Profiled[]} profile @returns {Map<string, string[]>} */
function suggestions(profile) {
  const { figures, charts, open } = defaults(profile);
  /** @type {Map<string, string[]>} */
  const all = new Map([["open", open]]);
  for (const [index, metric] of figures.entries()) all.set(`figure${index + 1}`, [metric]);
  for (const [index, { metric, by }] of charts.entries())
    all.set(`measure${index + 1}`, [metric]).set(`by${index + 1}`, [by]);
  for (const { name, ranged } of profile) all.set(`as.${name}`, [ranged ? "range" : "list"]);
  return all;
}

/**
 * New rows may suggest other tiles than those that someone is looking at. The address then keeps the old ones, unless
 * the attributes have changed too.
 * @param {Dataset} dataset @param {Profiled[]} profile
 */
function useSuggestions(dataset, profile) {
  const attributes = JSON.stringify(profile.map(({ name, type }) => [name, type]).sort());
  const suggested = suggestions(profile);
  const seen = local(`suggestions ${dataset.key} ${attributes}`, () => ({ suggested }));
  const changed = [...seen.suggested].filter(([name, values]) => String(values) !== String(suggested.get(name)));
  seen.suggested = suggested;
  if (changed.length > 0) {
    const keep = (/** @type {URLSearchParams} */ params) => {
      for (const [name, values] of changed) if (!params.has(name)) putAll(params, name, values);
    };
    editParams(keep, { replace: true });
  }
  return suggested;
}

/** @param {Dataset} dataset @param {Profiled[]} profile @returns {Layout} */
export function useLayout(dataset, profile) {
  const suggested = useSuggestions(dataset, profile);
  const { params } = route();
  const one = (/** @type {string} */ name) => params.get(name) ?? suggested.get(name)?.[0];
  const usuallyOpen = [...(suggested.get("open") ?? []), ...refinements().map(({ attribute }) => attribute)];
  const first = [...new Set(suggested.get("open"))];
  const place = (/** @type {Profiled} */ { name }) => (first.includes(name) ? first.indexOf(name) : first.length);
  return {
    figures: FIGURES.flatMap((number) => one(`figure${number}`) ?? []),
    charts: CHARTS.flatMap((number) => {
      const by = one(`by${number}`);
      return by ? { by, metric: one(`measure${number}`) ?? "count" } : [];
    }),
    open: [...new Set(params.has("open") ? params.getAll("open").filter(Boolean) : usuallyOpen)],
    profile: profile
      .map((attribute) => ({ ...attribute, ranged: one(`as.${attribute.name}`) === "range" }))
      .sort((a, b) => place(a) - place(b)),
  };
}

/** Opening a section is no step in the history. @param {Layout} layout @param {string} name */
export function toggleSection({ open }, name) {
  const next = open.includes(name) ? open.filter((other) => other !== name) : [...open, name];
  editParams((params) => putAll(params, "open", next.length > 0 ? next : [""]), { replace: true });
}
