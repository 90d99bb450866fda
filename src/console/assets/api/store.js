// What the console knows of the server. `sync.js` keeps it current.

/** @import {Ability, Dashboard, Dataset, Failure, Job, Session} from "./types.js" */

/** As it is before anything is known, and again for each new caller. */
export function emptyStore() {
  return {
    phase: /** @type {"starting" | "signed-out" | "ready"} */ ("starting"),
    /** Why signing in failed, or why the lists below could not be read again. */
    problem: "",
    session: /** @type {Session | undefined} */ (undefined),
    datasets: /** @type {Dataset[]} */ ([]),
    /** Datasets whose grant does not fit them. */
    refused: /** @type {{key: string, error: Failure}[]} */ ([]),
    dashboards: /** @type {Dashboard[]} */ ([]),
    /** Jobs as their latest events told them. */
    jobs: /** @type {Map<number, Job>} */ (new Map()),
    /** Rises when a job changes state. */
    jobsVersion: 0,
    /** Rises when anything that was fetched may be out of date. */
    epoch: 0,
    /** Whether events arrive. */
    connected: true,
  };
}

export const store = emptyStore();

/** Whether the page would have heard of a change. */
export const isInTouch = () => store.connected && !store.problem;

const ABILITIES = ["read", "edit", "operate", "admin"];

/** On some dataset, at least. @param {Ability} ability */
export const can = (ability) => ABILITIES.indexOf(store.session?.can ?? "read") >= ABILITIES.indexOf(ability);

export const isAdmin = () => can("admin");

export const operatedDatasets = () => store.datasets.filter(({ toggles }) => toggles);

/** @param {string | null | undefined} key */
export const findDataset = (key) => store.datasets.find((dataset) => dataset.key === key);

/** @param {Job} job */
export const latest = (job) => store.jobs.get(job.id) ?? job;

/**
 * Changes whenever a query on the dataset may answer differently, as when one that it leads to is swapped.
 * @param {Dataset} dataset
 */
export function stamp(dataset) {
  const reached = new Set([dataset]);
  for (const { lookups, relations, reverse_relations } of reached) {
    for (const link of [...lookups, ...relations, ...reverse_relations]) {
      const other = findDataset(link.dataset);
      // The outer loop goes on to what is added here.
      if (other) reached.add(other);
    }
  }
  return [store.epoch, [...reached].map(({ generation }) => generation)];
}
