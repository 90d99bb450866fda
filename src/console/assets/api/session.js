// Signing in and out, and an admin's look at the console as a role.

import { set } from "../core/app.js";
import { dropAllDrafts } from "../core/drafts.js";
import { parsedParam } from "../core/route.js";
import { addressOf, authentication, caller, send } from "./client.js";
import { store } from "./store.js";
import { connect, disconnect } from "./sync.js";
import { forgetToken, shareToken, sitting, token, tryToken, watchOtherTabs } from "./token.js";

/** @typedef {{role: string, claims: Record<string, string[]>}} AssumedRole */

const ASSUMED = "liveset.role";
/** Set while this tab is away at the provider. */
const SIGNING_ON = "liveset.signing-on";

/** The sitting that the page was drawn for. */
let drawnFor = "";

export const assumedRole = () => /** @type {AssumedRole | undefined} */ (parsedParam(sessionStorage.getItem(ASSUMED)));

/** A header takes only ASCII. @param {object} value */
const asciiJson = (value) =>
  JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

function headers() {
  const assumed = assumedRole();
  return {
    ...(token() && { authorization: `Bearer ${token()}` }),
    ...(assumed && { "liveset-role": encodeURIComponent(assumed.role), "liveset-claims": asciiJson(assumed.claims) }),
  };
}

/** @param {string} problem */
function showSignIn(problem) {
  forgetToken();
  sessionStorage.removeItem(ASSUMED);
  drawnFor = sitting();
  if (store.phase !== "signed-out") disconnect();
  set(store, { phase: "signed-out", problem });
}

function connectAsCaller() {
  drawnFor = sitting();
  connect();
}

function checkCaller() {
  if (sitting() === drawnFor) return;
  sessionStorage.removeItem(ASSUMED);
  dropAllDrafts();
  connectAsCaller();
}

export function start() {
  caller.headers = headers;
  caller.cookies = "same-origin";
  watchOtherTabs(checkCaller);
  if (sessionStorage.getItem(SIGNING_ON)) shareToken(undefined, false);
  sessionStorage.removeItem(SIGNING_ON);
  // A tab that the browser had frozen may have heard nothing.
  document.addEventListener("visibilitychange", checkCaller);
  authentication.addEventListener("refused", (event) => {
    const hadSession = store.phase === "ready" ? "your session has ended" : "";
    showSignIn(token() ? /** @type {CustomEvent<string>} */ (event).detail : hadSession);
  });
  connectAsCaller();
}

/** @param {string} value @param {boolean} lasting */
export async function signIn(value, lasting) {
  if (!/^[ -~]+$/.test(value)) return set(store, { problem: "a token has only plain letters, digits and punctuation" });
  tryToken(value);
  try {
    await send("POST", "session");
  } catch (error) {
    return showSignIn(/** @type {Error} */ (error).message.replace(/\.$/, ""));
  }
  shareToken(value, lasting);
  connectAsCaller();
}

/** Leaves for the provider, which sends the browser back to this view. */
export function signOn() {
  sessionStorage.setItem(SIGNING_ON, "yes");
  const view = location.hash.startsWith("#/") ? location.hash : "";
  location.assign(addressOf(`auth/login?${new URLSearchParams({ return_to: view })}`));
}

/** Only the server can remove a cookie, so this fails if that cannot be reached. */
export async function signOut() {
  const answer = await fetch(addressOf("auth/logout"), { method: "POST" }).catch(() => undefined);
  if (!answer?.ok && !token()) throw new Error("You are still signed in, since the server cannot be reached.");
  dropAllDrafts();
  shareToken(undefined, false);
  showSignIn("");
}

/** In this tab alone. @param {AssumedRole | undefined} assumed */
export function assumeRole(assumed) {
  if (assumed) sessionStorage.setItem(ASSUMED, JSON.stringify(assumed));
  else sessionStorage.removeItem(ASSUMED);
  connectAsCaller();
}
