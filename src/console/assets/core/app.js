// The drawing loop. Views are functions of state; what a view remembers or fetches lasts while it is drawn.

import { render } from "./dom.js";

/** @import {Child} from "./dom.js" */
/** @typedef {object & {close?: () => void}} Slot `close` is called when it is forgotten. */

/** @type {() => Child} */
let root = () => null;
let scheduled = false;
/** @type {Map<string, Slot>} */
const slots = new Map();
/** @type {Set<string>} */
const used = new Set();

function forgetUnused() {
  for (const [name, state] of slots) {
    if (used.has(name)) continue;
    state.close?.();
    slots.delete(name);
  }
}

function draw() {
  scheduled = false;
  used.clear();
  render(document.body, root());
  forgetUnused();
}

export function redraw() {
  if (!scheduled) queueMicrotask(draw);
  scheduled = true;
}

/** @param {() => Child} view */
export function mount(view) {
  root = view;
  redraw();
}

/** Drops all that the views remember or have fetched. */
export function forgetAll() {
  used.clear();
  forgetUnused();
  redraw();
}

/** Changes some state and draws again. @template {object} T @param {T} state @param {Partial<T>} changes */
export function set(state, changes) {
  Object.assign(state, changes);
  redraw();
}

/**
 * State that is kept for as long as every drawing asks for it.
 * @template {object} T
 * @param {string} name
 * @param {() => T} initial
 */
export function local(name, initial) {
  used.add(name);
  if (!slots.has(name)) slots.set(name, initial());
  return /** @type {T} */ (slots.get(name));
}

/** What this drawing has asked for so far. */
export const locals = () => [...used].map((name) => slots.get(name));

/** Runs only the last of the actions that it is given in quick succession. */
export class Debouncer {
  #timer = 0;

  /** @param {() => void} action */
  later(action, delay = 180) {
    this.cancel();
    this.#timer = setTimeout(action, delay);
  }

  cancel() {
    clearTimeout(this.#timer);
  }
}
