// The files of the config. A version goes with each, so that nobody overwrites a change that they have not seen.

import { readJson, request } from "./client.js";
import { doubt } from "./sync.js";

/** @typedef {"datasets" | "plans" | "dashboards"} Kind */
/** @typedef {{kind: Kind, key: string}} FileName */
/** @typedef {{version: string, warnings: string[]}} Saved */

export const KEY_PATTERN = "[a-z0-9][a-z0-9_\\-]{0,99}";

/** @param {FileName} name */
export const pathOf = ({ kind, key }) => `config/${kind}/${key}`;

/** @param {Response} response */
const versionOf = (response) => response.headers.get("etag") ?? "";

/** @param {FileName} name @param {AbortSignal} [signal] */
export async function readText(name, signal) {
  const response = await request(pathOf(name), { signal });
  return { text: await response.text(), version: versionOf(response) };
}

/** TOML's other numbers are floats already, and must go back as numbers. @param {string} digits */
const isHugeInteger = (digits) => /^-?\d+$/.test(digits) && !Number.isSafeInteger(Number(digits));

/** What the file means. @param {FileName} name @param {AbortSignal} [signal] */
export async function readMembers(name, signal) {
  const response = await request(pathOf(name), { headers: { accept: "application/json" }, signal });
  return { members: await readJson(response, isHugeInteger), version: versionOf(response) };
}

/**
 * @param {FileName} name @param {string | object} contents Its text, or what it is to mean, which keeps its comments.
 * @param {string} version That which it replaces; empty for a new file. @returns {Promise<Saved>}
 */
export async function writeFile(name, contents, version) {
  const isText = typeof contents === "string";
  const headers = new Headers({ "content-type": isText ? "application/toml" : "application/json" });
  headers.set(version ? "if-match" : "if-none-match", version || "*");
  const response = await request(pathOf(name), {
    method: "PUT",
    headers,
    body: isText ? contents : JSON.stringify(contents),
  });
  const { warnings } = await response.json();
  await doubt();
  return {
    version: versionOf(response),
    warnings: warnings.filter((/** @type {string} */ text) => text.includes(`${pathOf(name)}.toml`)),
  };
}

/** @param {FileName} name @param {string} version */
export async function deleteFile(name, version) {
  await request(pathOf(name), { method: "DELETE", headers: { "if-match": version } });
  await doubt();
}
