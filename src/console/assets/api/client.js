// Requests to the API, with the token. Addresses are relative, so a proxy may add a prefix.

/** @import {Failure} from "./types.js" */

const RETRIES = 2;

/** The server's own address, with any prefix of a proxy. @param {string} path */
export const addressOf = (path) => new URL(`../../${path}`, import.meta.url).href;

/** How requests say who is calling. The console and an embedded dashboard each set their own. */
export const caller = {
  /** @type {() => Record<string, string>} */
  headers: () => ({}),
  /** @type {RequestCredentials} */
  cookies: "omit",
};

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came. @param {Partial<Failure>} [failure] A proxy's answer has none. */
  constructor(status, failure) {
    super(
      failure?.message ?? (status ? `The server answered with status ${status}.` : "The server cannot be reached."),
    );
    this.status = status;
    this.code = failure?.code;
    /** Its place in the request. */
    this.path = failure?.path ?? [];
    /** Its place in a file of the config. */
    this.line = failure?.line;
  }
}

/** @param {unknown} error */
export const codeOf = (error) => (error instanceof ApiError ? error.code : undefined);

/** Whether the same request may well succeed later. @param {unknown} error */
export function mayPass(error) {
  if (!(error instanceof ApiError) || error.code === "query_timeout") return false;
  return error.code === undefined || error.status === 429 || error.status === 503;
}

/** Whether it says nothing about the request that met it. @param {unknown} error */
export function isOutage(error) {
  const outages = [undefined, "behind", "engine_unavailable", "shutting_down", "too_many_requests"];
  return error instanceof ApiError && outages.includes(error.code);
}

/** Raises `refused`, whose detail is the reason, when the server does not accept the token. */
export const authentication = new EventTarget();

/** The latest that any node has shown. Behind a load balancer, no later answer may be from an earlier one. */
let publication = 0;

/** @param {string | null | undefined} number */
export function notePublication(number) {
  publication = Math.max(publication, Number(number) || 0);
}

/** @param {HeadersInit} [given] */
export function headersWith(given) {
  const headers = new Headers(given);
  for (const [name, value] of Object.entries(caller.headers())) headers.set(name, value);
  if (publication > 0) headers.set("liveset-after", String(publication));
  return headers;
}

/** An answer that is cut off is no answer. */
const unreachable = () => Promise.reject(new ApiError(0));

/** @param {string} path @param {RequestInit} [options] @returns {Promise<Response>} */
export async function request(path, options = {}, retries = RETRIES) {
  const sent = caller.headers().authorization;
  const response = await fetch(addressOf(`api/v1/${path}`), {
    ...options,
    credentials: caller.cookies,
    headers: headersWith(options.headers),
  }).catch(unreachable);
  notePublication(response.headers.get("liveset-publication"));
  if (response.ok) return response;
  const error = new ApiError(response.status, (await response.json().catch(() => null))?.error);
  if ((response.status === 429 || error.code === "behind") && retries > 0) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    return request(path, options, retries - 1);
  }
  if (response.status === 401 && sent === caller.headers().authorization) {
    authentication.dispatchEvent(new CustomEvent("refused", { detail: error.message }));
  }
  throw error;
}

/**
 * Gives some numbers as the text that was sent, where the browser tells it.
 * @param {Response} response @param {(digits: string) => boolean} staysText
 */
export function readJson(response, staysText) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const revive = (_, value, { source } = {}) =>
    typeof value === "number" && source && staysText(source) ? source : value;
  return response
    .text()
    .then((text) => JSON.parse(text, revive))
    .catch(unreachable);
}

/** Whether a float might not keep all of its digits. @param {string} digits */
const isLong = (digits) => digits.length > 15;

/** @param {string} path @param {AbortSignal} [signal] */
export const get = async (path, signal) => readJson(await request(path, { signal }), isLong);

/** As `get`, with every number as text. @param {string} path @param {AbortSignal} signal */
export const getExactly = async (path, signal) => readJson(await request(path, { signal }), () => true);

/**
 * @param {"POST" | "PUT" | "PATCH"} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {AbortSignal} [signal]
 */
export async function send(method, path, body = {}, signal = undefined) {
  const headers = { "content-type": "application/json" };
  return (await request(path, { method, headers, body: JSON.stringify(body), signal })).json().catch(unreachable);
}

/** @param {Blob} contents @param {string} name */
export function saveFile(contents, name) {
  const address = URL.createObjectURL(contents);
  const link = document.createElement("a");
  link.href = address;
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

/** Saves an answer as a file. A plain link could not carry the token. @param {string} path @param {string} name */
export async function download(path, name) {
  saveFile(await (await request(path)).blob().catch(unreachable), name);
}
