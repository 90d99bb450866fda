// The ranges of time that have names. They stay relative in an address, so a link shared today is right tomorrow.

import { isBound } from "./refinement.js";
import { refinements } from "./selection.js";

/** @import {Dataset} from "../api/types.js" */
/** @typedef {{label: string, min: string, max: string}} Period */

/** @param {string} label @param {string} min @returns {Period} */
const upToToday = (label, min) => ({ label, min, max: "today" });

/** @param {string} label @param {string} time @returns {Period} */
const whole = (label, time) => ({ label, min: time, max: time });

const CALENDAR = [
  whole("Today", "today"),
  whole("Yesterday", "today-1d"),
  upToToday("Last 7 days", "today-6d"),
  upToToday("Last 30 days", "today-29d"),
  upToToday("Last 90 days", "today-89d"),
  upToToday("Last 12 months", "now-11M/M"),
  whole("This week", "now/w"),
  whole("Last week", "now-1w/w"),
  whole("This month", "now/M"),
  whole("Last month", "now-1M/M"),
  whole("This quarter", "now/Q"),
  whole("Last quarter", "now-1Q/Q"),
  whole("This year", "now/y"),
  whole("Last year", "now-1y/y"),
  upToToday("Year to date", "now/y"),
  upToToday("Fiscal year to date", "now/fy"),
];

const FISCAL = [
  whole("This fiscal quarter", "now/fQ"),
  whole("Last fiscal quarter", "now-1Q/fQ"),
  whole("This fiscal year", "now/fy"),
  whole("Last fiscal year", "now-1y/fy"),
];

export const PERIODS = [...CALENDAR, ...FISCAL];

/** @param {Dataset} dataset */
export const periodsOf = (dataset) => (dataset.fiscal_year_start === 1 ? CALENDAR : PERIODS);

/** The one that is an attribute's whole range, if it has a name. @param {string} attribute As the address has it. */
export function chosenPeriod(attribute) {
  const bounds = refinements(attribute).filter(isBound);
  const has = (/** @type {string} */ test, /** @type {string} */ value) =>
    bounds.some((one) => one.test === test && one.value === value);
  return bounds.length === 2 ? PERIODS.find(({ min, max }) => has("min", min) && has("max", max)) : undefined;
}
