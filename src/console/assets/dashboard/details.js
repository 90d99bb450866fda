// The panel with the rows behind a tile, or with one row.

import { h } from "../core/dom.js";
import { editedHref, editParams, route } from "../core/route.js";
import { attributeOf } from "../data/attributes.js";
import { inWords } from "../data/chips.js";
import { measuresOf } from "../data/measures.js";
import { recordView, tellingColumns } from "../data/record.js";
import { fromParams, toFilters } from "../data/refinement.js";
import { openedRecord } from "../data/row-links.js";
import { pagedRows, rowsExportMenu } from "../data/row-list.js";
import { selectedAs, within } from "../data/scope.js";
import { nothing } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { sheet } from "../ui/sheet.js";
import { datasetOf, tileScope, titleOf } from "./tile.js";

/** @import {Tile} from "../api/types.js" */
/** @import {LinkOf} from "../data/record.js" */
/** @import {Scope} from "../data/scope.js" */

/**
 * What a row must pass to count in the chosen metric, or in any of the tile's.
 * @param {Scope} scope
 * @param {Tile} tile
 * @param {boolean} isOneCell
 */
function metricFilter({ dataset }, tile, isOneCell) {
  const all = measuresOf(dataset, tile);
  const index = Number(route().params.get("rows.metric") ?? 1) - 1;
  const measures = isOneCell ? all.slice(index, index + 1) : all;
  if (measures.length === 0 || measures.some(({ filters }) => filters.length === 0)) return undefined;
  return { $or: measures.map(({ filters }) => ({ $and: filters })) };
}

/** @param {Scope} page @param {Tile} tile @param {number} index @param {LinkOf} linkOf */
function rowsBehind(page, tile, index, linkOf) {
  const dataset = datasetOf(page.home, tile);
  if (!dataset) return undefined;
  const part = fromParams(new URLSearchParams(route().params.get("rows.of") ?? ""));
  const whole = tileScope(page, dataset, tile, index);
  // A chart also shows the values that are not chosen, and each of those has rows.
  const unchosen =
    tile.type === "chart"
      ? part.filter(({ test }) => test === "is").map(({ attribute }) => selectedAs(whole, attribute))
      : [];
  const counted = metricFilter(whole, tile, tile.type === "pivot" && part.length > 0);
  // Each refinement holds, even two values of one attribute.
  const narrowed = within(whole, "rows", counted, ...part.flatMap((refinement) => toFilters([refinement])));
  const scope = { ...narrowed, ignore: [...whole.ignore, ...unchosen] };
  const columns = tellingColumns(dataset).map((name) => attributeOf(scope.dataset, name));
  const list = { scope, columns, prefix: "rows.", link: linkOf(dataset) };
  const words = part.map((refinement) => Object.values(inWords(scope.dataset, refinement)).join(" "));
  return {
    title: `Rows behind ${titleOf(dataset, tile)}`,
    content: [
      words.length > 0 && h("p.muted", words.join(" · ")),
      h("section.card", pagedRows(list, nothing("No rows match."))),
    ],
    actions: rowsExportMenu(list),
  };
}

function close() {
  editParams((params) => {
    for (const name of [...params.keys()]) if (/^rows?(\.|$)/.test(name)) params.delete(name);
  });
}

/** @param {Scope} page @param {Tile[]} tiles */
export function detailsSheet(page, tiles) {
  /** @type {LinkOf} */
  const linkOf = ({ key }) => tiles.find((tile) => tile.link && (tile.dataset ?? page.home.key) === key)?.link;
  const index = Number(route().params.get("rows")) - 1;
  const tile = tiles[index];
  const record = openedRecord();
  if (record) {
    const back =
      tile && h("a.button.small", { href: editedHref((params) => params.delete("row")) }, icon("left"), "All the rows");
    return sheet({ ...recordView(page, record, linkOf), actions: back }, close);
  }
  const view = tile && rowsBehind(page, tile, index, linkOf);
  return view && sheet(view, close);
}
