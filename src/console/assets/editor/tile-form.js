// The members of one tile.

import { editEntry } from "../admin/model.js";
import { isAdmin, store } from "../api/store.js";
import { h } from "../core/dom.js";
import { tabsOf } from "../dashboard/board.js";
import { columnsOf, datasetOf, titleOf, widthOf } from "../dashboard/tile.js";
import { attributeOf, isTime, labelOf } from "../data/attributes.js";
import { groupingOf, measureOf, PERIOD_NAMES } from "../data/measures.js";
import { button, choice, optionsOf } from "../ui/controls.js";
import { attempt } from "../ui/toast.js";
import { listField, numberField, selectField, settledInput, textField } from "./fields.js";
import { filterField } from "./filter-form.js";
import { attributeOptions, byOptions, likelyCategory, metricOptions } from "./options.js";

/** @import {By, Dataset, Metric, Sort, Tile} from "../api/types.js" */
/** @import {Child} from "../core/dom.js" */
/** @import {Option} from "../ui/controls.js" */
/** @import {Draft} from "./draft.js" */
/** @typedef {{home: Dataset, dataset: Dataset, tile: Tile, change: (changes: Partial<Tile>) => void}} Form */

const NONE = { value: "", label: "None" };

/** A tile that shows something at once. @param {Tile["type"]} type @param {Dataset} dataset @returns {Tile} */
export function newTile(type, dataset) {
  const category = likelyCategory(dataset);
  if (type === "chart") return { type, by: category };
  if (type === "facet") return { type, attribute: category };
  if (type === "pivot") return { type, rows: [category] };
  return { type };
}

/**
 * A long form is offered as it is written, under its label.
 * @template T
 * @param {string} label
 * @param {Option[]} options
 * @param {T | string} current
 * @param {string} currentLabel
 * @param {(value: string) => void} change
 */
function formField(label, options, current, currentLabel, change) {
  const value = typeof current === "string" ? current : JSON.stringify(current);
  const all = options.some((option) => option.value === value) ? options : [{ value, label: currentLabel }, ...options];
  return selectField(label, all, value, change);
}

/** @param {Form} form @param {(metric: string) => void} take */
function otherMetrics({ dataset }, take) {
  return h(
    "div.fields",
    settledInput("An expression", "", (text) => text && take(text), {
      class: "code",
      placeholder: "sum(a) / sum(b)",
      key: dataset.key,
    }),
    isAdmin() && button("New measure…", () => attempt(() => editEntry(dataset, "measures", "", take))),
  );
}

/** @param {Form} form */
function metricsField(form) {
  const { dataset, tile, change } = form;
  const metrics = tile.metrics ?? [tile.metric ?? "count"];
  // The count is only there until something is chosen.
  const isUnchosen = !tile.metrics && !tile.metric;
  const changeAll = (/** @type {Metric[]} */ chosen) => {
    const all = isUnchosen ? chosen.filter((metric) => metric !== "count") : chosen;
    change(
      all.length > 1 ? { metric: undefined, metrics: all, series: undefined } : { metric: all[0], metrics: undefined },
    );
  };
  return listField(
    "Metrics",
    metricOptions(dataset),
    metrics,
    changeAll,
    (metric) => measureOf(dataset, metric).label,
    otherMetrics(form, (metric) => changeAll([...metrics, metric])),
  );
}

/** @param {Form} form @param {string} label @param {"drill" | "rows" | "columns"} member */
function levelsField({ home, dataset, tile, change }, label, member) {
  const nameOf = (/** @type {By} */ by) => groupingOf(dataset, by).label;
  return listField(
    label,
    byOptions(dataset, home.fiscal_year_start),
    tile[member] ?? [],
    (levels) => change({ [member]: levels }),
    nameOf,
  );
}

/** @param {Form} form */
const limitField = ({ tile, change }) =>
  numberField("Show at most", tile.limit, (limit) => change({ limit }), { min: 1, placeholder: "The usual" });

/** @param {Form} form */
function figureFields(form) {
  const { dataset, tile, change } = form;
  const { metric = "count", compare } = tile;
  const periods = [...PERIOD_NAMES].map(([value, name]) => ({ value, label: `${name} earlier` }));
  const compareBy = (/** @type {string} */ time) =>
    change({ compare: time ? { time, period: compare?.period ?? "1y" } : undefined });
  return [
    formField("Metric", metricOptions(dataset), metric, measureOf(dataset, metric ?? "count").label, (chosen) =>
      change({ metric: chosen }),
    ),
    otherMetrics(form, (chosen) => change({ metric: chosen })),
    h(
      "div.fields",
      selectField("Compare by", [NONE, ...attributeOptions(dataset, isTime)], compare?.time ?? "", compareBy),
      compare && selectField("With", periods, compare.period, (period) => change({ compare: { ...compare, period } })),
    ),
    h(
      "div.fields",
      numberField("Warn above", tile.warn_above, (warn_above) => change({ warn_above }), { step: "any" }),
      numberField("Warn below", tile.warn_below, (warn_below) => change({ warn_below }), { step: "any" }),
    ),
  ];
}

/** @param {Form} form */
function earlierButton({ dataset, tile, change }) {
  const time = tile.by ? groupingOf(dataset, tile.by).attribute : undefined;
  if (!time || !isTime(time) || tile.metrics || tile.series) return null;
  const metric = tile.metric ?? "count";
  const add = () =>
    change({ metric: undefined, metrics: [metric, { of: metric, show: "previous", time: time.name, period: "1y" }] });
  return button("Add the year before", add, { class: "small" });
}

/** @param {Form} form */
function chartFields(form) {
  const { home, dataset, tile, change } = form;
  const groupings = byOptions(dataset, home.fiscal_year_start);
  const labelOfBy = (/** @type {By | null | undefined} */ by) =>
    by ? groupingOf(dataset, by).label : "The first level below";
  const flag = (/** @type {"stack" | "others"} */ member, /** @type {string} */ label) =>
    choice("checkbox", label, null, {
      checked: Boolean(tile[member]),
      onchange: () => change({ [member]: !tile[member] || undefined }),
    });
  const shapes = optionsOf({ "": "As suits the data", bar: "Bars", line: "Lines", area: "Areas" });
  return [
    metricsField(form),
    earlierButton(form),
    formField("Group by", groupings, tile.by ?? "", labelOfBy(tile.by), (by) => change({ by, sort: undefined })),
    !tile.metrics?.[1] &&
      formField("Series", [NONE, ...groupings], tile.series ?? "", labelOfBy(tile.series), (series) =>
        change({ series }),
      ),
    h(
      "div.fields",
      selectField("Shape", shapes, tile.chart ?? "", (chart) =>
        change({ chart: /** @type {Tile["chart"]} */ (chart) }),
      ),
      limitField(form),
    ),
    h("div.inline-list", flag("stack", "Stack"), flag("others", "Add “Others”")),
    levelsField(form, "Drill down to", "drill"),
  ];
}

/** @param {Form} form */
function tableFields(form) {
  const { dataset, tile, change } = form;
  const attributes = attributeOptions(dataset);
  const nameOf = (/** @type {string} */ name) => labelOf(attributeOf(dataset, name));
  const orders = attributes.flatMap(({ value, label, group }) => [
    { value, label: `${label}, upwards`, group },
    { value: `-${value}`, label: `${label}, downwards`, group },
  ]);
  const orderName = (/** @type {Sort} */ sort) =>
    typeof sort === "string" ? (orders.find(({ value }) => value === sort)?.label ?? sort) : nameOf(sort.attribute);
  const shown = columnsOf(dataset, tile);
  const hint = `Each row’s page elsewhere, with values in braces: https://erp.example.com/{${dataset.key_attributes[0] ?? "id"}}`;
  return [
    listField("Columns", attributes, shown, (select) => change({ select }), nameOf),
    listField("Sort by", orders, tile.sort ?? [], (sort) => change({ sort }), orderName),
    limitField(form),
    textField("Link", tile.link, (link) => change({ link }), { type: "url" }, hint),
  ];
}

/** @type {Record<Tile["type"], (form: Form) => Child>} */
const FIELDS = {
  figure: figureFields,
  chart: chartFields,
  table: tableFields,
  pivot: (form) => [
    metricsField(form),
    levelsField(form, "Rows", "rows"),
    levelsField(form, "Columns", "columns"),
    limitField(form),
  ],
  facet: (form) => [
    selectField("Attribute", attributeOptions(form.dataset), form.tile.attribute ?? "", (attribute) =>
      form.change({ attribute }),
    ),
    limitField(form),
  ],
};

/**
 * What named the old dataset's attributes cannot stay.
 * @param {Dataset} home
 * @param {Tile} tile
 * @param {string} key
 * @returns {Partial<Tile>}
 */
function movedTo(home, tile, key) {
  const { type, title, tab, width, ignore } = tile;
  const cleared = Object.fromEntries(Object.keys(tile).map((member) => [member, undefined]));
  const dataset = key === home.key ? undefined : key;
  return {
    ...cleared,
    ...newTile(type, datasetOf(home, { type, dataset }) ?? home),
    title,
    tab,
    width,
    ignore,
    dataset,
  };
}

/** @param {Draft} draft @param {Dataset} home @param {Tile} tile @param {number} index */
export function tileForm(draft, home, tile, index) {
  const dataset = datasetOf(home, tile) ?? home;
  const change = (/** @type {Partial<Tile>} */ changes) => draft.changeTile(index, changes);
  const datasets = store.datasets.map(({ key, title }) => ({ value: key, label: title }));
  const resize = (/** @type {number | undefined} */ width) =>
    change({ width: width && Math.min(12, Math.max(1, Math.round(width))) });
  return [
    textField("Title", tile.title, (title) => change({ title }), {
      placeholder: titleOf(dataset, { ...tile, title: undefined }),
      key: index,
    }),
    selectField("Dataset", datasets, dataset.key, (key) => change(movedTo(home, tile, key))),
    FIELDS[tile.type]({ home, dataset, tile, change }),
    filterField(dataset, tile.filter, (filter) => change({ filter })),
    listField(
      "Ignore the selection of",
      attributeOptions(home),
      tile.ignore ?? [],
      (ignore) => change({ ignore }),
      (name) => labelOf(attributeOf(home, name)),
    ),
    h(
      "div.fields",
      textField("Tab", tile.tab, (tab) => change({ tab }), {
        list: "tab-names",
        placeholder: "On every tab",
        key: index,
      }),
      numberField("Width, of 12", widthOf(tile), resize, { min: 1, max: 12 }),
    ),
    h(
      "datalist",
      { id: "tab-names" },
      tabsOf(draft.tiles).map((value) => h("option", { value })),
    ),
  ];
}
