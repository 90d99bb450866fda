// Keeps the parts of a page at one instant: when any needs an answer, all are asked in one batch and drawn together.
// Pinning a generation would not do, as it leaves the dimensions free to change.

import { askTogether } from "../api/batch.js";
import { mayPass } from "../api/client.js";
import { Resource, resources } from "../api/resource.js";
import { stamp } from "../api/store.js";
import { local } from "../core/app.js";

/** @import {Outcome} from "../api/batch.js" */
/** @import {Answer, Dataset} from "../api/types.js" */

/** No event tells that "today" has moved on, so a page asks again now and then, and a slow one less often. */
const RECHECK_MS = 60_000;
const RECHECK_SLOWDOWN = 100;

/** One query of the page. @template T @extends {Resource<T>} */
class Part extends Resource {
  query = { dataset: "" };
  /** @type {((answer: Answer) => T) | undefined} */
  read;
  /** Whether what it shows is out of date. A part that is only asked along with another does not look busy. */
  outdated = false;
  /** Whether its answer read a related dataset through a filter of the caller's. */
  restricted = false;
  name = "";

  /** @override */
  get loading() {
    return this.outdated;
  }

  /** A query that the server refused stays out of batches until something changes. */
  get isRefused() {
    return this.error !== undefined && !mayPass(this.error);
  }

  /** A failure drops the last value, which would otherwise come back beside newer ones. @param {Outcome} outcome */
  settle({ answer, error }) {
    this.value = undefined;
    this.error = error;
    this.outdated = false;
    this.restricted = answer?.restricted === true;
    try {
      this.value = answer && this.read?.(answer);
    } catch (unreadable) {
      reportError(unreadable);
      this.error = /** @type {Error} */ (unreadable);
    }
  }
}

/** @extends {Resource<void>} */
class Batch extends Resource {
  /** Those that answered, by dataset. @type {Map<string, string>} */
  generations = new Map();
  recheckAt = Number.POSITIVE_INFINITY;

  ask() {
    this.recheckAt = Number.POSITIVE_INFINITY;
    this.fetch((signal) => this.#askParts(signal));
  }

  /** @param {AbortSignal} signal */
  async #askParts(signal) {
    // The drawing ends first, so that every part is known and only its last call goes on.
    await Promise.resolve();
    if (signal.aborted) return;
    const started = Date.now();
    const parts = resources().flatMap((state) => (state instanceof Part && !state.isRefused ? [state] : []));
    const outcomes = await askTogether(parts, signal);
    if (signal.aborted) return;
    this.generations.clear();
    for (const [part, outcome] of outcomes) {
      part.settle(outcome);
      if (outcome.answer && !("generation" in part.query))
        this.generations.set(part.query.dataset, outcome.answer.generation);
    }
    this.recheckAt = Date.now() + Math.max(RECHECK_MS, (Date.now() - started) * RECHECK_SLOWDOWN);
    // The batch then fails too, and so is tried again.
    const passing = parts.find(({ error }) => mayPass(error));
    if (passing) throw passing.error;
  }
}

const useBatch = () => local("batch", () => new Batch());

/**
 * Asks when first drawn, and again when the query or the data changes.
 * @template T @param {string} name Values that are read in different ways need different names.
 * @param {Dataset} dataset @param {object} members @param {(answer: Answer) => T} read
 * @returns {Resource<T>}
 */
export function useAnswer(name, dataset, members, read) {
  const batch = useBatch();
  const part = local(name, () => /** @type {Part<T>} */ (new Part()));
  const query = { ...members, dataset: dataset.key };
  const key = JSON.stringify([stamp(dataset), query]);
  if (part.key !== key) {
    Object.assign(part, { name, key, query, read, error: undefined, outdated: true });
    batch.ask();
  } else if (Date.now() > batch.recheckAt && !document.hidden) {
    batch.ask();
  }
  return part;
}

/** The generation that the page's parts show, if they show any. @param {Dataset} dataset */
export const shownGeneration = (dataset) => useBatch().generations.get(dataset.key);

/** Whether an answer of the scope counts only some related rows. @param {string} scope Its name. */
export function isRestricted(scope) {
  return resources().some((state) => state instanceof Part && state.restricted && state.name.endsWith(scope));
}
