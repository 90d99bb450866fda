// Starts a job for someone who may change their mind while the request is under way.

import { ApiError, addressOf, headersWith, request, send } from "./client.js";

/** @import {Job} from "./types.js" */

/** Resolves once the job has stopped, and fails if it was too late. @param {Job} job */
async function withdraw({ id }) {
  const stopped = await send("POST", `jobs/${id}/cancel?wait=true`).catch(() => null);
  if (stopped?.state !== "cancelled") throw new Error(`It was too late to cancel. See job ${id} for what it did.`);
}

/**
 * Resolves to nothing if `signal` asked for the job to be withdrawn.
 * @param {Promise<Job>} starting
 * @param {AbortSignal} signal
 */
export async function unlessCancelled(starting, signal) {
  const job = await starting;
  if (!signal.aborted) return job;
  await withdraw(job);
  return undefined;
}

/**
 * Waits for the job to end, or withdraws it. Resolves to whether it succeeded.
 * @param {Job} job
 * @param {AbortSignal} signal
 */
export async function seeThrough(job, signal) {
  const waiting = request(`jobs/${job.id}?wait=true`, { signal }).then((response) => response.json());
  /** @type {Job | undefined} */
  const ended = await waiting.catch((error) => (signal.aborted ? undefined : Promise.reject(error)));
  if (!ended) await withdraw(job);
  else if (ended.state !== "succeeded") throw new Error(ended.error?.message ?? `Job ${job.id} is ${ended.state}.`);
  return ended !== undefined;
}

/**
 * `fetch` cannot tell whether the whole file has gone. Until then, breaking off is safe, since the server takes no
 * part of a file. After that the answer is awaited, so that its job can be withdrawn.
 * @param {string} path @param {File} file @param {HeadersInit} headers @param {AbortSignal} signal
 * @param {(percent: number) => void} onProgress @returns {Promise<Job | undefined>}
 */
export function upload(path, file, headers, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    const breakOff = () => sending.abort();
    sending.open("POST", addressOf(`api/v1/${path}`));
    sending.responseType = "json";
    for (const [name, value] of headersWith(headers)) sending.setRequestHeader(name, value);
    signal.addEventListener("abort", breakOff);
    sending.upload.onprogress = ({ loaded, total }) => onProgress(Math.round((loaded / (total || 1)) * 100));
    sending.upload.onload = () => signal.removeEventListener("abort", breakOff);
    sending.onabort = () => resolve(undefined);
    sending.onerror = () => reject(new ApiError(0));
    sending.onload = () => {
      if (sending.status >= 300) reject(new ApiError(sending.status, sending.response?.error));
      else resolve(unlessCancelled(Promise.resolve(sending.response), signal));
    };
    sending.send(file);
  });
}
