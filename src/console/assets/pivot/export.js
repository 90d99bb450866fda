// A pivot as a file.

import { saveFile } from "../api/client.js";
import { isNumber } from "../data/attributes.js";
import { exportMenu, exportQuery } from "../data/export.js";
import { ask, matching } from "../data/scope.js";
import { MOST_COLUMNS, MOST_ROWS, pivotData, pivotGroups } from "./data.js";

/** @import {Scope} from "../data/scope.js" */
/** @import {Path, Pivot, PivotData} from "./data.js" */

/**
 * A spreadsheet runs a cell that starts like a formula, even in quotes. An apostrophe keeps it text.
 * @param {string} text
 */
const quoted = (text) => `"${text.replace(/^(?= *[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;

/** A name for each level: the path's, then "Total", then none. @param {Path} path @param {number} levels */
const namesOf = (path, levels) =>
  Array.from({ length: levels }, (_, level) => path[level]?.label ?? (level === path.length ? "Total" : ""));

/** @param {PivotData} data */
function csvOf({ pivot, rows, columns, value }) {
  const headings = columns.flatMap((column) =>
    pivot.measures.map(({ label }) => [...namesOf(column, pivot.columns.length), label].filter(Boolean).join(" / ")),
  );
  const lines = [[...pivot.rows.map(({ label }) => label), ...headings].map(quoted)];
  for (const row of rows) {
    const figures = columns.flatMap((column) =>
      pivot.measures.map(({ result }, metric) => {
        const text = String(value(row, column, metric) ?? "");
        return isNumber(result) ? text : quoted(text);
      }),
    );
    lines.push([...namesOf(row, pivot.rows.length).map(quoted), ...figures]);
  }
  return `\ufeff${lines.map((line) => `${line.join(",")}\r\n`).join("")}`;
}

/** @param {Scope} scope @param {Pivot} shown */
async function saveWithTotals(scope, shown) {
  /** @type {Pivot} */
  const pivot = { ...shown, open: "all", limit: MOST_ROWS };
  const data = pivotData(pivot, await ask(scope.dataset, { ...matching(scope), groups: pivotGroups(pivot) }));
  if (data.cut.length > 0) {
    throw new Error(
      `It has too many ${data.cut[0]} for this form, which takes ${MOST_ROWS} rows and ${MOST_COLUMNS} columns. Export it with a row for each cell.`,
    );
  }
  saveFile(new Blob([csvOf(data)], { type: "text/csv" }), `${scope.dataset.key}.csv`);
}

/** @param {Scope} scope @param {Pivot} pivot */
export function pivotExportMenu(scope, pivot) {
  const cells = {
    by: [...pivot.rows, ...pivot.columns].map(({ long }) => long),
    metrics: pivot.measures.map(({ long }) => long),
  };
  return exportMenu(scope.name, "Every level", [
    { label: "CSV, with totals", save: () => saveWithTotals(scope, pivot) },
    { label: "Excel, a row for each cell", save: () => exportQuery(scope, { groups: { cells } }, "xlsx") },
  ]);
}
