// A dataset's named sources: listing them, choosing among them, and what a reset of some of them drops.

import { set } from "../core/app.js";
import { h } from "../core/dom.js";
import { joined } from "../core/format.js";
import { choice } from "../ui/controls.js";
import { card, facts } from "../ui/layout.js";

/** @import {Dataset} from "../api/types.js" */

/** @param {Dataset} dataset */
export const readableSources = ({ sources = [] }) => sources.filter(({ readable }) => readable).map(({ name }) => name);

/** @param {Dataset} dataset */
export const uploadOnlySources = ({ sources = [] }) =>
  sources.filter(({ readable }) => !readable).map(({ name }) => name);

/** "the source eu", or "the sources eu and us". @param {string[]} names */
export const sourcesPhrase = (names) => `the ${names.length === 1 ? "source" : "sources"} ${joined(names)}`;

/** Whether a load of these leaves some source alone. @param {Dataset} dataset @param {string[]} chosen */
export const sparesSources = ({ sources = [] }, chosen) => chosen.length > 0 && chosen.length < sources.length;

/** @param {Dataset} dataset */
export function sourcesCard({ sources = [] }) {
  if (sources.length === 0) return null;
  return card(
    "Sources",
    facts(sources.map(({ name, readable }) => [name, readable ? "Read by loads" : "Takes uploads only"])),
  );
}

/** The sources that a load is to read. @param {Dataset} dataset @param {{sources: string[]}} form */
export function sourcesField(dataset, form) {
  const names = readableSources(dataset);
  if (names.length === 0) return null;
  const box = (/** @type {string} */ name) => {
    const checked = form.sources.includes(name);
    const toggled = checked ? form.sources.filter((other) => other !== name) : [...form.sources, name];
    return choice("checkbox", name, null, { checked, onchange: () => set(form, { sources: toggled }) });
  };
  return h(
    "fieldset",
    h("legend", "Sources"),
    h("div.inline-list.sources", names.map(box)),
    h("p.hint", form.sources.length > 0 ? "Other sources keep their rows." : "None chosen: all of them."),
  );
}

/** The one source that uploaded rows belong to. @param {Dataset} dataset @param {{source: string}} form */
export function sourceField({ sources = [] }, form) {
  if (sources.length === 0) return null;
  const options = sources.map(({ name, readable }) =>
    choice("radio", name, !readable && "Takes uploads only.", {
      name: "source",
      required: true,
      checked: form.source === name,
      onchange: () => set(form, { source: name }),
    }),
  );
  return h("fieldset.sources", h("legend", "Source"), options);
}
