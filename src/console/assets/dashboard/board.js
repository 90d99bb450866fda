// What lies under a dashboard's heading, for a reader and in the editor alike.

import { h } from "../core/dom.js";
import { editedHref, route } from "../core/route.js";
import { chips } from "../data/chips.js";
import { pageScope, within } from "../data/scope.js";
import { searchBox } from "../data/search.js";
import { didYouMean } from "../data/spelling.js";
import { guarded } from "../ui/feedback.js";
import { tabs } from "../ui/layout.js";
import { refinementMenus } from "./bar.js";
import { detailsSheet } from "./details.js";

/** @import {DashboardFile, Dataset, Tile} from "../api/types.js" */
/** @import {Child} from "../core/dom.js" */
/** @import {Scope} from "../data/scope.js" */

/** @param {Tile[]} tiles */
export const tabsOf = (tiles) => [...new Set(tiles.flatMap(({ tab }) => tab || []))];

/** @param {Tile[]} tiles */
export function currentTab(tiles) {
  const names = tabsOf(tiles);
  return names.find((name) => name === route().params.get("tab")) ?? names[0];
}

/**
 * @param {string} key
 * @param {DashboardFile} dashboard
 * @param {Dataset} dataset
 * @param {(page: Scope, tile: Tile, index: number) => Child} tileView
 */
export function board(key, dashboard, dataset, tileView) {
  const { tiles = [], refinements = [] } = dashboard;
  const page = within(pageScope("dashboard", dataset), key, dashboard.filter);
  const tab = currentTab(tiles);
  const links = tabsOf(tiles).map((name) => ({
    label: name,
    href: editedHref((params) => params.set("tab", name)),
    current: name === tab,
  }));
  return [
    h("div.bar", refinementMenus(page, refinements), searchBox(page)),
    chips(dataset),
    didYouMean(page),
    links.length > 0 && h("div.tab-bar", tabs("Tabs", links)),
    h(
      "div.tiles",
      tiles.map((tile, index) => (!tile.tab || tile.tab === tab) && tileView(page, tile, index)),
    ),
    guarded(() => detailsSheet(page, tiles)),
  ];
}
