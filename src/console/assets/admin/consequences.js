// What a job will do besides what it is asked to, for the question before it.

/** @import {Dataset} from "../api/types.js" */

/** Any job that changes a dataset replaces what another one holds of it. @param {Dataset} dataset */
export function discardsHeld({ key, generations }) {
  const held = generations.find(({ status }) => status === "held");
  return held ? `Job ${held.job} is held for ${key}, and will be discarded. ` : "";
}

/** @param {Dataset} dataset @param {{type: string, identifiers?: unknown[] | null, sources?: string[] | null}} load */
export function goesOffline({ key, online, state }, { type, identifiers, sources }) {
  const isWhole = !identifiers?.length && !sources?.length;
  const stops = type === "full" && isWhole && !online && state !== "empty";
  return stops ? `Online full loads are off for ${key}, so it will not answer until the load ends. ` : "";
}

/** @param {Dataset} dataset */
export const forces = ({ key }) =>
  `The result goes live even if ${key} fails its checks, such as by losing most of its rows. `;
