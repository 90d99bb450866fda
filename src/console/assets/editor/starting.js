// Starts a new dashboard, from nothing or from the view in Explore.

import { KEY_PATTERN } from "../api/config.js";
import { store } from "../api/store.js";
import { set } from "../core/app.js";
import { h } from "../core/dom.js";
import { keepDraft } from "../core/drafts.js";
import { go, href } from "../core/route.js";
import { toFilters } from "../data/refinement.js";
import { currentOrder } from "../data/row-list.js";
import { refinements, searchText } from "../data/selection.js";
import { boundTo, field, select } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { notice } from "../ui/feedback.js";
import { Draft, tidied } from "./draft.js";
import { filterOf } from "./filter-form.js";

/** @import {DashboardFile, Filter, Tile} from "../api/types.js" */
/** @import {RowList} from "../data/row-list.js" */
/** @import {Layout} from "../explore/layout.js" */

/** "Sales 2025" is `sales-2025`. @param {string} title */
const keyFor = (title) =>
  title
    .normalize("NFD")
    .toLowerCase()
    .match(/[a-z0-9\p{M}]+/gu)
    ?.join("-")
    .replace(/\p{M}/gu, "") ?? "";

/** @param {string} key */
export const draftName = (key) => `dashboard ${key}`;

/** @param {DashboardFile} start @param {string} [caveat] */
export function openNewDashboard(start, caveat = "") {
  const form = { title: start.title ?? "", key: keyFor(start.title ?? ""), dataset: start.dataset };
  const datasets = store.datasets.map(({ key, title }) => ({ value: key, label: title }));
  const retitle = (/** @type {string} */ title) =>
    set(form, { title, key: form.key === keyFor(form.title) ? keyFor(title) : form.key });
  return openDialog({
    title: "New dashboard",
    action: "Start",
    body: () => [
      field(
        "Title",
        h("input", { required: true, value: form.title, oninput: (event) => retitle(event.currentTarget.value) }),
      ),
      field(
        "Key",
        h("input", { required: true, pattern: KEY_PATTERN, ...boundTo(form, "key") }),
        "Small letters, digits, _ and -. It names the file and the address.",
      ),
      !start.tiles &&
        field(
          "Dataset",
          select("Dataset", datasets, form.dataset, (dataset) => set(form, { dataset })),
          "Its tiles may also show others.",
        ),
      caveat && notice("warn", caveat),
    ],
    async submit() {
      if (store.dashboards.some(({ key }) => key === form.key))
        throw new Error(`There is a dashboard with the key ${form.key} already.`);
      keepDraft(draftName(form.key), new Draft(tidied({ ...start, title: form.title, dataset: form.dataset }), ""));
      go(href(["dashboards", form.key, "edit"]));
    },
  });
}

/**
 * A file has no null, so "no value" is said in SQL.
 * @param {Filter} filter One that `toFilters` made.
 * @returns {Filter}
 */
function withoutNull(filter) {
  const [name = "", test] = Object.entries(filter)[0] ?? [];
  if (name === "$not") return { $not: withoutNull(/** @type {Filter} */ (test)) };
  const values = [test].flat();
  if (!values.includes(null)) return filter;
  const quoted = name.split(".").map((part) => `"${part.replaceAll('"', '""')}"`);
  const isEmpty = { $expr: `${quoted.join(".")} IS NULL` };
  return values.length === 1 ? isEmpty : { $or: [isEmpty, { [name]: values.filter((value) => value !== null) }] };
}

const selectionAsFilter = () => filterOf(toFilters(refinements()).map(withoutNull).flatMap(Object.entries));

/** The selection becomes the dashboard's filter. @param {Layout} layout @param {RowList} list */
export function saveExploreAsDashboard({ figures, charts, open }, list) {
  const { dataset } = list.scope;
  const order = currentOrder(list);
  /** @type {Tile[]} */
  const tiles = [
    ...figures.map((metric) => /** @type {Tile} */ ({ type: "figure", metric, width: 12 / figures.length })),
    ...charts.map(({ metric, by }) => /** @type {Tile} */ ({ type: "chart", metric, by, width: 12 / charts.length })),
    { type: "table", select: list.columns.map(({ name }) => name), sort: order && [order] },
  ];
  const start = { title: dataset.title, dataset: dataset.key, filter: selectionAsFilter(), refinements: open, tiles };
  return openNewDashboard(
    start,
    searchText() && "The search is not saved. The refinements become the dashboard’s filter.",
  );
}
