// When a dataset and its identifiers were last read, which is where incremental loads start.

import { get, send } from "../api/client.js";
import { resource } from "../api/resource.js";
import { seeThrough } from "../api/starting.js";
import { store } from "../api/store.js";
import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { moment } from "../core/format.js";
import { boundTo, button, field } from "../ui/controls.js";
import { confirm, openDialog } from "../ui/dialog.js";
import { awaited, notice } from "../ui/feedback.js";
import { card, paged, table } from "../ui/layout.js";
import { toast } from "../ui/toast.js";
import { discardsHeld } from "./consequences.js";
import { useKnownIdentifiers } from "./identifiers.js";

/** @import {Dataset, LastRuns} from "../api/types.js" */
/** @import {Resource} from "../api/resource.js" */
/** @import {Column} from "../ui/layout.js" */

/**
 * @typedef {object} Entry
 * @property {string} [source] Absent: every source.
 * @property {string} [identifier] Absent: the whole of the source, or of the dataset.
 * @property {string | null} time
 * @property {boolean} [inherited]
 *
 * @typedef {{source?: string, runs: LastRuns}} SourceRuns The source of a plain `[source]` has no name.
 */

/** @param {string} key @returns {Resource<LastRuns>} */
function useLastRuns(key) {
  return resource(`last runs ${key}`, store.jobsVersion, (signal) => get(`datasets/${key}/last-runs`, signal));
}

/**
 * It waits for the dataset's earlier jobs.
 * @param {string} key
 * @param {Entry} entry
 * @param {string | null} time
 * @param {AbortSignal} cancelled
 */
async function save(key, { source = "", identifier }, time, cancelled) {
  const params = new URLSearchParams({ source, queue: "true" });
  const job = await send("PUT", `datasets/${key}/last-runs?${params}`, { identifier, last_run: time });
  if (await seeThrough(job, cancelled)) toast(time ? "The last run was set." : "The last run was cleared.");
}

/** @param {Entry} entry */
function nameOf({ source, identifier }) {
  if (!source) return identifier ?? "the whole dataset";
  return identifier ? `${identifier} in the source ${source}` : `the source ${source}`;
}

/** All that an edit of the entry changes. @param {Dataset} dataset @param {Entry} entry */
function subject({ key, sources = [] }, entry) {
  if (entry.identifier) return nameOf(entry);
  if (entry.source) return `${nameOf(entry)} and all its identifiers`;
  return sources.length > 0 ? `every source of ${key}` : `${key} and all its identifiers`;
}

/** @param {Dataset} dataset @param {Entry} entry */
function edit(dataset, entry) {
  const form = { time: entry.time?.slice(0, 19) ?? "" };
  const input = () => h("input", { type: "datetime-local", step: 1, required: true, ...boundTo(form, "time") });
  return openDialog({
    title: `Set the last run of ${subject(dataset, entry)}`,
    body: () => [
      field("Last run (UTC)", input(), "The next incremental load reads what changed since then."),
      discardsHeld(dataset) && notice("warn", discardsHeld(dataset)),
    ],
    action: "Set last run",
    submit: (cancelled) => save(dataset.key, entry, new Date(`${form.time}Z`).toISOString(), cancelled),
  });
}

/** @param {Dataset} dataset @param {Entry} entry */
function clear(dataset, entry) {
  return confirm({
    title: `Clear the last run of ${subject(dataset, entry)}?`,
    text: [
      "The next incremental load will run the full query for it. The rows stay as they are. ",
      discardsHeld(dataset),
    ],
    action: "Clear last run",
    submit: (cancelled) => save(dataset.key, entry, null, cancelled),
  });
}

/** @param {Entry} entry */
function timeCell({ source, time, inherited }) {
  if (inherited) return h("span.muted", source ? "As the whole source" : "As the whole dataset");
  return time ? moment(time) : "None";
}

/** @param {Entry} entry */
function nameCell({ source, identifier }) {
  if (!identifier) return h("strong", source ?? "Whole dataset");
  return [source && h("span.muted", `${source} · `), h("code", identifier)];
}

/** @param {LastRuns} runs @returns {SourceRuns[]} */
function bySource(runs) {
  if (!runs.sources) return [{ runs }];
  return Object.entries(runs.sources).map(([source, own]) => ({ source, runs: own }));
}

/**
 * Those with a last run of their own, then the others that have rows in the source.
 * @param {SourceRuns} part @param {ReturnType<typeof useKnownIdentifiers>} known
 */
function identifierEntries({ source, runs }, known) {
  const own = Object.entries(runs.identifiers).map(([identifier, time]) => ({ source, identifier, time }));
  const others = known.filter((one) => one.source === source && !Object.hasOwn(runs.identifiers, one.identifier));
  return [...own, ...others.map((one) => ({ ...one, time: runs.last_run, inherited: true }))];
}

/** @param {SourceRuns[]} parts */
function microPlans(parts) {
  const entries = parts.flatMap(({ source, runs }) =>
    Object.entries(runs.plans ?? {}).map(([plan, time]) => ({ source, plan, time })),
  );
  /** @type {Column<(typeof entries)[number]>[]} */
  const columns = [
    { title: "Micro plan", cell: ({ source, plan }) => [source && h("span.muted", `${source} · `), plan] },
    { title: "Its own last run", cell: timeCell },
  ];
  return entries.length > 0 && table(columns, entries);
}

/** @param {SourceRuns} part */
function journalNote({ source, runs: { journal } }) {
  if (!journal) return null;
  const name = source ? `The journal of ${source}` : "The journal";
  return h("p.footnote", `${name} is read to ${journal.position}, and may be purged through ${journal.purge_through}.`);
}

/** @param {Dataset} dataset */
export function lastRunsCard(dataset) {
  const { key, sources = [] } = dataset;
  const known = useKnownIdentifiers(dataset);
  const view = local(`last runs filter ${key}`, () => ({ find: "" }));
  const actions = (/** @type {Entry} */ entry) => {
    const name = nameOf(entry);
    return [
      button("Set", () => edit(dataset, entry), { class: "small quiet", "aria-label": `Set the last run of ${name}` }),
      button("Clear", () => clear(dataset, entry), {
        class: "small quiet",
        "aria-label": `Clear the last run of ${name}`,
        disabled: !entry.time,
      }),
    ];
  };
  /** @type {Column<Entry>[]} */
  const columns = [
    { title: sources.length > 0 ? "Source" : "Identifier", cell: nameCell },
    { title: "Last run", cell: timeCell },
    { title: "Actions", class: "row-actions", cell: actions },
  ];
  const content = awaited(useLastRuns(key), (all) => {
    const parts = bySource(all);
    /** @type {Entry[]} */
    const wholes = [{ time: all.last_run }];
    for (const { source, runs } of parts) {
      if (source) wholes.push({ source, time: runs.last_run });
    }
    const found = parts
      .flatMap((part) => identifierEntries(part, known))
      .filter(({ identifier }) => identifier.toLowerCase().includes(view.find));
    return [
      paged(`last runs ${key}`, [...wholes, ...found], (page) => table(columns, page, nameOf), wholes.length + 4),
      microPlans(parts),
      parts.length > 1 && h("p.footnote", "The whole dataset’s last run is that of the source furthest behind."),
      parts.map(journalNote),
    ];
  });
  const finder = h("input.finder", {
    type: "search",
    placeholder: "Find an identifier",
    "aria-label": "Find an identifier",
    oninput: (event) => set(view, { find: event.currentTarget.value.toLowerCase() }),
  });
  return card("Last runs", content, Boolean(dataset.controllers?.length) && finder);
}
