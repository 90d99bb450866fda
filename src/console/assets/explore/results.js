// The matching rows: sorted, paged, with a choice of columns, and exported.

import { download } from "../api/client.js";
import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { editParams, put, route, setParam } from "../core/route.js";
import { isStored, labelOf, offeredAttributes } from "../data/attributes.js";
import { missingCurrencies, rowsTable } from "../data/rows.js";
import { matching, useQuery, within } from "../data/scope.js";
import { clearSelection, refine, refinements, searchText } from "../data/selection.js";
import { button, choice, closeMenus, menu, pager } from "../ui/controls.js";
import { attempt, awaited, blank } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { card } from "../ui/layout.js";

/** @import {Dataset} from "../api/types.js" */
/** @import {Order} from "../data/rows.js" */
/** @import {Scope} from "../data/scope.js" */

const PAGE_ROWS = 25;
const FORMATS = { csv: "CSV", xlsx: "Excel", json: "JSON", ndjson: "JSON lines", parquet: "Parquet" };

/** The address lists the stored attributes that are hidden, and the computed and related ones that are shown. @param {Dataset} dataset */
function shownColumns(dataset) {
  const { params } = route();
  return offeredAttributes(dataset).filter((column) =>
    isStored(column) ? !params.has("hide", column.name) : params.has("show", column.name),
  );
}

/** @returns {Order | undefined} */
function currentOrder() {
  const { params } = route();
  const attribute = params.get("sort");
  return attribute ? { attribute, order: params.get("order") === "desc" ? "desc" : "asc" } : undefined;
}

/** @param {Order | undefined} order */
function changeOrder(order) {
  refine((params) => {
    put(params, "sort", order?.attribute ?? "");
    put(params, "order", order?.order === "desc" ? "desc" : "");
  });
}

/** @param {Dataset} dataset */
function rowMembers(dataset) {
  const order = currentOrder();
  return { select: shownColumns(dataset).map(({ name }) => name), sort: order && [order] };
}

/** @param {Dataset} dataset */
function columnsMenu(dataset) {
  const shown = new Set(shownColumns(dataset).map(({ name }) => name));
  const choices = offeredAttributes(dataset).map((column) => {
    const [list, { name }] = [isStored(column) ? "hide" : "show", column];
    const onchange = () =>
      editParams((params) => (params.has(list, name) ? params.delete(list, name) : params.append(list, name)));
    return choice("checkbox", labelOf(column), null, {
      checked: shown.has(name),
      disabled: shown.has(name) && shown.size === 1,
      onchange,
    });
  });
  return menu([icon("columns"), "Columns"], choices);
}

/** @param {Scope} scope */
export function exportMenu(scope) {
  const { key } = scope.dataset;
  const state = local(`export ${key}`, () => ({ busy: false }));
  const save = async (/** @type {string} */ format) => {
    closeMenus();
    set(state, { busy: true });
    const query = JSON.stringify({ ...matching(scope), ...rowMembers(scope.dataset) });
    await attempt(() =>
      download(`datasets/${key}/export?${new URLSearchParams({ format, query })}`, `${key}.${format}`),
    );
    set(state, { busy: false });
  };
  const items = Object.entries(FORMATS).map(([format, label]) =>
    button(label, () => save(format), { class: "quiet", disabled: state.busy }),
  );
  const label = state.busy ? [h("span.spinner"), "Exporting"] : [icon("download"), "Export"];
  return menu(label, [h("p.hint", "Every matching row"), items]);
}

/** @param {number} total */
function noRows(total) {
  if (total > 0)
    return blank(
      "Past the last page",
      "There are fewer rows now.",
      button("First page", () => setParam("page", "")),
    );
  if (!searchText() && refinements().length === 0) return blank("No rows", "The dataset has none to show.");
  return blank(
    "No rows match",
    "Try fewer words, or remove a refinement.",
    button("Clear the selection", clearSelection),
  );
}

/** @param {Scope} scope */
export function resultsCard(scope) {
  const { dataset } = scope;
  const page = Math.max(1, Math.trunc(Number(route().params.get("page"))) || 1);
  const [columns, { select, sort }] = [shownColumns(dataset), rowMembers(dataset)];
  const members = {
    select: [...select, ...missingCurrencies(columns)],
    sort,
    limit: PAGE_ROWS,
    offset: (page - 1) * PAGE_ROWS,
  };
  const state = useQuery(within(scope, "rows"), members, ({ rows, total }) => ({ rows, total, page, columns }));
  const content = awaited(state, (shown) => {
    if (shown.rows.length === 0) return noRows(shown.total);
    return [
      rowsTable(shown.columns, shown.rows, { order: currentOrder(), change: changeOrder }),
      pager({ page: shown.page, size: PAGE_ROWS, total: shown.total }, (turned) =>
        setParam("page", turned > 1 ? String(turned) : ""),
      ),
    ];
  });
  return card("Matching rows", content, columnsMenu(dataset));
}
