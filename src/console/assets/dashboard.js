// Saved dashboards. A choice made in one tile refines them all.

import { findDataset, store } from "./api/store.js";
import { h } from "./core/dom.js";
import { counted, exact } from "./core/format.js";
import { go, href } from "./core/route.js";
import { attributeOf, isListed, labelOf } from "./data/attributes.js";
import { chartView, figureView } from "./data/chart.js";
import { chips } from "./data/chips.js";
import { facetView } from "./data/facet.js";
import { groupingOf, measureOf } from "./data/measures.js";
import { missingCurrencies, rowsTable } from "./data/rows.js";
import { useQuery, within } from "./data/scope.js";
import { searchBox } from "./data/search.js";
import { didYouMean } from "./data/spelling.js";
import { freshness, unavailable } from "./data/status.js";
import { select } from "./ui/controls.js";
import { awaited, blank, nothing } from "./ui/feedback.js";
import { card, pageHead } from "./ui/layout.js";

/** @import {Dashboard, Tile} from "./api/types.js" */
/** @import {Child} from "./core/dom.js" */
/** @import {Scope} from "./data/scope.js" */

const WIDTHS = { figure: 3, chart: 6, facet: 3, table: 12 };

/** @param {Scope} scope @param {Tile} tile */
function tableView(scope, tile) {
  const { dataset } = scope;
  const column = (/** @type {string} */ name) => ({ ...attributeOf(dataset, name), name });
  const names = tile.select ?? dataset.attributes.filter(isListed).map(({ name }) => name);
  const currencies = missingCurrencies(names.map(column));
  const members = { select: [...names, ...currencies], sort: tile.sort, limit: tile.limit ?? 10 };
  const state = useQuery(scope, members, ({ rows, total, columns }) => {
    // The answer spells out what a `*` stands for.
    const shown = columns.rows.map(({ name }) => name).filter((name) => !currencies.includes(name));
    return { rows, total, columns: shown.map(column) };
  });
  return awaited(state, ({ rows, total, columns }) => {
    if (rows.length === 0) return nothing("No rows match.");
    const part = total > rows.length && h("p.footnote", `First ${exact(rows.length)} of ${counted(total, "row")}`);
    return [rowsTable(columns, rows), part];
  });
}

/** A tile's content, and its title if it has none of its own. @param {Scope} scope @param {Tile} tile @returns {[Child, string]} */
function content(scope, tile) {
  const [metric, by, attribute] = [tile.metric ?? "count", tile.by ?? "", tile.attribute ?? ""];
  const { label } = measureOf(scope.dataset, metric);
  switch (tile.type) {
    case "figure":
      return [figureView(scope, metric), label];
    case "chart":
      return [chartView(scope, { ...tile, metric, by }), `${label} by ${groupingOf(scope.dataset, by).label}`];
    case "facet":
      return [facetView(scope, attribute, tile.limit ?? 8), labelOf(attributeOf(scope.dataset, attribute))];
    case "table":
      return [tableView(scope, tile), "Rows"];
  }
}

/** @param {Scope} scope @param {Tile} tile @param {number} index */
function tileCard(scope, tile, index) {
  const [view, fallback] = content(within(scope, `tile ${index}`, tile.filter), tile);
  const props = {
    key: index,
    class: `tile-${tile.type} ${tile.type === "figure" ? "figure" : ""}`,
    "data-width": tile.width ?? WIDTHS[tile.type],
  };
  return card(tile.title ?? fallback, view, null, props);
}

/** @param {Dashboard} dashboard */
function title(dashboard) {
  if (store.dashboards.length === 1) return dashboard.title ?? dashboard.key;
  const options = store.dashboards.map((one) => ({ value: one.key, label: one.title ?? one.key }));
  return select("Dashboard", options, dashboard.key, (key) => go(href(["dashboards", key])), { class: "inline" });
}

/** @param {string[]} path */
export function dashboardPage([key]) {
  const first = store.dashboards[0];
  if (!key && first) {
    go(href(["dashboards", first.key]), { replace: true });
    return [];
  }
  const dashboard = store.dashboards.find((one) => one.key === key);
  const dataset = findDataset(dashboard?.dataset);
  if (!dashboard || !dataset) {
    const text = [
      "A dashboard is a file, ",
      h("code", `config/dashboards/${key ?? "KEY"}.toml`),
      ", that lists figures, charts, facets and tables.",
    ];
    return blank(key ? "No such dashboard" : "No dashboards yet", text);
  }
  const details = [h("a", { href: href(["explore", dataset.key]) }, dataset.title), freshness(dataset)];
  if (dataset.state !== "live") return [pageHead(title(dashboard), details), unavailable(dataset)];
  const scope = { name: `dashboard ${key}`, dataset, filters: dashboard.filter ? [dashboard.filter] : [] };
  return [
    pageHead(title(dashboard), details, searchBox(scope)),
    chips(dataset),
    didYouMean(scope),
    h(
      "div.tiles",
      dashboard.tiles.map((tile, index) => tileCard(scope, tile, index)),
    ),
  ];
}
