// The token of an embedded dashboard, which the page around it hands over and renews. It is kept only in memory.

import { Debouncer, set } from "../core/app.js";
import { parsedParam } from "../core/route.js";
import { authentication, caller } from "./client.js";
import { pauseAfter } from "./pauses.js";
import { store } from "./store.js";
import { connect, disconnect } from "./sync.js";

const RENEWAL_MS = 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

let token = "";
let unanswered = 0;
const asking = new Debouncer();

/** Nothing is trusted from this: it only tells when to renew. @param {string} jwt @returns {Record<string, unknown>} */
function claimsOf(jwt) {
  try {
    return Object(parsedParam(atob((jwt.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/"))));
  } catch {
    return {};
  }
}

/** Tokens that differ only in their times are one caller's. @param {string} jwt */
function holderOf(jwt) {
  const claims = claimsOf(jwt);
  return "exp" in claims ? JSON.stringify({ ...claims, exp: 0, iat: 0, nbf: 0, jti: 0 }) : jwt;
}

/** Until one comes. The request holds nothing, and the policy lets only listed pages be the parent. */
function ask() {
  parent.postMessage({ type: "liveset:token-request" }, "*");
  asking.later(ask, pauseAfter(2 + unanswered++));
}

/** @param {string} handed */
function take(handed) {
  const isSameCaller = token !== "" && holderOf(handed) === holderOf(token);
  token = handed;
  const left = Number(claimsOf(handed).exp) * 1000 - Date.now();
  // The browser's clock may be wrong, so one that seems spent is used until the server refuses it.
  if (left > 0) asking.later(ask, Math.min(Math.max(left - RENEWAL_MS, left / 2, 1000), LONGEST_TIMER_MS));
  else asking.cancel();
  if (!isSameCaller) connect();
}

/** @param {string[]} origins Of the pages that may hand one over. */
export function takeTokensFrom(origins) {
  caller.headers = () => ({ authorization: `Bearer ${token}` });
  addEventListener("message", ({ source, origin, data }) => {
    const isToken = data?.type === "liveset:token" && typeof data.token === "string" && /^[!-~]+$/.test(data.token);
    if (source === parent && origins.includes(origin) && isToken) take(data.token);
  });
  authentication.addEventListener("refused", (event) => {
    if (store.phase === "ready") unanswered = 0;
    token = "";
    disconnect();
    set(store, { phase: "signed-out", problem: /** @type {CustomEvent<string>} */ (event).detail });
    asking.later(ask, pauseAfter(unanswered++));
  });
  ask();
}
