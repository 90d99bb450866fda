// Says how things stand: badges, notices, progress, and empty, loading and failed states.

import { codeOf, isOutage } from "../api/client.js";
import { resources } from "../api/resource.js";
import { isInTouch } from "../api/store.js";
import { doubt } from "../api/sync.js";
import { h } from "../core/dom.js";
import { capitalised, fromNow, moment } from "../core/format.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";

/** @import {Resource} from "../api/resource.js" */
/** @import {Child} from "../core/dom.js" */
/** @typedef {"good" | "busy" | "warn" | "bad"} Tone */

/** @type {Record<string, Tone>} */
const TONES = {
  live: "good",
  succeeded: "good",
  running: "busy",
  loading: "busy",
  held: "warn",
  paused: "warn",
  outdated: "warn",
  "not updating": "warn",
  "run skipped": "warn",
  disabled: "warn",
  offline: "bad",
  failed: "bad",
  damaged: "bad",
  misconfigured: "bad",
};

/** @param {string} state */
export const badge = (state) => h("span.badge", { class: TONES[state] }, capitalised(state));

/** @param {Tone} tone @param {Child} content @param {Child} [actions] */
export function notice(tone, content, actions) {
  const props = { class: tone, role: tone === "bad" ? "alert" : "status" };
  return h("div.notice", props, icon(tone === "good" ? "check" : "alert"), h("div.message", content), actions);
}

/** @param {number | null} percent */
export function progress(percent) {
  return h("progress", {
    key: percent === null ? "unknown" : "known",
    "aria-label": "Progress",
    max: 100,
    ...(percent !== null && { value: percent }),
  });
}

/** @param {string | null} time */
export const when = (time) =>
  time ? h("time", { datetime: time, title: moment(time) }, h("span", fromNow(time))) : "–";

/** A whole page, or a card, with nothing to show. @param {string} title @param {Child} text @param {Child} [actions] */
export function blank(title, text, actions) {
  return h("div.blank", h("span.emblem", icon("data")), h("h2", title), h("p", text), actions);
}

/** @param {Child} text */
export const nothing = (text) => h("p.nothing", text);

/** @type {Set<string>} */
const reported = new Set();

/** A script error in a view takes nothing else with it. @param {() => Child} view */
export function guarded(view) {
  try {
    return view();
  } catch (error) {
    if (!reported.has(String(error))) reportError(error);
    reported.add(String(error));
    return notice("bad", `This could not be drawn: ${error}`, button("Try again", doubt, { class: "small" }));
  }
}

/**
 * Draws a resource's value, or that it is loading or failed.
 * @template T
 * @param {Resource<T>} state
 * @param {(value: T) => Child} view
 */
export function awaited(state, view) {
  const content = () => {
    if (!state.error) return state.value === undefined ? h("div.skeleton") : view(state.value);
    if (isOutage(state.error)) return nothing("Unavailable.");
    const retry = button("Try again", () => state.reload(), { class: "small" });
    return notice("bad", state.error.message, retry);
  };
  return h("div.awaited", { "aria-busy": state.loading }, guarded(content));
}

/** One notice for all that cannot be fetched. Call it once the page is described. */
export function outageNotice() {
  if (!isInTouch())
    return notice("warn", "The server cannot be reached, so this page may be out of date. Reconnecting…");
  const error = resources().find((state) => isOutage(state.error))?.error;
  if (!error) return null;
  const subject = codeOf(error) === "engine_unavailable" ? "The engine that holds this data" : "The server";
  return notice("bad", [h("p", h("strong", `${subject} is unavailable. Trying again…`)), h("p", error.message)]);
}
