// The address holds the view: `#/explore/invoices?is.status=Open`.

import { redraw } from "./app.js";

/**
 * @typedef {object} Step
 * @property {boolean} [replace] Whether it makes no entry in the history.
 * @property {number} [gesture] Steps in a row that have the same one, as the letters of a word do, make one entry.
 */

export const newGesture = () => Math.random();

export function route() {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path: path.split("/").filter(Boolean), params: new URLSearchParams(query.join("?")) };
}

/** @param {(string | number)[]} path @param {URLSearchParams | Record<string, string>} [params] */
export function href(path, params) {
  const query = new URLSearchParams(params).toString().replace(/%(28|29|2F|3A)/g, decodeURIComponent);
  return `#/${path.join("/")}${query && `?${query}`}`;
}

/** @param {string} address @param {Step} [step] */
export function go(address, { replace = false, gesture } = {}) {
  const continues = gesture !== undefined && history.state?.gesture === gesture;
  if (address !== location.hash) {
    if (replace || continues) history.replaceState({ gesture }, "", address);
    else history.pushState({ gesture }, "", address);
  }
  redraw();
}

/** The current view's address, with other parameters. @param {(params: URLSearchParams) => void} edit */
export function editedHref(edit) {
  const { path, params } = route();
  edit(params);
  return href(path, params);
}

/** @param {(params: URLSearchParams) => void} edit @param {Step} [step] */
export const editParams = (edit, step) => go(editedHref(edit), step);

/**
 * Sets a parameter, or removes it if the value is empty.
 * @param {URLSearchParams} params
 * @param {string} name
 * @param {string} value
 */
export function put(params, name, value) {
  if (value) params.set(name, value);
  else params.delete(name);
}

/** @param {URLSearchParams} params @param {string} name @param {string[]} values */
export function putAll(params, name, values) {
  params.delete(name);
  for (const value of values) params.append(name, value);
}

/** @param {string} name @param {string} value */
export function setParam(name, value) {
  editParams((params) => put(params, name, value));
}

/** Anyone can type an address, so what is not JSON counts as absent. @param {string | null} text @returns {unknown} */
export function parsedParam(text) {
  try {
    return JSON.parse(text ?? "");
  } catch {
    return undefined;
  }
}
