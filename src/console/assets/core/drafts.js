// Work that is not saved yet. It outlives moving to another page, and the browser asks before it is lost.

import { local } from "./app.js";

/** @type {Map<string, {readonly isChanged: boolean}>} */
const drafts = new Map();

/**
 * One that has no change is made anew, so that it never hides a newer file.
 * @template {{readonly isChanged: boolean}} T
 * @param {string} name
 * @param {() => T} fresh
 */
export function draftOf(name, fresh) {
  return local(`draft ${name}`, () => {
    if (!drafts.get(name)?.isChanged) drafts.set(name, fresh());
    return /** @type {T} */ (drafts.get(name));
  });
}

/** @param {string} name @param {{readonly isChanged: boolean}} draft */
export const keepDraft = (name, draft) => drafts.set(name, draft);

/** @param {string} name */
export const hasDraft = (name) => Boolean(drafts.get(name)?.isChanged);

/** @param {string} name */
export const dropDraft = (name) => drafts.delete(name);

export const dropAllDrafts = () => drafts.clear();

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some(({ isChanged }) => isChanged)) event.preventDefault();
});
