// Keeps the store equal to the server. An event only says that something changed; what is shown is always read again,
// and after any doubt, everything is.

import { forgetAll, redraw, set } from "../core/app.js";
import { get } from "./client.js";
import { follow } from "./events.js";
import { waitAfter } from "./pauses.js";
import { emptyStore, findDataset, store } from "./store.js";

/** @import {Job} from "./types.js" */

const REMEMBERED_JOBS = 200;
/** Longer than the least time that the server leaves between a job's events. */
const QUIET_MS = 500;
/** How long a start waits for the events, so that it need not read everything twice. */
const EVENTS_FIRST_MS = 1000;
const LISTS_TIMEOUT_MS = 60_000;

/** @param {AbortSignal} signal */
async function readLists(signal) {
  const paths = ["session", "datasets", "dashboards"];
  const [session, { datasets, refused = [] }, { dashboards }] = await Promise.all(
    paths.map((path) => get(path, signal)),
  );
  return { session, datasets, refused, dashboards };
}

/** One caller's link to the server. */
class Link {
  #ended = new AbortController();
  /** @type {AbortController | undefined} */
  #listening;
  /** @type {Promise<void> | undefined} */
  #reading;
  #isOutdated = false;
  #isInDoubt = false;
  /** @type {Map<string, number>} */
  #timers = new Map();

  constructor() {
    this.listen();
    const startWithoutEvents = () => {
      if (store.phase === "starting" && !this.#reading) this.refresh();
    };
    this.#later("start", startWithoutEvents, EVENTS_FIRST_MS);
  }

  end() {
    this.#ended.abort();
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  /** A hidden tab lets go of its stream, as browsers allow only six connections to a server. */
  listen() {
    this.#listening?.abort();
    if (document.hidden) return;
    this.#listening = new AbortController();
    const opened = () => {
      store.jobs.clear();
      this.doubt();
      store.connected = true;
    };
    const listener = { opened, lost: () => set(store, { connected: false }), event: this.#hear.bind(this) };
    follow(listener, AbortSignal.any([this.#ended.signal, this.#listening.signal]));
  }

  doubt() {
    this.#isInDoubt = true;
    return this.refresh();
  }

  /** Reads the lists again until that succeeds, one reading at a time, so that an older one never lands last. */
  refresh() {
    this.#isOutdated = true;
    this.#reading ??= this.#readUntilCurrent();
    return this.#reading;
  }

  async #readUntilCurrent() {
    let failures = 0;
    do {
      if (await this.#readOnce()) failures = 0;
      else await waitAfter(failures++);
    } while (this.#isOutdated && !this.#ended.signal.aborted);
    this.#reading = undefined;
  }

  async #readOnce() {
    const epoch = this.#isInDoubt ? store.epoch + 1 : store.epoch;
    this.#isOutdated = false;
    this.#isInDoubt = false;
    try {
      const lists = await readLists(AbortSignal.any([this.#ended.signal, AbortSignal.timeout(LISTS_TIMEOUT_MS)]));
      if (this.#ended.signal.aborted) return true;
      // A cookie can become someone else's with no word to this tab.
      if (store.session && store.session.name !== lists.session.name) forgetAll();
      set(store, { ...lists, epoch, phase: "ready", problem: "" });
      return true;
    } catch (error) {
      this.#isOutdated = true;
      this.#isInDoubt = true;
      if (!this.#ended.signal.aborted) set(store, { problem: /** @type {Error} */ (error).message });
      return false;
    }
  }

  /** @param {string} name @param {any} data */
  #hear(name, data) {
    if (name === "job") this.#noteJob(data);
    else if (name === "progress") this.#noteProgress(data);
    else if (name === "swap") this.refresh();
    else this.doubt();
    redraw();
  }

  /** @param {string} subject @param {() => unknown} action @param {number} delay */
  #later(subject, action, delay) {
    clearTimeout(this.#timers.get(subject));
    const timer = setTimeout(() => {
      this.#timers.delete(subject);
      action();
    }, delay);
    this.#timers.set(subject, timer);
  }

  /**
   * The server sends no event for a change that closely follows another, so a job that then waits on its source has
   * more to tell than its last event did.
   * @param {Job} job
   */
  #noteJob(job) {
    if (job.state === "running") this.#later(`job ${job.id}`, () => readJobAgain(job), QUIET_MS);
    if (store.jobs.get(job.id)?.state !== job.state) store.jobsVersion += 1;
    store.jobs.set(job.id, job);
    if (store.jobs.size > REMEMBERED_JOBS) store.jobs.delete(Math.min(...store.jobs.keys()));
  }

  /** @param {{dataset: string, state: string, progress: number | null}} event */
  #noteProgress({ dataset, state, progress }) {
    const loading = findDataset(dataset)?.loading;
    if (loading && state === "running") loading.progress = progress;
    else this.refresh();
    if (state !== "running") return;
    const readAgain = () => {
      if (findDataset(dataset)?.loading) this.refresh();
    };
    this.#later(`dataset ${dataset}`, readAgain, QUIET_MS);
  }
}

/** @param {Job} job As its last event told it. */
async function readJobAgain(job) {
  const isLatest = () => store.jobs.get(job.id) === job;
  if (!isLatest()) return;
  const read = await get(`jobs/${job.id}`).catch(() => null);
  if (read?.state !== "running" || !isLatest()) return;
  store.jobs.set(job.id, read);
  redraw();
}

/** @type {Link | undefined} */
let link;

/** Forgets all that was known or shown. */
export function disconnect() {
  link?.end();
  link = undefined;
  Object.assign(store, emptyStore());
  forgetAll();
}

/** Starts from nothing, as whoever the caller now is. */
export function connect() {
  disconnect();
  link = new Link();
}

/** Reads everything again. */
export const doubt = async () => link?.doubt();

document.addEventListener("visibilitychange", () => link?.listen());
addEventListener("online", () => link?.listen());
