// How long to wait before trying again.

const FIRST_MS = 250;
const LONGEST_MS = 8000;

/** @param {number} failures In a row, from 0. */
export const pauseAfter = (failures) => Math.min(FIRST_MS * 2 ** failures, LONGEST_MS);

/** @param {number} failures */
export const waitAfter = (failures) => new Promise((resolve) => setTimeout(resolve, pauseAfter(failures)));
