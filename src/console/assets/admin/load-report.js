// What a job did to one dataset: counts against the live data, changed rows, identifiers, queries and rejections.

import { getExactly } from "../api/client.js";
import { resource } from "../api/resource.js";
import { findDataset } from "../api/store.js";
import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { capitalised, counted, duration, exact, signed } from "../core/format.js";
import { href } from "../core/route.js";
import { attributeOf } from "../data/attributes.js";
import { rowsTable } from "../data/rows.js";
import { zoneNote } from "../data/status.js";
import { button, pager } from "../ui/controls.js";
import { awaited, badge, nothing, notice } from "../ui/feedback.js";
import { paged, stat, table } from "../ui/layout.js";
import { CHANGES, kindName, partState } from "./jobs.js";

/** @import {Dataset, Job, Load, Row, SourceQuery} from "../api/types.js" */
/** @import {Child} from "../core/dom.js" */
/** @import {Column} from "../ui/layout.js" */
/** @typedef {{label: string, count: number, view: () => Child}} Panel */

const PAGE_ROWS = 10;

/** @type {Column<Load["identifiers"][number]>[]} */
const IDENTIFIERS = [
  { title: "Identifier", cell: ({ identifier }) => h("code", identifier) },
  { title: "State", cell: ({ state }) => badge(state) },
  { title: "Rows", class: "number", cell: ({ rows }) => exact(rows) },
];

/** @type {typeof IDENTIFIERS} */
const IDENTIFIERS_BY_SOURCE = [{ title: "Source", cell: ({ source }) => source }, ...IDENTIFIERS];

/** @type {Column<Load["rejected"][number]>[]} */
const REJECTIONS = [
  { title: "Read from", class: "clipped", cell: ({ source }) => source },
  { title: "Line", class: "number", cell: ({ line }) => exact(line) },
  { title: "Column", cell: ({ column }) => column ?? "–" },
  { title: "Value", class: "clipped", cell: ({ value }) => (value === null ? "–" : h("code", value)) },
  { title: "Reason", class: "wrapped", cell: ({ message }) => message },
];

/** @param {SourceQuery} query */
function queryView({ source, operation, rule, identifier, language, sql, rows, matched, ms }) {
  const about = [source && `source ${source}`, rule !== null && `rule ${rule}`, identifier, language]
    .filter(Boolean)
    .join(" · ");
  const figures = [counted(rows, "row"), matched !== null && `${exact(matched)} matched`, duration(ms)].filter(Boolean);
  return h(
    "li",
    h("p.inline-list", h("strong", operation), about && h("span", about), h("span.muted", figures.join(" · "))),
    h("pre", sql),
  );
}

/** @param {Job} job @param {Dataset} dataset @param {string} kind */
function changedRows(job, dataset, kind) {
  const name = `changes ${job.id} ${dataset.key} ${kind}`;
  const view = local(`${name} page`, () => ({ page: 1 }));
  const cursor = String((view.page - 1) * PAGE_ROWS);
  const params = new URLSearchParams({ kind, dataset: dataset.key, cursor, limit: String(PAGE_ROWS) });
  const state = resource(name, cursor, (signal) => getExactly(`jobs/${job.id}/changes?${params}`, signal));
  return awaited(state, (/** @type {{total: string, rows: Row[], previous?: Row[]}} */ { total, rows, previous }) => {
    if (!rows[0]) return nothing("No rows.");
    const columns = Object.keys(rows[0]).map((column) => attributeOf(dataset, column));
    return [
      rowsTable(columns, rows, { previous }),
      columns.some(({ type }) => type === "timestamp") && h("p.footnote", zoneNote(dataset)),
      pager({ page: view.page, size: PAGE_ROWS, total: Number(total) }, (page) => set(view, { page })),
    ];
  });
}

/**
 * Changed rows can be listed while the generations before and after are both kept.
 * @param {Job} job
 * @param {Load} load
 * @returns {Panel[]}
 */
function changePanels(job, load) {
  const dataset = findDataset(load.dataset);
  const isKept = (/** @type {string | null} */ wanted) =>
    !wanted || dataset?.generations.some(({ name }) => name === wanted);
  const hasEnded = job.state === "held" || job.state === "succeeded";
  if (!dataset || !hasEnded || !isKept(load.generation) || !isKept(load.previous_generation)) return [];
  return CHANGES.map((kind) => ({
    label: `${capitalised(kind)} rows`,
    count: load.rows[kind],
    view: () => changedRows(job, dataset, kind),
  }));
}

/** @param {Job} job @param {Load} load @param {string} name */
function panels(job, load, name) {
  const { rejected, identifiers, queries } = load;
  const changes = changePanels(job, load);
  const isHeld = job.state === "held";
  /** @template T @param {string} label @param {T[]} items @param {(page: T[]) => Child} view @returns {Panel} */
  const listing = (label, items, view) => ({
    label,
    count: items.length,
    view: () => paged(`${name} ${label}`, items, view),
  });
  const all = [
    listing("Rejected rows", rejected, (page) => table(REJECTIONS, page)),
    ...(isHeld ? changes : []),
    listing("Identifiers", identifiers, (page) =>
      table(
        identifiers.some(({ source }) => source) ? IDENTIFIERS_BY_SOURCE : IDENTIFIERS,
        page.map((part) => ({ ...part, state: partState(job, part) })),
      ),
    ),
    listing("Queries", queries, (page) => h("ul.queries", page.map(queryView))),
    ...(isHeld ? [] : changes),
  ].filter(({ count }) => count > 0);
  const view = local(`panel ${name}`, () => ({ label: "" }));
  const current = all.find(({ label }) => label === view.label) ?? all[0];
  const tab = (/** @type {Panel} */ { label, count }) =>
    button([label, h("span.count", exact(count))], () => set(view, { label }), {
      key: label,
      class: "quiet small",
      "aria-pressed": label === current?.label,
    });
  return current && [h("div.panel-tabs", all.map(tab)), current.view()];
}

/** @param {Job} job @param {Load} load */
function comparison(job, { type, rows_before: before, rows_after: after, generation, previous_generation }) {
  if (after === null || !["held", "succeeded"].includes(job.state)) return null;
  // Naming a source adds and removes no row, and its report has no count from before.
  if (type === "name_source") return h("div.stats", stat("Rows", exact(after), generation));
  const difference = after - (before ?? 0);
  const isHeld = job.state === "held";
  const share = before ? `${signed(Number(((difference / before) * 100).toFixed(1)))}%` : null;
  return h(
    "div.stats",
    stat(isHeld ? "Live rows" : "Rows before", exact(before ?? 0), previous_generation ?? "No generation"),
    stat(isHeld ? "Rows if published" : "Rows after", exact(after), generation ?? "No new generation"),
    stat("Difference", signed(difference), difference !== 0 && share),
  );
}

/** @param {Load} load */
function failureNotice({ failure }) {
  if (!failure) return null;
  return notice("bad", [
    h("p", h("strong", "This optional step failed, and loaded nothing"), " ", h("code", failure.code)),
    h("p", failure.message),
  ]);
}

/** @param {Job} job @param {Load} load @param {string} name Tells it from the job's other loads. */
export function loadReport(job, load, name) {
  const canPreview = job.state === "held" && load.generation && findDataset(load.dataset)?.state === "live";
  const address = href(["explore", load.dataset], canPreview ? { generation: load.generation ?? "" } : {});
  const counts = Object.entries(load.rows).map(([kind, count]) => stat(capitalised(kind), exact(count)));
  return h(
    "section.card.report",
    { key: name, "aria-label": load.dataset },
    h(
      "header",
      h(
        "h2.inline-list",
        h("a", { href: href(["admin", "datasets", load.dataset]) }, load.dataset),
        h("span.muted", kindName(load.type)),
        load.failure && badge("failed"),
      ),
      h("a.button.small", { href: address }, canPreview ? "Explore the held data" : "Explore"),
    ),
    failureNotice(load),
    comparison(job, load),
    Object.values(load.rows).some((count) => count > 0) && h("div.stats.minor", counts),
    panels(job, load, name),
  );
}
