// Signing in and out.

import { set } from "../core/app.js";
import { dropAllDrafts } from "../core/drafts.js";
import { authentication, get } from "./client.js";
import { store } from "./store.js";
import { connect, disconnect } from "./sync.js";
import { forgetToken, shareToken, token, tryToken, watchOtherTabs } from "./token.js";

/** The token that the page was drawn for. @type {string | null} */
let drawnFor = null;

/** @param {string} problem */
function showSignIn(problem) {
  forgetToken();
  drawnFor = null;
  if (store.phase !== "signed-out") disconnect();
  set(store, { phase: "signed-out", problem });
}

function connectAsCaller() {
  drawnFor = token();
  connect();
}

export function start() {
  const checkCaller = () => token() !== drawnFor && connectAsCaller();
  watchOtherTabs(checkCaller);
  // A tab that the browser had frozen may have heard nothing.
  document.addEventListener("visibilitychange", checkCaller);
  authentication.addEventListener("refused", (event) => {
    showSignIn(token() ? /** @type {CustomEvent<string>} */ (event).detail : "");
  });
  connectAsCaller();
}

/** @param {string} value @param {boolean} lasting */
export async function signIn(value, lasting) {
  if (!/^[ -~]+$/.test(value)) return set(store, { problem: "a token has only plain letters, digits and punctuation" });
  tryToken(value);
  try {
    await get("session");
  } catch (error) {
    return showSignIn(/** @type {Error} */ (error).message.replace(/\.$/, ""));
  }
  shareToken(value, lasting);
  connectAsCaller();
}

export function signOut() {
  dropAllDrafts();
  shareToken(undefined, false);
  showSignIn("");
}
