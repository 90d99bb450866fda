// Chooses a load's identifiers: typed, or picked from those that the dataset holds.

import { resource } from "../api/resource.js";
import { stamp } from "../api/store.js";
import { set } from "../core/app.js";
import { h } from "../core/dom.js";
import { ask } from "../data/scope.js";
import { boundTo, field } from "../ui/controls.js";
import { readableSources } from "./sources.js";

/** @import {Dataset, Scalar} from "../api/types.js" */

const OFFERED = 200;

/** @param {string} text */
export const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** @param {Scalar | undefined} part */
const escaped = (part) => String(part ?? "").replace(/[\\|]/g, "\\$&");

/** The first identifiers that the live rows have, once for each source that has them. @param {Dataset} dataset */
export function useKnownIdentifiers(dataset) {
  const { controllers = [], sources = [] } = dataset;
  const state = resource(`identifiers ${dataset.key}`, stamp(dataset), async (signal) => {
    if (dataset.state !== "live" || controllers.length === 0) return [];
    // Rows that were loaded before the dataset had named sources have no `_source`, and are the first one's.
    const bySource = sources.length > 0 && dataset.key_attributes.includes("_source");
    const by = bySource ? [...controllers, "_source"] : controllers;
    const { groups } = await ask(dataset, { groups: { known: { by, limit: OFFERED } } }, signal);
    const known = groups.known?.rows.map((row) => ({
      source: bySource ? String(row._source) : sources[0]?.name,
      identifier: controllers.map((name) => escaped(row[name])).join("|"),
    }));
    return known?.filter(({ identifier }) => identifier);
  });
  return state.value ?? [];
}

/**
 * Offers those of the sources that the load reads.
 * @param {Dataset} dataset
 * @param {{identifiers: string, sources: string[]}} form
 */
export function identifiersField(dataset, form) {
  const read = form.sources.length > 0 ? form.sources : readableSources(dataset);
  const known = useKnownIdentifiers(dataset).filter(({ source }) => source === undefined || read.includes(source));
  const offered = [...new Set(known.map(({ identifier }) => identifier))];
  const listed = linesOf(form.identifiers);
  const offer = (/** @type {string} */ identifier) => {
    const isListed = listed.includes(identifier);
    const toggled = isListed ? listed.filter((line) => line !== identifier) : [...listed, identifier];
    const onclick = () => set(form, { identifiers: toggled.join("\n") });
    return h("button.tag", { key: identifier, type: "button", "aria-pressed": isListed, onclick }, identifier);
  };
  const input = h("textarea", {
    rows: 2,
    spellcheck: false,
    placeholder: form.sources.length > 0 ? "None: all of the chosen sources" : "None: the whole dataset",
    ...boundTo(form, "identifiers"),
  });
  return h(
    "div.identifiers",
    field("Identifiers", input, ["One on each line, as ", h("code", dataset.controllers?.join("|")), "."]),
    h("div.tags", { role: "group", "aria-label": "Known values" }, offered.map(offer)),
  );
}
