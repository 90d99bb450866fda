// One tile: its rows, its title, its content, and what of the selection it leaves out.

import { findDataset } from "../api/store.js";
import { chartView } from "../chart/index.js";
import { classes, h } from "../core/dom.js";
import { joined } from "../core/format.js";
import { editParams, put } from "../core/route.js";
import { isRestricted } from "../data/answers.js";
import { attributeOf, isListed, labelOf } from "../data/attributes.js";
import { selectedAttribute } from "../data/chips.js";
import { facetView } from "../data/facet.js";
import { figureView } from "../data/figure.js";
import { groupingOf, levelsOf, measuresOf } from "../data/measures.js";
import { toParam } from "../data/refinement.js";
import { firstRows } from "../data/row-list.js";
import { onDataset, selectionIn, within } from "../data/scope.js";
import { pivotView } from "../pivot/index.js";
import { iconButton } from "../ui/controls.js";
import { guarded, nothing } from "../ui/feedback.js";
import { card } from "../ui/layout.js";

/** @import {Dataset, Tile} from "../api/types.js" */
/** @import {Child, Props} from "../core/dom.js" */
/** @import {Refinement} from "../data/refinement.js" */
/** @import {Scope} from "../data/scope.js" */

const WIDTHS = { figure: 3, chart: 6, facet: 3, table: 12, pivot: 12 };

/** @param {Tile} tile */
export const widthOf = (tile) => tile.width ?? WIDTHS[tile.type];

/** The attributes that a table shows. @param {Dataset} dataset @param {Tile} tile */
export const columnsOf = (dataset, tile) => tile.select ?? dataset.attributes.filter(isListed).map(({ name }) => name);

/** @param {Dataset} home @param {Tile} tile */
export const datasetOf = (home, tile) => findDataset(tile.dataset ?? home.key);

/**
 * It is named by what the tile asks, so that a tile which takes another's place never shows that one's figures.
 * @param {Scope} page @param {Dataset} dataset @param {Tile} tile @param {number} index @returns {Scope}
 */
export function tileScope(page, dataset, tile, index) {
  const name = `tile ${index} ${JSON.stringify({ ...tile, title: undefined, width: undefined })}`;
  return { ...within(onDataset(page, dataset), name, tile.filter), ignore: tile.ignore ?? [] };
}

/** @param {Dataset | undefined} dataset @param {Tile} tile */
export function titleOf(dataset, tile) {
  if (tile.title || !dataset) return tile.title || "Unavailable";
  if (tile.type === "table" || (tile.type === "figure" && !tile.metric)) return tile.dataset ? dataset.title : "Rows";
  if (tile.type === "facet") return labelOf(attributeOf(dataset, tile.attribute ?? "")) || "Values";
  const measured = joined(measuresOf(dataset, tile).map(({ label }) => label));
  const sides = [tile.rows?.[0], tile.columns?.[0]].flatMap((by) => (by ? groupingOf(dataset, by) : []));
  const groupings = tile.type === "chart" ? levelsOf(dataset, tile).slice(0, 1) : sides;
  return groupings.length > 0 ? `${measured} by ${joined(groupings.map(({ label }) => label))}` : measured;
}

/** @param {number} index @param {Refinement[]} [part] @param {number} [metric] */
function showRows(index, part = [], metric = 0) {
  editParams((params) => {
    params.set("rows", String(index + 1));
    put(params, "rows.of", new URLSearchParams(part.map(toParam)).toString());
    put(params, "rows.metric", metric > 0 ? String(metric + 1) : "");
  });
}

/** @param {Scope} scope @param {Tile} tile @param {number} index @returns {{content: Child, actions?: Child}} */
function viewOf(scope, tile, index) {
  /** @type {{id: string, showRows: (part?: Refinement[], metric?: number) => void}} */
  const place = { id: String(index + 1), showRows: (part, metric) => showRows(index, part, metric) };
  switch (tile.type) {
    case "figure":
      return { content: figureView(scope, tile, place.showRows) };
    case "chart":
      return { content: chartView(scope, tile, place) };
    case "pivot":
      return pivotView(scope, tile, place);
    case "facet":
      return {
        content: tile.attribute ? facetView(scope, tile.attribute, tile.limit ?? 8) : nothing("Choose an attribute."),
      };
    case "table":
      return { content: firstRows(scope, { ...tile, select: columnsOf(scope.dataset, tile) }) };
  }
}

/** @param {Scope} page @param {Scope} scope @param {Tile} tile */
function caveats(page, scope, tile) {
  const { ignored, unreached, search } = selectionIn(scope);
  const labels = (/** @type {Set<string>} */ names) =>
    [...names].map((name) => labelOf(selectedAttribute(page.home, name)));
  const lacksFilter = scope.filters.length < page.filters.length + Number(Boolean(tile.filter));
  const missed = [
    ...labels(unreached),
    ...(search ? [] : ["the search"]),
    ...(lacksFilter ? ["the dashboard’s filter"] : []),
  ];
  const notes = [
    ignored.size > 0 && `Ignores ${joined(labels(ignored))}`,
    missed.length > 0 && `Not reached by ${joined(missed)}`,
    isRestricted(scope.name) && "Counts only the related rows that you may see",
  ].filter(Boolean);
  return notes.length > 0 && h("p.footnote.caveat", notes.join(" · "));
}

/**
 * @param {Scope} page
 * @param {Tile} tile
 * @param {number} index
 * @param {{actions: Child, after: Child, props: Props}} [editing]
 */
export function tileCard(page, tile, index, editing) {
  const dataset = datasetOf(page.home, tile);
  /** @type {Child} */
  let actions = null;
  let title = tile.title || "Tile";
  const content = guarded(() => {
    title = titleOf(dataset, tile);
    if (!dataset) return nothing(`The dataset ${tile.dataset} is not open to you.`);
    if (dataset.state !== "live")
      return nothing(`${dataset.title} ${dataset.state === "empty" ? "has no rows yet" : `is ${dataset.state}`}.`);
    const scope = tileScope(page, dataset, tile, index);
    const view = viewOf(scope, tile, index);
    actions = [
      view.actions,
      tile.type !== "figure" && iconButton("rows", `Rows behind ${title}`, () => showRows(index)),
    ];
    return [view.content, caveats(page, scope, tile)];
  });
  const props = {
    key: index,
    ...editing?.props,
    class: classes(`tile-${tile.type}`, tile.type === "figure" && "figure", editing?.props.class),
    style: { "--width": widthOf(tile) },
  };
  return card(title, [content, editing?.after], editing?.actions ?? actions, props);
}
