// A saved dashboard. A choice made in one tile refines them all.

import { findDataset, store } from "../api/store.js";
import { h } from "../core/dom.js";
import { go, href, route } from "../core/route.js";
import { freshness, missingDataset, unavailable } from "../data/status.js";
import { iconButton, select } from "../ui/controls.js";
import { blank } from "../ui/feedback.js";
import { pageHead } from "../ui/layout.js";
import { board } from "./board.js";
import { tileCard } from "./tile.js";

/** @import {Dashboard, Dataset} from "../api/types.js" */
/** @import {Child} from "../core/dom.js" */

/** @param {Dashboard} dashboard */
function title(dashboard) {
  if (store.dashboards.length === 1) return dashboard.title ?? dashboard.key;
  const options = store.dashboards.map((one) => ({ value: one.key, label: one.title ?? one.key }));
  return select("Dashboard", options, dashboard.key, (key) => go(href(["dashboards", key])), { class: "inline" });
}

/** @param {string | undefined} key @param {Child} actions What the caller may do besides reading. */
export function dashboardPage(key, actions) {
  const first = store.dashboards[0];
  if (!key && first) {
    go(href(["dashboards", first.key], route().params), { replace: true });
    return [];
  }
  const dashboard = store.dashboards.find((one) => one.key === key);
  if (!dashboard) {
    const others = first && h("a.button", { href: href(["dashboards"]) }, "Go to the dashboards");
    const text = key
      ? `There is no dashboard “${key}”, or your token does not allow it.`
      : "A dashboard shows figures, charts, pivots and tables under one selection.";
    return blank(key ? "No such dashboard" : "No dashboards yet", text, h("div.inline-list", others, actions));
  }
  const dataset = findDataset(dashboard.dataset);
  if (!dataset) return [pageHead(title(dashboard)), missingDataset(dashboard.dataset)];
  const details = [
    h("a", { href: href(["explore", dataset.key]) }, dataset.title),
    dashboardFreshness(dashboard, dataset),
  ];
  return [
    pageHead(title(dashboard), details, [iconButton("print", "Print", () => print()), actions]),
    dashboardBody(dashboard, dataset),
  ];
}

/** @param {Dashboard} dashboard @param {Dataset} dataset */
export function dashboardFreshness({ tiles = [] }, dataset) {
  return freshness(
    dataset,
    tiles.flatMap((tile) => findDataset(tile.dataset) ?? []),
  );
}

/** @param {Dashboard} dashboard @param {Dataset} dataset */
export function dashboardBody(dashboard, dataset) {
  return dataset.state === "live" ? board(dashboard.key, dashboard, dataset, tileCard) : unavailable(dataset);
}
