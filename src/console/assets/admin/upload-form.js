// Pushes a file's rows into a dataset.

import { upload } from "../api/starting.js";
import { findDataset } from "../api/store.js";
import { set } from "../core/app.js";
import { h } from "../core/dom.js";
import { capitalised } from "../core/format.js";
import { choice, field } from "../ui/controls.js";
import { confirm, openDialog } from "../ui/dialog.js";
import { notice, progress } from "../ui/feedback.js";
import { discardsHeld, forces } from "./consequences.js";
import { showJob } from "./jobs.js";
import { safeguards } from "./load-form.js";
import { readableSources, sourceField, uploadOnlySources } from "./sources.js";

/** @import {Dataset} from "../api/types.js" */

const OPERATIONS = {
  upsert: "Add new rows, and rewrite those with the same key.",
  update: "Change the given attributes of existing rows.",
  delete: "Delete the rows with these keys.",
  replace: "The dataset becomes what the file holds.",
};
const OPERATIONS_ON_A_SOURCE = { ...OPERATIONS, replace: "This source’s rows become what the file holds." };
const FILE_NAME = /\.(csv|tsv|json|ndjson|xlsx|xlsb|xls|ods|parquet)(\.gz)?$/;

/**
 * @typedef {{operation: string, source: string, hold: boolean, force: boolean, sent: number | undefined}} UploadForm
 */

/** @param {string} key @param {File} file @param {UploadForm} form @param {AbortSignal} cancelled */
async function sendFile(key, file, form, cancelled) {
  const { operation, source, hold, force } = form;
  const [, format, zipped] = FILE_NAME.exec(file.name.toLowerCase()) ?? [];
  if (!format)
    throw new Error("The file’s name must end in .csv, .tsv, .json, .ndjson, .xlsx, .xlsb, .xls, .ods or .parquet.");
  const params = new URLSearchParams({ operation, format, hold: String(hold), force: String(force) });
  if (source) params.set("source", source);
  const headers = { "content-encoding": zipped ? "gzip" : "identity" };
  return upload(`datasets/${key}/rows?${params}`, file, headers, cancelled, (sent) => set(form, { sent })).finally(() =>
    set(form, { sent: undefined }),
  );
}

/**
 * What to ask before an upload that may lose something.
 * @param {Dataset} dataset
 * @param {File} file
 * @param {UploadForm} form
 */
function question(dataset, { name }, { operation, source, force }) {
  const everyRow = source ? `Every row of the source ${source}` : "Every row";
  const removes = operation === "delete" || operation === "replace";
  const losses = [
    operation === "delete" && `${everyRow} whose key is in ${name} is deleted. `,
    operation === "replace" &&
      `${everyRow} that is not in ${name} is removed. A row that is rejected as unreadable may be too. `,
    operation === "upsert" &&
      `In the rows that are rewritten, each attribute that ${name} lacks is emptied. Update keeps those. `,
    removes && source && "Other sources keep their rows. ",
    force && forces(dataset),
  ];
  const text = [...(dataset.rows > 0 ? losses : []), discardsHeld(dataset)].filter(Boolean);
  const action = `${capitalised(operation)} rows`;
  return text.length > 0 ? { title: `${action} of ${dataset.key}?`, text, action } : undefined;
}

/**
 * A source is chosen beforehand only if it is the only one, or the only one meant for uploads.
 * @param {Dataset} dataset
 */
function usualSource(dataset) {
  const uploadOnly = uploadOnlySources(dataset);
  const candidates = uploadOnly.length > 0 ? uploadOnly : readableSources(dataset);
  return candidates.length === 1 ? (candidates[0] ?? "") : "";
}

/** @param {Dataset} dataset */
export function openUploadForm(dataset) {
  const { key, key_attributes, has_source, sources = [] } = dataset;
  const operation = key_attributes.length > 0 ? "upsert" : "replace";
  const form = {
    operation,
    source: usualSource(dataset),
    hold: false,
    force: false,
    sent: /** @type {number | undefined} */ (undefined),
    file: /** @type {File | undefined} */ (undefined),
  };
  const input = h("input", {
    type: "file",
    required: true,
    onchange: (event) => set(form, { file: event.currentTarget.files?.[0] }),
  });
  const hints = sources.length > 0 ? OPERATIONS_ON_A_SOURCE : OPERATIONS;
  const isOverwritten = () => (sources.length > 0 ? readableSources(dataset).includes(form.source) : has_source);
  const operations = () =>
    Object.entries(hints).map(([name, hint]) =>
      choice("radio", capitalised(name), hint, {
        name: "operation",
        checked: form.operation === name,
        onchange: () => set(form, { operation: name }),
      }),
    );
  return openDialog({
    title: `Upload rows to ${key}`,
    action: "Upload",
    body: () => [
      field("File", input, "CSV, TSV, JSON, NDJSON, Excel, OpenDocument or Parquet; gzipped or not."),
      sourceField(dataset, form),
      h("fieldset", h("legend", "Operation"), operations()),
      safeguards(form),
      isOverwritten() && notice("warn", "A later full load from the source discards uploaded rows."),
      form.sent !== undefined && h("p.loading", progress(form.sent), `Sent ${form.sent}%`),
    ],
    async submit(cancelled) {
      if (!form.file) return false;
      const asked = question(findDataset(key) ?? dataset, form.file, form);
      if (asked && !(await confirm(asked))) return false;
      return showJob(await sendFile(key, form.file, form, cancelled));
    },
  });
}
