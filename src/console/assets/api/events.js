// Follows the server's events. `EventSource` cannot send a token, so the stream is read with `fetch`.

import { Debouncer } from "../core/app.js";
import { notePublication, request } from "./client.js";
import { waitAfter } from "./pauses.js";

/**
 * @typedef {object} Listener
 * @property {() => void} opened Events may have been missed before this.
 * @property {() => void} lost
 * @property {(name: string, data: any) => void} event
 */

/** The server sends a comment every 15 seconds, so a stream that is silent for this long is broken. */
const SILENCE_MS = 40_000;

/** @param {Response} response @param {Listener} listener @param {() => void} heard */
async function read(response, listener, heard) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    heard();
    const messages = (rest + chunk.value).split("\n\n");
    rest = messages.pop() ?? "";
    for (const message of messages) {
      const name = /^event: ?([^\n]*)/m.exec(message)?.[1];
      const data = /^data: ?([^\n]*)/m.exec(message)?.[1];
      notePublication(/^id: ?(\d+)/m.exec(message)?.[1]);
      if (name && data) listener.event(name, JSON.parse(data));
    }
  }
}

/**
 * Resolves to whether the stream ever opened, once it has ended in any way.
 * @param {Listener} listener
 * @param {AbortSignal} signal
 */
async function listenOnce(listener, signal) {
  const stream = new AbortController();
  const watchdog = new Debouncer();
  const heard = () => watchdog.later(() => stream.abort(), SILENCE_MS);
  heard();
  const response = await request("events", { signal: AbortSignal.any([signal, stream.signal]) }).catch(() => null);
  if (response) {
    listener.opened();
    await read(response, listener, heard).catch(() => stream.abort());
  }
  watchdog.cancel();
  return response !== null;
}

/**
 * Listens, and connects again after a break, until `signal` is aborted.
 * @param {Listener} listener
 * @param {AbortSignal} signal
 */
export async function follow(listener, signal) {
  let failures = 0;
  while (!signal.aborted) {
    failures = (await listenOnce(listener, signal)) ? 0 : failures + 1;
    if (!signal.aborted) listener.lost();
    await waitAfter(failures);
  }
}
