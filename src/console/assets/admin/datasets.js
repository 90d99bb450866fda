// Every dataset at a glance, with what waits for a decision and the latest jobs.

import { operatedDatasets } from "../api/store.js";
import { h } from "../core/dom.js";
import { bytes, counted, exact } from "../core/format.js";
import { href } from "../core/route.js";
import { loadingStatus, noDatasets } from "../data/status.js";
import { button } from "../ui/controls.js";
import { badge, notice, when } from "../ui/feedback.js";
import { pageHead, table } from "../ui/layout.js";
import { newFileButton } from "./file.js";
import { recentJobs } from "./jobs.js";
import { openLoadForm } from "./load-form.js";
import { openUploadForm } from "./upload-form.js";

/** @import {Dataset} from "../api/types.js" */
/** @import {Column} from "../ui/layout.js" */

/** @param {Dataset} dataset */
export const diskUse = ({ disk }) => (disk?.indexes ?? 0) + (disk?.backups ?? 0);

/** @param {Dataset} dataset */
export function heldNotices({ key, generations }) {
  const held = generations.filter(({ status }) => status === "held");
  return held.map(({ job }) => {
    const review = h("a.button.small", { href: href(["admin", "jobs", job]) }, "Review");
    return notice(
      "warn",
      [`Job ${job} is held: `, h("strong", key), " waits for it to be published or discarded."],
      review,
    );
  });
}

/** With no definition, none of its toggles is known. @param {Dataset} dataset */
export const isDisabled = ({ state, toggles }) => state !== "misconfigured" && toggles?.enabled === false;

/** @param {Dataset} dataset */
export function stateBadges(dataset) {
  return [badge(dataset.state), dataset.outdated && badge("outdated"), isDisabled(dataset) && badge("disabled")];
}

/** @param {Dataset} dataset */
export function outdatedNotice({ key, outdated, has_source }) {
  if (!outdated) return null;
  const cure = has_source
    ? "A full load brings them in line. If what is read has changed, the next incremental load reads everything once."
    : "An upload that replaces them brings them in line.";
  return notice("warn", [
    h("p", "The rows of ", h("strong", key), ` no longer follow its definition: ${outdated}.`),
    h("p", cure),
  ]);
}

/** @param {Dataset} dataset */
function loadButton(dataset) {
  const [label, open] = dataset.has_source ? ["Load", openLoadForm] : ["Upload", openUploadForm];
  const props = {
    class: "small",
    "aria-label": `${label} ${dataset.key}`,
    disabled: !dataset.toggles?.enabled || !(dataset.has_source || dataset.takes_pushes),
  };
  return button(`${label}…`, () => open(dataset), props);
}

/** @type {Column<Dataset>[]} */
const COLUMNS = [
  { title: "Dataset", cell: ({ key }) => h("a.strong", { href: href(["admin", "datasets", key]) }, key) },
  { title: "State", cell: (dataset) => h("span.inline-list", stateBadges(dataset), loadingStatus(dataset)) },
  { title: "Rows", class: "number", cell: ({ rows }) => exact(rows) },
  { title: "Generation", cell: ({ generation }) => generation ?? "–" },
  { title: "Updated", cell: (dataset) => when(dataset.swapped_at) },
  { title: "Full loads", cell: ({ online }) => (online ? "Online" : "Offline") },
  { title: "Disk", class: "number", cell: (dataset) => bytes(diskUse(dataset)) },
  { title: "Actions", class: "row-actions", cell: loadButton },
];

export function datasetsPage() {
  const datasets = operatedDatasets();
  if (datasets.length === 0)
    return [pageHead("Datasets", null, newFileButton("datasets", "New dataset")), noDatasets()];
  const rows = datasets.reduce((sum, one) => sum + one.rows, 0);
  const disk = datasets.reduce((sum, one) => sum + diskUse(one), 0);
  return [
    pageHead(
      "Datasets",
      `${counted(datasets.length, "dataset")} · ${counted(rows, "row")} · ${bytes(disk)} on disk`,
      newFileButton("datasets", "New dataset"),
    ),
    datasets.map(heldNotices),
    datasets.map(outdatedNotice),
    h(
      "section.card",
      { "aria-label": "Datasets" },
      table(COLUMNS, datasets, ({ key }) => key),
    ),
    recentJobs(),
  ];
}
