// Explore: any dataset, with no set-up.

import { findDataset, store } from "../api/store.js";
import { h } from "../core/dom.js";
import { go, href, put, route, setParam } from "../core/route.js";
import { chartView, figureView } from "../data/chart.js";
import { chips } from "../data/chips.js";
import { within } from "../data/scope.js";
import { searchBox } from "../data/search.js";
import { refine } from "../data/selection.js";
import { didYouMean } from "../data/spelling.js";
import { freshness, noDatasets, unavailable } from "../data/status.js";
import { button, select } from "../ui/controls.js";
import { awaited, blank, notice } from "../ui/feedback.js";
import { pageHead } from "../ui/layout.js";
import { defaults, groupingOptions, measureOptions, useProfile } from "./profile.js";
import { refinementsPanel } from "./refinements.js";
import { exportMenu, resultsCard } from "./results.js";

/** @import {Dataset} from "../api/types.js" */
/** @import {Scope} from "../data/scope.js" */
/** @import {Option} from "../ui/controls.js" */
/** @import {Profiled} from "./profile.js" */

/** The dataset that Explore returns to. @type {string | undefined} */
let lastKey;

/** A choice that the address holds. @param {string} name @param {string} label @param {Option[]} options @param {string} fallback */
function picker(name, label, options, fallback) {
  const value = route().params.get(name) ?? fallback;
  return { value, view: select(label, options, value, (picked) => setParam(name, picked), { class: "inline" }) };
}

/** Which rows count, where the dataset gives a choice. @param {Dataset} dataset */
function viewOptions({ languages, soft_deletes, dimension }) {
  /** @param {string} name @param {string} label @param {Record<string, string>} labels */
  const option = (name, label, labels) => {
    const options = Object.entries(labels).map(([value, text]) => ({ value, label: text }));
    return select(label, options, route().params.get(name) ?? "", (value) =>
      refine((params) => put(params, name, value)),
    );
  };
  const codes = languages?.all.map((code) => [code === languages.default ? "" : code, code]);
  return [
    codes && option("language", "Language", Object.fromEntries(codes)),
    dimension && option("versions", "Versions", { "": "Current versions", all: "All versions" }),
    soft_deletes &&
      option("deleted", "Deleted rows", { "": "Without deleted", include: "With deleted", only: "Only deleted" }),
  ];
}

/** @param {Scope} scope @param {Profiled[]} profile */
function workspace(scope, profile) {
  const [suggested, measures, groupings] = [
    defaults(profile),
    measureOptions(scope.dataset, profile),
    groupingOptions(profile),
  ];
  const figures = suggested.figures.map((fallback, index) => {
    const [name, label] = [`figure${index + 1}`, `Figure ${index + 1}`];
    const metric = picker(name, `${label} measure`, measures, fallback);
    return h(
      "section.card.figure",
      { "aria-label": label },
      h("header", metric.view),
      figureView(within(scope, name), metric.value),
    );
  });
  const charts = suggested.charts.map((fallback, index) => {
    const label = `Chart ${index + 1}`;
    const metric = picker(`measure${index + 1}`, `${label} measure`, measures, fallback.metric);
    const by = picker(`by${index + 1}`, `${label} grouping`, groupings, fallback.by);
    return h(
      "section.card.chart",
      { "aria-label": label },
      h("header.sentence", metric.view, h("span.muted", "by"), by.view),
      chartView(within(scope, label), { metric: metric.value, by: by.value }),
    );
  });
  return h(
    "div.workspace",
    refinementsPanel(scope, profile, suggested.open),
    h(
      "div.stack",
      h("div.toolbar", searchBox(scope), viewOptions(scope.dataset)),
      chips(scope.dataset),
      didYouMean(scope),
      h("div.figures", figures),
      charts.length > 0 && h("div.charts", charts),
      resultsCard(scope),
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

/** @param {string[]} path */
export function explorePage([key]) {
  if (store.datasets.length === 0) return noDatasets();
  const dataset = findDataset(key);
  if (!key) {
    const first = findDataset(lastKey) ?? mainDataset();
    go(href(["explore", first?.key ?? ""], route().params), { replace: true });
    return [];
  }
  if (!dataset) {
    const back = h("a.button", { href: href(["explore"]) }, "Go to Explore");
    return blank("No such dataset", `There is no dataset “${key}”, or your token does not allow it.`, back);
  }
  lastKey = key;
  if (dataset.state !== "live") return [pageHead(title(dataset), freshness(dataset)), unavailable(dataset)];
  const scope = { name: `explore ${key}`, dataset, filters: [] };
  return [
    pageHead(title(dataset), freshness(dataset), exportMenu(scope)),
    pinnedNotice(dataset),
    awaited(useProfile(dataset), (profile) => workspace(scope, profile)),
  ];
}
