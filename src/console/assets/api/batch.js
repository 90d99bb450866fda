// Several queries answered from one instant, where each may fail alone.

import { ApiError, isOutage, send } from "./client.js";

/** @import {Answer} from "./types.js" */
/** @typedef {{answer?: Answer, error?: Error}} Outcome */

/** The position in the batch of the query that an error is about, if it is about one. @param {Error} error */
function positionOf(error) {
  if (!(error instanceof ApiError)) return undefined;
  const [member, position] = error.path;
  return member === "queries" && typeof position === "number" ? position : undefined;
}

/**
 * A message starts with its query's place in the batch, which means nothing to someone who looks at the page.
 * @param {string} message @param {number} position
 */
function withoutPlace(message, position) {
  for (const place of [`queries[${position}]: `, `queries[${position}].`]) {
    if (message.startsWith(place)) return message.slice(place.length);
  }
  return message;
}

/**
 * The server fails a whole batch for one query, so the rest are sent again without it. Every answer comes from the
 * last request. Numbers come as strings, so that none loses a digit.
 * @template {{query: {dataset: string}}} T @param {T[]} askers @param {AbortSignal} signal
 * @returns {Promise<Map<T, Outcome>>}
 */
export async function askTogether(askers, signal) {
  /** @type {Map<T, Outcome>} */
  const outcomes = new Map();
  for (let rest = askers; rest.length > 0; rest = rest.filter((asker) => !outcomes.has(asker))) {
    const queries = rest.map(({ query }) => ({ limit: 0, numbers: "string", ...query }));
    try {
      const { results } = await send("POST", "query", { queries }, signal);
      for (const [index, asker] of rest.entries()) outcomes.set(asker, { answer: results[index] });
    } catch (caught) {
      const error = /** @type {Error} */ (caught);
      for (const asker of failedBy(error, rest)) outcomes.set(asker, { error });
    }
  }
  return outcomes;
}

/** @template {{query: {dataset: string}}} T @param {Error} error @param {T[]} askers */
function failedBy(error, askers) {
  const position = positionOf(error);
  const named = position === undefined ? undefined : askers[position];
  if (position === undefined || !named) return askers;
  error.message = withoutPlace(error.message, position);
  // An outage names the query that met it, but each of the dataset's others would wait for the engine in turn.
  return isOutage(error) ? askers.filter(({ query }) => query.dataset === named.query.dataset) : [named];
}
