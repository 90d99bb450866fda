// Lists of jobs, kept current by events.

import { get } from "../api/client.js";
import { resource } from "../api/resource.js";
import { latest, operatedDatasets, store } from "../api/store.js";
import { h } from "../core/dom.js";
import { capitalised, counted, duration, exact, joined } from "../core/format.js";
import { editParams, go, href, put, route, setParam } from "../core/route.js";
import { button, select } from "../ui/controls.js";
import { awaited, badge, nothing, progress, when } from "../ui/feedback.js";
import { card, pageHead, table } from "../ui/layout.js";

/** @import {Job, Load} from "../api/types.js" */
/** @import {Resource} from "../api/resource.js" */
/** @import {Column} from "../ui/layout.js" */

export const CHANGES = /** @type {const} */ (["inserted", "updated", "deleted"]);
const STATES = ["queued", "running", "held", "succeeded", "failed", "cancelled"];
const PUSHES = ["upsert", "update", "delete", "replace"];
/** @type {Record<string, string>} */
const OTHER_KINDS = {
  rollback: "Rollback",
  last_run: "Last run edit",
  placeholders: "Placeholders",
  rebind: "Rebinding",
  name_source: "Rows given their source’s name",
};

/** @param {number} id */
export const jobLink = (id) => h("a", { href: href(["admin", "jobs", id]) }, `Job ${id}`);

/** @param {Job | undefined} job */
export const showJob = (job) => job && go(href(["admin", "jobs", job.id]));

/** @param {Job} job @returns {Load[]} */
export const loadsOf = (job) => job.loads ?? [/** @type {Load} */ (job), ...(job.also ?? [])];

/** The optional steps that a plan went on without. @param {Job} job */
const failedLoads = (job) => loadsOf(job).filter((load) => load.failure);

/**
 * A plan that is queued has warnings only from failed attempts, unless it was held and is now published.
 * @param {Job} job
 */
export const awaitsRetry = ({ state, plan, hold, warnings }) =>
  state === "queued" && plan !== undefined && !hold && warnings.length > 0;

/** Its state, and what that alone would hide. @param {Job} job */
export function jobBadges(job) {
  const failed = failedLoads(job).length;
  return [
    badge(job.state),
    failed > 0 && h("span.badge.warn", `${counted(failed, "step")} failed`),
    awaitsRetry(job) && h("span.badge.warn", "Will retry"),
  ];
}

/**
 * The server marks the step and the identifier that a stop cut short as failed.
 * @param {Job} job
 * @param {{state: string}} part
 */
export const partState = (job, { state }) => (job.state === "cancelled" && state === "failed" ? "stopped" : state);

/** @param {string} type */
export const kindName = (type) =>
  OTHER_KINDS[type] ?? (PUSHES.includes(type) ? `Upload (${type})` : `${capitalised(type)} load`);

/** @param {Job} job */
export const jobKind = (job) => (job.plan ? `Plan ${job.plan}` : kindName(job.type ?? ""));

/** The time that its steps took, which leaves out any wait for a review. @param {Job} job */
export function jobDuration(job) {
  const ms = job.steps.reduce((sum, step) => sum + step.ms, 0);
  return job.started_at && job.state !== "running" && !awaitsRetry(job) ? duration(ms) : "–";
}

/** @param {Job} job */
function changes(job) {
  if (job.state === "failed") return h("span.clipped", { title: job.error?.message }, job.error?.message);
  const parts = CHANGES.flatMap((kind) => {
    const count = (job.loads ?? [job]).reduce((sum, load) => sum + (load.rows?.[kind] ?? 0), 0);
    return count > 0 ? `${exact(count)} ${kind}` : [];
  });
  const failed = failedLoads(job).map((load) => load.dataset);
  if (failed.length > 0) parts.push(`${joined(failed)} failed`);
  if (job.type === "rollback" && job.generation) return `To ${job.generation}`;
  return (job.state !== "cancelled" && parts.join(", ")) || h("span.muted", job.state === "succeeded" ? "None" : "–");
}

/** @type {Column<Job>[]} */
const COLUMNS = [
  { title: "Job", class: "strong", cell: ({ id }) => jobLink(id) },
  {
    title: "State",
    cell: (job) => h("span.inline-list", jobBadges(job), job.state === "running" && progress(job.progress)),
  },
  { title: "Dataset", cell: (job) => job.dataset ?? [...new Set(loadsOf(job).map((load) => load.dataset))].join(", ") },
  { title: "Type", cell: jobKind },
  { title: "Changes", cell: changes },
  { title: "Submitted", cell: (job) => when(job.submitted_at) },
  { title: "Took", class: "number", cell: jobDuration },
];

/** @param {Record<string, string>} filter @returns {Resource<{jobs: Job[], cursor: string | null}>} */
function useJobs(filter) {
  return resource("jobs", [filter, store.jobsVersion], (signal) => get(`jobs?${new URLSearchParams(filter)}`, signal));
}

/** @param {Job[]} jobs */
const jobsTable = (jobs) => (jobs.length > 0 ? table(COLUMNS, jobs.map(latest), ({ id }) => id) : nothing("No jobs."));

/** @param {string} [dataset] */
export function recentJobs(dataset) {
  const all = h("a", { href: href(["admin", "jobs"], dataset ? { dataset } : {}) }, "All jobs");
  return card(
    "Recent jobs",
    awaited(useJobs({ dataset: dataset ?? "", limit: "6" }), ({ jobs }) => jobsTable(jobs)),
    all,
  );
}

export function jobsPage() {
  const { params } = route();
  const filter = Object.fromEntries(["dataset", "state", "cursor"].map((name) => [name, params.get(name) ?? ""]));
  /** @param {string} name @param {string[]} values @param {(value: string) => string} label */
  const choose = (name, values, label) => {
    const options = [{ value: "", label: `Any ${name}` }, ...values.map((value) => ({ value, label: label(value) }))];
    return select(capitalised(name), options, filter[name] ?? "", (value) =>
      editParams((edited) => {
        put(edited, name, value);
        edited.delete("cursor");
      }),
    );
  };
  const list = awaited(useJobs({ ...filter, limit: "25" }), ({ jobs, cursor }) => [
    jobsTable(jobs),
    (cursor || filter.cursor) &&
      h(
        "div.pager",
        button("Newest", () => setParam("cursor", ""), { class: "small", disabled: !filter.cursor }),
        button("Older", () => setParam("cursor", cursor ?? ""), { class: "small", disabled: !cursor }),
      ),
  ]);
  const keys = operatedDatasets().map(({ key }) => key);
  return [
    pageHead("Jobs", "Newest first", [choose("dataset", keys, String), choose("state", STATES, capitalised)]),
    h("section.card", { "aria-label": "Jobs" }, list),
  ];
}
