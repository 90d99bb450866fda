// Messages that show in a corner for a few seconds.

import { redraw } from "../core/app.js";
import { h } from "../core/dom.js";
import { notice } from "./feedback.js";

/** @import {Tone} from "./feedback.js" */

/** @type {Set<{id: number, tone: Tone, text: string}>} */
const shown = new Set();
let toastCount = 0;

/** @param {string} text @param {Tone} [tone] */
export function toast(text, tone = "good") {
  const entry = { id: toastCount++, tone, text };
  shown.add(entry);
  const hide = () => {
    shown.delete(entry);
    redraw();
  };
  setTimeout(hide, tone === "bad" ? 10_000 : 4000);
  redraw();
}

export function toasts() {
  const items = [...shown].map(({ id, tone, text }) => h("div.toast", { key: id }, notice(tone, text)));
  return h("div.toasts", { "aria-live": "polite" }, items);
}

/** Runs an action, and shows why if it fails. @param {() => Promise<unknown>} action */
export const attempt = (action) => action().catch((error) => toast(error.message, "bad"));
