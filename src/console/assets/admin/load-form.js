// Starts a load of any type.

import { send } from "../api/client.js";
import { unlessCancelled } from "../api/starting.js";
import { findDataset } from "../api/store.js";
import { set } from "../core/app.js";
import { h } from "../core/dom.js";
import { capitalised, counted } from "../core/format.js";
import { boundTo, choice, field, select } from "../ui/controls.js";
import { confirm, openDialog } from "../ui/dialog.js";
import { discardsHeld, forces, goesOffline } from "./consequences.js";
import { identifiersField, linesOf } from "./identifiers.js";
import { showJob } from "./jobs.js";
import { sourcesField, sourcesPhrase, sparesSources, uploadOnlySources } from "./sources.js";

/** @import {Dataset} from "../api/types.js" */
/** @typedef {ReturnType<typeof emptyForm>} LoadForm */

/** @type {Record<string, string>} */
const TYPES = {
  full: "The dataset becomes what the source holds.",
  sequential:
    "A full load of each identifier in turn. With none named: all that the source has, and the rest are removed.",
  incremental: "Reads what changed since the last run.",
  historical: "Reads again what changed since a time and rewrites it in place. Removes nothing.",
  deletes: "Compares keys with the source, and deletes the rows that it no longer has.",
};
const DETECTION = { "": "As the definition says", yes: "Compare keys with the source", no: "Do not look" };
const LOG_LEVELS = ["error", "warn", "info", "debug", "trace"];

function emptyForm() {
  return {
    type: "full",
    sources: /** @type {string[]} */ ([]),
    identifiers: "",
    reset: false,
    since: "",
    detect: "",
    languages: "",
    params: "",
    hold: false,
    force: false,
    logLevel: "",
  };
}

/** @param {LoadForm} form */
const replaces = ({ type }) => type === "full" || type === "sequential";

/** @param {string} line */
function parameter(line) {
  const [, name, value] = /^([^=]+)=(.*)$/.exec(line) ?? [];
  if (!name) throw new Error(`“${line}” is not a parameter; write it as name=value.`);
  return [name.trim(), value?.trim()];
}

/** Only the members that the chosen type takes. @param {LoadForm} form */
function requestOf(form) {
  const { type, hold, force } = form;
  const params = linesOf(form.params);
  const languages = form.languages.split(/[\s,]+/).filter(Boolean);
  return {
    type,
    hold,
    force,
    log_level: form.logLevel || undefined,
    sources: form.sources.length > 0 ? form.sources : undefined,
    identifiers: linesOf(form.identifiers),
    reset: replaces(form) && form.reset,
    params: replaces(form) && params.length > 0 ? Object.fromEntries(params.map(parameter)) : undefined,
    languages: replaces(form) && languages.length > 0 ? languages : undefined,
    since: type === "historical" && form.since ? new Date(`${form.since}Z`).toISOString() : undefined,
    detect: type === "incremental" && form.detect ? form.detect === "yes" : undefined,
  };
}

/** @param {Dataset} dataset @param {string[]} chosen */
function resetWarning(dataset, chosen) {
  const rest = "with their history and last runs, and only what this load reads takes their place.";
  if (sparesSources(dataset, chosen)) {
    return `Only the rows of ${sourcesPhrase(chosen)} are dropped, ${rest} Other sources keep their rows. `;
  }
  const uploaded = uploadOnlySources(dataset);
  return [
    `All ${counted(dataset.rows, "row")} of ${dataset.key} are dropped, ${rest} `,
    uploaded.length > 0 && `That includes the rows uploaded to ${sourcesPhrase(uploaded)}, which no load brings back. `,
  ];
}

/**
 * What to ask before a load that may lose data or stop the answers.
 * @param {Dataset} dataset
 * @param {ReturnType<typeof requestOf>} load
 */
function question(dataset, load) {
  const { key } = dataset;
  const chosen = load.sources ?? [];
  const stops = goesOffline(dataset, load);
  const discards = discardsHeld(dataset);
  const text = [load.reset && resetWarning(dataset, chosen), load.force && forces(dataset), stops, discards];
  const subject = sparesSources(dataset, chosen) ? `${sourcesPhrase(chosen)} of ${key}` : key;
  if (load.reset) return { title: `Reset ${subject}?`, text, action: "Reset and load" };
  if (load.force) return { title: `Load ${key} despite failed checks?`, text, action: "Force the load" };
  if (stops) return { title: `Take ${key} offline?`, text, action: "Load offline" };
  return discards ? { title: `Replace the held job of ${key}?`, text, action: "Discard it and load" } : undefined;
}

/** @param {{hold: boolean, force: boolean}} form */
export function safeguards(form) {
  return h(
    "fieldset",
    h("legend", "Before the swap"),
    choice("checkbox", "Hold for review", "Build it, and wait for someone to publish it.", {
      checked: form.hold,
      onchange: () => set(form, { hold: !form.hold }),
    }),
    choice("checkbox", "Force", "Swap it in even if a check fails.", {
      checked: form.force,
      onchange: () => set(form, { force: !form.force }),
    }),
  );
}

/** @param {Dataset} dataset @param {LoadForm} form */
function typeHint({ sources = [] }, { type }) {
  return type === "full" && sources.length > 0 ? "Each source’s rows become what it holds now." : TYPES[type];
}

/** @param {LoadForm} form */
function logLevelField(form) {
  const options = [
    { value: "", label: "As the server’s" },
    ...LOG_LEVELS.map((value) => ({ value, label: capitalised(value) })),
  ];
  return field(
    "Log level",
    select("Log level", options, form.logLevel, (logLevel) => set(form, { logLevel })),
  );
}

/** @param {Dataset} dataset @param {LoadForm} form */
function typeOptions(dataset, form) {
  if (form.type === "historical") {
    return field(
      "Changed since (UTC)",
      h("input", { type: "datetime-local", ...boundTo(form, "since") }),
      "Empty: everything.",
    );
  }
  if (form.type === "incremental") {
    const options = Object.entries(DETECTION).map(([detect, label]) =>
      choice("radio", label, null, {
        name: "detect",
        checked: form.detect === detect,
        onchange: () => set(form, { detect }),
      }),
    );
    return h("fieldset", h("legend", "Deleted rows"), options);
  }
  if (!replaces(form)) return null;
  const mode = (/** @type {boolean} */ reset) => ({
    name: "reset",
    checked: form.reset === reset,
    onchange: () => set(form, { reset }),
  });
  const dropped = sparesSources(dataset, form.sources) ? "Empty the chosen sources first" : "Start from nothing";
  const languages = dataset.languages?.all.join(", ");
  return [
    h(
      "fieldset",
      h("legend", "Existing data"),
      choice("radio", "Extend", "Keep history, and the identifiers that are not loaded.", mode(false)),
      choice("radio", "Reset", `${dropped}, with no shrink check.`, mode(true)),
    ),
    h(
      "details.more",
      h("summary", languages ? "Parameters and languages" : "Parameters"),
      field("Parameters", h("textarea", { rows: 2, ...boundTo(form, "params") }), "One name=value on each line."),
      languages && field("Languages", h("input", { placeholder: languages, ...boundTo(form, "languages") })),
    ),
  ];
}

/** @param {Dataset} dataset */
export function openLoadForm(dataset) {
  const form = emptyForm();
  const hasControllers = Boolean(dataset.controllers?.length);
  const typeChoice = (/** @type {string} */ type) =>
    choice("radio", capitalised(type), null, {
      name: "type",
      checked: form.type === type,
      onchange: () => set(form, { type }),
    });
  const types = Object.keys(TYPES).filter((type) => type !== "sequential" || hasControllers);
  return openDialog({
    title: `Load ${dataset.key}`,
    action: "Start load",
    body: () => [
      h(
        "fieldset",
        h("legend", "Type"),
        h("div.segmented", types.map(typeChoice)),
        h("p.hint", typeHint(dataset, form)),
      ),
      sourcesField(dataset, form),
      hasControllers && identifiersField(dataset, form),
      typeOptions(dataset, form),
      safeguards(form),
      logLevelField(form),
    ],
    async submit(cancelled) {
      const load = requestOf(form);
      const asked = question(findDataset(dataset.key) ?? dataset, load);
      if (asked && !(await confirm(asked))) return false;
      return showJob(await unlessCancelled(send("POST", `datasets/${dataset.key}/loads`, load), cancelled));
    },
  });
}
