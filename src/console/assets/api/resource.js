// Something that a view fetches. It is fetched again after any doubt, and until a passing failure has passed.

import { local, locals, redraw } from "../core/app.js";
import { mayPass } from "./client.js";
import { pauseAfter } from "./pauses.js";
import { store } from "./store.js";

/** The last value stays while the next is on its way, and goes if that fails. @template T */
export class Resource {
  /** @type {T | undefined} */
  value;
  /** @type {Error | undefined} */
  error;
  /** What it was last fetched for. @type {string | undefined} */
  key;
  /** @type {AbortController | undefined} */
  #request;
  #retry = 0;

  get loading() {
    return this.#request !== undefined;
  }

  reload() {
    this.key = undefined;
    redraw();
  }

  close() {
    this.#request?.abort();
    clearTimeout(this.#retry);
  }

  /** @param {(signal: AbortSignal) => Promise<T>} load */
  async fetch(load, failures = 0) {
    this.close();
    const request = new AbortController();
    this.#request = request;
    const outcome = await load(request.signal).then(
      (value) => ({ value, error: undefined }),
      (error) => ({ value: undefined, error }),
    );
    if (request.signal.aborted) return;
    this.value = outcome.value;
    this.error = outcome.error;
    this.#request = undefined;
    if (mayPass(outcome.error)) this.#retry = setTimeout(() => this.fetch(load, failures + 1), pauseAfter(failures));
    redraw();
  }
}

/**
 * Fetches when first drawn, and again whenever `inputs` differ as JSON.
 * @template T @param {string} name @param {unknown} inputs @param {(signal: AbortSignal) => Promise<T>} load
 */
export function resource(name, inputs, load) {
  const state = local(name, () => /** @type {Resource<T>} */ (new Resource()));
  const key = JSON.stringify([store.epoch, inputs]);
  if (state.key !== key) {
    state.key = key;
    state.error = undefined;
    state.fetch(load);
  }
  return state;
}

/** Those that this drawing has asked for so far. */
export const resources = () => locals().filter((state) => state instanceof Resource);
