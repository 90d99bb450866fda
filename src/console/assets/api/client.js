// Requests to the API, with the token. Addresses are relative, so a proxy may add a prefix.

const TOKEN = "liveset.token";
const RETRIES = 2;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came. @param {string} message @param {string} [code]
   * @param {(string | number)[]} [path] Its place in the request.
   */
  constructor(status, message, code, path = []) {
    super(message);
    this.status = status;
    this.code = code;
    this.path = path;
  }
}

/** @param {Error | undefined} error */
export const isOutage = (error) => error instanceof ApiError && error.code === "engine_unavailable";

/** Raises `refused`, whose detail is the reason, when the server does not accept the token. */
export const authentication = new EventTarget();

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

/** @param {string} value @param {boolean} lasting Whether it outlives the tab. */
export function keepToken(value, lasting) {
  (lasting ? localStorage : sessionStorage).setItem(TOKEN, value);
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/** @param {string} path @param {RequestInit} [options] @returns {Promise<Response>} */
export async function request(path, options = {}, retries = RETRIES) {
  const headers = new Headers(options.headers);
  if (token()) headers.set("authorization", `Bearer ${token()}`);
  const response = await fetch(`api/v1/${path}`, { ...options, headers }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => null);
  if (response.status === 429 && retries > 0) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    return request(path, options, retries - 1);
  }
  const message = failure?.error?.message ?? `The server answered with status ${response.status}.`;
  if (response.status === 401) authentication.dispatchEvent(new CustomEvent("refused", { detail: message }));
  throw new ApiError(response.status, message, failure?.error?.code, failure?.error?.path);
}

/** @param {string} path @param {AbortSignal} [signal] */
export async function get(path, signal) {
  return (await request(path, { signal })).json();
}

/** As `get`, with each number as the text that was sent, where the browser tells it. @param {string} path @param {AbortSignal} signal */
export async function getExactly(path, signal) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const keepDigits = (_, value, context) => (typeof value === "number" ? (context?.source ?? value) : value);
  return JSON.parse(await (await request(path, { signal })).text(), keepDigits);
}

/** @param {"POST" | "PUT"} method @param {string} path @param {unknown} [body] @param {AbortSignal} [signal] */
export async function send(method, path, body = {}, signal = undefined) {
  const headers = { "content-type": "application/json" };
  return (await request(path, { method, headers, body: JSON.stringify(body), signal })).json();
}

/** Saves an answer as a file. A plain link could not carry the token. @param {string} path @param {string} name */
export async function download(path, name) {
  const address = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
