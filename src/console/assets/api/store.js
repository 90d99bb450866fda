// What the console knows of the server, kept current by its events.

import { redraw, set } from "../core/app.js";
import { ApiError, authentication, forgetToken, get, keepToken, token } from "./client.js";
import { follow } from "./events.js";

/** @import {Dashboard, Dataset, Job, Session} from "./types.js" */

const REMEMBERED_JOBS = 200;
/** Longer than the least time that the server leaves between a job's events. */
const QUIET_MS = 400;

export const store = {
  /** @type {"starting" | "signed-out" | "failed" | "ready"} */
  phase: "starting",
  /** Why signing in, or starting, failed. */
  problem: "",
  /** @type {Session | undefined} */
  session: undefined,
  /** @type {Dataset[]} */
  datasets: [],
  /** @type {Dashboard[]} */
  dashboards: [],
  /** Jobs as their latest events told them. @type {Map<number, Job>} */
  jobs: new Map(),
  /** Rises when a job changes state, or may have. */
  jobsVersion: 0,
  /** Rises when any answer may be out of date: after a break in the events, a reload of the config, or mending. */
  epoch: 0,
  connected: true,
};

export const isAdmin = () => store.session?.role === "admin";

/** @param {string | undefined} key */
export const findDataset = (key) => store.datasets.find((dataset) => dataset.key === key);

/** @param {Job} job */
export const latest = (job) => store.jobs.get(job.id) ?? job;

/** Changes whenever a query on the dataset may answer differently, as when one that it leads to is swapped. @param {Dataset} dataset */
export function stamp(dataset) {
  const reached = new Set([dataset]);
  for (const { lookups, relations, reverse_relations } of reached) {
    for (const link of [...lookups, ...relations, ...reverse_relations])
      reached.add(findDataset(link.dataset) ?? dataset);
  }
  return [store.epoch, [...reached].map(({ generation }) => generation)];
}

/** @returns {Promise<{datasets: Dataset[], dashboards: Dashboard[]}>} */
async function lists() {
  const [{ datasets }, { dashboards }] = await Promise.all([get("datasets"), get("dashboards")]);
  return { datasets, dashboards };
}

let [refreshing, outdated] = [false, false];

/** Reads the lists again, one request at a time, so that an older answer never lands last. */
export async function refresh() {
  outdated = true;
  if (refreshing) return;
  refreshing = true;
  while (outdated && store.phase === "ready") {
    outdated = false;
    // A failure leaves what is shown; the events' connection reports it and asks again.
    set(store, await lists().catch(() => ({})));
  }
  refreshing = false;
}

/** @type {Map<string, number>} */
const timers = new Map();

/**
 * The server sends no event for a change that closely follows another, so a job that then waits on its source has
 * more to tell than its last event did. This runs `read` once the events about `subject` pause.
 * @param {string} subject @param {() => unknown} read
 */
function whenQuiet(subject, read) {
  clearTimeout(timers.get(subject));
  timers.set(
    subject,
    setTimeout(() => timers.delete(subject) && read(), QUIET_MS),
  );
}

/** @param {Job} job As its last event told it. */
async function readAgain(job) {
  const isLatest = () => store.jobs.get(job.id) === job;
  const read = isLatest() && (await get(`jobs/${job.id}`).catch(() => null));
  if (read?.state !== "running" || !isLatest()) return;
  store.jobs.set(job.id, read);
  redraw();
}

/** @param {Job} job */
function noteJob(job) {
  if (job.state === "running") whenQuiet(`job ${job.id}`, () => readAgain(job));
  if (store.jobs.get(job.id)?.state !== job.state) store.jobsVersion += 1;
  store.jobs.set(job.id, job);
  if (store.jobs.size > REMEMBERED_JOBS) store.jobs.delete(Math.min(...store.jobs.keys()));
}

/** @param {{dataset: string, state: string, progress: number | null}} event */
function noteProgress({ dataset, state, progress }) {
  const loading = findDataset(dataset)?.loading;
  if (loading && state === "running") loading.progress = progress;
  else refresh();
  if (state === "running") whenQuiet(`dataset ${dataset}`, () => findDataset(dataset)?.loading && refresh());
}

/** @type {AbortController | undefined} */
let listening;

/** A hidden tab lets go of its stream, as browsers allow only six connections to a server. */
function listen() {
  listening?.abort();
  if (store.phase !== "ready" || document.hidden) return;
  listening = new AbortController();
  const opened = () => {
    store.jobs.clear();
    set(store, { connected: true, jobsVersion: store.jobsVersion + 1, epoch: store.epoch + Number(!store.connected) });
    refresh();
  };
  /** @param {string} name @param {any} data */
  const event = (name, data) => {
    if (name === "job") noteJob(data);
    if (name === "progress") noteProgress(data);
    if (name === "condition") store.epoch += 1;
    if (name === "swap" || name === "condition") refresh();
    redraw();
  };
  follow({ opened, event, lost: () => set(store, { connected: false }) }, listening.signal);
}

export async function start() {
  try {
    const session = await get("session");
    set(store, { session, ...(await lists()), phase: "ready", problem: "" });
    listen();
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return;
    set(store, { phase: "failed", problem: /** @type {Error} */ (error).message });
  }
}

/** @param {string} value @param {boolean} lasting */
export async function signIn(value, lasting) {
  if (!/^[ -~]+$/.test(value)) return signOut("a token has only plain letters, digits and punctuation");
  keepToken(value, lasting);
  await start();
}

export function signOut(problem = "") {
  forgetToken();
  store.jobs.clear();
  set(store, { phase: "signed-out", problem, session: undefined, datasets: [], dashboards: [] });
  listen();
}

document.addEventListener("visibilitychange", listen);
authentication.addEventListener("refused", (event) => {
  signOut(token() ? /** @type {CustomEvent<string>} */ (event).detail : store.problem);
});
