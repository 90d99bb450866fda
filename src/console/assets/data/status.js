// How fresh a dataset is, and what to show while it has nothing to serve.

import { signOut } from "../api/session.js";
import { isAdmin, isInTouch, store } from "../api/store.js";
import { doubt } from "../api/sync.js";
import { local } from "../core/app.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { href } from "../core/route.js";
import { button } from "../ui/controls.js";
import { badge, blank, progress, when } from "../ui/feedback.js";
import { attempt } from "../ui/toast.js";
import { shownGeneration } from "./answers.js";

/** @import {Dataset} from "../api/types.js" */

/** @param {Dataset} dataset */
export function loadingStatus({ loading }) {
  if (!loading) return null;
  const text = loading.progress === null ? "Loading" : `Loading ${loading.progress}%`;
  return h("span.loading", progress(loading.progress), text);
}

/** @param {Dataset} dataset */
export const zoneNote = ({ timezone }) => `Times in ${timezone}`;

/**
 * The other datasets that were loaded earlier by more than a minute.
 * @param {Dataset} dataset
 * @param {Dataset[]} others
 */
function olderData(dataset, others) {
  const isOlder = (/** @type {Dataset} */ other) =>
    Date.parse(dataset.swapped_at ?? "") - Date.parse(other.swapped_at ?? "") > 60_000;
  return [...new Set(others)]
    .filter(isOlder)
    .map((other) => h("span", `${other.title} updated `, when(other.swapped_at)));
}

/**
 * Describes the generation that the page's parts show, which the list of datasets may be ahead of or behind. A page
 * that is pinned to another has a notice for that, so this describes the live one.
 * @param {Dataset} dataset @param {Dataset[]} [others] Those that the page also shows.
 */
export function freshness(dataset, others = []) {
  if (dataset.state !== "live") return badge(dataset.state);
  const generation = shownGeneration(dataset) ?? dataset.generation;
  const kept = local(`freshness ${dataset.key}`, () => ({ dataset }));
  if (dataset.generation === generation) kept.dataset = dataset;
  const known = kept.dataset.generation === generation && kept.dataset;
  return [
    badge(isInTouch() ? "live" : "not updating"),
    known && h("span", counted(known.rows, "row")),
    // The key makes a new element at each swap, which the style sheet flashes.
    h("span.fresh", { key: generation ?? "" }, known && ["Updated ", when(known.swapped_at), " · "], generation),
    known && olderData(known, others),
    dataset.timezone !== "UTC" && h("span", zoneNote(dataset)),
    loadingStatus(dataset),
  ];
}

/** @param {Dataset} dataset */
export function unavailable(dataset) {
  const { key, loading, state, error } = dataset;
  const manage = dataset.toggles && h("a.button", { href: href(["admin", "datasets", key]) }, "Manage this dataset");
  if (loading) {
    return blank(`${key} is loading`, "This page will fill in by itself when the load ends.", [
      loadingStatus(dataset),
      manage,
    ]);
  }
  if (state !== "empty") {
    // To a token with a row filter, a dataset whose engine is down is offline too.
    const retry = button("Try again", doubt);
    return blank(`${key} is ${state}`, error?.message ?? "It cannot be queried at the moment.", manage || retry);
  }
  return blank(`${key} has no rows yet`, "They will appear here after its first load.", manage);
}

/** Why a dataset is not in the caller's list, and a way on. @param {string} key */
export function missingDataset(key) {
  const refusal = store.refused.find((one) => one.key === key)?.error.message;
  const ways = [
    store.datasets.length > 0 && h("a.button", { href: href(["explore"]) }, "Go to Explore"),
    store.session?.auth && button("Sign in again", () => attempt(signOut)),
  ];
  const text = refusal
    ? `Whoever gave you access must mend ${refusal}`
    : `There is no dataset “${key}”, or your token does not allow it.`;
  return blank(refusal ? `You cannot open ${key}` : "No such dataset", text, h("div.inline-list", ways));
}

export function noDatasets() {
  if (store.refused[0]) return missingDataset(store.refused[0].key);
  const text = isAdmin()
    ? ["Add one with ", h("code", "liveset add KEY FILE"), "."]
    : "You have access to none. Ask an admin for a role.";
  return blank("No datasets", text);
}
