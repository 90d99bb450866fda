// The caller's token. All tabs of a browser have one caller, so nobody is left looking at the last one's rows.

const TOKEN = "liveset.token";
/** Changes at each signing in or out. A tab's own token holds only for the sitting in which it was given. */
const SITTING = `liveset.sitting ${location.pathname}`;
/** @type {BroadcastChannel | undefined} */
let otherTabs;

/** One that the server has not accepted yet. @type {string | undefined} */
let onTrial;

export function token() {
  const isThisSitting = sessionStorage.getItem(SITTING) === localStorage.getItem(SITTING);
  return onTrial ?? (isThisSitting ? sessionStorage.getItem(TOKEN) : null) ?? localStorage.getItem(TOKEN);
}

/** Changes whenever the caller may have, even one who has a cookie and no token. */
export const sitting = () => JSON.stringify([token(), localStorage.getItem(SITTING)]);

/** @param {string} value */
export function tryToken(value) {
  onTrial = value;
}

/** @param {{sitting: string, value: string | undefined}} shared */
function adopt({ sitting, value }) {
  sessionStorage.setItem(SITTING, sitting);
  if (value) sessionStorage.setItem(TOKEN, value);
  else sessionStorage.removeItem(TOKEN);
}

/**
 * Starts a sitting in every tab.
 * @param {string | undefined} value
 * @param {boolean} lasting Whether it outlives the tabs.
 */
export function shareToken(value, lasting) {
  const shared = { sitting: String(Math.random()), value: lasting ? undefined : value };
  onTrial = undefined;
  localStorage.removeItem(TOKEN);
  if (lasting && value) localStorage.setItem(TOKEN, value);
  localStorage.setItem(SITTING, shared.sitting);
  adopt(shared);
  otherTabs?.postMessage(shared);
}

/** A wrong token on trial takes nobody else's with it. */
export function forgetToken() {
  if (onTrial === undefined) localStorage.removeItem(TOKEN);
  sessionStorage.removeItem(TOKEN);
  onTrial = undefined;
}

/** @param {() => void} changed Called when another tab may have signed in or out. */
export function watchOtherTabs(changed) {
  otherTabs = new BroadcastChannel(SITTING);
  otherTabs.onmessage = ({ data }) => {
    adopt(data);
    changed();
  };
  addEventListener("storage", ({ key }) => key === SITTING && changed());
}
