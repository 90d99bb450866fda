// Several queries answered from one instant, where each may fail alone.

import { ApiError, isOutage, send } from "./client.js";

/** @import {Answer} from "./types.js" */
/** @typedef {{answer?: Answer, error?: Error, refused?: boolean}} Outcome `refused` if the error is this query's own. */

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
 * @template {{query: object}} T @param {string} dataset @param {T[]} askers @param {AbortSignal} signal
 * @returns {Promise<Map<T, Outcome>>}
 */
export async function askTogether(dataset, askers, signal) {
  /** @type {Map<T, Outcome>} */
  const outcomes = new Map();
  const rest = [...askers];
  while (rest.length > 0) {
    const queries = rest.map(({ query }) => ({ dataset, limit: 0, numbers: "string", ...query }));
    try {
      const { results } = await send("POST", "query", { queries }, signal);
      for (const [index, asker] of rest.splice(0).entries()) outcomes.set(asker, { answer: results[index] });
    } catch (caught) {
      const error = /** @type {Error} */ (caught);
      const position = positionOf(error);
      if (position !== undefined) error.message = withoutPlace(error.message, position);
      // An outage names the query that met it, but each of the others would wait for the engine in turn.
      const refused = position !== undefined && position < rest.length && !isOutage(error);
      for (const asker of refused ? rest.splice(position, 1) : rest.splice(0)) outcomes.set(asker, { error, refused });
    }
  }
  return outcomes;
}
