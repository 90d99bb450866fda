// Explore: any dataset, with no set-up.

import { findDataset, store } from "../api/store.js";
import { chartView } from "../chart/index.js";
import { h } from "../core/dom.js";
import { go, href, put, route, setParam } from "../core/route.js";
import { chips } from "../data/chips.js";
import { figureView } from "../data/figure.js";
import { measureOptions } from "../data/measures.js";
import { recordView } from "../data/record.js";
import { openedRecord } from "../data/row-links.js";
import { rowsExportMenu } from "../data/row-list.js";
import { pageScope, within } from "../data/scope.js";
import { searchBox } from "../data/search.js";
import { refine } from "../data/selection.js";
import { didYouMean } from "../data/spelling.js";
import { freshness, missingDataset, noDatasets, unavailable } from "../data/status.js";
import { button, optionsOf, select } from "../ui/controls.js";
import { awaited, guarded, notice } from "../ui/feedback.js";
import { pageHead } from "../ui/layout.js";
import { sheet } from "../ui/sheet.js";
import { useLayout } from "./layout.js";
import { groupingOptions, useProfile } from "./profile.js";
import { refinementsPanel } from "./refinements.js";
import { resultsCard, resultsList } from "./results.js";

/** @import {Dataset} from "../api/types.js" */
/** @import {RowList} from "../data/row-list.js" */
/** @import {Scope} from "../data/scope.js" */
/** @import {Option} from "../ui/controls.js" */
/** @import {Layout} from "./layout.js" */

/** The dataset that Explore returns to. @type {string | undefined} */
let lastKey;

/**
 * A choice that the address holds.
 * @param {string} name
 * @param {string} label
 * @param {Option[]} options
 * @param {string} value
 */
function picker(name, label, options, value) {
  return select(label, options, value, (picked) => setParam(name, picked), { class: "inline" });
}

/** Which rows count, where the dataset gives a choice. @param {Dataset} dataset */
function viewOptions({ languages, soft_deletes, dimension }) {
  /** @param {string} name @param {string} label @param {Record<string, string>} labels */
  const option = (name, label, labels) => {
    const choose = (/** @type {string} */ value) => refine((params) => put(params, name, value));
    return select(label, optionsOf(labels), route().params.get(name) ?? "", choose);
  };
  const codes = languages?.all.map((code) => [code === languages.default ? "" : code, code]);
  return [
    codes && option("language", "Language", Object.fromEntries(codes)),
    dimension && option("versions", "Versions", { "": "Current versions", all: "All versions" }),
    soft_deletes &&
      option("deleted", "Deleted rows", { "": "Without deleted", include: "With deleted", only: "Only deleted" }),
  ];
}

/** @param {Scope} scope */
function recordSheet(scope) {
  const record = openedRecord();
  return (
    record &&
    sheet(
      recordView(scope, record, () => undefined),
      () => setParam("row", ""),
    )
  );
}

/** @param {Scope} scope @param {Layout} layout */
function workspace(scope, layout) {
  const measures = measureOptions(scope.dataset, layout.profile);
  const groupings = groupingOptions(layout.profile);
  const figures = layout.figures.map((metric, index) => {
    const label = `Figure ${index + 1}`;
    return h(
      "section.card.figure",
      { "aria-label": label },
      h("header", picker(`figure${index + 1}`, `${label} measure`, measures, metric)),
      guarded(() => figureView(within(scope, `${label} ${metric}`), { metric })),
    );
  });
  const charts = layout.charts.map((chart, index) => {
    const id = String(index + 1);
    const label = `Chart ${id}`;
    const metric = picker(`measure${id}`, `${label} measure`, measures, chart.metric);
    const by = picker(`by${id}`, `${label} grouping`, groupings, chart.by);
    return h(
      "section.card.chart",
      { "aria-label": label },
      h("header.sentence", metric, h("span.muted", "by"), by),
      guarded(() => chartView(within(scope, `${label} ${chart.metric} ${chart.by}`), chart, { id })),
    );
  });
  return h(
    "div.workspace",
    refinementsPanel(scope, layout),
    h(
      "div.stack",
      h("div.toolbar", searchBox(scope), viewOptions(scope.dataset)),
      chips(scope.dataset),
      didYouMean(scope),
      h("div.figures", figures),
      charts.length > 0 && h("div.charts", charts),
      guarded(() => resultsCard(scope)),
    ),
  );
}

/** @param {Dataset} dataset */
function title(dataset) {
  if (store.datasets.length === 1) return dataset.title;
  const options = store.datasets.map(({ key, title }) => ({ value: key, label: title }));
  return select("Dataset", options, dataset.key, (key) => go(href(["explore", key])), { class: "inline" });
}

/** @param {Dataset} dataset */
function pinnedNotice(dataset) {
  const generation = route().params.get("generation");
  if (!generation || generation === dataset.generation) return null;
  const back = button("Show live data", () => setParam("generation", ""), { class: "small" });
  return notice("warn", ["You are looking at ", h("strong", generation), ", which is not the live generation."], back);
}

/** A dataset that has a dashboard is likely to matter most, and a dimension least. */
function mainDataset() {
  const { dashboards, datasets } = store;
  return findDataset(dashboards[0]?.dataset) ?? datasets.find(({ dimension }) => !dimension) ?? datasets[0];
}

/**
 * @param {string | undefined} key
 * @param {(layout: Layout, list: RowList) => unknown} [saveAsDashboard] For those who may.
 */
export function explorePage(key, saveAsDashboard) {
  if (store.datasets.length === 0) return noDatasets();
  const dataset = findDataset(key);
  if (!key) {
    const first = findDataset(lastKey) ?? mainDataset();
    go(href(["explore", first?.key ?? ""], route().params), { replace: true });
    return [];
  }
  if (!dataset) return missingDataset(key);
  lastKey = key;
  if (dataset.state !== "live") return [pageHead(title(dataset), freshness(dataset)), unavailable(dataset)];
  const scope = pageScope(`explore ${key}`, dataset);
  const profile = useProfile(dataset);
  const layout = profile.value && useLayout(dataset, profile.value);
  const list = resultsList(scope);
  const save = layout && saveAsDashboard && button("Save as a dashboard", () => saveAsDashboard(layout, list));
  return [
    pageHead(title(dataset), freshness(dataset), [save, rowsExportMenu(list)]),
    pinnedNotice(dataset),
    awaited(profile, () => layout && workspace(scope, layout)),
    guarded(() => recordSheet(scope)),
  ];
}
